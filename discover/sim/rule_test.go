package sim_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// outcomes sends n requests to host1, once each, and tells which were answered.
func outcomes(t *testing.T, rule sim.Rule, n int) (answered []bool) {
	fab := startFabric(t, sim.NDR(), nil)
	pp := fab.Origin().Open(t, &mad.Config{Attempts: 1})
	remove := fab.Inject(rule)
	for range n {
		answered = append(answered, pp.Get(t.Context(), viaPorts(1, 2), new(mad.NodeInfo), 0) == nil)
	}
	remove()
	wantErr(t, "without the rule", pp.Get(t.Context(), viaPorts(1, 2), new(mad.NodeInfo), 0), nil)
	return answered
}

func TestRulesPick(t *testing.T) {
	all, none := []bool{true, true, true, true}, []bool{false, false, false, false}
	for name, c := range map[string]struct {
		rule sim.Rule
		want []bool
	}{
		"all":            {sim.Rule{Class: mad.ClassSubn, Method: mad.MethodGet, Attr: 0x11, Drop: true}, none},
		"replies":        {sim.Rule{Class: mad.ClassSubn, Method: mad.MethodGet, Attr: 0x11, DropReply: true}, none},
		"status":         {sim.Rule{Status: mad.StatusInvalidValue}, none},
		"another class":  {sim.Rule{Class: mad.ClassPerf, Drop: true}, all},
		"another method": {sim.Rule{Method: mad.MethodSet, DropReply: true}, all},
		"another attr":   {sim.Rule{Attr: 0x15, Drop: true}, all},
		"no match":       {sim.Rule{Match: func(mad.Message) bool { return false }, Drop: true}, all},
		"a stretch":      {sim.Rule{Skip: 1, Limit: 2, Drop: true}, []bool{true, false, false, true}},
		"duplicates":     {sim.Rule{Duplicate: true}, all},
		"another TID":    {sim.Rule{Edit: func(m mad.Message) { m[15]++ }}, none},
	} {
		wantEqual(t, name, outcomes(t, c.rule, 4), c.want)
	}
}

func TestRulesAreSeeded(t *testing.T) {
	first := outcomes(t, sim.Rule{Drop: true, Rate: 0.25, Seed: 1}, 400)
	wantEqual(t, "the same seed", outcomes(t, sim.Rule{Drop: true, Rate: 0.25, Seed: 1}, 400), first)
	wantEqual(t, "another seed is the same", slices.Equal(outcomes(t, sim.Rule{Drop: true, Rate: 0.25, Seed: 2}, 400), first), false)
	if lost := len(slices.DeleteFunc(first, func(ok bool) bool { return ok })); lost < 70 || lost > 130 {
		t.Errorf("lost %d of 400, want about 100", lost)
	}
}

func TestTransit(t *testing.T) {
	for _, transit := range []bool{false, true} {
		fab, pp := sim.Open(t, sim.NDR())
		fab.Inject(sim.Rule{Node: fab.Node("leaf0"), Drop: true, Transit: transit})
		wantEqual(t, "a GMP passes", gmpReaches(t, pp, mad.ToLID(2)), !transit)
		wantEqual(t, "an SMP passes", pp.Get(t.Context(), viaPorts(1, 2), new(mad.NodeInfo), 0) == nil, !transit)
	}
}

func TestDropReplyLetsTheSetHappen(t *testing.T) {
	fab := startFabric(t, sim.NDR(), nil)
	pp := fab.Origin().Open(t, &mad.Config{Attempts: 1})
	fab.Inject(sim.Rule{Method: mad.MethodSet, DropReply: true})
	fab.ResetCounts()
	wantErr(t, "Set", pp.Set(t.Context(), viaPorts(1, 2), &mad.PortInfo{LID: 99}, 1), mad.ErrTimeout)
	wantEqual(t, "LID", fab.Node("host1").LID(), 99)
	wantEqual(t, "counts", fab.Counts(), sim.Counts{MADs: 1, DirectSMPs: 1, Sets: 1, Timeouts: 1})
	wantEqual(t, "the node's", fab.Node("host1").Counts(), sim.Counts{MADs: 1, DirectSMPs: 1, Sets: 1})
}

func TestCorrupt(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Inject(sim.Rule{Corrupt: true})
	for range 50 {
		var desc mad.NodeDescription
		if err := pp.Get(t.Context(), viaPorts(1), &desc, 0); err == nil && desc == fab.Node("leaf0").Description() {
			t.Fatal("a reply arrived whole")
		}
	}
}

