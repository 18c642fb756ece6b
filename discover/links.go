package discover

import "github.com/go-infiniband/ib/mad"

// A sighting is the result of a probe: through from, it arrived at to.
type sighting struct{ from, to *Port }

// maxAudits bounds the rounds spent on contradictions, which links that keep
// moving could prolong for ever.
const maxAudits = 8

// sight records a sighting. It links the ports at once if nothing speaks
// against that. If anything contradicts it later, settleLinks decides.
func (s *scanner) sight(from, to *Port) {
	t := s.site(from)
	if t.saw == nil {
		t.saw = make([]*Port, len(from.Node.ports))
	}
	t.saw[from.Number] = to
	if s.linkable(from, to) {
		s.link(from, to)
		s.approach(t, s.site(to).depth+1)
	} else if from.Peer != to {
		s.disturbed = true
	}
}

func (s *scanner) linkable(from, to *Port) bool {
	return from != to && from.Peer == nil && to.Peer == nil && s.site(to) != nil && !to.IsDown()
}

func (s *scanner) link(a, b *Port) {
	a.Peer, b.Peer = b, a
	s.progress.Links++
}

// sightings yields the sightings, except those from ports since found to be down.
func (s *scanner) sightings(yield func(sighting) bool) {
	for _, t := range s.sites {
		for number, to := range t.saw {
			if from := t.end.Node.ports[number]; to != nil && !from.IsDown() && !yield(sighting{from, to}) {
				return
			}
		}
	}
}

// settleLinks derives the links from all the sightings, and leaves in
// s.disputes those that contradict them.
//
// What a probe through a port saw outweighs what others claim of that port.
// Among mere claims, that through which the node was found wins, because the
// node's attributes were read that way.
func (s *scanner) settleLinks() {
	if !s.disturbed {
		return
	}
	for _, t := range s.sites {
		for _, p := range t.ownPorts() {
			if p != nil {
				p.Peer = nil
			}
		}
	}
	s.progress.Links, s.disputes = 0, nil
	for _, foundersOnly := range []bool{true, false} {
		for seen := range s.sightings {
			if !s.linkable(seen.from, seen.to) {
				continue
			}
			far := s.site(seen.to)
			back := far.sighted(seen.to.Number)
			if back == seen.from || back == nil && (!foundersOnly || far.entry == seen.from) {
				s.link(seen.from, seen.to)
			}
		}
	}
	for seen := range s.sightings {
		if seen.from.Peer != seen.to {
			s.disputes = append(s.disputes, seen)
		}
	}
}

// audit looks into each new dispute, by forgetting what is known of the ports
// concerned so that the next round asks again. A changed link then resolves
// itself, and a dispute that comes back is a duplicate GUID.
func (s *scanner) audit() {
	var doubtful []*Port
	for _, d := range s.disputes {
		if s.audits == maxAudits || s.audited[d.claim()] {
			continue
		}
		s.audited[d.claim()] = true
		doubtful = append(doubtful, d.from, d.from.Peer, d.to, d.to.Peer)
	}
	if len(doubtful) > 0 {
		s.audits++
	}
	for _, p := range doubtful {
		if p == nil || s.site(p) == nil {
			continue
		}
		t := s.site(p)
		p.Known, p.Info, p.Mlnx = 0, mad.PortInfo{}, nil
		if t.expanded && t.saw != nil {
			t.saw[p.Number] = nil
		}
	}
}

// A claim is a sighting by GUID and port number, which a repeated probe
// reproduces even if it finds a stand-in.
type claim struct {
	from *Port
	to   PortID
}

func (d sighting) claim() claim { return claim{d.from, d.to.ID()} }
