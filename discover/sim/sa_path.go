package sim

import (
	"cmp"
	"math"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// packetLifeTime is about a second.
const packetLifeTime = 18

func (r *saRequest) paths(t *saRows[sa.PathRecord]) {
	const (
		serviceID, reversible = 0b11, 1 << 11
		selectors             = samask.PathMTU | samask.PathRate | samask.PathLifeTime
	)
	t.handled(serviceID | reversible | samask.PathSGID | samask.PathDGID | samask.PathNumbPath | samask.PathPKey |
		selectors | selectors>>1)
	sources := r.pathEnds(samask.PathSGID, t.want.SGID, samask.PathSLID, t.want.SLID)
	destinations := r.pathEnds(samask.PathDGID, t.want.DGID, samask.PathDLID, t.want.DLID)
	if len(sources)*len(destinations) > maxTable/t.stride {
		t.failure = sa.StatusNoResources
		return
	}
	for _, from := range sources {
		for _, to := range destinations {
			r.pathsBetween(t, from, to)
		}
	}
}

// pathEnds returns the ports that a query allows at one end of a path.
func (r *saRequest) pathEnds(byGID uint64, gid umad.GID, byLID uint64, lid umad.LID) []*Port {
	var p *Port
	switch {
	case r.has(byGID):
		p = r.f.listedByGID(gid)
	case r.has(byLID):
		p = r.f.listedByLID(lid)
	default:
		return r.f.listedPorts()
	}
	if p == nil {
		return nil
	}
	return []*Port{p}
}

// pathsBetween adds a path for each pair of LIDs, up to the number asked for.
func (r *saRequest) pathsBetween(t *saRows[sa.PathRecord], from, to *Port) {
	want := t.want
	path := sa.PathRecord{
		SGID: from.gid(), DGID: to.gid(), Reversible: true, PacketLifeTime: packetLifeTime,
		MTUSelector: sa.Exactly, RateSelector: sa.Exactly, PacketLifeTimeSelector: sa.Exactly,
		ServiceID: want.ServiceID, SL: want.SL, QoSClass: want.QoSClass,
		TClass: want.TClass, FlowLabel: want.FlowLabel, HopLimit: want.HopLimit,
	}
	if from == to {
		path.PacketLifeTime = 0
	}
	var partition umad.PKey
	if r.has(samask.PathPKey) {
		partition = want.PKey.Partition()
	}
	path.PKey = sharedPKey(from, to, partition)
	if path.PKey == 0 {
		return
	}
	most := math.MaxInt
	if r.Method == mad.MethodGet {
		most = 1
	} else if r.has(samask.PathNumbPath) {
		most = int(want.NumbPath)
	}
	start := len(t.data)
	for path.SLID = from.info.LID; from.owns(path.SLID); path.SLID++ {
		for path.DLID = to.info.LID; to.owns(path.DLID) && (len(t.data)-start)/t.stride < most; path.DLID++ {
			path.MTU, path.Rate = measurePath(from, to, path.DLID)
			if narrow(r.selects(samask.PathMTU), want.MTUSelector, want.MTU, &path.MTU, mtuOrder) &&
				narrow(r.selects(samask.PathRate), want.RateSelector, want.Rate, &path.Rate, sa.Rate.Gbps) &&
				narrow(r.selects(samask.PathLifeTime), want.PacketLifeTimeSelector, want.PacketLifeTime, &path.PacketLifeTime, lifeOrder) {
				t.add(&path)
			}
		}
	}
}

func mtuOrder(m mad.MTU) float64 { return float64(m.Bytes()) }
func lifeOrder(t uint8) float64  { return float64(t) + 1 }

// satisfies reports whether a value is as a selector asks. order gives the size
// of a value, or 0 if it is not valid.
func satisfies[T ~uint8](s sa.Selector, want, have T, order func(T) float64) bool {
	switch s {
	case sa.GreaterThan:
		return order(have) > order(want)
	case sa.LessThan:
		return order(have) < order(want)
	case sa.Exactly:
		return have == want
	}
	return true
}

// narrow lowers what a path could have to the most that satisfies a selector, if
// one was asked for, and reports whether any value does.
func narrow[T ~uint8](asked bool, s sa.Selector, want T, have *T, order func(T) float64) bool {
	if !asked {
		return true
	}
	limit, best := order(*have), 0.0
	for v := range T(64) {
		if size := order(v); size > best && size <= limit && satisfies(s, want, v, order) {
			*have, best = v, size
		}
	}
	return best > 0
}

// sharedPKey returns the key of from in the first partition that lets it talk
// to to, or zero. A partition other than zero is the only one considered.
func sharedPKey(from, to *Port, partition umad.PKey) umad.PKey {
	for _, ours := range from.pkeys() {
		for _, theirs := range to.pkeys() {
			if p := ours.Partition(); p != 0 && p == theirs.Partition() && p == cmp.Or(partition, p) &&
				(ours.IsFull() || theirs.IsFull() || from == to) {
				return ours
			}
		}
	}
	return 0
}

// measurePath returns the MTU and the rate between two end ports: those of the
// narrowest link that the tables lead over, added up over the planes. Where the
// tables lead nowhere, it goes by the ports' own links, as a manager would have
// mended them.
func measurePath(from, to *Port, dlid umad.LID) (mad.MTU, sa.Rate) {
	mtu, total := mad.MTU4096, 0.0
	for first := range from.links() {
		if from.node.sw != nil && first.number != from.node.forwards(dlid) {
			continue
		}
		planeMTU, gbps := mtu, math.Inf(1)
		for out, hops := first, 0; out != nil && out.across() != nil && hops < mad.MaxHops; hops++ {
			planeMTU, gbps = min(planeMTU, out.info.NeighborMTU), min(gbps, out.nominalGbps())
			if out.peer.end() == to {
				mtu, total = planeMTU, total+gbps
				break
			} else if out.peer.node.sw == nil {
				break
			}
			out = out.peer.node.port(out.peer.forwards(dlid))
		}
	}
	if to.node.sw == nil {
		total = min(total, to.accessGbps()) // a prism merges planes into a narrower port
	}
	if total == 0 {
		total = min(from.accessGbps(), to.accessGbps())
	}
	return max(mtu, mad.MTU256), cmp.Or(rateAtMost(total), sa.Rate2_5)
}

// accessGbps returns the rate of an adapter's port, or of a switch's best link.
func (p *Port) accessGbps() (gbps float64) {
	for link := range p.links() {
		if p.node.sw != nil {
			gbps = max(gbps, link.nominalGbps())
		} else {
			gbps += link.nominalGbps()
		}
	}
	return gbps
}

// nominalGbps returns a link's rate as a PathRecord counts it.
func (p *Port) nominalGbps() float64 {
	rate, _ := p.speeds().Active()
	if rate.Speed < speed.EDR {
		return rate.SignalGbps()
	}
	return rate.DataGbps()
}

// rateAtMost returns the fastest rate that does not exceed limit Gb/s, or zero
// if all do.
func rateAtMost(limit float64) (best sa.Rate) {
	for r := range sa.Rate(1 << 6) { // the field's width
		if r.Gbps() <= limit && r.Gbps() > best.Gbps() {
			best = r
		}
	}
	return best
}
