package health

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// A cause is a place at which one thing is wrong.
type cause struct {
	family Kind // the first of the kinds that tell of such a thing
	place  PortID
	plane  uint8
}

// fold moves each finding into an earlier one that explains it. found is in order,
// so that a finding is never hidden in a less severe one.
func fold(found []Finding, tiers *tiers) []Finding {
	found = nameLostPlanes(found, tiers.fabric)
	found = foldBy(found, lostPlaneCauses(found))
	found = foldBy(found, placeCauses)
	found = foldBy(found, rowCauses(found, tiers))
	return foldBy(found, groupCauses(found, tiers.fabric))
}

// foldBy folds a finding if earlier ones have all of its causes.
func foldBy(found []Finding, causesOf func(*Finding) []cause) (kept []Finding) {
	owners := map[cause]int{}
	for _, f := range found {
		causes := causesOf(&f)
		owner, explained := len(kept), len(causes) > 0
		for _, c := range causes {
			_, known := owners[c]
			explained = explained && known
		}
		if explained {
			owner = owners[causes[0]]
			also := f.Also
			f.Also = nil
			kept[owner].Also = append(append(kept[owner].Also, f), also...)
			kept[owner].Diagnosis = cmp.Or(kept[owner].Diagnosis, f.Diagnosis)
		} else {
			kept = append(kept, f)
		}
		for _, c := range causes {
			if _, known := owners[c]; !known {
				owners[c] = owner
			}
		}
	}
	return kept
}

// familyOf joins the kinds that tell one fault of a cable in different ways.
func familyOf(k Kind) Kind {
	switch k {
	case NodeMissing, LinkMissing, PlaneDown, PortDisabled, UplinksMissing, AdaptersMissing, RingBroken, LinkDown:
		return NodeMissing
	case LinkMiscabled, OffRail:
		return LinkMiscabled
	case LinkUnexpected, LoopbackCable:
		return LoopbackCable
	case PlaneSlow, LinkDegraded, LinkSlow:
		return PlaneSlow
	case LinkFlapping, CounterRising:
		return LinkFlapping
	case HighBER, FECUncorrectable:
		return HighBER
	case PlaneUnreachable, LinkDiagnosis, PortNotActive, LinkSettingsDiffer, ModuleAlarm, CounterOverThreshold, CounterSaturated, CounterInvalid:
		return k
	}
	return 0
}

// placeCauses returns the cables that a finding is about, or its chassis.
func placeCauses(f *Finding) (causes []cause) {
	if f.Kind == TooHot || f.Kind == FanFault {
		return []cause{{family: f.Kind, place: PortID{Node: boxOf(f.Node).GUID}}}
	}
	family := familyOf(f.Kind)
	if family == 0 {
		return nil
	}
	ports := append([]*discover.Port{f.Port, f.Peer}, f.Others...)
	for _, also := range f.Also {
		ports = append(ports, also.Port, also.Peer)
	}
	for _, p := range ports {
		if p != nil {
			causes = append(causes, cause{family: family, place: cableOf(p)})
		}
	}
	if f.Node != nil && f.Node.Planarized() && f.Kind != AdaptersMissing {
		causes = append(causes, cause{family: family, place: PortID{Node: f.Node.GUID, Number: 1}})
	}
	if len(causes) > 0 && (family == PlaneSlow || family == HighBER) {
		causes = append(causes, cause{family: LinkDiagnosis, place: causes[0].place}) // the firmware names these too
	}
	return causes
}

// lostPlaneOf returns the plane of a switch whose loss would explain f, or zero.
func lostPlaneOf(f *Finding) (c cause) {
	if f.Kind == NodeMissing && f.Plane != 0 && len(f.Others) == 1 {
		return cause{family: PlaneDown, place: PortID{Node: boxOf(f.Others[0].Node).GUID}, plane: f.Plane}
	}
	if f.Node == nil || f.Plane == 0 || f.Kind != PlaneDown && f.Kind != PlaneUnreachable && f.Kind != LinkDown {
		return c
	}
	members := f.Node.Chassis()
	if p := cmp.Or(f.Port, firstEndpoint(f.Node)); f.Port != nil || !f.Node.IsSwitch() {
		if p == nil || farEnd(p) == nil {
			return c
		}
		members = farEnd(p).Node.Chassis()
	}
	if members == nil || slices.ContainsFunc(members, func(n *discover.Node) bool { return n.Plane() == f.Plane }) {
		return c
	}
	return cause{family: PlaneDown, place: PortID{Node: members[0].GUID}, plane: f.Plane}
}

