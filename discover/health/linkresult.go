package health

import (
	"iter"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/mlx"
)

// A LinkReading holds the physical layer of one port.
type LinkReading struct {
	Node *discover.Node
	// Port is nil for a plane of a host that the scan did not see.
	Port *discover.Port
	// Link is shared with the sweeper, and must not be changed.
	Link *mlx.Link
}

// ID returns the identity of the port.
func (r *LinkReading) ID() PortID { return PortID{Node: r.Node.GUID, Number: r.Link.Number} }

// A LinkResult is the outcome of [Sweeper.Links].
type LinkResult struct {
	// Readings is in the fabric's order. It includes empty cages; see [mlx.Link.IsCabled].
	Readings []LinkReading
	Coverage
}

// Ends yields the two ends of each link, and of each cable that has no link, once.
// The second is nil if it was not read or is not known. A plane of a host that is
// down is paired with the port at which the other planes put it.
func (r *LinkResult) Ends() iter.Seq2[*LinkReading, *LinkReading] {
	return func(yield func(*LinkReading, *LinkReading) bool) {
		unpaired := make(map[PortID]*LinkReading, len(r.Readings))
		for i := range r.Readings {
			unpaired[r.Readings[i].ID()] = &r.Readings[i]
		}
		// Hosts come last in a fabric, and only they know a down plane's peer.
		far := map[*LinkReading]*LinkReading{}
		for i := range slices.Backward(r.Readings) {
			end := &r.Readings[i]
			if peer := end.peer(); peer != nil && unpaired[end.ID()] != nil && unpaired[peer.ID()] != nil {
				far[unpaired[peer.ID()]] = end
				delete(unpaired, end.ID())
			}
		}
		for i := range r.Readings {
			end := &r.Readings[i]
			cabled := far[end] != nil || end.Link.IsCabled() || end.Node.Planarized() || end.Port != nil && end.Port.IsUp()
			if unpaired[end.ID()] != nil && cabled && !yield(end, far[end]) {
				return
			}
		}
	}
}

// peer returns the port at the other end of r's cable, or nil.
func (r *LinkReading) peer() *discover.Port {
	if r.Port != nil && r.Port.Peer != nil {
		return r.Port.Peer
	}
	if !r.Node.Planarized() {
		return nil
	}
	for sibling := range r.Node.Ports() {
		if sibling.Peer == nil {
			continue
		}
		for i, p := range sibling.Peer.Siblings() {
			if i+1 == int(r.Link.Number) && p.IsDown() {
				return p
			}
		}
	}
	return nil
}
