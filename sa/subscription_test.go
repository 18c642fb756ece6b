package sa_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

func subscribe(t *testing.T, c *sa.Client, numbers ...trap.Number) *sa.Subscription {
	t.Helper()
	s, err := c.Subscribe(t.Context(), numbers...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// expect checks all that comes within a minute of a synctest's time. A nil trap
// stands for a gap. It ends between two renewals, so that a test does not race them.
func expect(t *testing.T, s *sa.Subscription, want ...trap.Trap) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Millisecond)
	defer cancel()
	var got []trap.Trap
	for {
		e, err := s.Next(ctx)
		if ctx.Err() != nil {
			break
		} else if err != nil && !errors.Is(err, sa.ErrEventsMissed) {
			t.Fatal(err)
		}
		got = append(got, e.Trap)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func TestPortEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, c := open(t, nil)
		s, host := subscribe(t, c), fab.Node("host3")
		host.Port(2).Cut()
		expect(t, s)
		host.Kill()
		host.Revive()
		expect(t, s, &trap.PortDown{GID: gidOf(host)}, &trap.PortUp{GID: gidOf(host)})
		if n := fab.UnacknowledgedReports(); n != 0 {
			t.Errorf("%d reports were not acknowledged", n)
		}

		host.Kill()
		synctest.Wait()
		if err := errors.Join(s.Close(), s.Close()); err != nil {
			t.Error(err)
		}
		if e, err := s.Next(t.Context()); err != nil || e.IssuerLID != 1 || e.IssuerGID != gidOf(fab.SM()) {
			t.Errorf("the event before Close: %+v, %v", e, err)
		}
		if _, err := s.Next(t.Context()); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		if n := fab.Counts().LIDRoutedSMPs; n != 0 {
			t.Errorf("%d LID-routed SMPs", n)
		}
	})
}

func TestCloseRemovesTheSubscription(t *testing.T) {
	onBoth(t, nil, func(t *testing.T, c *sa.Client) {
		mine := func(r *sa.InformInfoRecord) { r.SubscriberGID = c.PortPair().Local().GID }
		s := subscribe(t, c)
		if got := table(t, c, mine); len(got) != 2 {
			t.Errorf("subscribed as %+v", got)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		if _, err := c.Subscribe(t.Context(), trap.NumPortUp, trap.NumBadMKey); !errors.Is(err, sa.StatusInvalidRequest) {
			t.Errorf("a security trap without the key: %v", err)
		}
		if got := table(t, c, mine); len(got) != 0 {
			t.Errorf("left behind: %+v", got)
		}
	})
}

func TestAnyTrap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, c := open(t, nil)
		s, plane := subscribe(t, c, trap.NumPortUp, trap.NumAny), fab.Node("host3").Port(2)
		if _, err := c.Subscribe(t.Context()); err == nil {
			t.Error("the port took a second subscription")
		}
		plane.Cut()
		if _, err := c.Rejoin(t.Context(), testGroup, creating); err != nil {
			t.Fatal(err)
		}
		if err := c.Leave(t.Context(), testGroup); err != nil {
			t.Fatal(err)
		}
		expect(t, s, &trap.LinkStateChange{LID: plane.Peer().LID()}, &trap.GroupCreated{MGID: testGroup}, &trap.GroupDeleted{MGID: testGroup})
	})
}

func TestSubscriptionOutlivesTheSM(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, c := open(t, nil)
		s, host := subscribe(t, c), fab.Node("host3")
		fab.MoveSM(fab.Node("host2"))
		expect(t, s, nil)
		host.Kill()
		expect(t, s, &trap.PortDown{GID: gidOf(host)})

		fab.StopSM()
		expect(t, s, nil)
		fab.MoveSM(fab.Node("host0"))
		expect(t, s, nil)
		host.Revive()
		expect(t, s, &trap.PortUp{GID: gidOf(host)})
	})
}

func TestSubscriptionEndsWithItsDevice(t *testing.T) {
	fab, c := open(t, nil)
	s := subscribe(t, c)
	fab.Node("host1").RemoveDevice()
	if _, err := s.Next(t.Context()); !errors.Is(err, umad.ErrDeviceGone) {
		t.Errorf("got %v", err)
	}
}

// reporter returns a function that sends host1 a report from a node, under the
// given transaction id, and tells whether it was acknowledged.
func reporter(t *testing.T, fab *sim.Fabric, from string) func(tid uint64, what trap.Trap) bool {
	host := fab.Host(fab.Node(from))
	pair, err := host.Pair(umad.Selector{})
	if err != nil {
		t.Fatal(err)
	}
	conn, err := host.OpenPort(pair.GSI)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	agent, err := conn.Register(umad.Agent{QP: 1, Class: mad.ClassSA.ID(), ClassVersion: mad.ClassSA.Version()})
	if err != nil {
		t.Fatal(err)
	}
	return func(tid uint64, what trap.Trap) bool {
		m, n := make(mad.Message, umad.MADSize), trap.Notice(what, 1, umad.NodeCA)
		h := mad.Header{BaseVersion: 1, ClassID: mad.ClassSA.ID(), ClassVersion: mad.ClassSA.Version(), Method: mad.MethodReport, TID: tid, AttrID: n.Spec().ID}
		h.Encode(m)
		n.Encode(m.Data())
		p := []umad.Packet{{Agent: agent, Addr: umad.Address{LID: 2, QP: 1}, Timeout: time.Second, Data: m}}
		_, err := conn.Send(p)
		if _, err2 := conn.Recv(p); err != nil || err2 != nil {
			t.Fatal(err, err2)
		}
		return !p[0].TimedOut
	}
}

func TestOddReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, c := open(t, nil)
		s, fromSM, down := subscribe(t, c), reporter(t, fab, "host0"), &trap.PortDown{GID: gidOf(fab.Node("host3"))}
		for _, tid := range []uint64{1, 1, 2} {
			if !fromSM(tid, down) {
				t.Error("a report was not acknowledged")
			}
		}
		if !fromSM(3, &trap.LinkIntegrity{}) || reporter(t, fab, "host2")(4, down) {
			t.Error("the SM's reports, and no other, should be acknowledged")
		}
		expect(t, s, down, down)
	})
}

func TestEventTellsItsTrap(t *testing.T) {
	e := sa.Event{Trap: &trap.PortDown{GID: umad.NewGID(umad.DefaultSubnetPrefix, 7)}, IssuerLID: 1}
	if got, want := e.String(), "trap 65 (port down) {GID:fe80::7} from LID 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	got, err := json.Marshal(e)
	if want := `{"Number":65,"Trap":{"GID":"fe80::7"},"IssuerLID":1,"IssuerGID":"::"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
