package perf_test

import (
	"errors"
	"math"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

const minus40 = math.MaxUint64 - 39

var invalid = perf.Value{Invalid: true}

// adapter returns a rig for a ConnectX-7.
func adapter(t *testing.T) rig {
	t.Helper()
	fab, pp := sim.Open(t, sim.NDR())
	r := rig{Client: perf.New(pp), fab: fab, leaf: fab.Node("host2")}
	var err error
	if r.agent, err = r.Agent(t.Context(), mad.ToLID(r.leaf.LID())); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r rig) read(t *testing.T) perf.Counters {
	t.Helper()
	got, err := r.Read(t.Context(), r.agent, 1, perf.AllCounters)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// forms is a reading with both forms of PortRcvErrors.
func forms(narrow uint16, wide uint64) perf.Counters {
	return perf.NewCounters(modern, &perf.PortCounters{PortRcvErrors: narrow}, &perf.PortCountersExtended{PortRcvErrors: wide})
}

func TestAConnectX7CountsSymbolErrorsInTheNarrowForm(t *testing.T) {
	r := adapter(t)
	r.leaf.Port(1).AddCounter(perf.SymbolErrors, 26)
	if got := r.read(t).Get(perf.SymbolErrors); got != count(26) {
		t.Errorf("both forms: %v", got)
	}
	r.agent.Switch = true
	if got := r.read(t).Get(perf.SymbolErrors); got != count(0) {
		t.Errorf("the 64-bit form: %v", got)
	}
}

func TestAnAdapterGivesTheLargerForm(t *testing.T) {
	r := adapter(t)
	for _, test := range []struct {
		counter      perf.Counter
		narrow, wide uint64
		want         perf.Value
	}{
		{perf.SymbolErrors, 65535, 0, stuckAt(65535)},
		{perf.SymbolErrors, 65535, 65535, count(65535)},
		{perf.SymbolErrors, 65535, 70000, count(70000)},
		{perf.LinkDowned, 3, 2, count(3)},
		{perf.LinkDowned, 0, 2, count(2)},
		{perf.XmitWait, math.MaxUint32, 7, count(7)},
		{perf.RcvPackets, math.MaxUint32, 7, count(7)},
		{perf.RcvErrors, 65535, minus40, invalid},
		{perf.RcvErrors, 65535, math.MaxUint64, invalid},
		{perf.RcvErrors, 2, minus40, count(2)},
		{perf.RcvPackets, 2, minus40, invalid},
	} {
		r.leaf.Port(1).SetNarrowCounter(test.counter, test.narrow)
		r.leaf.Port(1).SetExtendedCounter(test.counter, test.wide)
		got := r.read(t)
		if got.Get(test.counter) != test.want || got.Invalid().Has(test.counter) != test.want.Invalid {
			t.Errorf("%+v: got %v, with %q invalid", test, got.Get(test.counter), got.Invalid())
		}
	}
}

func TestASumWithAnInvalidCounterIsInvalid(t *testing.T) {
	sum := perf.Sum(forms(7, 0), forms(65535, minus40))
	if sum.Get(perf.RcvErrors) != invalid || sum.PortCountersExtended().PortRcvErrors != minus40+7 {
		t.Errorf("%v", sum)
	}
	if got := perf.Sum(forms(7, 0), forms(0, 5)).Get(perf.RcvErrors); got != count(12) {
		t.Errorf("the sum of the larger forms is %v", got)
	}
}

func TestIncreasesAndTotalsOfTwoForms(t *testing.T) {
	type step struct {
		narrow   uint16
		wide     uint64
		increase perf.Value
		total    perf.Value
	}
	var absent perf.Value
	for name, steps := range map[string][]step{
		"narrow alone":   {{10, 0, absent, count(10)}, {30, 0, count(20), count(30)}, {4, 0, count(4), count(34)}},
		"narrow reset":   {{90, 90, absent, count(90)}, {2, 95, count(5), count(95)}, {3, 96, count(1), count(96)}},
		"wide reset":     {{90, 90, absent, count(90)}, {95, 2, count(5), count(95)}, {96, 3, count(1), count(96)}},
		"resets in turn": {{90, 5, absent, count(90)}, {0, 5, count(0), count(90)}, {8, 0, count(8), count(98)}},
		"narrow is late": {{0, 1, absent, count(1)}, {1, 1, count(1), count(1)}, {1, 2, count(1), count(2)}, {2, 2, count(1), count(2)}},
		"narrow fills":   {{65530, 65530, absent, count(65530)}, {65535, 65540, count(10), count(65540)}},
		"narrow is full": {{65535, 5, absent, stuckAt(65535)}, {65535, 9, stuckAt(4), stuckAt(65539)}},
		"through zero":   {{65535, minus40, absent, invalid}, {65535, minus40 + 9, absent, invalid}, {5, 5, absent, count(5)}},
		"dips":           {{9, 9, absent, count(9)}, {65535, minus40, absent, count(9)}, {11, 11, absent, count(11)}},
		"stays full":     {{9, 9, absent, count(9)}, {65535, minus40, absent, count(9)}, {65535, 5, absent, count(14)}, {65535, 6, stuckAt(1), count(15)}},
	} {
		var totals perf.Totals
		var last perf.Counters
		for i, s := range steps {
			now := forms(s.narrow, s.wide)
			totals.Add(now)
			increase, total := now.Since(last).Increase(perf.RcvErrors), totals.Counters().Get(perf.RcvErrors)
			if increase != s.increase || total != s.total {
				t.Errorf("%s, step %d: increase %v and total %v, want %v and %v", name, i, increase, total, s.increase, s.total)
			}
			last = now
		}
	}
}

func TestTotalsSurviveOurOwnResets(t *testing.T) {
	for _, r := range []rig{adapter(t), newRig(t, modern), newRig(t, 0)} {
		var totals perf.Totals
		which := perf.SetOf(perf.SymbolErrors, perf.RcvErrors)
		for range 5 {
			for c := range which.All() {
				r.leaf.Port(1).SetCounter(c, 100)
			}
			totals.Add(r.read(t))
			if err := r.Reset(t.Context(), r.agent, 1, which); err != nil {
				t.Fatal(err)
			}
			totals.Reset(which)
		}
		if got := totals.Counters(); got.Get(perf.SymbolErrors) != count(500) || got.Get(perf.RcvErrors) != count(500) {
			t.Errorf("%v", got)
		}
	}
}

// answerFor makes every reply about a port name the given one.
func (r rig) answerFor(port uint8) {
	r.fab.Inject(sim.Rule{Class: mad.ClassPerf, Edit: func(m mad.Message) {
		if m.Header().AttrID != 1 {
			m.Data()[1] = port
		}
	}})
}

func TestAReplyForAnotherPortIsNoReply(t *testing.T) {
	for _, test := range []struct {
		rig
		asked, answered uint8
	}{
		{newRig(t, modern), 1, 2},
		{newRig(t, modern|perf.CapAllPortSelect), 1, 0},
		{newRig(t, modern|perf.CapAllPortSelect), 0, 1},
		{newRig(t, modern|perf.CapAllPortSelect), perf.AllPorts, 1},
		{adapter(t), 1, 0},
		{adapter(t), 1, 2},
	} {
		test.answerFor(test.answered)
		ctx, to := t.Context(), test.agent.Addr
		details := perf.PortRcvErrorDetails{PortLoopingErrors: 7}
		_, readErr := test.Read(ctx, test.agent, test.asked, perf.AllCounters)
		for i, err := range []error{
			readErr, test.Get(ctx, to, test.asked, &details), test.Get(ctx, to, test.asked, new(perf.PortSamplesControl)),
			test.Reset(ctx, test.agent, test.asked, perf.AllCounters), test.ResetAttribute(ctx, to, test.asked, &details, 1),
		} {
			if !errors.Is(err, mad.ErrBadReply) || details.PortLoopingErrors != 7 {
				t.Errorf("port %d for %d, call %d: %+v, error %v", test.answered, test.asked, i, details, err)
			}
		}
	}
}

func TestRepliesThatNeedNotNameThePort(t *testing.T) {
	named, driver := adapter(t), adapter(t)
	named.answerFor(1)
	driver.leaf.SetPerfCapabilities(perf.CapExtendedWidth)
	driver.answerFor(0)
	for port, r := range []rig{named, driver} {
		ctx, to := t.Context(), r.agent.Addr
		_, err := r.Counters(ctx, to, uint8(port))
		err = errors.Join(err, r.Get(ctx, to, uint8(port), new(perf.PortCounters)), r.Get(ctx, to, 1, new(perf.PortSamplesResult)))
		if err != nil {
			t.Errorf("port %d: %v", port, err)
		}
	}
}

func TestALostResetIsReadBack(t *testing.T) {
	for name, test := range map[string]struct {
		lose    sim.Rule
		traffic bool
		want    error
	}{
		"reply":                 {lose: sim.Rule{DropReply: true}},
		"reply, amid traffic":   {lose: sim.Rule{DropReply: true}, traffic: true},
		"request":               {lose: sim.Rule{Drop: true}, want: mad.ErrOutcomeUnknown},
		"the second request":    {lose: sim.Rule{Drop: true, Attr: 0x1d}, want: mad.ErrOutcomeUnknown},
		"request, amid traffic": {lose: sim.Rule{Drop: true}, traffic: true, want: mad.ErrOutcomeUnknown},
	} {
		r := newRig(t, modern)
		sets := 0
		r.fab.Inject(sim.Rule{Method: mad.MethodSet, Match: func(mad.Message) bool {
			sets++
			return false
		}})
		test.lose.Method = mad.MethodSet
		r.fab.Inject(test.lose)
		if test.traffic { // raises a data counter of both forms by one
			r.fab.Inject(sim.Rule{Class: mad.ClassPerf, Edit: func(m mad.Message) { m.Data()[31]++ }})
		}
		if err := r.Reset(t.Context(), r.agent, 1, perf.AllCounters); !errors.Is(err, test.want) || sets != 2 {
			t.Errorf("%s: %d Sets, error %v", name, sets, err)
		}
	}

	r := newRig(t, modern)
	r.leaf.Port(1).SetPerfAttribute(&perf.PortRcvErrorDetails{PortLoopingErrors: 3})
	details := perf.PortRcvErrorDetails{PortLoopingErrors: 7}
	remove := r.fab.Inject(sim.Rule{Method: mad.MethodSet, Drop: true})
	err := r.ResetAttribute(t.Context(), r.agent.Addr, 1, &details, 0x3f)
	if !errors.Is(err, mad.ErrOutcomeUnknown) || details.PortLoopingErrors != 7 {
		t.Errorf("request lost: %+v, error %v", details, err)
	}
	remove()
	r.fab.Inject(sim.Rule{Method: mad.MethodSet, DropReply: true})
	if err := r.ResetAttribute(t.Context(), r.agent.Addr, 1, &details, 0x3f); err != nil || details.PortLoopingErrors != 0 {
		t.Errorf("reply lost: %+v, error %v", details, err)
	}
}

func TestTheResetsOfAPortShareOneConfirmation(t *testing.T) {
	r := adapter(t)
	r.agent.Addr = mad.ToGUID(r.leaf.Port(1).GUID()).WithLID(r.leaf.LID())
	confirmations := func(which perf.Set, sets int) int {
		r.fab.ResetCounts()
		if err := r.Reset(t.Context(), r.agent, 1, which); err != nil || r.fab.Counts().Sets != sets {
			t.Fatalf("%+v, error %v", r.fab.Counts(), err)
		}
		return r.fab.Counts().MADs - 2*sets // each Set has its Get
	}
	one, two := confirmations(perf.SetOf(perf.MulticastRcvPackets), 1), confirmations(perf.AllCounters, 2)
	if one == 0 || two != one {
		t.Errorf("%d MADs confirm one Set, and %d two", one, two)
	}
}
