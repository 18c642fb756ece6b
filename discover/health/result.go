package health

import (
	"encoding/json"
	"iter"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// A PortID names a port's counters. The planes of a host have one set of counters,
// whose Number is 1 whichever planes are up.
type PortID = discover.PortID

// A Reading holds the counters of one port.
type Reading struct {
	ID PortID
	// Port is the port in the fabric that was swept. For a planarized host it is
	// one of the planes, although the counters are those of the whole port: take
	// the rate from DataGbps.
	Port     *discover.Port
	Counters perf.Counters
	// DataGbps is the data rate of the links that the counters cover: for a
	// planarized host, that of all its planes. It is zero for the total of a switch.
	DataGbps float64 `json:",omitzero"`
	// Reset holds the counters that were set to zero after they were read.
	Reset perf.Set `json:",omitzero"`

	// The details are nil unless [SweepOptions.Details] asked for them and the
	// port has counted such errors.
	RcvErrorDetails    *perf.PortRcvErrorDetails    `json:",omitempty"`
	XmitDiscardDetails *perf.PortXmitDiscardDetails `json:",omitempty"`
}

// MarshalJSON gives the fields of r. For a planarized host, Port is the whole
// port, with neither the rate nor the state of one plane.
func (r Reading) MarshalJSON() ([]byte, error) {
	type fields Reading
	if r.Port == nil || !r.Port.Node.Planarized() {
		return json.Marshal(fields(r))
	}
	type wholePort struct {
		Node   *discover.Node
		Number uint8
		GUID   umad.GUID
		LID    umad.LID
	}
	return json.Marshal(struct {
		fields
		Port wholePort
	}{fields(r), wholePort{r.Port.Node, r.ID.Number, r.Port.GUID, r.Port.LID()}})
}

// NodeReadings holds the counters of one node.
type NodeReadings struct {
	Node *discover.Node
	// Ports holds the ports that were read, by number.
	Ports []Reading
	// Total is the sum over the ports of a switch. It is nil for other nodes, and
	// for a switch that did not give it and has a port that could not be read.
	Total *Reading `json:",omitempty"`
	// Screened counts the ports that [SweepOptions.Screen] left unread.
	Screened int `json:",omitzero"`
	// Reset counts the ports on which counters were reset.
	Reset int `json:",omitzero"`

	agents  []mad.Addr // one for a switch, and else one for each port
	thinned bool       // [SweepOptions.SwitchPorts] left some of its ports out
}

// A Result is the outcome of a sweep.
type Result struct {
	// Nodes holds the nodes of which anything was read, in the fabric's order.
	Nodes []NodeReadings
	// Holes lists what is missing, as the error of the sweep does.
	Holes []discover.Hole `json:",omitempty"`
}

// Readings yields the reading of every port.
func (r *Result) Readings() iter.Seq[*Reading] {
	return func(yield func(*Reading) bool) {
		for _, n := range r.Nodes {
			for i := range n.Ports {
				if !yield(&n.Ports[i]) {
					return
				}
			}
		}
	}
}

// Exceeding returns the part of r that exceeds t: those ports and totals, and
// the nodes that have any. It leaves r as it is.
func (r *Result) Exceeding(t Thresholds) *Result {
	over := &Result{Holes: r.Holes}
	for _, n := range r.Nodes {
		kept := NodeReadings{Node: n.Node, agents: n.agents}
		if n.Total != nil && t.Exceeded(&n.Total.Counters) != 0 {
			kept.Total = n.Total
		}
		for i := range n.Ports {
			if t.Exceeded(&n.Ports[i].Counters) != 0 {
				kept.Ports = append(kept.Ports, n.Ports[i])
			}
		}
		if kept.Total != nil || kept.Ports != nil {
			over.Nodes = append(over.Nodes, kept)
		}
	}
	return over
}

// Findings returns a [CounterOverThreshold] for each counter of each port that
// exceeds t.
func (r *Result) Findings(t Thresholds) []Finding {
	var found []Finding
	for reading := range r.Readings() {
		for c := range t.Exceeded(&reading.Counters).All() {
			found = append(found, reading.over(c, t))
		}
	}
	return found
}

func (r *Reading) over(c perf.Counter, t Thresholds) Finding {
	f := atWhole(CounterOverThreshold, r.Port)
	f.Excess = &Excess{Counter: c, Value: r.Counters.Get(c), Limit: t.Limits[c]}
	return f
}
