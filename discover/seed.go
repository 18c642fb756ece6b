package discover

import (
	"context"
	"errors"
	"slices"

	"github.com/go-infiniband/ib/smp"
)

// rescan is a [Scan] that starts with what a survey has left standing, and so
// reads only the rest. Ports behind which a node was silent are probed again only
// if retry is set, since that takes timeouts.
//
// The fabric is nil if what was taken over proves unsound. rescan also returns the
// number of its requests.
func rescan(ctx context.Context, c *smp.Client, v *survey, retry bool) (*Fabric, int) {
	s := newScanner(ctx, c, Options{})
	s.began, s.mayRestart = v.fabric.Time, true
	s.seed(v)
	s.seedFailures(v.fabric.Holes, retry)
	if s.start() != nil {
		return nil, s.progress.Requests
	}
	s.run()
	if s.stopped != nil {
		return nil, s.progress.Requests
	}
	f, _ := s.finish() // the error is f's own
	// A node that has changed looks like a twin of what it was.
	same := func(a, b Duplicate) bool { return a.Behind.ID() == b.Behind.ID() }
	if !slices.EqualFunc(v.fabric.Duplicates, f.Duplicates, same) {
		return nil, s.progress.Requests
	}
	return f, s.progress.Requests
}

// keeps reports whether n is taken over. An adapter is taken over whole or not at
// all, since its ports can share a LID and a cable. The local one never is: the
// scan starts there.
func (v *survey) keeps(n *Node) bool {
	if n.IsSwitch() {
		return v.holds[n]
	}
	if n == v.fabric.Origin.Node || !n.Known.Has(KnownDescription) {
		return false
	}
	for p := range n.Ports() {
		if p.Known == 0 || p.Peer == nil || v.doubts(p) || !v.holds[p.Peer.Node] {
			return false
		}
	}
	return true
}

// seed copies what still holds of a surveyed fabric, as if s had just read it. The
// sites have no routes. They get them at the end of the first round, as any do
// whose links have changed.
func (s *scanner) seed(v *survey) {
	s.disturbed = true
	for old := range v.fabric.Nodes() {
		if v.keeps(old) {
			s.seedNode(old, v.stale[old.ports[0]])
		}
	}
	for _, n := range s.graph.nodes {
		for old := range v.fabric.Node(n.GUID).Ports() {
			var far *Node
			if old.Peer != nil {
				far = s.graph.Node(old.Peer.Node.GUID)
			}
			if v.doubts(old) || old.Peer != nil && far == nil {
				continue
			}
			p := n.ports[old.Number]
			p.Known, p.Info, p.Mlnx = old.Known, old.Info, old.Mlnx
			if far == nil {
				continue
			}
			p.Peer = far.ports[old.Peer.Number]
			if t := s.site(p); n.IsSwitch() {
				t.saw[p.Number] = p.Peer
			} else {
				t.entry = p.Peer
			}
		}
	}
}

// seedNode adds a node with its sites, and its ports without their attributes. If
// it is a stale switch, it has only its NodeInfo.
func (s *scanner) seedNode(old *Node, stale bool) {
	n, _ := s.graph.AddNode(old.Info) // it has been added to a graph before
	s.ports += int(n.Info.NumPorts)
	n.Known = KnownNodeInfo | KnownPath
	if !stale {
		n.Known, n.Description = old.Known, old.Description
		if n.IsSwitch() {
			*n.SwitchInfo = *old.SwitchInfo
		}
	}
	for q := range old.Ports() {
		p := n.port(q.Number)
		p.GUID = q.GUID
		if !p.IsEndPort() {
			continue
		}
		t := &site{end: p, expanded: n.IsSwitch()}
		if t.expanded {
			t.saw = make([]*Port, len(n.ports))
		}
		s.sites, s.siteOf[p] = append(s.sites, t), t
	}
}

// seedFailures takes over the probes that went unanswered, where their ports have
// not changed. With retry each gets one short try.
func (s *scanner) seedFailures(holes []Hole, retry bool) {
	for _, h := range holes {
		n := s.graph.Node(h.Node.GUID)
		if !errors.Is(h.Err, ErrPeerSilent) || n == nil || n.ports[h.Port.Number].Known == 0 {
			continue
		}
		f := failure{hopeless, h.Err}
		if retry {
			f.count = s.patience() - 1
		}
		s.failures[job{s.site(n.ports[h.Port.Number]), task{probe, h.Port.Number}}] = f
	}
}
