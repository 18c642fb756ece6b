package sim

import (
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// Cut breaks the port's cable: both ends go down. The forwarding tables stay as
// they are until [Fabric.Reroute].
func (p *Port) Cut() { p.changeCable(func(end *Port) { end.cut = true }) }

// Degrade retrains the link to at most the given width and speed, as a bad
// cable would. A zero width or speed sets no limit. What the ports support and
// have enabled is unchanged.
func (p *Port) Degrade(limit speed.Rate) { p.changeCable(func(end *Port) { end.limit = limit }) }

// Restore undoes [Port.Cut] and [Port.Degrade], and retrains the link.
func (p *Port) Restore() {
	p.changeCable(func(end *Port) { end.cut, end.limit = false, speed.Rate{} })
}

func (p *Port) changeCable(change func(end *Port)) {
	p.mustBeExternal()
	p.node.fab.lock()
	defer p.node.fab.unlock()
	change(p)
	if p.peer != nil {
		change(p.peer)
	}
	p.train()
}

// Connect cables p to q, after pulling out any cable that either has. A nil q
// only pulls out that of p. The forwarding tables stay as they are until
// [Fabric.Reroute].
func (p *Port) Connect(q *Port) {
	p.mustBeExternal()
	if q != nil {
		q.mustBeExternal()
		if q == p || q.node.fab != p.node.fab {
			panic(fmt.Sprintf("sim: cannot cable %v to itself or to another fabric", p))
		}
	}
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.unplug()
	if q != nil {
		q.unplug()
		p.peer, q.peer = q, p
		p.train()
	}
}

func (p *Port) mustBeExternal() {
	if p.number == 0 {
		panic(fmt.Sprintf("sim: %v takes no cable", p))
	}
}

func (p *Port) unplug() {
	for _, end := range []*Port{p.peer, p} {
		if end != nil {
			end.linkDown()
			end.peer, end.ring, end.cut, end.limit = nil, false, false, speed.Rate{}
		}
	}
}

// SetState forces the logical state of this end of a link, and the subnet
// manager leaves it so until the link next trains. A port in Init or Armed
// carries SMPs only. To take a link down, use [Port.Cut].
func (p *Port) SetState(state umad.PortState) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.info.PortState = state
}

// train takes the link down, and up again if it can run. A running subnet
// manager then makes it active.
func (p *Port) train() {
	q := p.peer
	p.linkDown()
	if q == nil {
		return
	}
	q.linkDown()
	rate := speed.Best(p.offer(), q.offer())
	if !rate.IsValid() {
		return
	}
	for _, end := range []*Port{p, q} {
		end.speeds().SetActive(rate)
		end.info.PortPhysicalState = umad.PhysLinkUp
		end.changeState(umad.StateInit)
	}
	if f := p.node.fab; f.master() != nil {
		f.activate(p)
		f.activate(q)
	}
}

// offer returns the rates at which p can train.
func (p *Port) offer() speed.Rates {
	if phys := p.info.PortPhysicalState; p.cut || p.node.killed || phys == umad.PhysDisabled {
		return speed.Rates{}
	}
	rates := p.speeds().Enabled()
	for w := range rates.Widths.All() {
		if p.limit.Width != 0 && w > p.limit.Width {
			rates.Widths &^= speed.WidthsOf(w)
		}
	}
	for s := range rates.Speeds.All() {
		if p.limit.Speed != 0 && s > p.limit.Speed {
			rates.Speeds &^= speed.SpeedsOf(s)
		}
	}
	return rates
}

// linkDown takes this end down. Its rate goes stale, as a real port's does.
func (p *Port) linkDown() {
	if p.info.PortPhysicalState == umad.PhysLinkUp {
		p.info.PortPhysicalState = umad.PhysPolling
		p.countLinkDown()
	}
	p.changeState(umad.StateDown)
}

// changeState moves the logical state, and tells those who watch it.
func (p *Port) changeState(state umad.PortState) {
	was := p.info.PortState
	if was == state {
		return
	}
	end := p.end()
	wasInService := end.inService()
	p.info.PortState = state
	if sw := p.node.sw; sw != nil && was.IsUp() != state.IsUp() {
		sw.info.PortStateChange = true
		end.raiseLinkTrap()
	}
	if end.inService() != wasInService {
		p.node.fab.announce(end)
	}
}

// inService reports whether a subnet manager would list an end port.
func (p *Port) inService() bool {
	if p.node.killed {
		return false
	}
	if p.node.sw != nil {
		return true
	}
	for link := range p.links() {
		if link.info.PortState == umad.StateActive {
			return true
		}
	}
	return false
}

// Kill powers the node off, so that its links go down.
func (n *Node) Kill() {
	n.fab.lock()
	defer n.fab.unlock()
	n.setKilled(true)
}

// Hang makes the node swallow every MAD, for itself or passing through, while
// its links stay up. A scan sees that something is there, but not what.
func (n *Node) Hang() {
	n.fab.lock()
	defer n.fab.unlock()
	n.hung = true
}

// Revive undoes [Node.Kill] and [Node.Hang]. The node keeps its configuration.
func (n *Node) Revive() {
	n.fab.lock()
	defer n.fab.unlock()
	n.hung = false
	n.setKilled(false)
}

func (n *Node) setKilled(killed bool) {
	if n.killed == killed {
		return
	}
	var serving []*Port
	for end := range n.endPorts() {
		if end.inService() {
			serving = append(serving, end)
		}
	}
	n.killed = killed
	if !killed && n.sw != nil {
		serving = append(serving, &n.ports[0])
	}
	for _, end := range serving {
		n.fab.announce(end)
	}
	for p := range n.externalPorts() {
		p.train()
	}
}

// Plane returns the switches of a plane: those that planarized adapters reach
// through their ports of that number, without crossing a management ring. Prisms
// belong to no one plane, and are left out.
func (f *Fabric) Plane(plane uint8) []*Node {
	f.lock()
	defer f.unlock()
	var found []*Node
	seen := map[*Node]bool{}
	visit := func(p *Port) {
		if p == nil || p.node.isPrism() && p.plane != plane {
			return
		}
		if p.peer != nil && p.peer.node.sw != nil && !seen[p.peer.node] && !p.joinsPlanes() {
			seen[p.peer.node] = true
			found = append(found, p.peer.node)
		}
	}
	for _, n := range f.nodes {
		if n.planarized {
			visit(n.port(plane))
		}
	}
	for i := 0; i != len(found); i++ { // found grows
		for p := range found[i].externalPorts() {
			visit(p)
		}
	}
	return slices.DeleteFunc(found, (*Node).isPrism)
}

// KillPlane kills every switch of a plane, and cuts that plane's links on the prisms.
func (f *Fabric) KillPlane(plane uint8) {
	for _, n := range f.Plane(plane) {
		n.Kill()
	}
	for _, n := range f.switches {
		for p := range n.externalPorts() {
			if p.plane != 0 && p.plane == plane {
				p.Cut()
			}
		}
	}
}

// joinsPlanes reports whether p is a link of a management ring, between two
// nodes of one planarized switch.
func (p *Port) joinsPlanes() bool {
	a, q := p.node, p.peer
	return p.ring || a.fab.planarized && q != nil && a.sw != nil && q.node.sw != nil && !a.isPrism() &&
		a.info.SystemImageGUID != 0 && a.info.SystemImageGUID == q.node.info.SystemImageGUID
}
