package mlx

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Link is the physical layer of one port, as its own receiver sees it. The far
// end has another.
//
// A part is nil, or not known, if the device lacks it. A link that is down has no
// error rates, and an empty cage has only its Diagnosis.
type Link struct {
	Port
	// Time is when the reading ended.
	Time  time.Time
	State umad.PhysState `json:",omitzero"`
	Rate  speed.Rate     `json:",omitzero"`
	// FEC names the error correction, such as "RS(544,514)" or "none".
	FEC string `json:",omitempty"`
	// Diagnosis is the firmware's own, in its own words; see [Link.HasFault].
	Diagnosis *Reason `json:",omitempty"`

	// RawBER is the rate before error correction, and is never zero on a fast link.
	// EffectiveBER is what correction leaves, and SymbolBER what retransmission
	// leaves of that. LaneBER is the raw rate of each lane. All are averages over
	// the time in Errors.
	RawBER, EffectiveBER, SymbolBER BER
	LaneBER                         []BER `json:",omitempty"`

	Errors *BitErrors `json:",omitempty"`
	Events *Events    `json:",omitempty"`
	// Histogram counts codewords by how many of their symbols were corrected.
	Histogram       []Bin            `json:",omitempty"`
	Retransmissions *Retransmissions `json:",omitempty"`
	// LastDown is nil if the link has stayed up since its Events were cleared.
	LastDown *LinkDown `json:",omitempty"`
	// Counters holds the counters of one plane of a planarized adapter, whose
	// performance agent gives only the sum. It is nil for any other port.
	Counters map[perf.Counter]uint64 `json:",omitempty"`
	// Module is nil if nothing is plugged in. Planes, and the ports of a cage, share one.
	Module *Module `json:",omitempty"`

	// Lacks names the parts that the device does not have, such as "FEC histogram".
	Lacks []string `json:",omitempty"`
}

// A Reason is a code of the firmware's, with a text that is safe to print.
type Reason struct {
	Code uint16
	Text string
}

// String returns the text, and the code unless it is zero.
func (r Reason) String() string {
	if r.Code == 0 {
		return r.Text
	}
	return fmt.Sprintf("%s (code %d)", r.Text, r.Code)
}

// BitErrors holds the counts behind a link's error rates.
type BitErrors struct {
	// Elapsed is the time since they were cleared, and Bits how many were received.
	Elapsed time.Duration
	Bits    uint64
	// Corrected counts bits. Effective and Symbol go with the rates of those names.
	Corrected, Effective, Symbol uint64
	// Lanes holds the raw errors of each lane.
	Lanes []uint64
}

// Events counts a link's Reed-Solomon blocks and its interruptions.
type Events struct {
	// Elapsed is the time since they were cleared.
	Elapsed                                           time.Duration
	CleanBlocks, CorrectedBlocks, UncorrectableBlocks uint64
	CorrectedSymbols                                  uint64
	// Downs counts the times that the link went down, and Recoveries those that
	// it trained again and stayed up.
	Downs, Recoveries uint32
}

// A Bin counts the codewords that had from Low to High symbol errors. Counts in
// the last bins mean that correction is close to failing.
type Bin struct {
	Low, High uint8
	Count     uint64
}

// Retransmissions counts the codewords that the physical layer sent again.
type Retransmissions struct {
	Received, Rejected, Uncorrectable uint64
	Sent, Resent                      uint64
	// Retries counts the events in which codewords were resent.
	Retries uint64
	// Loss is the share of the bandwidth that this cost.
	Loss float64
}

// A LinkDown says why a link last went down.
type LinkDown struct {
	// Intended is set if the device knows that somebody asked for it.
	Intended bool
	// Local and Remote are the reasons of the two ends. Code 0 is none.
	Local, Remote Reason
}

// String joins the reasons of the two ends.
func (d LinkDown) String() string {
	var parts []string
	if d.Local.Code != 0 {
		parts = append(parts, d.Local.Text)
	}
	if d.Remote.Code != 0 {
		parts = append(parts, "at the far end, "+d.Remote.Text)
	}
	if d.Intended {
		parts = append(parts, "intended")
	}
	return strings.Join(parts, "; ")
}

// The codes of a diagnosis that name no fault of a link.
const (
	diagnosisFine    = 0
	diagnosisUnknown = 1023
	diagnosisNoCable = 1024
)

// HasFault reports whether the firmware's Diagnosis names something that is wrong.
func (l *Link) HasFault() bool {
	return l.Diagnosis != nil && l.Diagnosis.Code != diagnosisFine && l.Diagnosis.Code != diagnosisUnknown
}

// IsUp reports whether the link is trained.
func (l *Link) IsUp() bool { return l.State == umad.PhysLinkUp }

// IsCabled reports whether the port has a link or a module.
func (l *Link) IsCabled() bool { return l.IsUp() || l.Module != nil }

// BER returns the rate by which to judge the link: that of the errors which reach
// packets. From HDR on that is SymbolBER, if it is known, and else EffectiveBER.
func (l *Link) BER() BER {
	if l.SymbolBER.Known && (l.Rate.Speed >= speed.HDR || !l.EffectiveBER.Known) {
		return l.SymbolBER
	}
	return l.EffectiveBER
}

// Follows reports whether l shows the link of an earlier reading, undisturbed: it
// has the same state and module, has not gone down, and its counts have not been
// cleared.
func (l *Link) Follows(before *Link) bool {
	switch now, then := l.Events, before.Events; {
	case l.Port != before.Port || l.State != before.State || l.Rate != before.Rate || l.FEC != before.FEC || l.Serial() != before.Serial():
		return false
	case now == nil || then == nil:
		return now == then
	default:
		return now.Downs == then.Downs && now.Elapsed >= then.Elapsed && now.CorrectedBlocks >= then.CorrectedBlocks
	}
}

// Serial returns the serial number of the port's module, or nothing.
func (l *Link) Serial() string {
	if l.Module == nil {
		return ""
	}
	return l.Module.Serial
}
