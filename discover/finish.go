package discover

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
)

var errLoopback = errors.New("it leads back to itself, through a loopback plug or to a node with the same GUID")

// finish turns the state of a scan into its result.
func (s *scanner) finish() (*Fabric, error) {
	s.settleLinks()
	// Which route found a node first is chance, and must not show in the result.
	// After failures, though, one that has worked is worth more.
	s.reroute(func(*site) bool { return len(s.distrust) == 0 })
	for _, t := range s.roots {
		if t.end.Node == s.origin.Node && !s.origin.IsUp() && t.end.IsUp() {
			s.origin = t.end // the default plane has gone down since the pair was opened
		}
	}
	holes := s.findHoles()
	duplicates, unsettled := s.judgeDisputes()
	s.prune()
	s.recordRoutes()
	s.report()

	f := s.graph.Fabric(s.origin)
	f.Duplicates, f.Time, f.scanned = duplicates, s.began, true
	f.setHoles(slices.Concat(holes, unsettled, s.holes, s.planeHoles(f)), s.stopped)
	return f, f.Err()
}

// findHoles names whatever the sites still lack.
func (s *scanner) findHoles() []Hole {
	var holes []Hole
	for _, t := range s.sites {
		if t.cutOff {
			continue
		}
		for _, k := range s.missing(t) {
			h := Hole{Node: t.end.Node, What: k.kind.String()}
			if k.kind != readDescription && k.kind != readSwitchInfo {
				h.Port = h.Node.ports[k.port]
			}
			if k.kind == probe && h.Port.Peer != nil {
				continue // seen from the other end
			}
			h.Err = cmp.Or(s.failures[job{t, k}].err, s.stopped)
			if h.Err == nil {
				h.Err = fmt.Errorf("not asked after %w", cmp.Or(t.err, ErrChanged))
			}
			if k.kind == probe && errors.Is(h.Err, mad.ErrTimeout) {
				h.Err = fmt.Errorf("%w: %w", ErrPeerSilent, h.Err)
			}
			holes = append(holes, h)
		}
	}
	return holes
}

// judgeDisputes names the sightings that never fitted the graph.
func (s *scanner) judgeDisputes() (duplicates []Duplicate, holes []Hole) {
	slices.SortFunc(s.disputes, func(a, b sighting) int { return comparePorts(a.from, b.from) })
	for _, d := range s.disputes {
		if s.site(d.from).cutOff {
			continue
		}
		h := Hole{Node: d.from.Node, Port: d.from, What: farEnd}
		switch {
		case d.from == d.to:
			h.Err = errLoopback
		case s.audited[d.claim()]:
			h.Err = fmt.Errorf("%w: a second node answers as %v", ErrDuplicateGUID, s.graph.Node(d.to.Node.GUID))
			duplicates = append(duplicates, Duplicate{GUID: d.to.Node.GUID, Number: d.to.Number, Behind: d.from})
		default:
			h.Err = cmp.Or(s.stopped, ErrChanged)
		}
		holes = append(holes, h)
	}
	return duplicates, holes
}

// prune removes what was unplugged while the scan ran.
func (s *scanner) prune() {
	for _, t := range s.sites {
		if !t.cutOff {
			continue
		}
		for _, p := range t.ownPorts() {
			if p != nil && p.Peer != nil {
				p.Peer.Peer = nil
				s.progress.Links--
			}
		}
		clear(t.ownPorts())
	}
	s.graph.nodes = slices.DeleteFunc(s.graph.nodes, func(n *Node) bool {
		if slices.ContainsFunc(n.ports, func(p *Port) bool { return p != nil }) {
			return false
		}
		delete(s.graph.byGUID, n.GUID)
		return true
	})
}

// recordRoutes gives each node its route, and makes its attributes say that
// they were read by it. An adapter has that of its first port, or of the origin.
func (s *scanner) recordRoutes() {
	for _, n := range s.graph.nodes {
		var t *site
		for p := range n.Ports() {
			if t == nil || p == s.origin {
				t = s.site(p)
			}
			if n.IsSwitch() && p.Known != 0 {
				p.Info.LocalPortNum = t.ingress
			}
		}
		n.Path, n.Info.LocalPortNum, n.Info.PortGUID = t.path, t.ingress, t.end.GUID
	}
}

// planeHoles names the planes that a scan of them all could not enter. Left
// unsaid, every host would seem to have lost that plane.
func (s *scanner) planeHoles(f *Fabric) []Hole {
	if len(s.roots) < 2 || s.opts.Hops != 0 {
		return nil
	}
	var holes []Hole
	for _, t := range s.roots {
		if p := t.end; t.path.Len() == 0 && p.IsDown() && !slices.Contains(f.planes, p.Number) {
			holes = append(holes, Hole{Node: p.Node, Port: p, What: fmt.Sprintf("plane %d", p.Number), Err: ErrPlaneDown})
		}
	}
	return holes
}
