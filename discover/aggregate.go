package discover

import (
	"iter"
	"slices"

	"github.com/go-infiniband/ib/internal/vote"
)

// An AggregatePort is the logical port of a planarized host: the one that
// applications see, with one GUID and one LID.
//
// Each plane either counts in [AggregatePort.DataGbps], or is in
// [AggregatePort.Missing] or in [AggregatePort.Unseen].
type AggregatePort struct {
	Node *Node

	// Planes holds the port of plane i+1 at index i, or nil if the scan did not
	// arrive there. A remote plane that is down has no link to arrive by.
	Planes []*Port
}

// Aggregate returns the logical port of which p is a plane. It reports false
// if p's node is not planarized.
func (p *Port) Aggregate() (AggregatePort, bool) { return p.Node.aggregate() }

func (n *Node) aggregate() (AggregatePort, bool) {
	if !n.Planarized() {
		return AggregatePort{}, false
	}
	return AggregatePort{Node: n, Planes: slices.Clone(n.ports[1:])}, true
}

// AggregatePorts yields the logical port of each planarized host.
func (f *Fabric) AggregatePorts() iter.Seq[AggregatePort] {
	return func(yield func(AggregatePort) bool) {
		for _, n := range f.nodes {
			if a, ok := n.aggregate(); ok && !yield(a) {
				return
			}
		}
	}
}

// DataGbps returns the sum of the data rates of the planes that are up: 800 for
// four planes of 1X XDR, and 600 with one of them down. It is only a lower bound
// unless [AggregatePort.Unseen] is empty.
func (a AggregatePort) DataGbps() float64 {
	var sum float64
	for _, p := range a.Planes {
		if p != nil {
			sum += p.Rate().DataGbps()
		}
	}
	return sum
}

// Missing returns the numbers of the planes that are known to be down: the
// host's own port says so, or the switch port at which the cabling of the other
// planes puts it, or its switch's management ring finds nothing of that plane.
func (a AggregatePort) Missing() []uint8 {
	var missing []uint8
	for i := range a.Planes {
		if plane := uint8(i + 1); a.isDown(plane) {
			missing = append(missing, plane)
		}
	}
	return missing
}

// Unseen returns the numbers of the planes that are not known to be down, and
// whose rate is not known either. They may be working: behind a switch that has
// hung, say, or in a plane that the scan could not enter.
func (a AggregatePort) Unseen() []uint8 {
	var unseen []uint8
	for i, p := range a.Planes {
		if plane := uint8(i + 1); (p == nil || !p.Rate().IsValid()) && !a.isDown(plane) {
			unseen = append(unseen, plane)
		}
	}
	return unseen
}

func (a AggregatePort) isDown(plane uint8) bool {
	if p := a.Planes[plane-1]; p != nil {
		return p.IsDown()
	}
	if a.Node.dead&(1<<(plane-1)) != 0 {
		return true
	}
	return a.switchPort(plane).IsDown()
}

// switchPort returns the port at which the cabling of most planes puts the given one, or nil.
func (a AggregatePort) switchPort(plane uint8) *Port {
	var expected []*Port // by each of the other planes
	for _, p := range a.Planes {
		if p == nil || p.Peer == nil || !p.Peer.Node.IsSwitch() {
			continue
		}
		if siblings := p.Peer.Siblings(); int(plane) <= len(siblings) {
			expected = append(expected, siblings[plane-1])
		}
	}
	return vote.Majority(expected)
}
