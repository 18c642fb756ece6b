package capture_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

const key mad.Key = 0x7171717171717171

// showsKey finds half a key, as bytes or in a note.
func showsKey(file []byte) bool {
	return bytes.Contains(file, []byte("qqqq")) || bytes.Contains(file, base64.StdEncoding.AppendEncode(nil, []byte("qqq")))
}

func TestNoKeyOfAProtectedFabric(t *testing.T) {
	fab := newFabric(t, sim.NDR(), nil)
	fab.SetSAKey(key)
	for n := range fab.Nodes() {
		if n.Info().NodeType == umad.NodeSwitch {
			n.Port(0).SetMKey(key, 2)
		} else {
			n.Port(1).SetMKey(key, 2)
		}
	}
	seen := 0
	p := func(ctx context.Context, pp *mad.PortPair) string {
		ports, err := sa.Table[sa.PortInfoRecord](ctx, sa.New(pp, &sa.Options{SMKey: key}))
		for _, p := range ports {
			if p.PortInfo.MKey == key {
				seen++
			}
		}
		return fmt.Sprint(survey(ctx, pp), ports, err)
	}
	want, file := record(t, mad.Config{Host: fab.Host(), MKeys: key}, p)
	if showsKey(file) || seen < 8 {
		t.Errorf("the SA told %d keys; the capture shows one: %t", seen, showsKey(file))
	}
	if got := replay(t, file, p); got != want {
		t.Errorf("without the M_Key: got %s, want %s", got, want)
	}
}

// acme is a program's own attribute.
type acme struct{}

func (acme) Spec() mad.Spec      { return mad.Spec{Class: mad.VendorClass(0x30, 1, 7), ID: 0x77, Size: 32} }
func (acme) Layout() []mad.Field { return []mad.Field{{Offset: 64, Width: 64, Count: 2, Secret: true}} }

// internal/madtest covers the attributes that have a type in this module.
func TestKeysThatNoLayoutMarks(t *testing.T) {
	message := func(class uint8, attr mad.AttrID, keyAt int, edits ...func(mad.Message)) mad.Message {
		m := make(mad.Message, umad.MADSize)
		(&mad.Header{BaseVersion: 1, ClassID: class, Method: mad.MethodSet, AttrID: attr}).Encode(m)
		for _, edit := range edits {
			edit(m)
		}
		copy(m[keyAt:], "qqqqqqqq")
		return m
	}
	notice := func(n mad.Notice) func(mad.Message) {
		return func(m mad.Message) { n.Encode(m[m.Class().DataOffset():]) }
	}
	badMKey := notice(trap.Notice(new(trap.BadMKey), 1, umad.NodeCA))
	cases := map[string]mad.Message{
		"SM_Key":              message(0x03, 0x11, 36),
		"after a PM header":   message(0x04, 0x12, 56),
		"service association": message(0x03, 0x3b, 64),
		"BKeyInfo":            message(0x05, 0x10, 64),
		"VS key info":         message(0x0a, 0x0f, 32),
		"node-to-node info":   message(0x0c, 0x0f, 32),
		"trap 256":            message(0x01, 0x02, 88, badMKey),
		"its report":          message(0x03, 0x02, 80, badMKey),
		"unknown violation":   message(0x03, 0x02, 100, notice(mad.Notice{Type: mad.NoticeSecurity})),
		"CC_Key violation":    message(0x21, 0x02, 90),
		"VS key violation":    message(0x0a, 0x02, 50),
		"own attribute":       message(0x30, 0x77, 56),
		// The third PortInfoRecord ends 16 bytes into the second segment.
		"segment": message(0x03, 0x12, 56+16+4, func(m mad.Message) { m[26], m[31], m[45] = 1, 2, 9 }),
		"cut off": message(0x81, 0x15, 64)[:70],
	}
	for _, class := range []uint8{0x01, 0x81, 0x04, 0x05, 0x0a, 0x0b, 0x0c, 0x21} {
		cases[fmt.Sprintf("header of %#x", class)] = message(class, 0x7f, 24)
	}
	cases["no key"] = message(0x01, 0x10, 64)
	fab := newFabric(t, sim.NDR(), nil)
	for name, m := range cases {
		for _, refusal := range []error{nil, syscall.EINVAL} {
			var file bytes.Buffer
			rec := capture.Record(&file, hooked(fab.Host(), func(*umad.Packet) (bool, error) { return false, refusal }), acme{})
			conn, err := rec.Host().Open("umad0")
			if err != nil {
				t.Fatal(err)
			}
			_, err = conn.Send([]umad.Packet{{Data: m}})
			if !errors.Is(err, refusal) || errors.Join(conn.Close(), rec.Close()) != nil || !showsKey(m) {
				t.Fatalf("%s: the recorder changed the traffic: %v", name, err)
			}
			if showsKey(file.Bytes()) != (name == "no key") {
				t.Errorf("%s, refused with %v: shown %t", name, refusal, showsKey(file.Bytes()))
			}
		}
	}
}
