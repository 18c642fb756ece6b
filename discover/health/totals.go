package health

import (
	"iter"
	"maps"
	"time"

	"github.com/go-infiniband/ib/mad/perf"
)

// Totals accumulates sweeps into counts that never fall: not when someone
// resets a port, nor when a port is missing from some sweeps, nor when a rescan
// gives it another LID. See [perf.Totals].
//
// The zero Totals is ready to use. It is not safe for concurrent use.
type Totals struct {
	ports map[PortID]*perf.Totals
}

// Add takes in the readings of a sweep, whole or partial.
func (t *Totals) Add(r *Result) {
	if t.ports == nil {
		t.ports = map[PortID]*perf.Totals{}
	}
	for reading := range r.Readings() {
		port := t.ports[reading.ID]
		if port == nil {
			port = new(perf.Totals)
			t.ports[reading.ID] = port
		}
		port.Add(reading.Counters)
		port.Reset(reading.Reset)
	}
	for _, n := range r.Nodes {
		if n.Screened == 0 || n.Total.Reset == 0 {
			continue
		}
		for p := range n.Node.Ports() {
			if port := t.ports[p.ID()]; port != nil {
				port.Reset(n.Total.Reset)
			}
		}
	}
}

// Get returns the totals of a port, whose Time is that of its last reading. It
// reports false for a port that has never been read.
func (t *Totals) Get(id PortID) (perf.Counters, bool) {
	port := t.ports[id]
	if port == nil {
		return perf.Counters{}, false
	}
	return port.Counters(), true
}

// All yields the totals of every port that has been read and not forgotten,
// whether or not the last sweep had it, in no particular order.
func (t *Totals) All() iter.Seq2[PortID, perf.Counters] {
	return func(yield func(PortID, perf.Counters) bool) {
		for id, port := range t.ports {
			if !yield(id, port.Counters()) {
				return
			}
		}
	}
}

// Forget drops the ports that were last read before the given time, so that
// replaced hardware is not remembered for ever.
func (t *Totals) Forget(before time.Time) {
	maps.DeleteFunc(t.ports, func(_ PortID, port *perf.Totals) bool { return port.Counters().Time.Before(before) })
}
