package health

import (
	"cmp"

	"github.com/go-infiniband/ib/discover"
)

// A deviceSearch finds the cables that one dead or hung device has left behind.
//
// The device cannot be seen, but its neighbor in the rack can: the switch or host on
// the nearest port that has a link. If most of the switches to which that neighbor is
// cabled have the same fault at the same port number, one device was on all those ports.
type deviceSearch struct {
	*tiers
	machines map[*discover.Node]*discover.Machine // by adapter
	spans    map[spanKey]span
	// first has an entry for each lost cable. It is the first cable of the same
	// device, or zero if no device has been found.
	first map[cause]cause
}

// A span is the switches of one level to which a device is cabled, with the number
// of its cables to each.
type span map[*discover.Node]int

type spanKey struct {
	device *discover.Node
	level  int
}

// deviceCauses gives the lost cables of one device the same cause.
func deviceCauses(found []Finding, t *tiers) func(*Finding) []cause {
	s := deviceSearch{t, map[*discover.Node]*discover.Machine{}, map[spanKey]span{}, map[cause]cause{}}
	for _, m := range t.fabric.Machines() {
		for _, n := range m.Adapters {
			s.machines[n] = m
		}
	}
	var all []cause
	for i := range found {
		all = append(all, lostCables(&found[i])...)
	}
	for _, c := range all {
		s.first[c] = cause{}
	}
	for _, c := range all {
		s.explain(c, -1)
		s.explain(c, +1)
	}
	return func(f *Finding) []cause {
		causes := lostCables(f)
		for i, c := range causes {
			causes[i] = cmp.Or(s.first[c], c)
		}
		return causes
	}
}

// lostCables returns the ports of a switch behind which f says that nothing answers.
func lostCables(f *Finding) (cables []cause) {
	var ports []*discover.Port
	switch {
	case f.Kind == UplinksMissing:
		ports = f.Others[:f.ownOthers()]
	case (f.Kind == PeerSilent || f.Kind == LinkDown) && f.Port != nil && f.Node.IsSwitch():
		ports = []*discover.Port{f.Port}
	}
	for _, p := range ports {
		cables = append(cables, cause{family: cmp.Or(familyOf(f.Kind), f.Kind), place: plugOf(p)})
	}
	return cables
}

// explain looks for the device that was on the cable c, by the neighbor below or
// above its port number.
func (s *deviceSearch) explain(c cause, step int) {
	if !s.isUnexplained(c) {
		return
	}
	box := s.fabric.Node(c.place.Node)
	neighbor := nearestDevice(box, int(c.place.Number), step)
	if neighbor == nil {
		return
	}
	switches := s.spanOf(neighbor, s.level[box])
	least := max(2, len(switches)/2+1)
	if neighbor.IsSwitch() && s.level[box] == 1 {
		least = max(3, least) // two leaves are too few to tell a spine from two hosts
	}
	// The device had as many cables to each switch as its neighbor has.
	cables := switches[box]
	for number := int(c.place.Number); cables > 0 && number <= int(box.Info.NumPorts); number++ {
		var alike []cause
		for other := range switches {
			if at := (cause{family: c.family, place: PortID{Node: other.GUID, Number: uint8(number)}}); s.isUnexplained(at) {
				alike = append(alike, at)
			}
		}
		if len(alike) >= least {
			cables--
			for _, at := range alike {
				s.first[at] = c
			}
		} else if number == int(c.place.Number) {
			return
		}
	}
}

func (s *deviceSearch) isUnexplained(c cause) bool {
	first, lost := s.first[c]
	return lost && first == cause{}
}

// nearestDevice returns what is cabled to the next port of a switch that has a link, or nil.
func nearestDevice(box *discover.Node, number, step int) *discover.Node {
	for number += step; number > 0 && number <= int(box.Info.NumPorts); number += step {
		if p := box.Port(uint8(number)); p != nil && farEnd(p) != nil && !isRing(p) {
			return boxOf(farEnd(p).Node)
		}
	}
	return nil
}

// spanOf returns the span of a switch, or that of the host which has an adapter.
func (s *deviceSearch) spanOf(device *discover.Node, level int) span {
	key := spanKey{device, level}
	if known, ok := s.spans[key]; ok {
		return known
	}
	parts := []*discover.Node{device}
	if m := s.machines[device]; m != nil {
		parts = m.Adapters
	}
	switches, seen := span{}, map[PortID]bool{}
	for _, part := range parts {
		for _, p := range portsOf(part) {
			if p.Peer != nil && p.Peer.Node.IsSwitch() && s.level[p.Peer.Node] == level && !isRing(p) && !seen[plugOf(p)] {
				seen[plugOf(p)] = true
				switches[boxOf(p.Peer.Node)]++
			}
		}
	}
	s.spans[key] = switches
	return switches
}
