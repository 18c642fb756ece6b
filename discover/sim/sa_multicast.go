package sim

import (
	"slices"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// fullMembers are the memberships that create a group and keep it alive.
const fullMembers = sa.FullMember | sa.SendOnlyFullMember

const memberSelectors = samask.MemberMTU | samask.MemberRate | samask.MemberLifeTime

type group struct {
	record  sa.MCMemberRecord // less the member's fields
	members []member
}

type member struct {
	end   *Port
	state sa.JoinState
	proxy bool
}

func newGroup(mgid umad.GID, mlid umad.LID) *group {
	return &group{record: sa.MCMemberRecord{
		MGID: mgid, MLID: mlid, PKey: umad.DefaultPKey, Scope: mgid[1] & 0xf,
		MTUSelector: sa.Exactly, MTU: mad.MTU2048, RateSelector: sa.Exactly, Rate: sa.Rate10,
		PacketLifeTimeSelector: sa.Exactly, PacketLifeTime: packetLifeTime,
	}}
}

// saGroups returns the groups. The first, which never ends, is the broadcast
// group of IP over InfiniBand, with the ports that broadcastLID reaches.
func (f *Fabric) saGroups() []*group {
	if f.sa.groups == nil {
		g := newGroup(umad.NewGID(0xff12_401b_ffff_0000, 0xffff_ffff), broadcastLID)
		g.record.QKey = 0x0b1b
		seen := map[*Port]bool{}
		for _, p := range f.groups[broadcastLID] {
			if end := p.end(); !seen[end] {
				g.members, seen[end] = append(g.members, member{end: end, state: sa.FullMember}), true
			}
		}
		f.sa.groups = []*group{g}
	}
	return f.sa.groups
}

func (f *Fabric) saGroup(mgid umad.GID) *group {
	for _, g := range f.saGroups() {
		if g.record.MGID == mgid {
			return g
		}
	}
	return nil
}

func (g *group) index(end *Port) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.end == end })
}

func (g *group) recordOf(m member) *sa.MCMemberRecord {
	record := g.record
	record.PortGID, record.JoinState, record.ProxyJoin = m.end.gid(), m.state, m.proxy
	return &record
}

// route writes the group's tree into the switches.
func (g *group) route(f *Fabric) {
	ports := make([]*Port, len(g.members))
	for i, m := range g.members {
		ports[i] = m.end
	}
	f.routeMulticast(g.record.MLID, ports)
}

// fits reports whether a group is as the selectors of a request ask.
func (r *saRequest) fits(want, have *sa.MCMemberRecord) bool {
	return (!r.selects(samask.MemberMTU) || satisfies(want.MTUSelector, want.MTU, have.MTU, mtuOrder)) &&
		(!r.selects(samask.MemberRate) || satisfies(want.RateSelector, want.Rate, have.Rate, sa.Rate.Gbps)) &&
		(!r.selects(samask.MemberLifeTime) ||
			satisfies(want.PacketLifeTimeSelector, want.PacketLifeTime, have.PacketLifeTime, lifeOrder))
}

// members shows a client that is not trusted one record for each group.
func (r *saRequest) members(t *saRows[sa.MCMemberRecord]) {
	t.handled(memberSelectors | memberSelectors>>1)
	t.conceal = func(m *sa.MCMemberRecord) { m.PortGID, m.JoinState, m.ProxyJoin = umad.GID{}, 0, false }
	for _, g := range r.f.saGroups() {
		if !r.fits(t.want, &g.record) {
			continue
		}
		start := len(t.data)
		for _, m := range g.members {
			if m.end.listed() && (r.trusted || len(t.data) == start) {
				t.add(g.recordOf(m))
			}
		}
		if len(g.members) == 0 {
			t.add(&g.record)
		}
	}
}

// membership decodes a join or a leave, and finds the port that it is for.
func (r *saRequest) membership() (*sa.MCMemberRecord, *Port, error) {
	want := new(sa.MCMemberRecord)
	if err := r.Decode(want); err != nil {
		return nil, nil, err
	}
	if !r.has(samask.MemberPortGID | samask.MemberJoinState) {
		return nil, nil, sa.StatusInsufficientComponents
	}
	end := r.f.listedByGID(want.PortGID)
	if end == nil || want.JoinState == 0 {
		return nil, nil, sa.StatusInvalidRequest
	}
	return want, end, nil
}

