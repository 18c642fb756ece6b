package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// String returns the kind, the place and the fault on one line, which is safe
// to print on a terminal.
func (f Finding) String() string { return f.Describe((*discover.Node).String) }

// Describe is [Finding.String] with the caller's names for nodes.
func (f Finding) Describe(name func(*discover.Node) string) string {
	const mostCounts, mostFar = 3, 2
	mostPorts := 4
	if f.Kind == RoutingLoop || f.Kind == CreditLoop {
		mostPorts = 16 // a part of a cycle says little
	}
	port := func(p *discover.Port) string { return fmt.Sprintf("%s port %d", name(p.Node), p.Number) }
	var place []string
	if f.Port != nil {
		place = append(place, port(f.Port)+whereIs(f.Port, f.Label))
	} else if f.Node != nil {
		place = append(place, name(f.Node)+whereIs(firstEndpoint(f.Node), ""))
	}
	if f.Plane != 0 {
		place = append(place, fmt.Sprintf("plane %d", f.Plane))
	}
	if f.Peer != nil {
		place = append(place, "peer "+port(f.Peer)+whereIs(f.Peer, f.PeerLabel))
	}
	others := text.ListOf(mostPorts, f.Others, port)
	if own := f.ownOthers(); own > 0 {
		numbers := text.List(f.Others[:own], func(p *discover.Port) string { return fmt.Sprint("port ", p.Number) })
		others = "its " + numbers + after("; and ", text.ListOf(mostFar, f.Others[own:], port))
	}
	fault := f.fault(others, text.List(f.LIDs, umad.LID.String))
	if len(place) > 0 {
		fault = strings.Join(place, ", ") + ": " + fault
	} else if len(f.Counts) > 0 {
		fault += " " + text.ListOf(mostCounts, f.Counts, func(c Count) string {
			if c.Port.Node.Planarized() {
				return fmt.Sprintf("%d at %s%s", c.Count, name(c.Port.Node), whereIs(c.Port, ""))
			}
			return fmt.Sprintf("%d at %s%s", c.Count, port(c.Port), whereIs(c.Port, ""))
		})
	}
	return fmt.Sprintf("%v: %s%s", f.Kind, fault, f.also())
}

// ownOthers counts the first of Others that are on f's own switch, for the kinds that
// list many such.
func (f Finding) ownOthers() (n int) {
	for (f.Kind == UplinksMissing || f.Kind == PortDisabled) && n < len(f.Others) && f.Others[n].Node == f.Node {
		n++
	}
	return n
}

