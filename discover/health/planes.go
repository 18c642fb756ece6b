package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/vote"
	"github.com/go-infiniband/ib/speed"
)

// A planeCheck compares siblings: the planes of one cable, at a host or between
// two switches.
type planeCheck struct {
	covered  []uint8        // the planes that the scan saw
	dead     []uint8        // those that are down as a whole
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
	c.dead = deadPlanes(f)
	for _, plane := range c.dead {
		c.found = append(c.found, Finding{Kind: PlaneDown, Plane: plane})
	}
	for a := range f.AggregatePorts() {
		c.compare(a.Planes, &a)
	}
	for p := range f.Ports() {
		if !isTrunk(p) {
			continue
		}
		if siblings := p.Siblings(); leadsTrunk(p, siblings) {
			c.compare(siblings, nil)
		}
	}
	for p, peer := range f.Links() {
		if p.Plane() != 0 && peer.Plane() != 0 && p.Plane() != peer.Plane() {
			c.report(atLink(PlaneMiscabled, p))
		}
	}
	if f.Stopped != nil {
		// A few links of a switch that carries several planes look like those of a miscabled one.
		return slices.DeleteFunc(c.found, func(x Finding) bool { return x.Kind == PlaneMiscabled })
	}
	return c.found
}

// deadPlanes returns the planes that have no link at all, and are known to be down
// at several hosts and at most of those that have them.
func deadPlanes(f *discover.Fabric) (dead []uint8) {
	if isCutShort(f) {
		return nil
	}
	var have, miss [256]int
	covered := f.Planes()
	for a := range f.AggregatePorts() {
		for i := range a.Planes {
			have[i+1]++
		}
		for _, plane := range a.Missing() {
			miss[plane]++
		}
	}
	for plane := range uint8(255) {
		if miss[plane] > 1 && 2*miss[plane] > have[plane] && !slices.Contains(covered, plane) {
			dead = append(dead, plane)
		}
	}
	return dead
}

// isTrunk reports whether p, which may be nil, is a plane of a link between switches.
func isTrunk(p *discover.Port) bool {
	return p != nil && p.Plane() != 0 && p.Node.IsSwitch() && p.Peer != nil && p.Peer.Node.IsSwitch()
}

// leadsTrunk reports whether p is the first plane of a cable that mostly leads to
// a switch. One link of four lanes is a classic cable, and has no siblings to miss.
func leadsTrunk(p *discover.Port, siblings []*discover.Port) bool {
	trunks, others := 0, 0
	for _, q := range siblings {
		switch {
		case isTrunk(q) && trunks == 0 && q != p:
			return false
		case isTrunk(q):
			trunks++
		case q != nil && q.Peer != nil:
			others++
		}
	}
	return trunks > others && (trunks > 1 || p.Rate().Width < speed.X4)
}

// compare checks the ports of planes 1 and up against each other. A port is nil
// if it was not seen. host is nil for the ports of a switch.
func (c *planeCheck) compare(siblings []*discover.Port, host *discover.AggregatePort) {
	best := fastest(siblings)
	var devices []*discover.Node
	var numbers []int
	for _, p := range siblings {
		if p == nil {
			continue
		}
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			s := socketOf(p.Peer)
			numbers = append(numbers, s.number)
			if s.device != nil {
				devices = append(devices, s.device)
			}
		}
	}
	// Without a majority nothing tells which planes are right, so all are reported.
	usual := socket{vote.Majority(devices), vote.Majority(numbers)}

	for i, p := range siblings {
		plane := uint8(i + 1)
		switch {
		case slices.Contains(c.dead, plane):
		case p.IsDown():
			c.report(Finding{Kind: PlaneDown, Node: p.Node, Port: p, Peer: vacantPort(siblings, usual, plane), Plane: plane})
		case p != nil || host == nil:
		case slices.Contains(host.Missing(), plane):
			c.report(Finding{Kind: PlaneDown, Node: host.Node, Peer: vacantPort(siblings, usual, plane), Plane: plane})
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
		if s := socketOf(p.Peer); p.Peer.Node.IsSwitch() && (s.number != usual.number || s.device != nil && s.device != usual.device) {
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

// vacantPort returns one plane of the socket that siblings lead to, if it was seen
// and has no peer.
func vacantPort(siblings []*discover.Port, usual socket, plane uint8) *discover.Port {
	for _, p := range siblings {
		if p == nil || p.Peer == nil || !p.Peer.Node.IsSwitch() || socketOf(p.Peer) != usual {
			continue
		}
		if far := p.Peer.Siblings(); int(plane) <= len(far) && far[plane-1] != nil && far[plane-1].Peer == nil {
			return far[plane-1]
		}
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
