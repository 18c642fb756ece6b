package regmad

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/mad"
)

// request is a read of MFSM for fan 3.
const request = "08040000 90030101 00000000 00000000 18030000 03000000 00000000"

func fromHex(s string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	return append(b, make([]byte, 224-len(b))...)
}

func TestTLVOnTheWire(t *testing.T) {
	tlv, got := TLV{ID: 0x9003, Data: []byte{3, 7: 0}}, make([]byte, 224)
	tlv.Encode(got)
	if diff := cmp.Diff(fromHex(request), got); diff != "" {
		t.Error(diff)
	}
	var back TLV
	back.Decode(got)
	if diff := cmp.Diff(tlv, back); diff != "" {
		t.Error(diff)
	}
	if tlv.CheckReply(got) != nil || (&TLV{ID: 0x9004}).CheckReply(got) == nil {
		t.Error("CheckReply does not go by the register")
	}
}

func TestRequestsThatAreNoReads(t *testing.T) {
	for _, c := range []struct {
		from, to string
		smp      bool
		want     Status
	}{
		{"0101", "010a", false, 0},
		{"0101", "010a", true, StatusBadClass},
		{"0101", "0201", false, StatusBadMethod},
		{"0804", "1004", false, StatusUnknownTLV},
		{"1803", "1800", false, StatusUnknownTLV},
		{"1803", "180d", true, StatusUnknownTLV},
	} {
		tlv := TLV{SMP: c.smp}
		tlv.Decode(fromHex(strings.Replace(request, c.from, c.to, 1)))
		if tlv.Status != c.want {
			t.Errorf("%+v: got %v", c, tlv.Status)
		}
	}
}

func TestDataThatDoesNotFit(t *testing.T) {
	for _, tlv := range []TLV{{SMP: true, Data: make([]byte, 48)}, {Data: make([]byte, 208)}, {Data: make([]byte, 5)}} {
		if err := tlv.Validate(); !errors.Is(err, mad.ErrBadRequest) {
			t.Errorf("%d bytes: %v", len(tlv.Data), err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(true, fromHex(request))
	f.Add(false, bytes.Repeat([]byte{0xff}, 224))
	f.Fuzz(func(t *testing.T, smp bool, data []byte) {
		tlv := TLV{SMP: smp}
		b := make([]byte, tlv.Spec().Size)
		copy(b, data)
		tlv.Decode(b)
		if err := tlv.Validate(); err != nil {
			t.Fatal(err)
		}
		again := TLV{SMP: smp}
		tlv.Encode(b)
		again.Decode(b)
		if diff := cmp.Diff(tlv, again); diff != "" {
			t.Error(diff)
		}

		var block Block
		b = make([]byte, block.Spec().Size)
		copy(b, data)
		want := bytes.Clone(b)
		block.Decode(b)
		block.Encode(b)
		if !bytes.Equal(b, want) {
			t.Errorf("block %x came back as %x", want, b)
		}
	})
}
