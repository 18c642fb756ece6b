package perf

// narrowMax is where each counter of PortCounters stops.
var narrowMax = [numCounters]uint64{
	SymbolErrors: 1<<16 - 1, LinkErrorRecoveries: 1<<8 - 1, LinkDowned: 1<<8 - 1, RcvErrors: 1<<16 - 1,
	RcvRemotePhysicalErrors: 1<<16 - 1, RcvSwitchRelayErrors: 1<<16 - 1, XmitDiscards: 1<<16 - 1,
	XmitConstraintErrors: 1<<8 - 1, RcvConstraintErrors: 1<<8 - 1, LocalLinkIntegrityErrors: 1<<4 - 1,
	ExcessiveBufferOverrunErrors: 1<<4 - 1, VL15Dropped: 1<<16 - 1, XmitWait: 1<<32 - 1, QP1Dropped: 1<<16 - 1,
	XmitBytes: 1<<32 - 1, RcvBytes: 1<<32 - 1, XmitPackets: 1<<32 - 1, RcvPackets: 1<<32 - 1,
}

// values returns the fields of p in the order of the Counter constants.
func (p *PortCounters) values() [numCounters]uint64 {
	return [numCounters]uint64{
		uint64(p.SymbolErrorCounter), uint64(p.LinkErrorRecoveryCounter), uint64(p.LinkDownedCounter),
		uint64(p.PortRcvErrors), uint64(p.PortRcvRemotePhysicalErrors), uint64(p.PortRcvSwitchRelayErrors),
		uint64(p.PortXmitDiscards), uint64(p.PortXmitConstraintErrors), uint64(p.PortRcvConstraintErrors),
		uint64(p.LocalLinkIntegrityErrors), uint64(p.ExcessiveBufferOverrunErrors), uint64(p.VL15Dropped),
		uint64(p.PortXmitWait), uint64(p.QP1Dropped),
		uint64(p.PortXmitData), uint64(p.PortRcvData), uint64(p.PortXmitPkts), uint64(p.PortRcvPkts),
	}
}

// fields returns the fields of p in the order of the Counter constants.
func (p *PortCountersExtended) fields() [numCounters]*uint64 {
	return [numCounters]*uint64{
		&p.SymbolErrorCounter, &p.LinkErrorRecoveryCounter, &p.LinkDownedCounter,
		&p.PortRcvErrors, &p.PortRcvRemotePhysicalErrors, &p.PortRcvSwitchRelayErrors,
		&p.PortXmitDiscards, &p.PortXmitConstraintErrors, &p.PortRcvConstraintErrors,
		&p.LocalLinkIntegrityErrors, &p.ExcessiveBufferOverrunErrors, &p.VL15Dropped,
		&p.PortXmitWait, &p.QP1Dropped,
		&p.PortXmitData, &p.PortRcvData, &p.PortXmitPkts, &p.PortRcvPkts,
		&p.PortUnicastXmitPkts, &p.PortUnicastRcvPkts, &p.PortMulticastXmitPkts, &p.PortMulticastRcvPkts,
	}
}

// NewCounters returns the best values in the attributes of a node with the given
// capabilities, leaving out the fields that the node does not support. Either
// attribute may be nil. An error counter that is in both has the larger of its
// two values. The result has no Time.
func NewCounters(caps Capabilities, narrow *PortCounters, extended *PortCountersExtended) Counters {
	var fromNarrow, fromExtended Set
	if extended != nil {
		fromExtended = caps.Extended()
	}
	if narrow != nil {
		fromNarrow = caps.narrow() & (twoForms | ^fromExtended)
	}
	var r Counters
	r.takeNarrow(narrow, fromNarrow)
	r.takeExtended(extended, fromExtended)
	return r
}

// CountersFrom is [NewCounters] for a source that lists counters one by one, such as a
// file. The maps hold the counts of the narrow and the 64-bit form, with data in
// 4-byte words. A counter that is in neither is absent.
func CountersFrom(narrow, extended map[Counter]uint64) Counters {
	var r Counters
	for c := range AllCounters.All() {
		wide, hasWide := extended[c]
		if n, ok := narrow[c]; ok && narrowMax[c] != 0 && (!hasWide || twoForms.Has(c)) {
			r.takeShort(c, min(n, narrowMax[c]))
		}
		if hasWide {
			r.takeWide(c, wide)
		}
	}
	return r
}

