package smp_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func setPhysical(state umad.PhysState) func(*smp.Port) error {
	return func(p *smp.Port) error {
		p.Info.PortPhysicalState = state
		return nil
	}
}

func TestLostSetIsReadBackAndNeverRepeated(t *testing.T) {
	for name, tt := range map[string]struct {
		disabled bool
		rule     sim.Rule
		state    umad.PhysState
		want     error
	}{
		"disable, reply lost":   {false, sim.Rule{DropReply: true}, umad.PhysDisabled, nil},
		"disable, request lost": {false, sim.Rule{Drop: true}, umad.PhysDisabled, mad.ErrOutcomeUnknown},
		"enable, reply lost":    {true, sim.Rule{DropReply: true}, umad.PhysPolling, nil},
		"enable, request lost":  {true, sim.Rule{Drop: true}, umad.PhysPolling, mad.ErrOutcomeUnknown},
		"reset, reply lost":     {false, sim.Rule{DropReply: true}, umad.PhysPolling, mad.ErrOutcomeUnknown},
	} {
		fab, c := open(t, sim.XDR())
		if tt.disabled {
			_, err := c.UpdatePort(t.Context(), lidOf(fab, "leaf1"), 2, setPhysical(umad.PhysDisabled))
			check(t, err)
		}
		tt.rule.Method = mad.MethodSet
		fab.Inject(tt.rule)
		fab.ResetCounts()
		_, err := c.UpdatePort(t.Context(), lidOf(fab, "leaf1"), 2, setPhysical(tt.state))
		if !errors.Is(err, tt.want) || fab.Counts().Sets != 1 {
			t.Errorf("%s: %d Sets, %v", name, fab.Counts().Sets, err)
		}
	}
}

func TestEditsThatWouldBeDroppedAreRefused(t *testing.T) {
	fab, c := open(t, sim.NDR())
	for name, edit := range map[string]func(*smp.Port){
		"too large":    func(p *smp.Port) { p.Info.HOQLife = 32 },
		"port 0":       func(p *smp.Port) { p.Port0.LID = 77 },
		"no attribute": func(p *smp.Port) { p.Info = nil },
		"another port": func(p *smp.Port) { p.Number = 3 },
	} {
		_, err := c.UpdatePort(t.Context(), lidOf(fab, "leaf1"), 2, func(p *smp.Port) error {
			edit(p)
			return nil
		})
		if !errors.Is(err, mad.ErrBadRequest) || fab.Counts().Sets != 0 {
			t.Errorf("%s: %d Sets, %v", name, fab.Counts().Sets, err)
		}
	}
	_, err := smp.Update(t.Context(), c, lidOf(fab, "leaf1"), 0, func(s *mad.SwitchInfo) error {
		s.LifeTimeValue = 32
		return nil
	})
	if !errors.Is(err, mad.ErrBadRequest) || fab.Counts().Sets != 0 {
		t.Errorf("%d Sets, %v", fab.Counts().Sets, err)
	}
}

func TestEditMayReplaceTheAttribute(t *testing.T) {
	fab, c := open(t, sim.NDR())
	_, err := c.UpdatePort(t.Context(), lidOf(fab, "leaf1"), 2, func(p *smp.Port) error {
		info := *p.Info
		info.HOQLife = 7
		p.Info = &info
		return nil
	})
	if got := fab.Node("leaf1").Port(2).Info().HOQLife; err != nil || got != 7 {
		t.Errorf("HOQLife is %d: %v", got, err)
	}
}

func TestUpdateClearsCommands(t *testing.T) {
	fab, c := open(t, sim.NDR())
	fab.Node("leaf1").EditSwitchInfo(func(s *mad.SwitchInfo) { s.PortStateChange = true })
	got, err := smp.Update(t.Context(), c, lidOf(fab, "leaf1"), 0, func(s *mad.SwitchInfo) error {
		s.LifeTimeValue = 3
		return nil
	})
	if err != nil || !got.PortStateChange {
		t.Errorf("the subnet manager's sign of a change was wiped: %+v, %v", got, err)
	}
}

func TestUpdateWritesOnlyToTheNodeThatWasRead(t *testing.T) {
	fab, c := open(t, sim.NDR())
	a, b := fab.Node("host2").Port(1), fab.Node("host3").Port(1)
	path, err := c.Route(t.Context(), lidOf(fab, "host2"))
	check(t, err)
	route, _ := path.Path()
	_, err = c.UpdatePort(t.Context(), mad.ToPath(route), 1, func(p *smp.Port) error {
		peerA, peerB := a.Peer(), b.Peer()
		a.Connect(peerB)
		b.Connect(peerA)
		return setPhysical(umad.PhysDisabled)(p)
	})
	if !errors.Is(err, smp.ErrWrongPort) || fab.Counts().Sets != 0 {
		t.Errorf("%d Sets, %v", fab.Counts().Sets, err)
	}
	if err := c.Set(t.Context(), path, new(mad.PortInfo), 1); !errors.Is(err, smp.ErrWrongPort) || fab.Counts().Sets != 0 {
		t.Errorf("by a route that was made for a LID: %d Sets, %v", fab.Counts().Sets, err)
	}
}

func TestAnotherNodeDoesNotSettleALostWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(sim.NDR(), &sim.Options{RealTime: true})
		check(t, err)
		t.Cleanup(fab.Close)
		c := smp.New(fab.Origin().Open(t, nil))
		named, other := fab.Node("host2"), fab.Node("host3")
		other.Port(1).Edit(func(info *mad.PortInfo) { info.MKeyLeasePeriod = 9 })
		fab.Inject(sim.Rule{Method: mad.MethodSet, Drop: true})
		time.AfterFunc(time.Second, func() {
			other.Port(1).SetLID(named.LID())
			named.Port(1).SetLID(900)
			fab.Reroute()
		})
		_, err = c.UpdatePort(t.Context(), mad.ToLID(named.LID()), 1, func(p *smp.Port) error {
			p.Info.MKeyLeasePeriod = 9
			return nil
		})
		if !errors.Is(err, mad.ErrOutcomeUnknown) {
			t.Errorf("got %v", err)
		}
	})
}

func TestPortOfAStaleAddressIsNotAnothers(t *testing.T) {
	fab, c := open(t, sim.NDR())
	stale := mad.ToGUID(fab.Node("host2").Port(1).GUID()).WithLID(fab.Node("host3").LID())
	if _, err := c.Port(t.Context(), stale, 1); !errors.Is(err, smp.ErrWrongPort) {
		t.Errorf("got %v", err)
	}
}

func TestLostClearingOfPortStateChange(t *testing.T) {
	for want, rule := range map[error]sim.Rule{nil: {DropReply: true}, mad.ErrOutcomeUnknown: {Drop: true}} {
		fab, c := open(t, sim.NDR())
		fab.Node("leaf1").EditSwitchInfo(func(s *mad.SwitchInfo) { s.PortStateChange = true })
		rule.Method = mad.MethodSet
		fab.Inject(rule)
		got, err := smp.Update(t.Context(), c, lidOf(fab, "leaf1"), 0, func(s *mad.SwitchInfo) error {
			s.PortStateChange = true
			return nil
		})
		if !errors.Is(err, want) || got.PortStateChange {
			t.Errorf("PortStateChange is %v, with the error %v and not %v", got.PortStateChange, err, want)
		}
	}
}
