package discover

import (
	"cmp"
	"container/heap"

	"github.com/go-infiniband/ib/mad"
)

// The cost of a route is its length, plus these for each failure on it. Either
// outweighs any detour.
const (
	linkPenalty   = mad.MaxHops
	switchPenalty = 4 * linkPenalty
)

// A way is a direct route to a site.
type way struct {
	site    *site
	path    mad.Path
	ingress uint8
	cost    int
	order   int // breaks ties, so that the same graph gives the same routes
}

// reroute gives the cheapest route to the sites that want one, and to those whose
// route has lost a link. Those to which no link leads any more are cut off.
func (s *scanner) reroute(wants func(*site) bool) {
	ways := s.findRoutes()
	for _, t := range s.sites {
		w, reachable := ways[t]
		t.cutOff = !reachable && t.end != s.origin
		if reachable && (wants(t) || !s.follow(t, func(*Port) {})) {
			t.path, t.ingress, t.troubled = w.path, w.ingress, false
		}
	}
}

// findRoutes returns the cheapest way to each site that known links lead to.
func (s *scanner) findRoutes() map[*site]way {
	best := make(map[*site]way, len(s.sites))
	var open wayHeap
	offers := 0
	offer := func(w way) {
		w.order = offers
		offers++
		best[w.site] = w
		if w.site.root || w.site.end.Node.IsSwitch() {
			heap.Push(&open, w)
		}
	}
	for _, t := range s.roots {
		offer(way{site: t, path: t.path, ingress: t.ingress, cost: t.path.Len()})
	}
	for len(open) > 0 {
		w, _ := heap.Pop(&open).(way)
		if w != best[w.site] {
			continue
		}
		onward := w.cost + 1 + switchPenalty*int(w.site.misses)
		for _, p := range w.site.ownPorts() {
			if p == nil || p.Peer == nil {
				continue
			}
			t, cost := s.site(p.Peer), onward+linkPenalty*s.distrust[p]
			if old, found := best[t]; !found || !t.root && cost < old.cost && w.path.Len() < mad.MaxHops {
				offer(way{site: t, path: w.path.Append(p.Number), ingress: p.Peer.Number, cost: cost})
			}
		}
	}
	return best
}

// follow calls visit with each port by which t's route leaves a known node. It
// reports whether the known links lead all the way to t.
func (s *scanner) follow(t *site, visit func(*Port)) bool {
	for _, root := range s.roots {
		n := root.path.Len()
		if n > t.path.Len() || t.path.Prefix(n) != root.path {
			continue
		}
		if !root.end.Node.IsSwitch() && n < t.path.Len() && t.path.Hop(n) != root.end.Number {
			continue // the route leaves by another plane
		}
		at := root.end
		for i := n; i < t.path.Len(); i++ {
			out := at.Node.Port(t.path.Hop(i))
			if out == nil || out.Peer == nil {
				return false
			}
			visit(out)
			at = out.Peer
		}
		return t.root || s.site(at) == t
	}
	return false
}

// blame counts a failure against the links of t's route, once a round.
func (s *scanner) blame(t *site) {
	if !t.troubled {
		t.troubled = true
		s.follow(t, func(p *Port) { s.distrust[p]++ })
	}
}

// A wayHeap is a priority queue, cheapest first.
type wayHeap []way

func (h wayHeap) Len() int      { return len(h) }
func (h wayHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h wayHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].cost, h[j].cost), cmp.Compare(h[i].order, h[j].order)) < 0
}

func (h *wayHeap) Push(x any) {
	w, _ := x.(way)
	*h = append(*h, w)
}

func (h *wayHeap) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h = (*h)[:last]
	return w
}
