package umad

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// A Rate is the nominal rate of a local port, as the kernel states it. The zero
// Rate is unknown. It keeps the kernel's words, so that a speed newer than this
// module survives; package speed computes with the rates of links.
type Rate struct {
	Gbps  float64 // of all lanes together, such as 2.5 or 800
	Lanes uint8   // zero if the kernel does not say
	Speed string  // of a lane, such as "XDR"; empty if the kernel does not say
}

// ParseRate parses the form of sysfs: "800 Gb/sec (4X XDR)". The speed, or all
// in the parentheses, may be missing. A rate of zero is an error.
func ParseRate(s string) (Rate, error) {
	invalid := fmt.Errorf("invalid rate %q", s)
	total, detail, _ := strings.Cut(s, " Gb/sec")
	gbps, err := strconv.ParseFloat(total, 64)
	if err != nil || total == s || !(gbps > 0) || math.IsInf(gbps, 0) {
		return Rate{}, invalid
	}
	if detail == "" {
		return Rate{Gbps: gbps}, nil
	}
	detail, opened := strings.CutPrefix(detail, " (")
	detail, closed := strings.CutSuffix(detail, ")")
	width, speed, crossed := strings.Cut(detail, "X")
	lanes, err := strconv.ParseUint(width, 10, 8)
	if !opened || !closed || !crossed || err != nil || lanes == 0 || text.Escape(speed) != speed {
		return Rate{}, invalid
	}
	return Rate{Gbps: gbps, Lanes: uint8(lanes), Speed: strings.TrimSpace(speed)}, nil
}

// reportedRate is [ParseRate] for sysfs, where a driver that knows no rate
// gives zero.
func reportedRate(s string) (Rate, error) {
	r, err := ParseRate(s)
	if err != nil && strings.HasPrefix(s, "0 ") {
		err = fmt.Errorf("%w: %w", err, errNoValue)
	}
	return r, err
}

// IsXDR reports whether the lanes run at XDR.
func (r Rate) IsXDR() bool { return r.Speed == "XDR" }

// String returns the form that [ParseRate] reads, or "unknown".
func (r Rate) String() string {
	if r == (Rate{}) {
		return "unknown"
	}
	s := strconv.FormatFloat(r.Gbps, 'f', -1, 64) + " Gb/sec"
	if r.Lanes == 0 {
		return s
	}
	return s + " (" + strings.TrimSpace(fmt.Sprintf("%dX %s", r.Lanes, r.Speed)) + ")"
}
