package discover

import (
	"slices"

	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// The subnet administrator has one PortInfoRecord for all the planes of a host or
// of a prism's cable, and LinkRecords either for each plane or for the whole. This
// file makes one graph of either.

// An saAggregate is the ports that one PortInfoRecord may stand for. The first has
// the record, and the others none. Those of an adapter may be nil.
type saAggregate []*Port

func hasRecord(p *Port) bool { return p != nil && p.Known.Has(KnownPortInfo) }

func isLinked(p *Port) bool { return p != nil && p.Peer != nil }

// aggregates returns the runs of two or four ports of which only the first has a record.
func (b *saBuilder) aggregates() (found []saAggregate) {
	for _, n := range b.nodes {
		for i := 1; i < len(n.ports); i++ {
			if !hasRecord(n.ports[i]) {
				continue
			}
			end := i + 1
			for end < len(n.ports) && !hasRecord(n.ports[end]) {
				end++
			}
			if planes := end - i; (planes == 2 || planes == maxPlanes) && (n.IsSwitch() && supportsXDR(n.ports[i]) || planes == len(n.ports)-1) {
				found = append(found, slices.Clone(n.ports[i:end]))
			}
		}
	}
	return found
}

func supportsXDR(p *Port) bool { return p.Speeds().Supported().Speeds.Has(speed.XDR) }

// resolveAggregates reconciles the ports with the links. Both tables must be whole.
func (b *saBuilder) resolveAggregates() {
	aggregates := b.aggregates()
	byPlane := slices.ContainsFunc(aggregates, func(a saAggregate) bool { return slices.ContainsFunc(a[1:], isLinked) })
	whole := map[*Port]bool{}
	for _, a := range aggregates {
		for _, p := range a {
			whole[p] = true
		}
	}
	for _, a := range aggregates {
		if byPlane && slices.ContainsFunc(a, isLinked) {
			a.split(whole)
		} else {
			b.keepWhole(a)
		}
	}
}

// split makes a port of each plane that has a LinkRecord. The others are down.
// whole holds the ports that have no record of their own.
func (a saAggregate) split(whole map[*Port]bool) {
	n, record, rate := a[0].Node, a[0].Info, a[0].Rate()
	rate.Width = max(speed.X1, rate.Width/speed.Width(len(a)))
	for _, p := range a {
		switch {
		case p == nil:
		case p.Peer == nil && n.IsSwitch():
			p.Info.PortState, p.Info.PortPhysicalState, p.Known = umad.StateDown, umad.PhysPolling, KnownState
		case p.Peer == nil:
			n.ports[p.Number] = nil
		case whole[p.Peer] || !p.Peer.Rate().IsValid():
			p.Info, p.Known = record, KnownPortInfo
			p.SetRate(rate)
			p.Info.LinkWidthSupported, p.Info.LinkWidthEnabled = p.Info.LinkWidthActive, p.Info.LinkWidthActive
		default:
			p.Info, p.Known = record, KnownPortInfo
			p.SetRate(p.Peer.Rate())
		}
	}
}

// keepWhole leaves an aggregate as one port, and notes the ports that it accounts for.
func (b *saBuilder) keepWhole(a saAggregate) {
	p, n := a[0], a[0].Node
	if n.IsSwitch() {
		for _, plane := range a[1:] {
			b.covered[plane] = true
		}
		return
	}
	if n.Planarized() && int(p.Rate().Width) >= len(a) {
		// With a lane for each plane this is the whole port, which must not pass for plane 1.
		n.Info.NumPorts, n.ports = 1, n.ports[:2]
	}
}

// A chassisPort is the ports with one number on the nodes of a switch.
type chassisPort struct {
	system umad.GUID
	number uint8
}

func chassisPortOf(p *Port) chassisPort { return chassisPort{p.Node.Info.SystemImageGUID, p.Number} }

// isPlaneTo reports whether p is a port of a chassis, and only one plane of the port far.
func (p *Port) isPlaneTo(far *Port) bool {
	if !p.Node.IsSwitch() || far == nil || p.Node.Info.SystemImageGUID == 0 || !p.Rate().IsValid() {
		return false
	}
	return p.Rate().Width < far.Rate().Width || far.Node.Planarized() && !slices.ContainsFunc(far.Node.ports[2:], isLinked)
}

// isOtherPlane reports whether far is an aggregate that is linked already, to
// another node of p's chassis.
func (p *Port) isOtherPlane(far *Port) bool {
	return far.Peer != nil && far.Peer != p && chassisPortOf(far.Peer) == chassisPortOf(p) && far.Peer.isPlaneTo(far)
}

// coverOtherPlanes notes the ports of a chassis that lack a link because an
// aggregate is linked to one of its nodes alone.
func (b *saBuilder) coverOtherPlanes(f *Fabric) {
	linked := map[chassisPort]bool{}
	for p := range f.Ports() {
		if p.isPlaneTo(p.Peer) {
			linked[chassisPortOf(p)] = true
		}
	}
	for p := range f.Ports() {
		if hasRecord(p) && linked[chassisPortOf(p)] {
			b.covered[p] = true
		}
	}
}
