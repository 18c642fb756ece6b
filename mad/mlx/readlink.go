package mlx

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
)

// Link reads the physical layer and the module of the port with an InfiniBand
// number, which for a planarized adapter is the plane, or 0 for the whole port. That
// takes at most 11 Gets, after [Client.Ports] has found the port. It needs a LID.
//
// The error matches [errors.ErrUnsupported] if the node has none of the registers,
// and [mad.StatusInvalidValue] if it has no such port.
func (c *Client) Link(ctx context.Context, a Agent, port uint8) (Link, error) {
	return await(ctx, c, a.Addr, func(b Batch, done func(Link, error)) {
		if err := a.CheckLinks(); err != nil {
			done(Link{}, err)
			return
		}
		b.Ports(a, []uint8{port}, func(ports []Port, err error) {
			switch {
			case err != nil:
				done(Link{}, err)
			case len(ports) == 0:
				done(Link{}, fmt.Errorf("no port %d: %w", port, mad.StatusInvalidValue))
			default:
				b.Link(a, ports[0], nil, done)
			}
		})
	})
}

// Link queues what [Client.Link] does, for a port that has been found. An earlier
// reading of the port spares up to three Gets, and one of another port of the node
// spares one. before may be nil.
func (b Batch) Link(a Agent, p Port, before *Link, done func(Link, error)) {
	if err := a.CheckLinks(); err != nil {
		done(Link{}, err)
		return
	}
	r := &linkRead{sequence: sequence{b: b, agent: a}, link: Link{Port: p}, before: before, lanes: 4}
	r.pddr.Port, r.pddr.Numbering, r.pddr.Plane = p.index()
	r.ppcnt = reg.PPCNT(r.pddr)
	r.readDiagnosis()
	r.run(func(err error) {
		l := &r.link
		switch {
		case err != nil:
			done(Link{}, err)
		case l.Diagnosis == nil && l.State == 0 && l.Events == nil && l.Errors == nil && l.Module == nil:
			done(Link{}, errNoRegister)
		default:
			l.Time, l.Lacks = time.Now(), r.lacks
			done(*l, nil)
		}
	})
}

// A linkRead is a call of Link in progress.
type linkRead struct {
	sequence
	link   Link
	before *Link
	lanes  int // of the link, or if it is down, the most that it may have

	pddr  reg.PDDR
	ppcnt reg.PPCNT
}

// readDiagnosis comes first, since it spares an empty cage all the rest.
func (r *linkRead) readDiagnosis() {
	page := &reg.PDDRDiagnosis{PDDR: r.pddr}
	r.try(page, func(refusal error) {
		if refusal != nil {
			r.lack("diagnosis")
		} else {
			r.link.Diagnosis = &Reason{Code: page.Code, Text: cString(page.Message[:])}
		}
		if page.Code != diagnosisNoCable {
			r.readState()
		}
	})
}

func (r *linkRead) readState() {
	l, page := &r.link, &reg.PDDROperation{PDDR: r.pddr}
	r.try(page, func(refusal error) {
		switch {
		case errors.Is(refusal, mad.StatusInvalidValue):
			r.err = refusal // every firmware has this page, so it is the port that is refused
		case refusal != nil:
			r.lack("link state")
		default:
			l.State = physState(page.ManagerState)
			r.lanes = lanes(page.Enabled.Widths, r.lanes)
		}
		if l.IsUp() {
			r.lanes = lanes(page.Active.Widths, r.lanes)
			l.Rate, l.FEC = rate(page.Active), fecName(page.FEC)
		}
		if l.IsUp() || refusal != nil {
			r.readErrors()
		}
		if l.Planes > 0 && l.Plane > 0 {
			r.readCounters()
		}
		r.readModule()
		r.readEvents()
	})
}

// lanes returns the widest of a set of widths, or otherwise.
func lanes(widths uint16, otherwise int) int {
	if widths&7 == 0 {
		return otherwise
	}
	return 1 << (bits.Len16(widths&7) - 1)
}

func rate(r reg.Rates) speed.Rate {
	found := speed.Rate{Width: speed.Width(lanes(r.Widths, 0))}
	if s := speed.Speed(bits.Len16(r.Speeds)); s.IsValid() { // the bits are in the order of the speeds
		found.Speed = s
	}
	return found
}

func (r *linkRead) readErrors() {
	l, stats := &r.link, &reg.PPCNTStatistics{PPCNT: r.ppcnt}
	r.read("error rates", stats, func() {
		l.RawBER, l.EffectiveBER, l.SymbolBER = newBER(stats.RawBER), newBER(stats.EffectiveBER), newBER(stats.SymbolBER)
		if slices.ContainsFunc(stats.LaneBER[:r.lanes], func(b reg.BER) bool { return newBER(b).Known }) {
			l.LaneBER = make([]BER, r.lanes)
		}
		for i := range l.LaneBER {
			l.LaneBER[i] = newBER(stats.LaneBER[i])
		}
		l.Errors = &BitErrors{
			Elapsed: milliseconds(stats.Milliseconds), Bits: stats.ReceivedBits, Corrected: stats.CorrectedBits,
			Effective: stats.EffectiveErrors, Symbol: stats.SymbolErrors, Lanes: slices.Clone(stats.LaneErrors[:r.lanes]),
		}
	})
	plr := &reg.PPCNTRetransmission{PPCNT: r.ppcnt}
	r.read("retransmissions", plr, func() {
		l.Retransmissions = &Retransmissions{
			Received: plr.Received, Rejected: plr.Rejected, Uncorrectable: plr.Uncorrectable,
			Sent: plr.Sent, Resent: plr.Resent, Retries: plr.RetryEvents, Loss: float64(plr.Loss) / 1e10,
		}
	})
	r.readHistogram()
}

