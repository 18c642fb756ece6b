package health

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/nodename"
)

// A savedPlan finds the nodes of a saved fabric in the one that is judged.
type savedPlan struct {
	wiring        // of the saved fabric
	now    wiring // of the other
	owners map[string]bool
}

// takeSaved takes the cables of a saved fabric for the plan.
func (c *comparison) takeSaved(saved *discover.Fabric) {
	s := savedPlan{wiringOf(saved, c.names), c.wiring, map[string]bool{}}
	for n := range c.fabric.Nodes() {
		s.owners[c.owner(n)] = true
	}
	s.eachCable(func(p, peer *discover.Port) {
		c.add(&plannedCable{ends: [2]plannedEnd{s.end(p), s.end(peer)}})
	})
	c.nameless = func(*discover.Node) bool { return false }
	c.unlisted = func(_, _ *discover.Port) bool { return true }
	c.findLostPlanes(s)
	if s.isWhole() {
		return
	}

	// A cable that the saved scan did not see may have been there.
	c.miss(nil, nil, "the plan", errors.New("the saved fabric is partial, and what it lacks is not judged"))
	empty := map[socket]bool{}
	for p := range saved.Ports() {
		if p.IsDown() {
			empty[s.end(p).socket] = true
		}
	}
	c.unlisted = func(p, q *discover.Port) bool { return empty[c.socket(p)] || empty[c.socket(q)] }
}

// find returns the node that n is now, or nil. p is the port in question, or nil.
func (s savedPlan) find(n *discover.Node, p *discover.Port) *discover.Node {
	f := s.now.fabric
	found := f.Node(n.GUID)
	if p != nil && f.PortByGUID(p.GUID) != nil && (found == nil || found.Port(p.Number) == nil) {
		found = f.PortByGUID(p.GUID).Node // ibnetdiscover --ports has no node GUIDs
	}
	if found == nil && !nodename.IsFactory(n.Description) && len(s.fabric.NodesNamed(n.Description)) == 1 {
		// A replacement has the name and a GUID of its own.
		if named := f.NodesNamed(n.Description); len(named) == 1 && s.fabric.Node(named[0].GUID) == nil {
			found = named[0]
		}
	}
	if found == nil || found.Type != n.Type {
		return nil
	}
	return found
}

// findDevice is find for any plane of n.
func (s savedPlan) findDevice(n *discover.Node, p *discover.Port) *discover.Node {
	found := s.find(n, p)
	for _, unit := range s.units[n] {
		found = cmp.Or(found, s.find(unit, nil))
	}
	return found
}

func (s savedPlan) end(p *discover.Port) plannedEnd {
	n, at := p.Node, s.socket(p)
	e := plannedEnd{owner: s.owner(n), typ: n.Type, guid: at.device.GUID}
	whole := s.name(n)
	if s.units[n] != nil {
		whole = e.owner
	}
	_, mapped := s.names[n.GUID]
	anonymous := !mapped && nodename.IsFactory(n.Description)
	if anonymous {
		e.owner, whole = at.device.String(), at.device.String()
	}
	e.text = whole
	if n.IsSwitch() || !n.Planarized() && n.Info.NumPorts > 1 {
		e.text += fmt.Sprint(" port ", at.number)
	}
	if found := s.findDevice(n, p); found != nil {
		e.socket = s.now.socketAt(found, int(p.Number))
		return e
	}
	e.key = e.owner
	if s.owners[e.owner] {
		// The rest of its host or its director is there.
		e.key, e.owner, e.adapter = at.device.GUID.String(), whole, !n.IsSwitch()
	}
	return e
}

// findLostPlanes reports the switch nodes that are gone while the other planes of
// their switch are there. Their cables are judged by those.
func (c *comparison) findLostPlanes(s savedPlan) {
	if !c.isWhole() {
		return
	}
	inUse := map[uint8]bool{0: true}
	for _, plane := range c.fabric.Planes() {
		inUse[plane] = true
	}
	for n := range s.fabric.Switches() {
		if rest := s.findDevice(n, nil); rest != nil && s.find(n, nil) == nil && inUse[n.Plane()] {
			c.found = append(c.found, Finding{
				Kind: NodeMissing, Plane: n.Plane(), GUID: n.GUID, Planned: s.name(n), Others: []*discover.Port{rest.Port(0)},
				Detail: s.name(n) + " is not in the fabric, though other planes of its switch are, such as",
			})
		}
	}
}
