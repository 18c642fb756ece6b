package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/vote"
	"github.com/go-infiniband/ib/speed"
)

// A planeCheck compares siblings: the planes of one cable, at a host or between
// two chassis.
type planeCheck struct {
	covered  []uint8        // the planes that the scan saw
	unsure   map[uint8]bool // as from unsurePlanes
	reported map[planeReport]bool
	found    []Finding
}

type planeReport struct {
	kind Kind
	port *discover.Port
}

func planeFaults(f *discover.Fabric) []Finding {
	c := &planeCheck{covered: f.Planes(), reported: map[planeReport]bool{}}
	if len(c.covered) == 0 {
		return nil
	}
	c.unsure = unsurePlanes(f)
	for a := range f.AggregatePorts() {
		c.compare(a.Planes, &a)
	}
	for n := range f.Switches() {
		if chassisOf(n) == n {
			c.compareTrunks(n.Chassis())
		}
	}
	for p, peer := range f.Links() {
		if p.Plane() != 0 && peer.Plane() != 0 && p.Plane() != peer.Plane() {
			if !reportsLink(p) {
				p = peer
			}
			c.report(at(PlaneMiscabled, p))
		}
	}
	return c.found
}

// chassisOf returns the first switch of n's chassis, which identifies it, or nil.
func chassisOf(n *discover.Node) *discover.Node {
	if members := n.Chassis(); members != nil {
		return members[0]
	}
	return nil
}

// compareTrunks compares the planes of each port of a chassis that leads to another.
func (c *planeCheck) compareTrunks(chassis []*discover.Node) {
	top := slices.Max(c.covered)
	for number := 1; number < 0xff; number++ {
		var siblings []*discover.Port
		trunks, others := 0, 0
		for _, n := range chassis {
			p, plane := n.Port(uint8(number)), n.Plane()
			if p == nil || plane > top {
				continue
			}
			if siblings == nil {
				siblings = make([]*discover.Port, top)
			}
			siblings[plane-1] = p
			if p.Peer != nil && p.Peer.Node.IsSwitch() && !slices.Contains(chassis, p.Peer.Node) {
				trunks++
			} else if p.Peer != nil {
				others++
			}
		}
		if trunks > others {
			c.compare(siblings, nil)
		}
	}
}

// compare checks the ports of planes 1 and up against each other. A port is nil
// if it was not seen. host is nil for the ports of a chassis.
func (c *planeCheck) compare(siblings []*discover.Port, host *discover.AggregatePort) {
	var best speed.Rate
	var chassis []*discover.Node
	var numbers []uint8
	for _, p := range siblings {
		if p == nil {
			continue
		}
		if p.Rate().DataGbps() > best.DataGbps() {
			best = p.Rate()
		}
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			numbers = append(numbers, p.Peer.Number)
			if first := chassisOf(p.Peer.Node); first != nil {
				chassis = append(chassis, first)
			}
		}
	}
	// Without a majority nothing tells which planes are right, so all are reported.
	usualChassis := vote.Majority(chassis)
	usualNumber := vote.Majority(numbers)

	for i, p := range siblings {
		plane := uint8(i + 1)
		switch {
		case p.IsDown():
			c.report(Finding{Kind: PlaneDown, Node: p.Node, Port: p, Peer: vacantPort(usualChassis, plane, usualNumber), Plane: plane})
		case p != nil || host == nil:
		case slices.Contains(host.Missing(), plane):
			c.report(Finding{Kind: PlaneDown, Node: host.Node, Peer: vacantPort(usualChassis, plane, usualNumber), Plane: plane})
		case slices.Contains(c.covered, plane) && !c.unsure[plane] && !c.unsure[0]:
			c.report(Finding{Kind: PlaneUnreachable, Node: host.Node, Plane: plane})
		}
		if p == nil || p.Peer == nil {
			continue
		}
		if rate := p.Rate(); rate.IsValid() && rate.DataGbps() < best.DataGbps() {
			slow := at(PlaneSlow, p)
			slow.Rate, slow.Best = rate, best
			c.report(slow)
		}
		first := chassisOf(p.Peer.Node)
		if p.Peer.Node.IsSwitch() && (p.Peer.Number != usualNumber || first != nil && first != usualChassis) {
			stray := at(PlaneMiscabled, p)
			for _, q := range siblings {
				if q != nil && q != p && q.Peer != nil {
					stray.Others = append(stray.Others, q.Peer)
				}
			}
			c.report(stray)
		}
	}
}

// vacantPort returns a port on one plane of member's chassis, if it was seen and
// has no peer. member may be nil.
func vacantPort(member *discover.Node, plane, number uint8) *discover.Port {
	if member == nil || number == 0 {
		return nil
	}
	if p := member.ChassisPort(plane, number); p != nil && p.Peer == nil {
		return p
	}
	return nil
}

// report keeps a finding, unless its link has one of that kind already.
func (c *planeCheck) report(f Finding) {
	if f.Port != nil && c.reported[planeReport{f.Kind, f.Port}] {
		return
	}
	c.reported[planeReport{f.Kind, f.Port}] = true
	c.reported[planeReport{f.Kind, f.Peer}] = true
	c.found = append(c.found, f)
}
