package health

import (
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// String returns the kind, the place and the fault on one line, which is safe
// to print on a terminal.
func (f Finding) String() string { return f.Describe((*discover.Node).String) }

// Describe is [Finding.String] with the caller's names for nodes.
func (f Finding) Describe(name func(*discover.Node) string) string {
	port := func(p *discover.Port) string { return fmt.Sprintf("%s port %d", name(p.Node), p.Number) }
	var place []string
	if f.Port != nil {
		place = append(place, port(f.Port))
	} else if f.Node != nil {
		place = append(place, name(f.Node))
	}
	if f.Plane != 0 {
		place = append(place, fmt.Sprintf("plane %d", f.Plane))
	}
	if f.Peer != nil {
		place = append(place, "peer "+port(f.Peer))
	}
	fault := f.fault(text.List(f.Others, port), text.List(f.LIDs, umad.LID.String))
	if len(place) == 0 {
		return fmt.Sprintf("%v: %s", f.Kind, fault)
	}
	return fmt.Sprintf("%v: %s: %s", f.Kind, strings.Join(place, ", "), fault)
}

func (f Finding) fault(others, lids string) string {
	if len(f.LIDs) > 1 {
		lids = "LIDs " + lids
	} else {
		lids = "LID " + lids
	}
	switch k := f.Kind; {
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
	case f.Excess != nil && f.Excess.Value.Saturated:
		return fmt.Sprintf("%v is saturated at %d", f.Excess.Counter, f.Excess.Value.Count)
	case f.Excess != nil:
		return fmt.Sprintf("%v is %v, above %d", f.Excess.Counter, f.Excess.Value, f.Excess.Limit)
	}
	return "no details"
}
