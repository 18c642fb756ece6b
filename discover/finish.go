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
	f.setHoles(slices.Concat(holes, unsettled, s.holes, s.localHoles(f)), s.stopped)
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
			if k.kind == probe && t.foundBy(h.Port) {
				continue // a probe back would add nothing to the one that came in
			}
			h.Err = s.cause(job{t, k})
			holes = append(holes, h)
		}
	}
	return holes
}

// cause returns why j has no answer.
func (s *scanner) cause(j job) error {
	f := s.failures[j]
	switch {
	case f.err == nil && s.stopped != nil:
		return s.stopped
	case f.err == nil:
		return fmt.Errorf("not asked after %w", cmp.Or(j.site.err, ErrChanged))
	case errors.Is(f.err, ErrPeerSilent): // from the fabric that seeded the scan
		return f.err
	case j.kind == probe && errors.Is(f.err, mad.ErrTimeout) && f.count > 1 && !j.site.lost:
		// The near node passed a check between the probes, so the fault lies beyond it.
		return fmt.Errorf("%w: %w", ErrPeerSilent, f.err)
	}
	return f.err
}

// judgeDisputes names the sightings that never fitted the graph.
func (s *scanner) judgeDisputes() (duplicates []Duplicate, holes []Hole) {
	slices.SortFunc(s.disputes, func(a, b sighting) int { return a.from.Compare(b.from) })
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

// localHoles names what local links that are down have hidden: the whole fabric,
// or the planes that the scan could not enter.
func (s *scanner) localHoles(f *Fabric) []Hole {
	var holes []Hole
	down := 0
	for _, t := range s.roots {
		p := t.end
		if t.path.Len() > 0 || !p.isIsolated() {
			continue
		}
		down++
		// A prism shows what there is of a plane through any other.
		host, _ := p.Aggregate()
		if !slices.Contains(f.planes, p.Number) && host.switchPort(p.Number) == nil {
			holes = append(holes, Hole{Node: p.Node, Port: p, What: fmt.Sprintf("plane %d", p.Number), Err: ErrPlaneDown})
		}
	}
	if down > 0 && down == len(s.roots) {
		return []Hole{localLinkHole(s.roots[0].end)}
	}
	return holes
}
