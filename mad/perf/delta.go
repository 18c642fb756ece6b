package perf

import "time"

// A Delta is the change between two readings of one port.
type Delta struct {
	// Elapsed is the time between the readings.
	Elapsed time.Duration
	// Reset holds the counters that fell, because someone reset them or the
	// node restarted. Their increase is what they have counted since.
	Reset Set

	increase Counters
}

// Since returns the change from an earlier reading of the same port to r.
//
// A reset leaves no trace if the counter has passed its earlier value again.
// The increase is then too low, but never too high or negative. Where both
// readings have both forms of a counter, it is that of the form that grew more.
func (r Counters) Since(earlier Counters) Delta {
	d := Delta{Elapsed: r.Time.Sub(earlier.Time)}
	inc := &d.increase
	for c := range (r.present & earlier.present).All() {
		narrow, wide := r.forms(c)
		narrowBefore, wideBefore := earlier.forms(c)
		a, b := narrow.since(narrowBefore), wide.since(wideBefore)
		if !a.known && !b.known {
			continue
		}
		inc.present |= 1 << c
		inc.raw[c] = max(a.count, b.count)
		if a.fell || b.fell {
			d.Reset |= 1 << c
		}
	}
	inc.saturated = r.saturated & inc.present
	return d
}

// A growth is the increase of one form of a counter.
type growth struct {
	count       uint64
	known, fell bool
}

func (f form) since(earlier form) growth {
	switch {
	case !f.read || !earlier.read:
		return growth{}
	case f.count < earlier.count:
		return growth{count: f.count, known: true, fell: true}
	}
	return growth{count: f.count - earlier.count, known: true}
}

// Increase returns how much a counter grew. The value is absent unless both
// readings have it in the same form. It is saturated, and so only a lower bound, if the
// counter had stopped at its maximum by the later one.
func (d Delta) Increase(c Counter) Value { return d.increase.Get(c) }

// Rate returns the increase of a counter per second. It reports false if the
// counter is absent or saturated, or if no time has passed. After a reset the
// rate is a lower bound.
func (d Delta) Rate(c Counter) (perSecond float64, ok bool) {
	v := d.Increase(c)
	if !v.Present || v.Saturated || d.Elapsed <= 0 {
		return 0, false
	}
	return float64(v.Count) / d.Elapsed.Seconds(), true
}