func TestHowLongThingsTake(t *testing.T) {
	const timeout = time.Second
	for name, c := range map[string]struct {
		rule     sim.Rule
		realTime bool
		took     time.Duration
		err      error
	}{
		"a loss":              {sim.Rule{Drop: true}, false, 0, mad.ErrTimeout},
		"a loss in real time": {sim.Rule{Drop: true}, true, 2 * timeout, mad.ErrTimeout},
		"a delay":             {sim.Rule{Delay: timeout / 2}, false, timeout / 2, nil},
		"a late reply":        {sim.Rule{Delay: timeout * 3 / 2}, false, timeout * 3 / 2, nil},
		"a reply too late":    {sim.Rule{Delay: timeout * 5 / 2}, false, 2 * timeout, mad.ErrTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			fab := startFabric(t, sim.NDR(), &sim.Options{RealTime: c.realTime})
			pp := fab.Origin().Open(t, &mad.Config{Timeout: timeout, Attempts: 2})
			fab.Inject(c.rule)
			start := time.Now()
			wantErr(t, name, pp.Get(t.Context(), viaPorts(1), new(mad.NodeInfo), 0), c.err)
			wantEqual(t, name, time.Since(start), c.took)
		})
	}
}

func TestHandlers(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	node := fab.Node("host3")
	spec := mad.Spec{Class: mad.VendorClass(0x40, 1, 0x123456).WithRMPP(), ID: 0x10}
	node.Handle(spec.Class, mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		node.Port(1).Cut() // A handler may call the simulator.
		return &mad.Raw{Attr: spec, Data: slices.Repeat(q.Message.Data(), 3)}, nil
	}))
	question := slices.Repeat([]byte("long "), 200)
	attr := mad.Raw{Attr: spec, Data: question}
	wantErr(t, "Set", pp.Set(t.Context(), mad.ToLID(node.LID()), &attr, 0), nil)
	wantEqual(t, "answer", attr.Data, slices.Repeat(question, 3))

	node.Handle(spec.Class, nil)
	wantErr(t, "without it", pp.Get(t.Context(), mad.ToLID(node.LID()), &mad.Raw{Attr: spec}, 0), mad.StatusUnsupportedAttribute)
}

func TestABlockedHandlerHoldsUpOnlyItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		ended := false
		fab.Node("host1").Handle(echoClass, mad.HandlerFunc(func(ctx context.Context, _ *mad.Query) (mad.Attribute, error) {
			<-ctx.Done()
			ended = true
			return nil, nil
		}))
		wantEqual(t, "its node answers", gmpReaches(t, pp, mad.ToLID(2)), false)
		wantEqual(t, "another answers", gmpReaches(t, pp, mad.ToLID(3)), true)
		fab.Close()
		wantEqual(t, "Close waited for the handler", ended, true)
	})
}

func TestListenerOnAnotherHost(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	spec := mad.Spec{Class: mad.ClassPerf, ID: 0x77, Size: 1} // in place of the built-in agent
	l, err := fab.Node("host2").Open(t, nil).Listen(spec.Class, mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		return &mad.Raw{Attr: spec, Data: []byte{uint8(q.From.LID)}}, nil
	}))
	wantErr(t, "Listen", err, nil)
	defer l.Close()
	attr := mad.Raw{Attr: spec}
	wantErr(t, "Get", pp.Get(t.Context(), mad.ToLID(3), &attr, 0), nil)
	wantEqual(t, "the sender's LID", umad.LID(attr.Data[0]), 1)
}

func TestFaultsDuringScans(t *testing.T) {
	fab := startFabric(t, sim.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2, Planes: 2, Ring: true}, nil)
	var wg sync.WaitGroup
	for _, name := range []string{"host0", "host3", "leaf2"} {
		c := smp.New(fab.Node(name).Open(t, nil))
		wg.Go(func() {
			for range 10 {
				var partial *discover.PartialError
				if _, err := discover.Scan(t.Context(), c, nil); err != nil && !errors.As(err, &partial) {
					t.Error(err)
				}
			}
		})
	}
	for range 50 {
		fab.Node("spine0").Kill()
		fab.Reroute()
		fab.Node("spine0").Revive()
		fab.Inject(sim.Rule{Delay: time.Microsecond, Limit: 3})
	}
	wg.Wait()
	wantScanIsTruth(t, fab, fab.Origin().Open(t, nil))
}