func (r *saRequest) join() (mad.Attribute, error) {
	want, end, err := r.membership()
	if err != nil {
		return nil, err
	}
	g := r.f.saGroup(want.MGID)
	created := g == nil
	if created {
		g, err = r.planGroup(want)
		if err != nil {
			return nil, err
		}
	}
	have := &g.record
	if !r.fits(want, have) || sharedPKey(end, end, have.PKey.Partition()) == 0 || have.Rate.Gbps() > end.accessGbps() ||
		r.has(samask.MemberQKey) && want.QKey != have.QKey || r.has(samask.MemberSL) && want.SL != have.SL ||
		r.has(samask.MemberPKey) && want.PKey.Partition() != have.PKey.Partition() {
		return nil, sa.StatusInvalidRequest
	}
	if created {
		r.f.sa.groups = append(r.f.sa.groups, g)
		r.f.saAnnounce(&trap.GroupCreated{MGID: have.MGID})
	}
	i := g.index(end)
	if i < 0 {
		i, g.members = len(g.members), append(g.members, member{end: end, proxy: !end.owns(r.From.LID)})
	}
	g.members[i].state |= want.JoinState
	g.route(r.f)
	return g.recordOf(g.members[i]), nil
}

// planGroup returns the group that a join would create.
func (r *saRequest) planGroup(want *sa.MCMemberRecord) (*group, error) {
	const needed = samask.MemberQKey | samask.MemberPKey | samask.MemberSL | samask.MemberFlowLabel | samask.MemberTClass
	switch {
	case want.JoinState&fullMembers == 0:
		return nil, sa.StatusInvalidRequest
	case !r.has(needed):
		return nil, sa.StatusInsufficientComponents
	case !want.MGID.IsZero() && !want.MGID.IsMulticast():
		return nil, sa.StatusInvalidRequest
	}
	mlid := broadcastLID + 1
	for r.f.groups[mlid] != nil {
		mlid++
	}
	if !mlid.IsMulticast() || slices.ContainsFunc(r.f.switches, func(n *Node) bool {
		return uint16(mlid-umad.MinMulticastLID) >= n.sw.info.MulticastFDBCap
	}) {
		return nil, sa.StatusNoResources
	}
	mgid := want.MGID
	if mgid.IsZero() {
		const chosenBySA = 0xff12_a01b_fe80_0000
		mgid = umad.NewGID(chosenBySA, umad.GUID(mlid))
	}
	g := newGroup(mgid, mlid)
	have := &g.record
	have.QKey, have.PKey, have.SL = want.QKey, want.PKey, want.SL
	have.FlowLabel, have.TClass, have.HopLimit = want.FlowLabel, want.TClass, want.HopLimit
	// What cannot be narrowed to the request then fails the join's own checks.
	if r.selects(samask.MemberMTU) {
		have.MTU = mad.MTU4096
		narrow(true, want.MTUSelector, want.MTU, &have.MTU, mtuOrder)
	}
	if r.selects(samask.MemberRate) {
		have.Rate = rateAtMost(r.f.listedByGID(want.PortGID).accessGbps())
		narrow(true, want.RateSelector, want.Rate, &have.Rate, sa.Rate.Gbps)
	}
	if r.selects(samask.MemberLifeTime) && want.PacketLifeTimeSelector == sa.Exactly {
		have.PacketLifeTime = want.PacketLifeTime
	}
	return g, nil
}

func (r *saRequest) leave() (mad.Attribute, error) {
	want, end, err := r.membership()
	if err != nil {
		return nil, err
	}
	g := r.f.saGroup(want.MGID)
	if g == nil {
		return nil, sa.StatusInvalidRequest
	}
	i := g.index(end)
	if i < 0 || g.members[i].state&want.JoinState == 0 {
		return nil, sa.StatusInvalidRequest
	}
	g.members[i].state &^= want.JoinState
	left := g.recordOf(g.members[i])
	if g.members[i].state == 0 {
		g.members = slices.Delete(g.members, i, i+1)
	}
	if g != r.f.sa.groups[0] && !slices.ContainsFunc(g.members, func(m member) bool { return m.state&fullMembers != 0 }) {
		g.members = nil
		r.f.sa.groups = slices.DeleteFunc(r.f.sa.groups, func(other *group) bool { return other == g })
		r.f.saAnnounce(&trap.GroupDeleted{MGID: g.record.MGID})
	}
	g.route(r.f)
	return left, nil
}
