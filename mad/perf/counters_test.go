package perf_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/mad/perf"
)

const modern = perf.CapExtendedWidth | perf.CapExtendedErrors | perf.CapXmitWait | perf.CapQP1Dropped

func count(n uint64) perf.Value   { return perf.Value{Count: n, Present: true} }
func stuckAt(n uint64) perf.Value { return perf.Value{Count: n, Present: true, Saturated: true} }

// narrowAt and extendedAt are readings taken at the given second.
func narrowAt(second int64, p perf.PortCounters) perf.Counters {
	r := perf.NewCounters(0, &p, nil)
	r.Time = time.Unix(second, 0)
	return r
}

func extendedAt(second int64, p perf.PortCountersExtended) perf.Counters {
	r := perf.NewCounters(modern, nil, &p)
	r.Time = time.Unix(second, 0)
	return r
}

// numbered returns attributes in which counter c has the value c+1, or c+101.
func numbered() (perf.PortCounters, perf.PortCountersExtended) {
	return perf.PortCounters{
			SymbolErrorCounter: 1, LinkErrorRecoveryCounter: 2, LinkDownedCounter: 3, PortRcvErrors: 4,
			PortRcvRemotePhysicalErrors: 5, PortRcvSwitchRelayErrors: 6, PortXmitDiscards: 7,
			PortXmitConstraintErrors: 8, PortRcvConstraintErrors: 9, LocalLinkIntegrityErrors: 10,
			ExcessiveBufferOverrunErrors: 11, VL15Dropped: 12, PortXmitWait: 13, QP1Dropped: 14,
			PortXmitData: 15, PortRcvData: 16, PortXmitPkts: 17, PortRcvPkts: 18,
		}, perf.PortCountersExtended{
			SymbolErrorCounter: 101, LinkErrorRecoveryCounter: 102, LinkDownedCounter: 103, PortRcvErrors: 104,
			PortRcvRemotePhysicalErrors: 105, PortRcvSwitchRelayErrors: 106, PortXmitDiscards: 107,
			PortXmitConstraintErrors: 108, PortRcvConstraintErrors: 109, LocalLinkIntegrityErrors: 110,
			ExcessiveBufferOverrunErrors: 111, VL15Dropped: 112, PortXmitWait: 113, QP1Dropped: 114,
			PortXmitData: 115, PortRcvData: 116, PortXmitPkts: 117, PortRcvPkts: 118,
			PortUnicastXmitPkts: 119, PortUnicastRcvPkts: 120, PortMulticastXmitPkts: 121, PortMulticastRcvPkts: 122,
		}
}

func TestCapabilitiesChooseTheSource(t *testing.T) {
	narrow, extended := numbered()
	// A letter for each counter: narrow, extended or absent.
	for caps, want := range map[perf.Capabilities]string{
		0:                                        "nnnnnnnnnnnn--nnnn----",
		perf.CapXmitWait:                         "nnnnnnnnnnnnn-nnnn----",
		perf.CapQP1Dropped:                       "nnnnnnnnnnnn-nnnnn----",
		perf.CapExtendedWidthNoIETF:              "nnnnnnnnnnnn--xxxx----",
		perf.CapExtendedWidth | perf.CapXmitWait: "nnnnnnnnnnnnn-xxxxxxxx",
		modern &^ perf.CapQP1Dropped:             "xxxxxxxxxxxxx-xxxxxxxx",
		modern:                                   "xxxxxxxxxxxxxxxxxxxxxx",
	} {
		r := perf.NewCounters(caps, &narrow, &extended)
		for c := range perf.AllCounters.All() {
			v := map[byte]perf.Value{'n': count(uint64(c) + 1), 'x': count(uint64(c) + 101)}[want[c]]
			if c == perf.XmitBytes || c == perf.RcvBytes {
				v.Count *= 4
			}
			if got := r.Get(c); got != v || caps.Counters().Has(c) != v.Present {
				t.Errorf("capabilities %#x: %v is %v, want %v", caps, c, got, v)
			}
		}
	}
}

func TestCountersGiveTheirAttributesBack(t *testing.T) {
	narrow, extended := numbered()
	fromNarrow, fromExtended := perf.NewCounters(modern, &narrow, nil), perf.NewCounters(modern, nil, &extended)
	if diff := cmp.Diff(narrow, fromNarrow.PortCounters()) + cmp.Diff(extended, fromExtended.PortCountersExtended()); diff != "" {
		t.Error(diff)
	}
	if got := fromExtended.PortCounters().LocalLinkIntegrityErrors; got != 15 {
		t.Errorf("110 in four bits is %d, want 15", got)
	}
}

