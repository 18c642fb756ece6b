package vendorclass

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAlarm(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	node := fabric.Node("spine0")
	node.Handle(Class, &Board{Sensors: []Sensor{{Celsius: 70, Limit: 95}}})
	to := mad.ToLID(node.LID())

	sensor, err := SetLimit(t.Context(), pp, to, 0, 60)
	if err != nil || !sensor.Alarm {
		t.Errorf("got %+v, %v", sensor, err)
	}
	if _, err := SetLimit(t.Context(), pp, to, 0, 200); !errors.Is(err, StatusLimitTooHigh) {
		t.Errorf("got %v", err)
	}
}

func TestReadAllNamesASilentNode(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	warm, hung := fabric.Node("host1"), fabric.Node("host2")
	warm.Handle(Class, &Board{Sensors: []Sensor{{Celsius: 70, Limit: 95}}})
	hung.Hang()

	got, err := ReadAll(t.Context(), pp, []umad.GUID{warm.Port(1).GUID(), hung.Port(1).GUID()})
	if diff := cmp.Diff(map[umad.GUID]Sensor{warm.Port(1).GUID(): {Celsius: 70, Limit: 95}}, got); diff != "" {
		t.Error(diff)
	}
	if hole, _ := errors.AsType[umad.Hole](err); !errors.Is(err, mad.ErrPartial) || hole.Node != hung.Port(1).GUID() {
		t.Errorf("got %v", err)
	}
}

func TestListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fabric, pp := sim.Open(t, sim.XDR())
		node := fabric.Node("host3")
		to, board := mad.ToGUID(node.Port(1).GUID()), &Board{Sensors: []Sensor{{}, {Celsius: 41, Limit: 95}}}
		ctx, cancel := context.WithCancel(t.Context())
		server, served := node.Open(t, nil), make(chan error)
		go func() { served <- Serve(ctx, server, board) }()
		synctest.Wait()

		if sensor, err := Read(ctx, pp, to, 1); err != nil || sensor != (Sensor{Celsius: 41, Limit: 95}) {
			t.Errorf("got %+v, %v", sensor, err)
		}
		if _, err := Read(ctx, pp, to, 2); !errors.Is(err, mad.StatusInvalidValue) {
			t.Errorf("a sensor that does not exist: %v", err)
		}
		other := mad.Request{To: to, Attr: new(Sensor), Class: mad.VendorClass(0x40, 1, 0x654321)}
		if _, err := pp.Do(ctx, other); !errors.Is(err, mad.StatusUnsupportedAttribute) {
			t.Errorf("another vendor's class 0x40: %v", err)
		}
		cancel()
		if <-served != nil {
			t.Error("Serve failed")
		}
	})
}

func TestWireFormat(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	fabric.Node("host1").Handle(Class, &Board{Sensors: []Sensor{{Celsius: 70, Limit: 60}}})
	reply, err := pp.Do(t.Context(), mad.Request{To: mad.ToLID(2), Attr: new(Sensor)})
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(reply[:4], []byte{1, 0x40, 1, 0x81}) || !bytes.Equal(reply[37:43], []byte{0x12, 0x34, 0x56, 70, 60, 0x80}) {
		t.Errorf("reply % x", reply[:48])
	}
}

func TestLongReply(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	ctx, to, history := t.Context(), mad.ToLID(2), bytes.Repeat([]byte("warm"), 1000)

	class := Class.WithRMPP()
	fabric.Node("host1").Handle(class, mad.HandlerFunc(func(context.Context, *mad.Query) (mad.Attribute, error) {
		return &mad.Raw{Data: history}, nil
	}))
	reply := mad.Raw{Attr: mad.Spec{Class: class, ID: 0x0011, Name: "History"}}
	_, err := pp.Do(ctx, mad.Request{To: to, Attr: &reply})

	if err != nil || !bytes.Equal(reply.Data, history) {
		t.Errorf("got %d of %d bytes, %v", len(reply.Data), len(history), err)
	}
}