// nameLostPlanes adds a finding for each switch that lacks a plane on several cables,
// ahead of those of the cables.
func nameLostPlanes(found []Finding, f *discover.Fabric) []Finding {
	var lost []Finding
	cables := map[cause]int{}
	for i := range found {
		c := lostPlaneOf(&found[i])
		if c.plane == 0 || found[i].Kind.Topic() != TopicPlanes {
			continue
		}
		cables[c]++
		if cables[c] == 2 {
			lost = append(lost, Finding{
				Kind: PlaneDown, Node: f.Node(c.place.Node), Plane: c.plane, Detail: "this plane of the switch is down, or cut off",
			})
		}
	}
	return sortFindings(append(lost, found...))
}

// lostPlaneCauses finds the effects of a plane that is lost on a switch, or everywhere.
func lostPlaneCauses(found []Finding) func(*Finding) []cause {
	lost := map[cause]bool{}
	var anyWhole []cause
	for i := range found {
		switch f := &found[i]; {
		case f.Kind != PlaneDown || f.Port != nil:
		case f.Node == nil:
			anyWhole = []cause{{family: PlaneDown, plane: f.Plane}}
			lost[anyWhole[0]] = true
		case f.Node.IsSwitch():
			lost[lostPlaneOf(f)] = true
		}
	}
	return func(f *Finding) []cause {
		whole := cause{family: PlaneDown, plane: f.Plane}
		switch {
		case lost[whole] && (f.Kind == PlaneDown || f.Kind == LinkDown):
			return []cause{whole}
		case f.Kind == RingBroken && anyWhole != nil:
			return anyWhole
		case f.Kind == RingBroken:
			for c := range lost {
				if c.place.Node == boxOf(f.Node).GUID {
					return []cause{c}
				}
			}
		case lost[lostPlaneOf(f)]:
			return []cause{lostPlaneOf(f)}
		}
		return nil
	}
}

// rowCauses finds what most switches of a row have at the same port number, as they do
// when one switch above or below them has died or hung. Two leaves are too few to tell
// that from two hosts.
func rowCauses(found []Finding, tiers *tiers) func(*Finding) []cause {
	rows := map[*discover.Node]*row{}
	for i, r := range tiers.rows {
		for _, box := range r.boxes {
			rows[box] = &tiers.rows[i]
		}
	}
	causeOf := func(f *Finding) (c cause, r *row) {
		if f.Node == nil || rows[boxOf(f.Node)] == nil {
			return c, nil
		}
		r = rows[boxOf(f.Node)]
		c = cause{family: f.Kind, place: PortID{Node: r.boxes[0].GUID}}
		switch {
		case f.Kind == UplinksMissing:
			c.place.Number = uint8(f.Have)
		case (f.Kind == PeerSilent || f.Kind == LinkDown) && f.Port != nil:
			c.place.Number = plugOf(f.Port).Number
		default:
			return c, nil
		}
		return c, r
	}
	switches := map[cause]int{}
	for i := range found {
		if c, r := causeOf(&found[i]); r != nil {
			switches[c]++
		}
	}
	return func(f *Finding) []cause {
		c, r := causeOf(f)
		if n := switches[c]; r == nil || 2*n <= len(r.boxes) || n < 2 || n < 3 && r.level == 1 {
			return nil
		}
		c.place.Number = 0 // a switch may have several cables to each of the row
		return []cause{c}
	}
}

// groupCauses finds the leaves on which most hosts lack an adapter, as they do when
// the leaf of one rail has died.
func groupCauses(found []Finding, f *discover.Fabric) func(*Finding) []cause {
	short := map[*discover.Node]bool{}
	for _, finding := range found {
		if finding.Kind == AdaptersMissing {
			short[finding.Node] = true
		}
	}
	causes := map[*discover.Node][]cause{}
	for _, g := range f.Groups() {
		var named, hit []*discover.Node
		for _, m := range g.Machines {
			if m.Name != "" {
				named = append(named, m.Adapters[0])
			}
			if short[m.Adapters[0]] {
				hit = append(hit, m.Adapters[0])
			}
		}
		for _, n := range hit {
			if 2*len(hit) > len(named) {
				causes[n] = []cause{{family: AdaptersMissing, place: PortID{Node: hit[0].GUID}}}
			}
		}
	}
	return func(f *Finding) []cause {
		if f.Kind != AdaptersMissing {
			return nil
		}
		return causes[f.Node]
	}
}
