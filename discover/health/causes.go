package health

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/nodename"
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
	found = foldBy(found, lostPlaneCauses(found))
	found = foldBy(found, placeCauses)
	found = foldBy(found, deviceCauses(found, tiers))
	found = foldBy(found, plannedAdapterCauses(found))
	found = foldBy(found, railCauses(found, tiers.fabric))
	return foldBy(found, managerCauses(found))
}

// foldBy folds a finding if earlier ones have all of its causes. It goes into the
// one that has its first.
func foldBy[C comparable](found []Finding, causesOf func(*Finding) []C) (kept []Finding) {
	owners := map[C]int{} // the index in kept
	isNew := func(c C) bool {
		_, known := owners[c]
		return !known
	}
	for _, f := range found {
		causes := causesOf(&f)
		if len(causes) > 0 && !slices.ContainsFunc(causes, isNew) {
			kept[owners[causes[0]]].absorb(f)
			continue
		}
		for _, c := range causes {
			if isNew(c) {
				owners[c] = len(kept)
			}
		}
		kept = append(kept, f)
	}
	return kept
}

// absorb adds other to Also, and with it what other has absorbed.
func (f *Finding) absorb(other Finding) {
	also := other.Also
	other.Also = nil
	f.Also = append(append(f.Also, other), also...)
	f.Diagnosis = cmp.Or(f.Diagnosis, other.Diagnosis)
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

// placeCauses returns the cables that a finding is about, its chassis, or its GUID.
func placeCauses(f *Finding) (causes []cause) {
	switch f.Kind {
	case DuplicateGUID:
		return []cause{{family: f.Kind, place: PortID{Node: f.GUID}}}
	case TooHot, FanFault:
		return []cause{{family: f.Kind, place: PortID{Node: boxOf(f.Node).GUID}}}
	}
	family := familyOf(f.Kind)
	if family == 0 {
		return nil
	}
	ports := append([]*discover.Port{f.Port, f.Peer}, f.Others...)
	for _, also := range f.Also {
		ports = append(append(ports, also.Port, also.Peer), also.Others...)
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
	n := f.Node
	if p := cmp.Or(f.Port, firstEndpoint(n)); f.Port != nil || !n.IsSwitch() {
		if p == nil || farEnd(p) == nil {
			return c
		}
		n = farEnd(p).Node
	}
	if !lacksPlane(n, f.Plane) {
		return c
	}
	return cause{family: PlaneDown, place: PortID{Node: boxOf(n).GUID}, plane: f.Plane}
}

// lacksPlane reports whether n is one plane of a switch of which another is not there.
func lacksPlane(n *discover.Node, plane uint8) bool {
	if !n.IsSwitch() || n.Plane() == 0 || slices.ContainsFunc(membersOf(n), func(m *discover.Node) bool { return m.Plane() == plane }) {
		return false
	}
	// A node without a chassis may have siblings that were not recognized. Its cables tell.
	return n.Chassis() != nil || !slices.ContainsFunc(portsOf(n), func(p *discover.Port) bool {
		return p.Peer != nil && slices.ContainsFunc(p.Peer.Siblings(), func(q *discover.Port) bool {
			return q != nil && q.Peer != nil && q.Plane() == plane
		})
	})
}

// lostPlanes returns a finding for each switch that lacks a plane on several cables.
func lostPlanes(found []Finding, f *discover.Fabric) (lost []Finding) {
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
	return lost
}

// darkPlanes returns a finding for each plane that has no link, and that most hosts
// say is down. Without a management ring, the graph alone cannot tell that.
func darkPlanes(found []Finding, f *discover.Fabric) (dark []Finding) {
	var down [256]int
	var known [256]bool // to have a link, or to be down as a whole
	for _, x := range found {
		if x.Kind == LinkDown && x.Node.Planarized() {
			down[x.Plane]++
		} else if x.Kind == PlaneDown && x.Node == nil {
			known[x.Plane] = true
		}
	}
	hosts := 0
	for a := range f.AggregatePorts() {
		hosts++
		for i, p := range a.Planes {
			known[i+1] = known[i+1] || p != nil && p.Peer != nil
		}
	}
	for plane, n := range down {
		if plane > 0 && !known[plane] && n > 1 && 2*n > hosts {
			dark = append(dark, Finding{Kind: PlaneDown, Plane: uint8(plane)})
		}
	}
	return dark
}

// lostPlaneCauses finds the effects of a plane that is lost on a switch, or everywhere.
func lostPlaneCauses(found []Finding) func(*Finding) []cause {
	lost := map[cause]bool{}
	lostIn := map[PortID][]cause{} // a lost plane of each switch, and at zero one of all
	for i := range found {
		f := &found[i]
		if f.Kind != PlaneDown || f.Port != nil || f.Node != nil && !f.Node.IsSwitch() {
			continue
		}
		c := cmp.Or(lostPlaneOf(f), cause{family: PlaneDown, plane: f.Plane})
		lost[c] = true
		lostIn[c.place] = []cause{c}
	}
	return func(f *Finding) []cause {
		whole := cause{family: PlaneDown, plane: f.Plane}
		switch {
		case lost[whole] && (f.Kind == PlaneDown || f.Kind == LinkDown):
			return []cause{whole}
		case f.Kind == RingBroken && lostIn[whole.place] != nil:
			return lostIn[whole.place]
		case f.Kind == RingBroken:
			return lostIn[PortID{Node: boxOf(f.Node).GUID}]
		case lost[lostPlaneOf(f)]:
			return []cause{lostPlaneOf(f)}
		}
		return nil
	}
}

// plannedAdapterCauses finds the hosts that lack an adapter because the plan has it
// on a switch that is missing.
func plannedAdapterCauses(found []Finding) func(*Finding) []string {
	lostWith := map[string][]string{} // the switch, by host
	for _, f := range found {
		for _, behind := range f.Also {
			if host, _ := nodename.Host(behind.Planned); behind.Kind == NodeMissing && host != "" {
				lostWith[nameKey(host)] = []string{f.Planned}
			}
		}
	}
	return func(f *Finding) []string {
		switch {
		case f.Kind == NodeMissing && len(f.Also) > 0:
			return []string{f.Planned}
		case f.Kind == AdaptersMissing:
			return lostWith[nameKey(f.Node.HostName())]
		}
		return nil
	}
}

// railCauses finds the leaves on which most hosts lack the same adapter, as they do
// when the leaf of one rail has died.
func railCauses(found []Finding, f *discover.Fabric) func(*Finding) []*discover.Node {
	lack := map[*discover.Node]string{}
	for _, finding := range found {
		if finding.Kind == AdaptersMissing {
			lack[finding.Node] = finding.Detail
		}
	}
	first := map[*discover.Node][]*discover.Node{} // of the hosts that lack the same
	for _, g := range f.Groups() {
		var named []*discover.Node
		for _, m := range g.Machines {
			if m.Name != "" {
				named = append(named, m.Adapters[0])
			}
		}
		for _, same := range group.By(named, func(n *discover.Node) string { return lack[n] }) {
			for _, n := range same {
				if lack[n] != "" && 2*len(same) > len(named) {
					first[n] = same[:1]
				}
			}
		}
	}
	return func(f *Finding) []*discover.Node {
		if f.Kind != AdaptersMissing {
			return nil
		}
		return first[f.Node]
	}
}

// managerCauses finds the ports that wait for a subnet manager where there is none.
func managerCauses(found []Finding) func(*Finding) []Kind {
	none := slices.ContainsFunc(found, func(f Finding) bool { return f.Kind == NoMasterSM })
	return func(f *Finding) []Kind {
		if none && (f.Kind == NoMasterSM || f.Kind == PortNotActive) {
			return []Kind{NoMasterSM}
		}
		return nil
	}
}