// takeNarrow is the first step in filling r.
func (r *Counters) takeNarrow(p *PortCounters, which Set) {
	if which == 0 {
		return
	}
	values := p.values()
	for c := range which.All() {
		r.takeShort(c, values[c])
	}
}

// takeShort gives r the narrow form of a counter.
func (r *Counters) takeShort(c Counter, n uint64) {
	r.raw[c] = n
	r.present |= 1 << c
	if n == narrowMax[c] {
		r.saturated |= 1 << c
	}
}

// takeExtended is the second step in filling r.
func (r *Counters) takeExtended(p *PortCountersExtended, which Set) {
	if which == 0 {
		return
	}
	fields := p.fields()
	for c := range which.All() {
		r.takeWide(c, *fields[c])
	}
}

// belowZero is the least value of a 64-bit counter that is taken for negative.
// No port lives long enough to count that far.
const belowZero = 1<<64 - 1<<56

// takeWide adds the 64-bit form of a counter to its narrow form, if r has that.
func (r *Counters) takeWide(c Counter, n uint64) {
	bit, hasNarrow := Set(1)<<c, r.present.Has(c)
	switch {
	case n >= belowZero && hasNarrow && !r.saturated.Has(c):
		return // the narrow form was reset alone, and is a count
	case n >= belowZero:
		r.present &^= bit
		r.invalid |= bit
	case hasNarrow && n < r.raw[c]:
		r.both |= bit
		r.lesser[c] = n
		return
	case hasNarrow:
		r.both |= bit
		r.lesser[c] = r.raw[c]
	default:
		r.present |= bit
	}
	r.raw[c] = n
	r.extended |= bit
	r.saturated &^= bit
}

// A form is the narrow or the 64-bit form of one counter in one reading.
type form struct {
	count uint64
	read  bool
}

// forms returns both forms of a counter.
func (r *Counters) forms(c Counter) (narrow, wide form) {
	best, other := form{r.raw[c], r.present.Has(c)}, form{}
	if r.both.Has(c) {
		other = form{r.lesser[c], true}
	}
	if r.extended.Has(c) {
		return other, best
	}
	return best, other
}

// PortCounters returns r as the narrow attribute: a count that does not fit its
// field stops at the field's maximum, and an absent one is zero.
func (r Counters) PortCounters() PortCounters {
	n := func(c Counter) uint64 { return min(r.raw[c], narrowMax[c]) }
	return PortCounters{
		SymbolErrorCounter:           uint16(n(SymbolErrors)),
		LinkErrorRecoveryCounter:     uint8(n(LinkErrorRecoveries)),
		LinkDownedCounter:            uint8(n(LinkDowned)),
		PortRcvErrors:                uint16(n(RcvErrors)),
		PortRcvRemotePhysicalErrors:  uint16(n(RcvRemotePhysicalErrors)),
		PortRcvSwitchRelayErrors:     uint16(n(RcvSwitchRelayErrors)),
		PortXmitDiscards:             uint16(n(XmitDiscards)),
		PortXmitConstraintErrors:     uint8(n(XmitConstraintErrors)),
		PortRcvConstraintErrors:      uint8(n(RcvConstraintErrors)),
		LocalLinkIntegrityErrors:     uint8(n(LocalLinkIntegrityErrors)),
		ExcessiveBufferOverrunErrors: uint8(n(ExcessiveBufferOverrunErrors)),
		QP1Dropped:                   uint16(n(QP1Dropped)),
		VL15Dropped:                  uint16(n(VL15Dropped)),
		PortXmitData:                 uint32(n(XmitBytes)),
		PortRcvData:                  uint32(n(RcvBytes)),
		PortXmitPkts:                 uint32(n(XmitPackets)),
		PortRcvPkts:                  uint32(n(RcvPackets)),
		PortXmitWait:                 uint32(n(XmitWait)),
	}
}

// PortCountersExtended returns r as the 64-bit attribute. An absent count is
// zero, and an invalid one is as the node gave it.
func (r Counters) PortCountersExtended() PortCountersExtended {
	var p PortCountersExtended
	for c, field := range p.fields() {
		*field = r.raw[c]
	}
	return p
}
