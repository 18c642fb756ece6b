package sim

import (
	"context"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/umad"
)

// ccTableBlocks is the room in an adapter's congestion control table.
const ccTableBlocks = 2

// A ccEnd is the congestion control agent of a switch, or of an adapter's end
// port. Its settings are kept and checked, but have no traffic to act on.
type ccEnd struct {
	node     *Node
	key      cc.CongestionKeyInfo
	leaseEnd time.Time // zero unless a violation has started the lease
	clock    uint32    // advances with each event only, so that runs repeat

	setting   cc.SwitchCongestionSetting
	ports     []cc.PortSetting
	switchLog cc.SwitchLog

	ca    cc.CACongestionSetting
	table [ccTableBlocks * cc.EntriesPerBlock]cc.Delay
	limit uint16
	caLog cc.CALog
}

// ccEnd returns the congestion control agent, for a request that arrived at p.
func (p *Port) ccEnd() *ccEnd {
	n := p.node
	if n.cc == nil {
		n.cc = map[*Port]*ccEnd{}
	}
	e := n.cc[p.end()]
	if e == nil {
		e = &ccEnd{node: n, ports: make([]cc.PortSetting, len(n.ports))}
		n.cc[p.end()] = e
	}
	return e
}

// LogCongestion adds an event to the congestion log of p's node: a packet that
// a switch marked on its way out of p, or a flow that an adapter slowed down.
// It panics on a service level above 15.
func (p *Port) LogCongestion(source, destination umad.LID, sl uint8) {
	if sl > 15 {
		panic("sim: a service level must be from 0 to 15")
	}
	p.node.fab.lock()
	defer p.node.fab.unlock()
	e := p.ccEnd()
	e.clock++
	if p.node.sw != nil {
		log := &e.switchLog
		copy(log.Events[1:], log.Events[:])
		log.Events[0] = cc.SwitchEvent{SLID: source, DLID: destination, SL: sl, Timestamp: e.clock}
		log.PortMap = log.PortMap.With(p.number)
		increment(&log.LogEventsCounter)
		return
	}
	log := &e.caLog
	copy(log.Events[1:], log.Events[:])
	log.Events[0] = cc.CAEvent{LocalLID: source, RemoteLID: destination, SL: sl, Timestamp: e.clock}
	log.ThresholdCongestionEventMap |= 1 << sl
	increment(&log.ThresholdEventCounter)
}

func (e *ccEnd) ServeMAD(_ context.Context, q *mad.Query) (mad.Attribute, error) {
	set := q.Method == mad.MethodSet
	if !set && q.Method != mad.MethodGet {
		return nil, mad.StatusUnsupportedMethod
	}
	if !e.admits(q) {
		return nil, mad.ErrNoReply
	}
	isSwitch := e.node.sw != nil
	switch {
	case asks[mad.ClassPortInfo](q) && !set:
		return &mad.ClassPortInfo{BaseVersion: 1, ClassVersion: mad.ClassCC.Version(), RespTimeValue: 18}, nil
	case asks[cc.CongestionInfo](q) && !set && isSwitch:
		return &cc.CongestionInfo{CongestionInfo: 1}, nil
	case asks[cc.CongestionInfo](q) && !set:
		return &cc.CongestionInfo{ControlTableCap: ccTableBlocks}, nil
	case asks[cc.Timestamp](q) && !set:
		return &cc.Timestamp{Timestamp: e.clock}, nil
	case asks[cc.SwitchLog](q) && !set:
		return e.log(isSwitch), nil
	case asks[cc.CongestionKeyInfo](q):
		return e.keyInfo(q)
	case asks[cc.SwitchCongestionSetting](q) && isSwitch:
		return e.switchSetting(q)
	case asks[cc.SwitchPortCongestionSetting](q) && isSwitch:
		return e.portSettings(q)
	case asks[cc.CACongestionSetting](q) && !isSwitch:
		return e.caSetting(q)
	case asks[cc.CongestionControlTable](q) && !isSwitch:
		return e.controlTable(q)
	}
	return nil, mad.StatusUnsupportedAttribute
}

// asks reports whether q is about an attribute of type T.
func asks[T any, P interface {
	*T
	mad.Attribute
}](q *mad.Query) bool {
	return P(new(T)).Spec().ID == q.AttrID
}

