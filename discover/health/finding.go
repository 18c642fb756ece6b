package health

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Kind is a kind of fault. The comment on each names the fields of [Finding]
// that it fills in beside the place.
type Kind uint8

// The kinds of fault. A new one goes last, so that the others keep their numbers.
// Findings are not ordered by these, but with likely causes before their effects.
const (
	// NoMasterSM: no subnet manager answers as the master. It has no place.
	// Others holds those that answer in another state.
	NoMasterSM Kind = iota + 1
	// SeveralMasterSMs: the managers at Port and at Others are all masters.
	SeveralMasterSMs
	// DuplicateGUID: the GUID belongs to Others too, or, if Port is nil, to the
	// node behind Peer.
	DuplicateGUID
	// DuplicateLID: LIDs belong to Others too.
	DuplicateLID
	// PlaneDown: the link of a plane is down. Port is nil if only the switch's
	// end was seen. Peer is where its siblings' cabling puts it. Node is nil too
	// if the whole plane is down, which is then the one finding for all its links.
	PlaneDown
	// PlaneMiscabled: a plane leads into another plane, or to another switch or
	// port than its siblings, whose peers are then in Others.
	PlaneMiscabled
	// PlaneSlow: a plane runs at Rate and a sibling at Best.
	PlaneSlow
	// LinkDegraded: a link runs at Rate, and both its ends support Best.
	LinkDegraded
	// PortNotActive: a port has a link, but is in state Init or Armed.
	PortNotActive
	// RoutingLoop: packets for LIDs leave by Port, then by Others, and come back.
	RoutingLoop
	// RoutingDeadEnd: a switch sends LIDs to a port that is down, or to an end
	// port that does not own them. Port is nil if the switch has no such port.
	RoutingDeadEnd
	// UnreachableLID: a switch has no route to LIDs. It has no Port.
	UnreachableLID
	// CounterOverThreshold: see Excess. It has no Port on a planarized host,
	// whose counters cover all planes.
	CounterOverThreshold
	// LocalLinkDown: the port from which the fabric was scanned has no link, so
	// nothing else was seen. It has no place if the local node was not read.
	LocalLinkDown
	// PeerSilent: the link at Port is up, and nothing answers behind it. Others
	// holds further such ports that are known to lead to the same device.
	PeerSilent
	// PlaneUnreachable: every link of a plane was followed, and none leads to
	// this host. Its own link on that plane may be up. It has no Port.
	PlaneUnreachable
)

// kindOrder is the order of findings, with likely causes before their effects.
var kindOrder = [...]Kind{
	LocalLinkDown, PeerSilent, NoMasterSM, SeveralMasterSMs, DuplicateGUID, DuplicateLID,
	PlaneDown, PlaneUnreachable, PlaneMiscabled, PlaneSlow, LinkDegraded, PortNotActive,
	RoutingLoop, RoutingDeadEnd, UnreachableLID, CounterOverThreshold,
}

var kindNames = [...]string{
	"", "no-master-sm", "several-master-sms", "duplicate-guid", "duplicate-lid",
	"plane-down", "plane-miscabled", "plane-slow", "link-degraded", "port-not-active",
	"routing-loop", "routing-dead-end", "unreachable-lid", "counter-over-threshold",
	"local-link-down", "peer-silent", "plane-unreachable",
}

// String returns a name such as "plane-down".
func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindNames) {
		return fmt.Sprintf("unknown(%d)", uint8(k))
	}
	return kindNames[k]
}

// UnmarshalText accepts the form of [Kind.String].
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], string(text))
	if i < 1 {
		return fmt.Errorf("unknown kind of finding %.40q", text)
	}
	*k = Kind(i)
	return nil
}

// A Finding is one fault of a fabric.
type Finding struct {
	Kind Kind

	// Node, Port, the Peer at the other end of the link, and Plane say where.
	// Each is nil or zero where it does not apply.
	Node  *discover.Node `json:",omitempty"`
	Port  *discover.Port `json:",omitempty"`
	Peer  *discover.Port `json:",omitempty"`
	Plane uint8          `json:",omitzero"`

	// The rest depend on the Kind.
	Rate   speed.Rate       `json:",omitzero"`
	Best   speed.Rate       `json:",omitzero"`
	GUID   umad.GUID        `json:",omitzero"`
	LIDs   []umad.LID       `json:",omitempty"`
	Others []*discover.Port `json:",omitempty"`
	Excess *Excess          `json:",omitempty"`
}

// An Excess is a counter above its limit, or saturated.
type Excess struct {
	Counter perf.Counter
	Value   perf.Value
	Limit   uint64
}

// at returns a finding placed at p.
func at(kind Kind, p *discover.Port) Finding {
	f := Finding{Kind: kind, Node: p.Node, Port: p, Peer: p.Peer, Plane: p.Plane()}
	if f.Plane == 0 && p.Peer != nil {
		f.Plane = p.Peer.Plane()
	}
	return f
}

// sortFindings orders findings by kind, and keeps the order within one.
func sortFindings(found []Finding) []Finding {
	rank := func(f Finding) int { return slices.Index(kindOrder[:], f.Kind) }
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return found
}

// MarshalJSON gives the fields of f, and its text as Message.
func (f Finding) MarshalJSON() ([]byte, error) {
	type fields Finding
	return json.Marshal(struct {
		fields
		Message string
	}{fields(f), f.String()})
}

// UnmarshalJSON fails with [errors.ErrUnsupported], since a finding points into
// a fabric. To read one, declare a struct with the members that you need.
func (*Finding) UnmarshalJSON([]byte) error {
	return fmt.Errorf("%w: a health.Finding cannot be unmarshalled, since it points into a fabric", errors.ErrUnsupported)
}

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
