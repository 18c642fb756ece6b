package sim

import (
	"math"
	"math/bits"

	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// This file has the registers that describe a link. Their port may be the
// aggregated one of an adapter. Time does not pass in them: every link that is up
// has run for an hour, and FEC has corrected all its errors.

const (
	uptimeSeconds = 3600
	codewordBits  = 5440 // of RS(544,514)
	histogramBins = 16
)

func (p *Port) isLinked() bool { return p.info.PortPhysicalState == umad.PhysLinkUp }

func (p *Port) isDisabled() bool { return p.info.PortPhysicalState == umad.PhysDisabled }

// leading returns the first link of p that is up, or else its first.
func (p *Port) leading() *Port {
	for link := range p.links() {
		if link.isLinked() {
			return link
		}
	}
	return &p.node.ports[max(p.number, 1)]
}

// linkedRate returns the rate of a link, which is zero while it is down.
func (p *Port) linkedRate() (rate speed.Rate) {
	if p.isLinked() {
		rate, _ = p.speeds().Active()
	}
	return rate
}

// lanes returns how many lanes a link has when all work.
func (p *Port) lanes() int { return min(int(p.speeds().Supported().Widths.Max()), 4) }

// scatter returns a number that looks random, and is always the same for a port and n.
func (p *Port) scatter(n int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := (uint64(p.node.info.NodeGUID)*odd + uint64(p.number)<<8 + uint64(n)) * odd
	return (x ^ x>>32) * odd >> 32
}

// traffic is what the receivers of a port have seen.
type traffic struct {
	bits, errors         uint64
	laneBits, laneErrors [8]uint64
}

func (p *Port) traffic() (t traffic) {
	first := 0
	for link := range p.links() {
		rate := link.linkedRate()
		received := rate.Speed.SignalGbps() * 1e9 * uptimeSeconds
		for i := range min(int(rate.Width), len(t.laneBits)-first) {
			t.laneBits[first+i] = uint64(received)
			if fecAt(rate.Speed) != 0 {
				// From 1e-11 to 9e-9, and alike on the lanes of a link.
				ber := float64(1+link.scatter(1+i)%9) * math.Pow10(-9-int(link.scatter(0)%3))
				t.laneErrors[first+i] = uint64(received * ber)
			}
			t.bits += t.laneBits[first+i]
			t.errors += t.laneErrors[first+i]
		}
		first += link.lanes()
	}
	return t
}

// fecAt returns the FEC of a speed, as [reg.PDDROperation] numbers it.
func fecAt(s speed.Speed) uint16 {
	switch s {
	case speed.EDR:
		return 2 // RS(528,514)
	case speed.HDR:
		return 7 // RS(544,514)
	case speed.NDR, speed.XDR:
		return 12 // the same with retransmission
	}
	return 0
}

func errorRate(errors, received uint64) reg.BER {
	if errors == 0 {
		return reg.BER{Coefficient: 15, Exponent: 255}
	}
	rate := reg.BER{}
	ratio := float64(errors) / float64(received)
	for ratio < 0.95 {
		ratio *= 10
		rate.Exponent++
	}
	rate.Coefficient = uint8(math.Round(ratio))
	return rate
}

func (p *Port) statistics(v *reg.PPCNTStatistics) {
	t, none := p.traffic(), errorRate(0, 0)
	*v = reg.PPCNTStatistics{
		PPCNT: v.PPCNT, Milliseconds: 1000 * uptimeSeconds, ReceivedBits: t.bits, CorrectedBits: t.errors,
		LaneErrors: t.laneErrors, RawBER: errorRate(t.errors, t.bits), EffectiveBER: none, SymbolBER: none,
	}
	for i := range v.LaneBER {
		v.LaneBER[i] = errorRate(t.laneErrors[i], t.laneBits[i])
	}
}

// codewords returns how many FEC codewords had no, one and two bad symbols.
func (p *Port) codewords() (clean, one, two uint64) {
	t := p.traffic()
	if t.errors == 0 {
		return 0, 0, 0
	}
	two = t.errors / 1000
	one = t.errors - 2*two
	return t.bits/codewordBits - one - two, one, two
}

func (p *Port) physicalCounters(v *reg.PPCNTPhysical) {
	clean, one, two := p.codewords()
	c := p.counted()
	*v = reg.PPCNTPhysical{
		PPCNT: v.PPCNT, Milliseconds: 1000 * uptimeSeconds,
		CleanBlocks: clean, CorrectedBlocks: one + two, CorrectedSymbols: one + 2*two,
		LinkDowns: uint32(min(c[perf.LinkDowned], math.MaxUint32)), Recoveries: uint32(min(c[perf.LinkErrorRecoveries], math.MaxUint32)),
	}
}

func (p *Port) histogram(v *reg.PPCNTHistogram) {
	clean, one, two := p.codewords()
	v.Bins = [len(v.Bins)]uint64{clean, one, two}
}

func (p *Port) histogramBins(v *reg.PPHCR) {
	*v = reg.PPHCR{Port: v.Port, Numbering: v.Numbering, Plane: v.Plane}
	switch s := p.leading().linkedRate().Speed; {
	case s == speed.EDR:
		v.Type, v.Count = 3, histogramBins/2
	case s > speed.EDR:
		v.Type, v.Count = 1, histogramBins
	}
	for i := range v.Count {
		v.Bins[i] = reg.Bin{Low: i, High: i}
	}
}

func (p *Port) retransmission(v *reg.PPCNTRetransmission) {
	*v = reg.PPCNTRetransmission{PPCNT: v.PPCNT}
	if p.leading().linkedRate().Speed >= speed.NDR {
		v.Received = p.traffic().bits / codewordBits
		v.Sent = v.Received
	}
}

// counted returns the larger form of each standard counter.
func (p *Port) counted() (sum counterValues) {
	for link := range p.links() {
		for pc := range p.node.counters(link.number, link.number) {
			for c := range sum {
				sum[c] = addUpTo(math.MaxUint64, sum[c], max(pc.narrow[c], pc.extended[c]))
			}
		}
	}
	return sum
}

func (p *Port) standardCounters(v *reg.PPCNTCounters) {
	c := p.counted()
	*v = reg.PPCNTCounters{
		PPCNT: v.PPCNT, SymbolErrors: c[perf.SymbolErrors], LinkErrorRecoveries: c[perf.LinkErrorRecoveries],
		LinkDowned: c[perf.LinkDowned], RcvErrors: c[perf.RcvErrors], RcvRemotePhysicalErrors: c[perf.RcvRemotePhysicalErrors],
		RcvSwitchRelayErrors: c[perf.RcvSwitchRelayErrors], XmitDiscards: c[perf.XmitDiscards],
		XmitConstraintErrors: c[perf.XmitConstraintErrors], RcvConstraintErrors: c[perf.RcvConstraintErrors],
		LocalLinkIntegrityErrors: c[perf.LocalLinkIntegrityErrors], ExcessiveBufferOverrunErrors: c[perf.ExcessiveBufferOverrunErrors],
		VL15Dropped: c[perf.VL15Dropped], XmitWait: c[perf.XmitWait], QP1Dropped: c[perf.QP1Dropped],
		XmitBytes: c[perf.XmitBytes] * counterUnit(perf.XmitBytes), RcvBytes: c[perf.RcvBytes] * counterUnit(perf.RcvBytes),
		XmitPackets: c[perf.XmitPackets], RcvPackets: c[perf.RcvPackets],
		UnicastXmitPackets: c[perf.UnicastXmitPackets], MulticastXmitPackets: c[perf.MulticastXmitPackets],
		UnicastRcvPackets: c[perf.UnicastRcvPackets], MulticastRcvPackets: c[perf.MulticastRcvPackets],
	}
}

// speedBits returns speeds as registers have them.
func speedBits(set speed.Speeds) (mask uint16) {
	for s := range set.All() {
		mask |= 1 << (s - speed.SDR)
	}
	return mask
}

// widthBit returns the bit of the greatest width that so many lanes make. It is
// also that width.
func widthBit(lanes int) uint16 { return uint16(1) << bits.Len(uint(lanes)) >> 1 }

func (p *Port) operation(v *reg.PDDROperation) {
	link := p.leading()
	var lanes, active int
	for plane := range p.links() {
		lanes += plane.lanes()
		active += int(plane.linkedRate().Width)
	}
	widths, running := 2*widthBit(lanes)-1, link.linkedRate().Speed
	*v = reg.PDDROperation{
		PDDR: v.PDDR, Protocol: 1, FEC: fecAt(running),
		Enabled: reg.Rates{Widths: widths, Speeds: speedBits(link.speeds().Enabled().Speeds)},
		Cable:   reg.Rates{Widths: widths, Speeds: speedBits(link.speeds().Supported().Speeds)},
		Active:  reg.Rates{Widths: widthBit(active), Speeds: speedBits(speed.SpeedsOf(running))},
	}
	switch {
	case link.isLinked():
		v.ManagerState, v.IBState = 3, 7
	case !link.isDisabled():
		v.ManagerState, v.IBState = 2, 8
	}
}

func (p *Port) status(v *reg.PAOS) {
	const up, down = 1, 2
	v.Admin, v.Operational = up, down
	switch link := p.leading(); {
	case link.isLinked():
		v.Operational = up
	case link.isDisabled():
		v.Admin = down
	}
}

func (p *Port) diagnosis(v *reg.PDDRDiagnosis) {
	code, message := uint16(60), "No partner answers."
	switch link := p.leading(); {
	case link.isLinked() && link.limit.Speed != 0 && link.limit.Speed < link.speeds().Enabled().Speeds.Max():
		code, message = 34, "The link runs below its speed."
	case link.isLinked():
		code, message = 0, "Nothing is wrong."
	case link.isDisabled():
		code, message = 1, "The port is disabled."
	case link.peer == nil && !link.node.hasModule(link.seat().cage):
		code, message = 1024, "No cable is plugged in."
	case !link.isLit():
		code, message = 57, "No signal arrives."
	}
	*v = reg.PDDRDiagnosis{PDDR: v.PDDR, Code: code}
	copy(v.Message[:], message)
}

// lastDown goes by the present state, so the reason is unknown once a link is back.
func (p *Port) lastDown(v *reg.PDDRLinkDown) {
	const intended, unintended = 1, 2
	*v = reg.PDDRLinkDown{PDDR: v.PDDR}
	switch link := p.leading(); {
	case p.counted()[perf.LinkDowned] == 0:
	case link.isDisabled():
		v.Intent, v.LocalReason = intended, 22 // by management
	case link.peer == nil:
		v.Intent, v.LocalReason = unintended, 23 // unplugged
	case link.peer.isDisabled():
		v.Intent, v.LocalReason, v.RemoteReason = intended, 33, 22 // the peer was disabled
	case !link.isLit():
		v.Intent, v.Blame, v.LocalReason = unintended, 1, 4 // this receiver lost alignment
	default:
		v.LocalReason = 1 // unknown
	}
}
