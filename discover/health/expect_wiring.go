package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// A wiring is a fabric as the person who cables it sees it. The planes of a cable
// are one, and so are the nodes that are the planes of a switch.
type wiring struct {
	fabric *discover.Fabric
	names  map[umad.GUID]string
	// units holds, for each switch that is one plane of several, all of them.
	units map[*discover.Node][]*discover.Node
}

func wiringOf(f *discover.Fabric, names map[umad.GUID]string) wiring {
	w := wiring{f, names, map[*discover.Node][]*discover.Node{}}
	systems := map[string][]*discover.Node{}
	for n := range f.Switches() {
		if members := n.Chassis(); members != nil {
			w.units[n] = members
		}
		if system := systemOf(n); system != "" {
			systems[system] = append(systems[system], n)
		}
	}
	// Planes are inferred from hosts. Before any is cabled, only the descriptions tell.
	for _, members := range systems {
		slices.SortFunc(members, func(a, b *discover.Node) int { return cmp.Compare(a.Description, b.Description) })
		distinct := slices.CompactFunc(slices.Clone(members), func(a, b *discover.Node) bool { return a.Description == b.Description })
		grouped := slices.ContainsFunc(members, func(n *discover.Node) bool { return w.units[n] != nil })
		if len(members) > 2 && len(distinct) == len(members) && !grouped {
			for _, n := range members {
				w.units[n] = members
			}
		}
	}
	return w
}

// device returns the node that stands for all the planes of n.
func (w wiring) device(n *discover.Node) *discover.Node {
	if members := w.units[n]; members != nil {
		return members[0]
	}
	return n
}

// socketAt returns the socket that holds a port of n.
func (w wiring) socketAt(n *discover.Node, number int) socket {
	if n.Planarized() {
		return socket{n, 1}
	}
	if p := n.Port(uint8(number)); p != nil && n.Plane() == 0 && p.Siblings() != nil {
		return socketOf(p)
	}
	return socket{w.device(n), number}
}

func (w wiring) socket(p *discover.Port) socket { return w.socketAt(p.Node, int(p.Number)) }

// ports returns the planes of a socket. One that was not seen is nil.
func (w wiring) ports(s socket) (ports []*discover.Port) {
	for _, n := range w.units[s.device] {
		ports = append(ports, n.Port(uint8(s.number)))
	}
	if ports != nil {
		return ports
	}
	if s.device.Planarized() {
		return slices.Collect(s.device.Ports())
	}
	p := s.device.Port(uint8(s.number))
	if p != nil && p.Siblings() != nil {
		return p.Siblings()
	}
	return []*discover.Port{p}
}

// far returns the socket that p leads to, or the zero socket. p may be nil.
func (w wiring) far(p *discover.Port) socket {
	if p == nil || p.Peer == nil {
		return socket{}
	}
	return w.socket(p.Peer)
}

// lead returns the plane that speaks for a socket: one that leads where most do, and
// in a tie to want. If none has a peer, it is down only if all are, and may be nil.
func (w wiring) lead(s, want socket) *discover.Port {
	ports := w.ports(s)
	lead, most := ports[0], 0
	for _, p := range ports {
		to, votes := w.far(p), 0
		if want.device != nil && len(ports) > 1 && p != nil && p.Plane() == 0 && to != want && (p.Peer != nil || p.IsDown()) {
			return p // without planes, no other check compares it with its siblings
		}
		for _, q := range ports {
			if to.device != nil && w.far(q) == to {
				votes++
			}
		}
		if votes > most || votes == most && (votes > 0 && to == want || votes == 0 && !p.IsDown()) {
			lead, most = p, votes
		}
	}
	return lead
}

// isInner reports whether p's link is part of a switch: its ring, or its SHARP engine.
func (w wiring) isInner(p *discover.Port) bool {
	a, b := p.Node, p.Peer.Node
	oneSwitch := w.device(a) == w.device(b) || systemOf(a) != "" && systemOf(a) == systemOf(b) && a.Description != b.Description
	return a.IsAggregation() || b.IsAggregation() || a != b && oneSwitch
}

// systemOf returns "leaf0" for a node described as "MF0;leaf0:Q3400_RA/U2", and nothing
// for a director's blade or any other node.
func systemOf(n *discover.Node) string {
	if system, unit := nodename.Switch(n.Description); strings.HasPrefix(unit, "U") {
		return system
	}
	return ""
}

// eachCable calls visit with one plane of each cable that is not inside a switch.
func (w wiring) eachCable(visit func(p, peer *discover.Port)) {
	seen := map[socket]bool{}
	for p, peer := range w.fabric.Links() {
		a, z := w.socket(p), w.socket(peer)
		if seen[a] || seen[z] || w.isInner(p) || w.far(w.lead(a, socket{})) != z {
			continue
		}
		seen[a], seen[z] = true, true
		visit(p, peer)
	}
}

// isWhole reports whether it is known what every port of every switch is cabled to.
func (w wiring) isWhole() bool {
	for n := range w.fabric.Switches() {
		for i := range n.Info.NumPorts {
			if p := n.Port(i + 1); p == nil || p.Peer == nil && !p.IsDown() {
				return false
			}
		}
	}
	return w.fabric.Err() == nil
}

// name returns a node's name in the map, or else its description.
func (w wiring) name(n *discover.Node) string {
	if name, ok := w.names[n.GUID]; ok {
		return text.OneLine(name)
	}
	return n.Description
}

// owner returns the host or the managed switch that n is a part of, or else its name.
func (w wiring) owner(n *discover.Node) string {
	name := w.name(n)
	owner, _ := nodename.Switch(name)
	if !n.IsSwitch() {
		owner, _ = nodename.Host(name)
	}
	return cmp.Or(owner, name)
}