func TestEveryNarrowCounterSaturatesAtItsWidth(t *testing.T) {
	var full perf.PortCounters
	full.Decode([]byte(strings.Repeat("\xff", full.Spec().Size)))
	r, seen := perf.NewCounters(modern, &full, nil), 0
	for c, v := range r.All() {
		seen++
		if !v.Saturated {
			t.Errorf("%v is not saturated at %d", c, v.Count)
		}
	}
	if seen != 18 {
		t.Errorf("%d counters, want 18", seen)
	}
	if r := narrowAt(0, perf.PortCounters{LinkDownedCounter: 254}); r.Get(perf.LinkDowned) != count(254) {
		t.Errorf("one below the maximum: %v", r.Get(perf.LinkDowned))
	}
}

func TestJSONTellsAbsentAndSaturatedFromZero(t *testing.T) {
	data, err := json.Marshal(narrowAt(0, perf.PortCounters{LinkDownedCounter: 255, PortXmitData: 10}))
	for _, want := range []string{`"PortXmitWait":null`, `"PortRcvErrors":0`, `"PortXmitBytes":40`, `"Saturated":["LinkDownedCounter"]`} {
		if err != nil || !strings.Contains(string(data), want) {
			t.Errorf("no %s in %s (error %v)", want, data, err)
		}
	}
}

func TestSum(t *testing.T) {
	narrow := narrowAt(2, perf.PortCounters{LinkDownedCounter: 255, SymbolErrorCounter: 60000, PortRcvPkts: 1})
	sum := perf.Sum(extendedAt(1, perf.PortCountersExtended{SymbolErrorCounter: 60000, PortXmitWait: 9, PortRcvPkts: 1 << 63}), narrow, narrow,
		extendedAt(1, perf.PortCountersExtended{PortRcvPkts: 1 << 63}))
	for c, want := range map[perf.Counter]perf.Value{
		perf.SymbolErrors: count(180000), perf.LinkDowned: stuckAt(510), perf.XmitWait: {}, perf.RcvPackets: stuckAt(math.MaxUint64),
	} {
		if got := sum.Get(c); got != want {
			t.Errorf("%v is %v, want %v", c, got, want)
		}
	}
	if sum.Time != narrow.Time || perf.Sum().String() != "" {
		t.Errorf("time %v; empty sum %q", sum.Time, perf.Sum())
	}
}

func TestDelta(t *testing.T) {
	symbols := func(second int64, n uint16) perf.Counters {
		return narrowAt(second, perf.PortCounters{SymbolErrorCounter: n})
	}
	const noRate = -1
	for name, test := range map[string]struct {
		before, after perf.Counters
		increase      perf.Value
		rate          float64
		reset         bool
	}{
		"growth":           {symbols(0, 10), symbols(4, 30), count(20), 5, false},
		"rest":             {symbols(0, 10), symbols(4, 10), count(0), 0, false},
		"reset":            {symbols(0, 10), symbols(4, 8), count(8), 2, true},
		"saturating":       {symbols(0, 65000), symbols(4, 65535), stuckAt(535), noRate, false},
		"stuck":            {symbols(0, 65535), symbols(4, 65535), stuckAt(0), noRate, false},
		"reset when stuck": {symbols(0, 65535), symbols(4, 4), count(4), 1, true},
		"no time":          {symbols(4, 10), symbols(4, 11), count(1), noRate, false},
		"absent before":    {perf.Counters{}, symbols(4, 10), perf.Value{}, noRate, false},
		"another width":    {symbols(0, 10), extendedAt(4, perf.PortCountersExtended{SymbolErrorCounter: 9000}), perf.Value{}, noRate, false},
	} {
		d := test.after.Since(test.before)
		rate, ok := d.Rate(perf.SymbolErrors)
		if !ok {
			rate = noRate
		}
		if got := d.Increase(perf.SymbolErrors); got != test.increase || rate != test.rate || d.Reset.Has(perf.SymbolErrors) != test.reset {
			t.Errorf("%s: increase %v, rate %v, reset %q", name, got, rate, d.Reset)
		}
	}
}

