package speed

import (
	"fmt"
	"iter"
	"math/bits"

	"github.com/go-infiniband/ib/internal/enum"
)

// A Speed is the speed of one lane. Faster speeds are greater, and the zero
// Speed is unknown.
type Speed uint8

// The lane speeds.
const (
	SDR Speed = 1 + iota
	DDR
	QDR
	FDR10
	FDR
	EDR
	HDR
	NDR
	XDR
)

const allSpeeds Speeds = 1<<(XDR+1) - 1<<SDR

const unknown = "unknown"

type lane struct {
	name         string
	signal, data float64 // Gb/s
}

func (s Speed) lane() lane {
	lanes := [...]lane{
		SDR:   {"SDR", 2.5, 2},
		DDR:   {"DDR", 5, 4},
		QDR:   {"QDR", 10, 8},
		FDR10: {"FDR10", 10.3125, 10},
		FDR:   {"FDR", 14.0625, 14.0625 * 64 / 66},
		EDR:   {"EDR", 25.78125, 25},
		HDR:   {"HDR", 53.125, 50},
		NDR:   {"NDR", 106.25, 100},
		XDR:   {"XDR", 212.5, 200},
	}
	if !s.IsValid() {
		return lane{name: unknown}
	}
	return lanes[s]
}

// ParseSpeed parses a name such as "NDR", in any case.
func ParseSpeed(text string) (Speed, error) {
	if s, _ := enum.Parse[Speed](text); s.IsValid() {
		return s, nil
	}
	return 0, fmt.Errorf("invalid speed %q: want one of %v", text, UpTo(XDR))
}

// IsValid reports whether s is one of the named speeds.
func (s Speed) IsValid() bool { return s >= SDR && s <= XDR }

func (s Speed) isNamed() bool { return s == 0 || s.IsValid() }

// SignalGbps returns the rate at which a lane signals, in Gb/s, or 0 if s is unknown.
func (s Speed) SignalGbps() float64 { return s.lane().signal }

// DataGbps returns what a lane carries after its coding, in Gb/s, or 0 if s is unknown.
func (s Speed) DataGbps() float64 { return s.lane().data }

// String returns the speed's name, or "unknown".
func (s Speed) String() string { return s.lane().name }

// MarshalText returns the form of [Speed.String], and refuses a number that has no name.
func (s Speed) MarshalText() ([]byte, error) { return marshal(s, s.isNamed()) }

// UnmarshalText accepts the form of [Speed.String].
func (s *Speed) UnmarshalText(text []byte) error { return unmarshal(s, text, unknown, ParseSpeed) }

// Speeds is a set of speeds. The operators & and | intersect and join sets.
type Speeds uint16

// SpeedsOf returns the set of the given speeds, less any that is unknown.
func SpeedsOf(speeds ...Speed) Speeds {
	var set Speeds
	for _, s := range speeds {
		set |= 1 << s
	}
	return set & allSpeeds
}

// UpTo returns s and every slower speed of the specification. FDR10, which is
// not one, is in the set only if it is s.
func UpTo(s Speed) Speeds {
	if !s.IsValid() {
		return 0
	}
	return (1<<s-1<<SDR)&^(1<<FDR10) | 1<<s
}

// Has reports whether s is in the set.
func (set Speeds) Has(s Speed) bool { return set&SpeedsOf(s) != 0 }

// Max returns the fastest speed, or zero if the set is empty.
func (set Speeds) Max() Speed { return Speed(bits.Len16(uint16(set) >> 1)) }

// All yields the speeds, slowest first.
func (set Speeds) All() iter.Seq[Speed] { return members[Speed](uint16(set)) }

// String returns a list such as "HDR,NDR", or "none".
func (set Speeds) String() string { return join(set.All()) }

// MarshalText returns the form of [Speeds.String], and refuses a number that has no name.
func (set Speeds) MarshalText() ([]byte, error) { return marshal(set, set&^allSpeeds == 0) }

// UnmarshalText accepts the form of [Speeds.String].
func (set *Speeds) UnmarshalText(text []byte) error { return unmarshalSet(set, text, ParseSpeed) }
