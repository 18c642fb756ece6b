package discover

import (
	"errors"
	"slices"
)

// An outlook tells what a fabric could not see of another. That a node or a link
// is absent proves nothing: it is gone only if a port that led to it says so.
type outlook struct {
	from *Fabric
	// cutOff holds the local nodes whose links, by being down, hid a part of the fabric.
	cutOff map[*Node]bool
	// hidden holds the nodes of the other fabric that are absent from this one,
	// and may well be there.
	hidden map[*Node]bool
}

func (f *Fabric) outlookOn(other *Fabric) *outlook {
	o := &outlook{from: f, cutOff: map[*Node]bool{}, hidden: map[*Node]bool{}}
	for _, h := range f.Holes {
		if errors.Is(h.Err, ErrLocalLinkDown) || errors.Is(h.Err, ErrPlaneDown) {
			o.cutOff[h.Node] = true
		}
	}

	// Sort the absent nodes next to present ones by what the ports there show.
	absent := slices.DeleteFunc(slices.Clone(other.nodes), func(n *Node) bool { return f.Node(n.GUID) != nil })
	gone := map[*Node]bool{}
	partial := f.Err() != nil || len(f.planes) < len(other.planes)
	for _, n := range absent {
		for p := range n.Ports() {
			if p.Peer == nil {
				continue
			}
			switch near := f.Node(p.Peer.Node.GUID); {
			case near == nil:
			case near.lacksPort(p.Peer.Number):
				gone[n] = true
			case o.blindAt(near, p.Peer.Number):
				o.hidden[n] = true
			case f.Origin != nil && near == f.Origin.Node && !near.IsSwitch() && peerOf(near.Port(p.Peer.Number)) == nil:
				partial = true // the scan could not leave by this port, so others must tell
			case isSettled(near.Port(p.Peer.Number)):
				gone[n] = true
			}
		}
	}
	o.spread(o.hidden)

	// What hung only on gone switches is gone too, unless it may hang on a new
	// switch that was not explored.
	unexplored := func(n *Node) bool { return n.IsSwitch() && o.hasBlindPort(n) }
	if !slices.ContainsFunc(f.nodes, func(n *Node) bool { return other.Node(n.GUID) == nil && unexplored(n) }) {
		o.spread(gone)
	}
	if partial || slices.ContainsFunc(f.nodes, unexplored) {
		for _, n := range absent {
			o.hidden[n] = o.hidden[n] || !gone[n]
		}
	}
	return o
}

// spread adds to a set of absent nodes those that its switches lead to.
func (o *outlook) spread(set map[*Node]bool) {
	var queue []*Node
	for n := range set {
		queue = append(queue, n)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if !queue[0].IsSwitch() {
			continue
		}
		for p := range queue[0].Ports() {
			if p.Peer != nil && !set[p.Peer.Node] && o.from.Node(p.Peer.Node.GUID) == nil {
				set[p.Peer.Node] = true
				queue = append(queue, p.Peer.Node)
			}
		}
	}
}

// blindAt reports whether there may be unseen nodes behind a port of n. An
// adapter's port that was not seen says nothing either way.
func (o *outlook) blindAt(n *Node, number uint8) bool {
	p := n.Port(number)
	switch {
	case p != nil && p.Peer != nil:
		return false
	case o.cutOff[n]:
		return true
	case p == nil:
		return n.IsSwitch()
	}
	return !p.IsDown()
}

func (o *outlook) hasBlindPort(n *Node) bool {
	for number := range n.Info.NumPorts {
		if o.blindAt(n, number+1) {
			return true
		}
	}
	return false
}

// lacksPort reports whether n is known to have fewer ports. A file without its
// record shows only the highest in use.
func (n *Node) lacksPort(number uint8) bool { return n.Known.Has(KnownIDs) && number > n.Info.NumPorts }

// isSettled reports whether it is known what p is cabled to, if anything.
func isSettled(p *Port) bool { return p != nil && (p.Peer != nil || p.IsDown()) }

// missesLink reports whether the link of p, a port of the other fabric, is only
// out of sight: neither of its ends is known to be gone, down or cabled elsewhere.
func (o *outlook) missesLink(p *Port) bool {
	for _, end := range [...]*Port{p, p.Peer} {
		switch n := o.from.Node(end.Node.GUID); {
		case n == nil && !o.hidden[end.Node]:
			return false
		case n != nil && (n.Type != end.Node.Type || n.lacksPort(end.Number) || isSettled(n.Port(end.Number))):
			return false
		}
	}
	return true
}