// admits checks the CC_Key, whose protection and lease work as an M_Key's do.
func (e *ccEnd) admits(q *mad.Query) bool {
	if !e.leaseEnd.IsZero() && !time.Now().Before(e.leaseEnd) {
		e.key.CCKeyProtectBit, e.leaseEnd = false, time.Time{}
	}
	switch {
	case e.key.CCKey == 0 || q.Message.Key() == e.key.CCKey:
		e.leaseEnd = time.Time{}
		return true
	case q.Method == mad.MethodGet && !e.key.CCKeyProtectBit:
		return true
	}
	increment(&e.key.CCKeyViolations)
	if e.leaseEnd.IsZero() && e.key.CCKeyLeasePeriod != 0 {
		e.leaseEnd = time.Now().Add(time.Duration(e.key.CCKeyLeasePeriod) * time.Second)
	}
	return false
}

func (e *ccEnd) keyInfo(q *mad.Query) (mad.Attribute, error) {
	if q.Method == mad.MethodSet {
		var want cc.CongestionKeyInfo
		if err := q.Decode(&want); err != nil {
			return nil, err
		}
		if want.CCKeyViolations != 0 {
			want.CCKeyViolations = e.key.CCKeyViolations
		}
		e.key = want
	}
	return new(e.key), nil
}

// log returns the log, and starts its counts again.
func (e *ccEnd) log(isSwitch bool) mad.Attribute {
	if isSwitch {
		log := e.switchLog
		log.LogType, log.CurrentTimeStamp = cc.LogSwitch, e.clock
		e.switchLog = cc.SwitchLog{Events: log.Events}
		return &log
	}
	log := e.caLog
	log.LogType, log.CurrentTimeStamp = cc.LogCA, e.clock
	e.caLog = cc.CALog{Events: log.Events}
	return &log
}

func (e *ccEnd) switchSetting(q *mad.Query) (mad.Attribute, error) {
	var want cc.SwitchCongestionSetting
	if q.Method == mad.MethodSet {
		if err := q.Decode(&want); err != nil {
			return nil, err
		}
	}
	s := &e.setting
	if want.ControlMap&cc.ControlVictimMask != 0 {
		s.VictimMask = want.VictimMask
	}
	if want.ControlMap&cc.ControlCreditMask != 0 {
		s.CreditMask = want.CreditMask
	}
	if want.ControlMap&cc.ControlThreshold != 0 {
		s.Threshold, s.PacketSize = want.Threshold, want.PacketSize
	}
	if want.ControlMap&cc.ControlStarvation != 0 {
		s.CSThreshold, s.CSReturnDelay = want.CSThreshold, want.CSReturnDelay
	}
	if want.ControlMap&cc.ControlMarkingRate != 0 {
		s.MarkingRate = want.MarkingRate
	}
	s.ControlMap |= want.ControlMap & cc.ControlAll
	return new(*s), nil
}

func (e *ccEnd) portSettings(q *mad.Query) (mad.Attribute, error) {
	if q.Modifier > uint32(len(e.ports)-1)/cc.PortsPerBlock {
		return nil, mad.StatusInvalidValue
	}
	ports := e.ports[q.Modifier*cc.PortsPerBlock:]
	if q.Method == mad.MethodSet {
		var want cc.SwitchPortCongestionSetting
		if err := q.Decode(&want); err != nil {
			return nil, err
		}
		copy(ports, want.Ports[:])
	}
	var block cc.SwitchPortCongestionSetting
	copy(block.Ports[:], ports)
	return &block, nil
}

func (e *ccEnd) caSetting(q *mad.Query) (mad.Attribute, error) {
	if q.Method == mad.MethodSet {
		var want cc.CACongestionSetting
		if err := q.Decode(&want); err != nil {
			return nil, err
		}
		e.ca.PortControl = want.PortControl & 1
		e.ca.ControlMap |= want.ControlMap
		for sl, entry := range want.Entries {
			if want.ControlMap&(1<<sl) != 0 {
				e.ca.Entries[sl] = entry
			}
		}
	}
	return new(e.ca), nil
}

func (e *ccEnd) controlTable(q *mad.Query) (mad.Attribute, error) {
	if q.Modifier >= ccTableBlocks {
		return nil, mad.StatusInvalidValue
	}
	entries := e.table[q.Modifier*cc.EntriesPerBlock:]
	if q.Method == mad.MethodSet {
		var want cc.CongestionControlTable
		if err := q.Decode(&want); err != nil || int(want.CCTILimit) >= len(e.table) {
			return nil, mad.StatusInvalidValue
		}
		e.limit = want.CCTILimit
		copy(entries, want.Entries[:])
	}
	block := cc.CongestionControlTable{CCTILimit: e.limit}
	copy(block.Entries[:], entries)
	return &block, nil
}