func (r *linkRead) readHistogram() {
	const part = "FEC histogram"
	count := func(bins []Bin) {
		if len(bins) == 0 {
			return // this error correction has none
		}
		counts := &reg.PPCNTHistogram{PPCNT: r.ppcnt}
		r.read(part, counts, func() {
			for i := range min(len(bins), len(counts.Bins)) {
				bins[i].Count = counts.Bins[i]
			}
			r.link.Histogram = bins
		})
	}
	if b := r.before; b != nil && b.Histogram != nil && b.FEC == r.link.FEC {
		count(slices.Clone(b.Histogram))
		return
	}
	layout := &reg.PPHCR{Port: r.pddr.Port, Numbering: r.pddr.Numbering, Plane: r.pddr.Plane}
	r.read(part, layout, func() {
		if layout.Type == 0 {
			return
		}
		bins := make([]Bin, min(int(layout.Count), len(layout.Bins)))
		for i := range bins {
			bins[i] = Bin{Low: layout.Bins[i].Low, High: layout.Bins[i].High}
		}
		count(bins)
	})
}

func (r *linkRead) readModule() {
	l, page := &r.link, &reg.PDDRModule{PDDR: r.pddr, PowerUnit: unitMicrowatts}
	page.Plane = 0
	r.read("module", page, func() {
		l.Module = newModule(page)
		switch b := r.before; {
		case l.Module == nil || l.Module.Type == CopperCable || monitors(page)&(hasRxPower|hasTxPower|hasBias) == 0:
		case b != nil && b.Port == l.Port && b.Module != nil && b.Module.Lanes != nil:
			l.Module.setLanes(page, b.Module.Lanes)
		default:
			r.readLanes(page)
		}
	})
}

func (r *linkRead) readLanes(page *reg.PDDRModule) {
	const part = "light and bias by lane"
	if r.link.Local == 0 {
		r.lack(part)
		return
	}
	m := &reg.PMLP{Port: r.link.Local, Plane: r.pddr.Plane}
	r.read(part, m, func() {
		var lanes []int
		for _, lane := range m.Lanes[:min(int(m.Width), len(m.Lanes))] {
			lanes = append(lanes, int(lane.Tx))
		}
		if len(lanes) == 0 || slices.Max(lanes) >= len(page.RxPower) {
			r.lack(part)
			return
		}
		r.link.Module.setLanes(page, lanes)
	})
}

// readEvents must follow all else that [Link.Follows] compares.
func (r *linkRead) readEvents() {
	l, group := &r.link, &reg.PPCNTPhysical{PPCNT: r.ppcnt}
	r.try(group, func(refusal error) {
		if refusal != nil {
			r.lack("FEC counters")
		} else {
			l.Events = &Events{
				Elapsed: milliseconds(group.Milliseconds), CleanBlocks: group.CleanBlocks, CorrectedBlocks: group.CorrectedBlocks,
				UncorrectableBlocks: group.UncorrectableBlocks, CorrectedSymbols: group.CorrectedSymbols,
				Downs: group.LinkDowns, Recoveries: group.Recoveries,
			}
		}
		r.readLastDown()
	})
}

func (r *linkRead) readLastDown() {
	const part, intended = "reason for going down", 1
	l := &r.link
	switch b := r.before; {
	case l.Events == nil:
	case l.Events.Downs == 0 && l.IsUp():
		return
	case b != nil && l.Follows(b) && !slices.Contains(b.Lacks, part):
		l.LastDown = b.LastDown
		return
	}
	page := &reg.PDDRLinkDown{PDDR: r.pddr}
	r.read(part, page, func() {
		if page.LocalReason != 0 || page.RemoteReason != 0 {
			l.LastDown = &LinkDown{Intended: page.Intent == intended, Local: downReason(page.LocalReason), Remote: downReason(page.RemoteReason)}
		}
	})
}

func (r *linkRead) readCounters() {
	c := &reg.PPCNTCounters{PPCNT: r.ppcnt}
	r.read("counters of a plane", c, func() {
		r.link.Counters = map[perf.Counter]uint64{
			perf.SymbolErrors: c.SymbolErrors, perf.LinkErrorRecoveries: c.LinkErrorRecoveries, perf.LinkDowned: c.LinkDowned,
			perf.RcvErrors: c.RcvErrors, perf.RcvRemotePhysicalErrors: c.RcvRemotePhysicalErrors,
			perf.RcvSwitchRelayErrors: c.RcvSwitchRelayErrors, perf.XmitDiscards: c.XmitDiscards,
			perf.XmitConstraintErrors: c.XmitConstraintErrors, perf.RcvConstraintErrors: c.RcvConstraintErrors,
			perf.LocalLinkIntegrityErrors: c.LocalLinkIntegrityErrors, perf.ExcessiveBufferOverrunErrors: c.ExcessiveBufferOverrunErrors,
			perf.VL15Dropped: c.VL15Dropped, perf.XmitWait: c.XmitWait, perf.QP1Dropped: c.QP1Dropped,
			perf.XmitBytes: c.XmitBytes, perf.RcvBytes: c.RcvBytes, perf.XmitPackets: c.XmitPackets, perf.RcvPackets: c.RcvPackets,
			perf.UnicastXmitPackets: c.UnicastXmitPackets, perf.UnicastRcvPackets: c.UnicastRcvPackets,
			perf.MulticastXmitPackets: c.MulticastXmitPackets, perf.MulticastRcvPackets: c.MulticastRcvPackets,
		}
	})
}