// whereIs gives what the next command needs of a port, which may be nil.
func whereIs(p *discover.Port, label string) string {
	var parts []string
	if p != nil && p.LID() != 0 {
		parts = append(parts, fmt.Sprintf("LID %v", p.LID()))
	}
	if label != "" {
		parts = append(parts, "cage "+label)
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// also tells what was folded into f.
func (f Finding) also() string {
	var says string
	if f.Diagnosis != nil && f.Diagnosis.Code != 0 && f.Kind != LinkDown && f.Kind != LinkDiagnosis {
		says = "; the firmware says: " + f.Diagnosis.String()
	}
	var parts []string
	for _, same := range group.By(f.Also, func(f Finding) Kind { return f.Kind }) {
		planes := []uint8{f.Plane}
		for _, other := range same {
			if other.Plane != 0 && !slices.Contains(planes, other.Plane) {
				planes = append(planes, other.Plane)
			}
		}
		switch kind := same[0].Kind; {
		case kind != f.Kind:
			parts = append(parts, fmt.Sprintf("%d %v", len(same), kind))
		case len(planes) == len(same)+1:
			parts = append(parts, text.List(planes[1:], func(plane uint8) string { return fmt.Sprint("plane ", plane) }))
		case len(same) == 1 && f.Peer != nil && same[0].Node == f.Peer.Node:
			parts = append(parts, "the peer")
		case lostCables(&f) != nil && f.otherSwitches(same) == 1:
			parts = append(parts, "the same on 1 more switch")
		case lostCables(&f) != nil && f.otherSwitches(same) > 1:
			parts = append(parts, fmt.Sprintf("the same on %d more switches", f.otherSwitches(same)))
		default:
			parts = append(parts, fmt.Sprintf("%d more", len(same)))
		}
	}
	if parts == nil {
		return says
	}
	return says + " [with " + strings.Join(parts, ", ") + "]"
}

// otherSwitches counts the switches of some findings, apart from that of f.
func (f Finding) otherSwitches(found []Finding) int {
	boxes := map[*discover.Node]bool{}
	for _, other := range found {
		if other.Node.IsSwitch() {
			boxes[boxOf(other.Node)] = true
		}
	}
	delete(boxes, boxOf(f.Node))
	return len(boxes)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func (f Finding) fault(others, lids string) string {
	if len(f.LIDs) > 1 {
		lids = "LIDs " + lids
	} else {
		lids = "LID " + lids
	}
	switch k := f.Kind; {
	case k == AdaptersMissing:
		return f.Detail + after("; look at ", others)
	case f.Detail != "" && others != "":
		return f.Detail + " " + others
	case f.Detail != "":
		return f.Detail
	case k == LocalLinkDown:
		return "the local link is down, so nothing behind it was checked"
	case k == PeerSilent && others == "":
		return "the link is up, but the node behind it has hung or needs an M_Key"
	case k == PeerSilent:
		return "the link is up, but the node behind it has hung or needs an M_Key; it is also behind " + others
	case k == NoMasterSM && others == "":
		return "no subnet manager answers"
	case k == NoMasterSM:
		return "no subnet manager is master; found " + others
	case k == SeveralMasterSMs:
		return "is a master subnet manager, and so is " + others
	case k == DuplicateGUID && others == "":
		return fmt.Sprintf("a second node with GUID %v is cabled to that peer", f.GUID)
	case k == DuplicateGUID:
		return fmt.Sprintf("shares port GUID %v with %s", f.GUID, others)
	case k == DuplicateLID:
		return fmt.Sprintf("shares %s with %s", lids, others)
	case k == PlaneDown && f.Node == nil:
		return "the whole plane is down"
	case k == PlaneDown:
		return "the link is down"
	case k == PlaneUnreachable:
		return "cannot be reached on this plane"
	case k == PlaneMiscabled && others == "" && f.Peer != nil:
		return fmt.Sprintf("leads into plane %d", f.Peer.Plane())
	case k == PlaneMiscabled:
		return "its siblings lead to " + others
	case k == PlaneSlow:
		return fmt.Sprintf("runs at %v, and a sibling at %v", f.Rate, f.Best)
	case k == LinkDegraded:
		return fmt.Sprintf("runs at %v, and both ends support %v", f.Rate, f.Best)
	case k == PortNotActive && f.Port != nil:
		return fmt.Sprintf("is in state %v", f.Port.Info.PortState)
	case k == RoutingLoop && others == "":
		return fmt.Sprintf("packets for %s come back", lids)
	case k == RoutingLoop:
		return fmt.Sprintf("packets for %s come back through %s", lids, others)
	case k == RoutingDeadEnd && f.Port == nil:
		return fmt.Sprintf("sends %s to a port that it does not have", lids)
	case k == RoutingDeadEnd && f.Port.Number != 0 && f.Peer == nil:
		return fmt.Sprintf("sends %s to a link that is down", lids)
	case k == RoutingDeadEnd:
		return fmt.Sprintf("delivers %s to the wrong port", lids)
	case k == UnreachableLID:
		return "has no route to " + lids
	case k == PlaneLIDsDiffer:
		return "its planes have the " + lids
	case k == LinkSlow:
		return fmt.Sprintf("runs at %v, and the links beside it at %v", f.Rate, f.Best)
	case k == UplinksMissing:
		return fmt.Sprintf("has %s, and its peers have %d", plural(f.Have, "uplink"), f.Want) + after("; look at ", others)
	case k == RingBroken:
		return "the management ring is down here" + after(" and at ", others)
	case k == LoopbackCable:
		return "the cable comes back to the same device"
	case k == PortDisabled:
		return "is disabled" + after("; likewise ", others)
	case f.Excess != nil && f.Excess.Value.Saturated:
		return fmt.Sprintf("%v is saturated at %d", f.Excess.Counter, f.Excess.Value.Count)
	case f.Excess != nil:
		return fmt.Sprintf("%v is %v, above %d", f.Excess.Counter, f.Excess.Value, f.Excess.Limit)
	}
	return "no details"
}

// after returns text behind lead, or nothing if there is no text.
func after(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}
