package madtest

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/umad"
)

// sink takes every packet.
type sink struct{ umad.Conn }

func (sink) Send(packets []umad.Packet) (int, error) { return len(packets), nil }

// carriers returns the messages in which an encoded value can travel, and none
// for a part of an attribute.
func carriers(value codec, data []byte) (messages []mad.Message) {
	add := func(class mad.Class, spec mad.Spec, data []byte, records int) {
		m := make(mad.Message, max(spec.Offset, class.DataOffset()))
		(&mad.Header{BaseVersion: 1, ClassID: class.ID(), Method: mad.MethodSet, AttrID: spec.ID}).Encode(m)
		messages = append(messages, append(m, bytes.Repeat(data, records)...))
	}
	switch value := value.(type) {
	case trap.Trap:
		notice := trap.Notice(value, 1, umad.NodeCA)
		data = make([]byte, notice.Spec().Size)
		notice.Encode(data)
		add(mad.ClassSubn, notice.Spec(), data, 1)
		add(mad.ClassSA, notice.Spec(), data, 1)
	case mad.Attribute:
		spec := value.Spec()
		data = data[:(spec.Size+7)&^7]
		add(spec.Class, spec, data, 1)
		if spec.Class == mad.ClassSA {
			add(spec.Class, spec, data, 50)
		}
	}
	return messages
}

// Every generated struct is in the tables, so a new one with a key fails here
// until mad/capture knows it.
func TestNoKeyReachesACapture(t *testing.T) {
	host := &umad.Host{Open: func(string) (umad.Conn, error) { return sink{}, nil }}
	checked := 0
	for _, tb := range tables {
		value, data := tb.fresh(), make([]byte, umad.MADSize)
		secrets := slices.DeleteFunc(value.Layout(), func(f mad.Field) bool { return !f.Secret })
		if len(secrets) == 0 {
			continue
		}
		for _, f := range secrets {
			copy(data[f.Offset/8:], bytes.Repeat([]byte("q"), f.Width*max(f.Count, 1)/8))
		}
		value.Decode(data)
		messages := carriers(value, data)
		if len(messages) == 0 {
			t.Errorf("%s has a key, and this test does not know how it travels", tb.name())
		}
		for _, m := range messages {
			var file bytes.Buffer
			rec := capture.Record(&file, host)
			conn, _ := rec.Host().Open("umad0")
			_, err := conn.Send([]umad.Packet{{Data: m}})
			if err := errors.Join(err, rec.Close()); err != nil || !bytes.Contains(m, []byte("qqqq")) {
				t.Fatalf("%s: %v", tb.name(), err)
			}
			if bytes.Contains(file.Bytes(), []byte("qqqq")) {
				t.Errorf("a capture shows the key of %s in %v: add it to newBlanker", tb.name(), m)
			}
			checked++
		}
	}
	if checked < 11 {
		t.Errorf("only %d messages had a key", checked)
	}
}