func TestRateOutlivesBytesThatOverflow(t *testing.T) {
	before := extendedAt(0, perf.PortCountersExtended{PortXmitData: 1 << 63})
	after := extendedAt(2, perf.PortCountersExtended{PortXmitData: 1<<63 + 50})
	d := after.Since(before)
	if rate, ok := d.Rate(perf.XmitBytes); !ok || rate != 100 || after.Get(perf.XmitBytes) != stuckAt(math.MaxUint64) {
		t.Errorf("rate %v, %v at %v", rate, ok, after.Get(perf.XmitBytes))
	}
}

func TestTotals(t *testing.T) {
	var totals perf.Totals
	for i, step := range []struct {
		reading perf.Counters
		want    perf.Value
	}{
		{narrowAt(1, perf.PortCounters{LinkDownedCounter: 10}), count(10)},
		{narrowAt(2, perf.PortCounters{LinkDownedCounter: 3}), count(13)},
		{narrowAt(1, perf.PortCounters{LinkDownedCounter: 10}), count(13)}, // late
		{perf.Counters{Time: time.Unix(3, 0)}, count(13)},
		{narrowAt(4, perf.PortCounters{LinkDownedCounter: 255}), stuckAt(265)},
		{narrowAt(5, perf.PortCounters{LinkDownedCounter: 1}), count(266)},
		{extendedAt(6, perf.PortCountersExtended{LinkDownedCounter: 5000}), count(266)},
		{extendedAt(7, perf.PortCountersExtended{LinkDownedCounter: 5001}), count(267)},
	} {
		totals.Add(step.reading)
		if got := totals.Counters(); got.Get(perf.LinkDowned) != step.want {
			t.Errorf("step %d: %v, want %v", i, got.Get(perf.LinkDowned), step.want)
		}
	}
}

func TestTotalsNeverFallOrInvent(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var totals perf.Totals
	var onPort, truth, last uint64
	for second := range int64(5000) {
		events := rng.Uint64N(20000)
		onPort, truth = onPort+events, truth+events
		switch rng.IntN(8) {
		case 0:
			onPort = 0
		case 1:
			continue
		}
		totals.Add(narrowAt(second, perf.PortCounters{SymbolErrorCounter: uint16(min(onPort, math.MaxUint16))}))
		sum := totals.Counters()
		got := sum.Get(perf.SymbolErrors).Count
		if got < last || got > truth {
			t.Fatalf("second %d: the total went from %d to %d, after %d events", second, last, got, truth)
		}
		last = got
	}
	if last < truth/4 {
		t.Errorf("counted %d of %d events", last, truth)
	}
}

func FuzzSetText(f *testing.F) {
	f.Add(perf.AllCounters.String())
	f.Add(" rcvswrelayerrors, VL15Dropped,")
	f.Fuzz(func(t *testing.T, text string) {
		var s, again perf.Set
		if s.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(s.String())); err != nil || again != s {
			t.Errorf("%q came back as %q: %v", s, again, err)
		}
	})
}

func TestCounterNames(t *testing.T) {
	for c := range perf.AllCounters.All() {
		var got perf.Counter
		if err := got.UnmarshalText([]byte(strings.ToUpper(c.String()))); err != nil || got != c {
			t.Errorf("%v came back as %v: %v", c, got, err)
		}
	}
	if _, err := perf.ParseCounter("PortXmitData"); err == nil {
		t.Error("the name of a count of words was taken for a count of bytes")
	}
	if unknown := perf.Counter(40); unknown.String() != "Counter(40)" || perf.SetOf(unknown) != 0 || (^perf.Set(0)).Has(unknown) {
		t.Errorf("%v is taken for a counter", unknown)
	}
}

func TestCountersFrom(t *testing.T) {
	type counts = map[perf.Counter]uint64
	got := perf.CountersFrom(
		counts{perf.SymbolErrors: 65535, perf.LinkDowned: 3, perf.RcvErrors: 65535, perf.XmitBytes: 1<<32 - 1, perf.VL15Dropped: 0},
		counts{perf.SymbolErrors: 0, perf.LinkDowned: 300, perf.RcvErrors: 1<<64 - 40, perf.XmitBytes: 10},
	)
	const want = "SymbolErrorCounter=65535+ LinkDownedCounter=300 PortRcvErrors=invalid VL15Dropped=0 PortXmitBytes=40"
	if got.String() != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
