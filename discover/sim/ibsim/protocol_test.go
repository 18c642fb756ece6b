package ibsim

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/umad"
)

func TestAgentRoundTrip(t *testing.T) {
	want := umad.Agent{QP: 1, Class: 0x33, ClassVersion: 2, OUI: 0x123456, Methods: []uint8{0, 1, 9, 127}, RMPP: true}
	if diff := cmp.Diff(want, parseAgent(marshalAgent(want))); diff != "" {
		t.Error(diff)
	}
}

func FuzzControl(f *testing.F) {
	f.Add((&control{slot: 3, kind: ctlRegister, data: payload{0x32, 1}}).marshal())
	f.Fuzz(func(t *testing.T, b []byte) {
		c, ok := parseControl(b)
		if again, _ := parseControl(c.marshal()); ok && again != c {
			t.Errorf("%+v came back as %+v", c, again)
		}
	})
}

// A stream of packets never yields a message other than the one announced.
func FuzzAssembler(f *testing.F) {
	var p packet
	p.setLength(300)
	f.Add(bytes.Repeat(p[:], 3))
	f.Fuzz(func(t *testing.T, stream []byte) {
		a := assembler{extended: true}
		for ; len(stream) >= packetSize; stream = stream[packetSize:] {
			first, long := a.add((*packet)(stream))
			if long != nil && (uint64(len(long)) != first.length() || !bytes.HasPrefix(long, first.mad())) {
				t.Errorf("got %d bytes, announced as %d", len(long), first.length())
			}
		}
	})
}
