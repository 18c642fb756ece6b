package health

import (
	"errors"
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// holeFaults returns the holes of f that are faults in themselves.
func holeFaults(f *discover.Fabric) []Finding {
	var found []Finding
	index := map[PortID]int{}
	for _, h := range f.Holes {
		switch {
		case errors.Is(h.Err, discover.ErrLocalLinkDown):
			found = append(found, Finding{Kind: LocalLinkDown, Node: h.Node, Port: h.Port})
		case errors.Is(h.Err, discover.ErrPeerSilent) && h.Port != nil:
			behind := deviceBehind(h.Port)
			if i, ok := index[behind]; ok {
				found[i].Others = append(found[i].Others, h.Port)
				continue
			}
			index[behind] = len(found)
			found = append(found, at(PeerSilent, h.Port))
		}
	}
	return found
}

// deviceBehind names what lies behind a link. That is a node, with port 0, if the scan
// saw it before it fell silent, and otherwise whatever is on the cable in that port.
func deviceBehind(p *discover.Port) PortID {
	if p.Peer != nil {
		return PortID{Node: p.Peer.Node.GUID}
	}
	return plugOf(p)
}

// unsurePlanes returns the planes in which f may lack a port or a link, because
// of a hole or a hop limit. Plane 0 is any plane, or a classic fabric.
func unsurePlanes(f *discover.Fabric) map[uint8]bool {
	unsure := map[uint8]bool{}
	if f.Stopped != nil {
		unsure[0] = true
	}
	for _, h := range f.Holes {
		if h.Port != nil {
			unsure[h.Port.Plane()] = true
		} else if h.Node == nil {
			unsure[0] = true
		}
	}
	for n := range f.Nodes() {
		for i := range n.Info.NumPorts {
			if p := n.Port(i + 1); p == nil && n.IsSwitch() {
				unsure[n.Plane()] = true
			} else if p != nil && p.Peer == nil && !p.IsDown() {
				unsure[p.Plane()] = true
			}
		}
	}
	return unsure
}

// isCutShort reports whether the scan of f was stopped, or met a hop limit.
func isCutShort(f *discover.Fabric) bool {
	for n := range f.Switches() {
		for i := range n.Info.NumPorts {
			if n.Port(i+1) == nil {
				return true
			}
		}
	}
	return f.Stopped != nil
}

// mayLackPorts reports whether the subnet may have end ports that f lacks or has
// not read, also in a plane that the scan was not asked to enter.
func mayLackPorts(f *discover.Fabric) bool {
	covered := len(f.Planes())
	for a := range f.AggregatePorts() {
		if len(a.Planes) > covered {
			return true
		}
	}
	return len(unsurePlanes(f)) > 0
}

// lacksUnknownPart reports whether f may lack nodes and links of which it does not
// show the place, as an excerpt does.
func lacksUnknownPart(f *discover.Fabric) bool {
	return isCutShort(f) || slices.ContainsFunc(f.Holes, func(h discover.Hole) bool { return h.Node == nil })
}
