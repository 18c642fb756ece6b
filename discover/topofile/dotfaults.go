package topofile

import (
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/internal/group"
)

// faults is what the findings and holes of a fabric add to its drawing.
type faults struct {
	drawn  []*health.Finding // with those that were folded into others
	marks  map[*discover.Node][]mark
	marked []*discover.Node // the keys of marks and of holes, the worst first
	holes  map[*discover.Node]int
	broken map[*discover.Port]bool // both ends of each link with a fault
	gaps   []gap
	placed map[*discover.Node]int // how many gaps between a switch and another have both ends
}

// A mark is a finding at one of its places.
type mark struct {
	*health.Finding
	port *discover.Port // nil for the node as a whole
}

// A gap is a link that is missing. Its far end is a node, or else is not known.
type gap struct {
	*health.Finding
	near, far *discover.Node
}

func (d *drawing) markFaults() {
	d.marks, d.holes, d.broken = map[*discover.Node][]mark{}, map[*discover.Node]int{}, map[*discover.Port]bool{}
	d.placed = map[*discover.Node]int{}
	d.addFindings(d.Findings)
	for _, h := range d.fabric.Holes {
		if h.Node != nil && d.marks[h.Node] == nil && d.holes[h.Node] == 0 {
			d.marked = append(d.marked, h.Node)
		}
		d.holes[h.Node]++
	}
}

func (s *faults) addFindings(findings []health.Finding) {
	for i := range findings {
		if f := &findings[i]; f.Kind.Severity() != health.Note {
			s.add(f)
			s.addFindings(f.Also)
		}
	}
}

func (s *faults) add(f *health.Finding) {
	s.drawn = append(s.drawn, f)
	if f.Node != nil {
		s.mark(f, f.Node, f.Port)
	}
	switch f.Kind {
	case health.NodeMissing:
		for _, p := range f.Others {
			s.gaps = append(s.gaps, gap{f, p.Node, nil})
		}
		if len(f.Others) == 0 {
			s.gaps = append(s.gaps, gap{Finding: f})
		}
	case health.UplinksMissing:
		// Others holds the empty ports at both ends of where the links would be.
		for _, p := range f.Others {
			if p.Node != f.Node {
				s.placeGap(f, p.Node)
			}
		}
		if s.placed[f.Node] < f.Want-f.Have {
			s.gaps = append(s.gaps, gap{f, f.Node, nil})
		}
	case health.LinkMissing, health.PlaneDown, health.LinkDown:
		if f.Node != nil && f.Peer != nil {
			s.placeGap(f, f.Peer.Node)
		} else if f.Node != nil {
			s.gaps = append(s.gaps, gap{f, f.Node, nil})
		}
	case health.AdaptersMissing, health.PlaneMiscabled, health.NoMasterSM:
		// Their Others are not at fault.
	default:
		for _, p := range f.Others {
			if f.Node != nil && !f.Node.IsSwitch() && p.Peer != nil && p.Peer.Node.IsHost() && p.Number != 0 && concernsLink(f.Kind) {
				p = p.Peer // a host's fault is shown at the other hosts too
			}
			s.mark(f, p.Node, p)
		}
	}
}

func (s *faults) placeGap(f *health.Finding, far *discover.Node) {
	s.gaps = append(s.gaps, gap{f, f.Node, far})
	if f.Node.IsSwitch() && far.IsSwitch() {
		s.placed[f.Node]++
		s.placed[far]++
	}
}

func (s *faults) mark(f *health.Finding, n *discover.Node, p *discover.Port) {
	if s.marks[n] == nil {
		s.marked = append(s.marked, n)
	}
	s.marks[n] = append(s.marks[n], mark{f, p})
	if p != nil && p.Peer != nil && concernsLink(f.Kind) {
		s.broken[p], s.broken[p.Peer] = true, true
	}
}

func concernsLink(k health.Kind) bool {
	return k.Topic() != health.TopicAddresses && k.Topic() != health.TopicManagers
}

// summary counts the findings by kind. One for a whole plane has no other place.
func (s *faults) summary() (words []string) {
	for _, same := range group.By(s.drawn, func(f *health.Finding) health.Kind { return f.Kind }) {
		sum := fmt.Sprintf("%d %v", len(same), same[0].Kind)
		for _, f := range same {
			if f.Node == nil && f.Plane != 0 {
				sum += fmt.Sprintf(" (all of plane %d)", f.Plane)
			}
		}
		words = append(words, sum)
	}
	return words
}

// brief tells in a few words where on its node a fault is, and its figures.
func (d *drawing) brief(m mark) string {
	var place []string
	plane, peer := m.Plane, m.Peer
	if p := m.port; p != m.Port { // one of Others
		plane, peer = p.Plane(), p.Peer
	}
	if p := m.port; p != nil && p.Number != 0 && p.Node.Info.NumPorts > 1 && !p.Node.Planarized() {
		place = append(place, fmt.Sprint("port ", p.Number))
	}
	if plane != 0 {
		place = append(place, fmt.Sprint("plane ", plane))
	}
	if peer != nil && concernsLink(m.Kind) {
		place = append(place, "to "+d.shortName(peer.Node))
	}
	var figures string
	switch {
	case m.port != m.Port:
	case m.Best.IsValid():
		figures = fmt.Sprintf(", %v, not %v", m.Rate, m.Best)
	case m.Want != 0:
		figures = fmt.Sprintf(", has %d, not %d", m.Have, m.Want)
	}
	return strings.TrimPrefix(strings.Join(place, " ")+figures, ", ")
}

// faultLines returns a few lines for the faults in a box, one for each kind.
func (d *drawing) faultLines(marks []mark, devices int) (lines []string) {
	const mostKinds = 4
	kinds := group.By(marks, func(m mark) health.Kind { return m.Kind })
	for _, same := range kinds[:min(mostKinds, len(kinds))] {
		line := same[0].Kind.String()
		if len(same) > 1 {
			line = fmt.Sprint(len(same), " ", line)
		}
		if brief := d.brief(same[0]); brief != "" && devices == 1 {
			line += ": " + brief
			if len(same) > 1 {
				line += ", …"
			}
		}
		lines = append(lines, line)
	}
	if len(kinds) > mostKinds {
		lines = append(lines, fmt.Sprint("other kinds: ", len(kinds)-mostKinds))
	}
	return lines
}

// gapLines returns the label of the box that stands for the unknown ends of gaps.
func gapLines(gaps []gap) []string {
	findings := group.By(gaps, func(g gap) *health.Finding { return g.Finding })
	f := gaps[0].Finding
	if len(findings) > 1 {
		return []string{fmt.Sprint(len(findings), " ", f.Kind)}
	}
	// After a semicolon a detail goes on to the places, which the lines show.
	detail, _, _ := strings.Cut(f.Detail, "; ")
	if detail == "" {
		return []string{f.Kind.String()}
	}
	return []string{f.Kind.String(), strings.TrimPrefix(detail, "has no link, and ")}
}
