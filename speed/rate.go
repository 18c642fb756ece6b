package speed

import (
	"fmt"
	"strings"
)

// A Rate is the width and speed of a link. Either may be unknown, and the zero
// Rate is no rate.
type Rate struct {
	Width Width
	Speed Speed
}

// ParseRate parses a rate such as "4xNDR" or "4X NDR". Question marks stand for
// an unknown width or speed, as in "4x???".
func ParseRate(text string) (Rate, error) {
	// The first x ends the width, although XDR starts with one.
	end := strings.IndexAny(text, "xX") + 1
	width, speed := text[:end], strings.TrimLeft(text[end:], " ")
	var r Rate
	r.Width, _ = ParseWidth(width)
	r.Speed, _ = ParseSpeed(speed)
	if end == 0 || r.Width == 0 && !isQuestion(text[:end-1]) || r.Speed == 0 && !isQuestion(speed) {
		return Rate{}, fmt.Errorf("invalid rate %q: want a width and a speed, such as 4xNDR", text)
	}
	return r, nil
}

func isQuestion(s string) bool { return s != "" && strings.Trim(s, "?") == "" }

// IsValid reports whether both width and speed are known.
func (r Rate) IsValid() bool { return r.Width.IsValid() && r.Speed.IsValid() }

// DataGbps returns what the link carries each way, in Gb/s: 800 for 4xXDR. It
// returns 0 unless r is valid.
func (r Rate) DataGbps() float64 { return r.lanes() * r.Speed.DataGbps() }

// SignalGbps returns the sum of the lanes' signalling rates, in Gb/s: 850 for
// 4xXDR. It returns 0 unless r is valid.
func (r Rate) SignalGbps() float64 { return r.lanes() * r.Speed.SignalGbps() }

func (r Rate) lanes() float64 {
	if !r.Width.IsValid() {
		return 0
	}
	return float64(r.Width)
}

// String returns a form such as "4xNDR", with "?x" for an unknown width and
// "???" for an unknown speed. The zero Rate is "none".
func (r Rate) String() string {
	if r == (Rate{}) {
		return none
	}
	width, speed := "?x", "???"
	if r.Width.IsValid() {
		width = r.Width.String()
	}
	if r.Speed.IsValid() {
		speed = r.Speed.String()
	}
	return width + speed
}

// MarshalText returns the form of [Rate.String], and refuses a number that has no name.
func (r Rate) MarshalText() ([]byte, error) {
	return marshal(r, r.Width.isNamed() && r.Speed.isNamed())
}

// UnmarshalText accepts the form of [Rate.String].
func (r *Rate) UnmarshalText(text []byte) error { return unmarshal(r, text, none, ParseRate) }

// Rates is what a port supports or has enabled: any of the widths, at any of
// the speeds.
type Rates struct {
	Widths Widths
	Speeds Speeds
}

// Best returns the fastest rate that two ends share. Its width or speed is
// zero if they share none.
func Best(a, b Rates) Rate {
	return Rate{(a.Widths & b.Widths).Max(), (a.Speeds & b.Speeds).Max()}
}

// Below reports whether r is known to be narrower or slower than best.
func (r Rate) Below(best Rate) bool {
	return r.Width.IsValid() && r.Width < best.Width || r.Speed.IsValid() && r.Speed < best.Speed
}
