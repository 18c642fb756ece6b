package sim

import (
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// A subscription belongs to the address that made it, as in OpenSM. It outlasts a
// change of its port's LID, and its reports then go astray.
type subscription struct {
	end  *Port
	addr umad.Address
	info mad.InformInfo
}

// UnacknowledgedReports returns how many of the subnet administrator's reports
// no subscriber has answered. It sends each once.
func (f *Fabric) UnacknowledgedReports() int {
	f.lock()
	defer f.unlock()
	return len(f.sa.awaited)
}

func (r *saRequest) subscribe() (mad.Attribute, error) {
	var info mad.InformInfo
	if err := r.Decode(&info); err != nil {
		return nil, err
	}
	s := subscription{end: r.f.listedByLID(r.From.LID), addr: r.From, info: info}
	if info.Subscribe {
		s.info.QPN = r.From.QP
	}
	s.info.Subscribe = true
	all := &r.f.sa.subscriptions
	i := slices.IndexFunc(*all, func(other subscription) bool { return other == s })
	const lastSecurityTrap = 259
	switch n := trap.Number(info.TrapNumber); {
	case info.IsGeneric && n >= trap.NumBadMKey && n <= lastSecurityTrap && !r.trusted,
		s.end == nil, !info.Subscribe && i < 0:
		return nil, sa.StatusInvalidRequest
	case !info.Subscribe:
		*all = slices.Delete(*all, i, i+1)
	case i < 0:
		*all = append(*all, s)
	}
	return &info, nil
}

func (r *saRequest) subscriptions(t *saRows[sa.InformInfoRecord]) {
	t.conceal = func(record *sa.InformInfoRecord) { record.InformInfo.QPN = 0 }
	count := map[*Port]uint16{}
	for _, s := range r.f.sa.subscriptions {
		t.add(&sa.InformInfoRecord{SubscriberGID: s.end.gid(), Enum: count[s.end], InformInfo: s.info})
		count[s.end]++
	}
}

func (s *subscription) wants(n *mad.Notice) bool {
	const any16, any24 = 0xffff, 0xffffff
	i := &s.info
	issuer := i.GID == n.IssuerGID
	if i.GID.IsZero() {
		issuer = i.LIDRangeBegin == any16 || i.LIDRangeBegin <= n.IssuerLID && n.IssuerLID <= max(i.LIDRangeBegin, i.LIDRangeEnd)
	}
	return issuer && i.IsGeneric == n.IsGeneric && (i.Type == any16 || i.Type == uint16(n.Type)) &&
		(i.TrapNumber == any16 || i.TrapNumber == n.TrapNumber) && (i.ProducerType == any24 || i.ProducerType == n.ProducerType)
}

// saTrap reports a trap that the master subnet manager has received.
func (f *Fabric) saTrap(n mad.Notice) {
	sm := f.master()
	if sm == nil {
		return
	}
	f.saSession()
	for _, s := range f.sa.subscriptions {
		if !s.wants(&n) {
			continue
		}
		h := mad.Header{
			BaseVersion: 1, ClassID: mad.ClassSA.ID(), ClassVersion: mad.ClassSA.Version(),
			Method: mad.MethodReport, AttrID: n.Spec().ID,
		}
		m := make(mad.Message, umad.MADSize)
		h.Encode(m)
		n.Encode(m.Data())
		if f.sa.awaited == nil {
			f.sa.awaited = map[uint64]bool{}
		}
		f.sa.awaited[f.sendFrom(sm, s.addr, m)] = true
	}
}

// saAnnounce reports one of the subnet manager's own traps.
func (f *Fabric) saAnnounce(t trap.Trap) {
	if sm := f.master(); sm != nil {
		n := trap.Notice(t, sm.info.LID, sm.node.info.NodeType)
		n.IssuerGID = sm.gid()
		f.saTrap(n)
	}
}

// saService is told that an end port has come into or gone out of service. One
// that goes loses its subscriptions.
func (f *Fabric) saService(end *Port, inService bool) {
	if inService {
		f.saAnnounce(&trap.PortUp{GID: end.gid()})
		return
	}
	f.sa.subscriptions = slices.DeleteFunc(f.sa.subscriptions, func(s subscription) bool { return s.end == end })
	f.saAnnounce(&trap.PortDown{GID: end.gid()})
}

// saResponse takes the response to a request of [Fabric.sendFrom].
func (f *Fabric) saResponse(m mad.Message) {
	if h := m.Header(); h.Method == mad.MethodReport.Response() && h.Status == 0 {
		delete(f.sa.awaited, h.TID)
	}
}
