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

// Planes returns the planes that switches have stated for their ports, for
// [discover.Fabric.WithPlanes]. It leaves out a switch that states none, or of which a
// linked port was not read.
func (r *LinkResult) Planes() map[PortID]uint8 {
	planes, planarized := map[PortID]uint8{}, map[*discover.Node]bool{}
	for i := range r.Readings {
		if reading := &r.Readings[i]; reading.Node.IsSwitch() {
			planes[reading.ID()] = reading.Link.Plane
			planarized[reading.Node] = planarized[reading.Node] || reading.Link.Plane != 0
		}
	}
	for n, keep := range planarized {
		for p := range n.Ports() {
			_, read := planes[p.ID()]
			keep = keep && (read || p.Peer == nil || p.Peer.Node.IsAggregation())
		}
		for p := range n.Ports() {
			if !keep {
				delete(planes, p.ID())
			}
		}
	}
	return planes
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
