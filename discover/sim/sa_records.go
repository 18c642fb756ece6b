package sim

import (
	"iter"
	"slices"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// ends returns the end ports that a query's first component, a LID, leaves. Any
// LID of a port's range selects it.
func (t *saRows[R]) ends(lid umad.LID) []*Port {
	ends := t.r.f.listedPorts()
	if t.handled(samask.LID) {
		ends = slices.DeleteFunc(ends, func(p *Port) bool { return !p.owns(lid) })
	}
	return ends
}

// switches is like ends, for the records that only switches have.
func (t *saRows[R]) switches(lid umad.LID) []*Port {
	return slices.DeleteFunc(t.ends(lid), func(p *Port) bool { return p.node.sw == nil })
}

// ports yields the ports that have records under the LIDs of ends: all of a
// switch, and that of an adapter. The first plane of an aggregate stands for all.
func (t *saRows[R]) ports(lid umad.LID) iter.Seq2[umad.LID, *Port] {
	return func(yield func(umad.LID, *Port) bool) {
		for _, end := range t.ends(lid) {
			ports := end.links()
			if end.node.sw != nil {
				ports = each(end.node.ports)
			}
			for p := range ports {
				if p == p.recorded() && !yield(end.info.LID, p) {
					return
				}
			}
		}
	}
}

// aggregate returns the planes that the subnet administrator shows as one port
// with p, or p alone.
func (p *Port) aggregate() []Port {
	if p.node.planarized {
		return p.node.ports[1:]
	}
	return p.run()
}

// recorded returns the port under whose number p has its records.
func (p *Port) recorded() *Port { return &p.aggregate()[0] }

// aggregateInfo returns the PortInfo of p's aggregate: that of its slowest plane
// among those that are furthest up, with the lanes of all.
func (p *Port) aggregateInfo() mad.PortInfo {
	planes := p.aggregate()
	if len(planes) == 1 {
		return p.portInfo()
	}
	shown := &planes[0]
	for q := range each(planes) {
		if state := shown.info.PortState; q.info.PortState > state || q.info.PortState == state && q.nominalGbps() < shown.nominalGbps() {
			shown = q
		}
	}
	info, mlnx := shown.portInfo(), shown.mlnx
	info.LocalPortNum = planes[0].number
	view := speed.Port{Info: &info, Mlnx: &mlnx, Port0: new(p.end().info)}
	rate := view.Last()
	rate.Width *= speed.Width(len(planes))
	if rate.IsValid() {
		supported := view.Supported()
		supported.Widths |= speed.WidthsOf(rate.Width)
		view.SetSupported(supported)
		view.SetActive(rate)
	}
	return info
}

// nodes gives a planarized adapter one record, as it has one port GUID.
func (*saRequest) nodes(t *saRows[sa.NodeRecord]) {
	for _, end := range t.ends(t.want.LID) {
		info := end.nodeInfo()
		info.LocalPortNum = end.recorded().number
		t.add(&sa.NodeRecord{LID: end.info.LID, NodeInfo: info, NodeDescription: end.node.desc})
	}
}

func (r *saRequest) portInfos(t *saRows[sa.PortInfoRecord]) {
	const options = 1 << 2
	t.handled(options)
	t.conceal = func(record *sa.PortInfoRecord) { record.PortInfo.MKey = 0 }
	want := &t.want.PortInfo
	subset := r.Modifier&samask.SubsetCapabilities != 0 && t.handled(samask.PortCapabilities)
	subset2 := r.Modifier&samask.SubsetCapabilities2 != 0 && t.handled(samask.PortCapabilities2)
	for lid, p := range t.ports(t.want.EndPortLID) {
		info := p.aggregateInfo()
		if (!subset || info.CapabilityMask.Has(want.CapabilityMask)) && (!subset2 || info.CapabilityMask2.Has(want.CapabilityMask2)) {
			t.add(&sa.PortInfoRecord{EndPortLID: lid, PortNum: p.number, PortInfo: info})
		}
	}
}

func (*saRequest) switchInfos(t *saRows[sa.SwitchInfoRecord]) {
	for _, end := range t.switches(t.want.LID) {
		t.add(&sa.SwitchInfoRecord{LID: end.info.LID, SwitchInfo: end.node.sw.info})
	}
}

func (r *saRequest) links(t *saRows[sa.LinkRecord]) {
	byPeer := t.handled(samask.LinkToLID)
	for lid, first := range t.ports(t.want.FromLID) {
		for p := range each(first.aggregate()) {
			q := p.peer
			if !p.hasLink() || !q.end().listed() || byPeer && !q.owns(t.want.ToLID) {
				continue
			}
			from, to := p, q
			if r.f.aggregateLinks {
				if !p.leadsAggregate() || !q.leadsAggregate() {
					continue
				}
				from, to = first, q.recorded()
			}
			t.add(&sa.LinkRecord{FromLID: lid, FromPort: from.number, ToPort: to.number, ToLID: q.end().info.LID})
		}
	}
}

func (p *Port) hasLink() bool { return p.peer != nil && p.info.PortState.IsUp() }

// leadsAggregate reports whether p is the first plane of its aggregate that has a link.
func (p *Port) leadsAggregate() bool {
	for q := range each(p.aggregate()) {
		if q.hasLink() {
			return q == p
		}
	}
	return false
}

func (*saRequest) smInfos(t *saRows[sa.SMInfoRecord]) {
	t.conceal = func(record *sa.SMInfoRecord) { record.SMInfo.SMKey = 0 }
	for _, end := range t.ends(t.want.LID) {
		if sm := end.manager(); sm != nil {
			record := sa.SMInfoRecord{LID: end.info.LID, SMInfo: sm.info}
			record.SMInfo.GUID = end.guid
			t.add(&record)
		}
	}
}

func (*saRequest) linearTables(t *saRows[sa.LFTRecord]) {
	for _, end := range t.switches(t.want.LID) {
		record := sa.LFTRecord{LID: end.info.LID}
		for ; record.Block <= uint16(end.node.sw.info.LinearFDBTop)/64 && end.get(&record.Table, uint32(record.Block)); record.Block++ {
			t.add(&record)
		}
	}
}

func (*saRequest) multicastTables(t *saRows[sa.MFTRecord]) {
	for _, end := range t.switches(t.want.LID) {
		record := sa.MFTRecord{LID: end.info.LID}
		for ; int(umad.MinMulticastLID)+32*int(record.Block) <= int(end.node.sw.info.MulticastFDBTop); record.Block++ {
			for record.Position = 0; record.Position < 16 &&
				end.get(&record.Table, uint32(record.Position)<<28|uint32(record.Block)); record.Position++ {
				t.add(&record)
			}
		}
	}
}

func (r *saRequest) laneMaps(t *saRows[sa.SLToVLRecord]) {
	const input, output = 1 << 1, 1 << 2
	for lid, out := range t.ports(t.want.LID) {
		inputs := 1
		if out.node.sw != nil {
			inputs = len(out.node.ports)
		}
		for in := range inputs {
			record := sa.SLToVLRecord{LID: lid, InputPort: uint8(in), OutputPort: out.number}
			if port := &out.node.ports[in]; out.node.sw != nil && port != port.recorded() {
				continue
			}
			if t.failure != nil || r.has(input) && record.InputPort != t.want.InputPort || r.has(output) && out.number != t.want.OutputPort {
				continue
			}
			if out.get(&record.Table, uint32(in)<<8|uint32(out.number)) {
				t.add(&record)
			}
		}
	}
}

func (*saRequest) arbitrationTables(t *saRows[sa.VLArbitrationRecord]) {
	for lid, p := range t.ports(t.want.LID) {
		for record := (sa.VLArbitrationRecord{LID: lid, OutputPort: p.number, Block: 1}); record.Block <= 4; record.Block++ {
			if p.get(&record.Table, uint32(record.Block)<<16|uint32(p.number)) {
				t.add(&record)
			}
		}
	}
}

func (*saRequest) pkeyTables(t *saRows[sa.PKeyRecord]) {
	for lid, p := range t.ports(t.want.LID) {
		record := sa.PKeyRecord{LID: lid, PortNum: p.number}
		for ; p.get(&record.Table, uint32(p.number)<<16|uint32(record.Block)); record.Block++ {
			t.add(&record)
		}
	}
}

func (*saRequest) guidInfos(t *saRows[sa.GUIDInfoRecord]) {
	for _, end := range t.ends(t.want.LID) {
		for record := (sa.GUIDInfoRecord{LID: end.info.LID}); end.get(&record.GUIDInfo, uint32(record.Block)); record.Block++ {
			t.add(&record)
		}
	}
}
