package speed

import (
	"fmt"
	"iter"
	"math/bits"

	"github.com/go-infiniband/ib/internal/enum"
)

// A Width is the number of lanes of a link. The zero Width is unknown.
type Width uint8

// The link widths.
const (
	X1  Width = 1
	X2  Width = 2
	X4  Width = 4
	X8  Width = 8
	X12 Width = 12
)

const allWidths Widths = 1<<X1 | 1<<X2 | 1<<X4 | 1<<X8 | 1<<X12

// ParseWidth parses a width such as "4x", in any case.
func ParseWidth(text string) (Width, error) {
	if w, _ := enum.Parse[Width](text); w.IsValid() {
		return w, nil
	}
	return 0, fmt.Errorf("invalid width %q: want one of %v", text, allWidths)
}

// IsValid reports whether w is one of the named widths.
func (w Width) IsValid() bool { return allWidths.Has(w) }

func (w Width) isNamed() bool { return w == 0 || w.IsValid() }

// String returns a form such as "4x", or "unknown".
func (w Width) String() string {
	if !w.IsValid() {
		return unknown
	}
	return fmt.Sprintf("%dx", uint8(w))
}

// MarshalText returns the form of [Width.String], and refuses a number that has no name.
func (w Width) MarshalText() ([]byte, error) { return marshal(w, w.isNamed()) }

// UnmarshalText accepts the form of [Width.String].
func (w *Width) UnmarshalText(text []byte) error { return unmarshal(w, text, unknown, ParseWidth) }

// Widths is a set of widths. The operators & and | intersect and join sets.
type Widths uint16

// WidthsOf returns the set of the given widths, less any that is unknown.
func WidthsOf(widths ...Width) Widths {
	var set Widths
	for _, w := range widths {
		set |= 1 << w
	}
	return set & allWidths
}

// Has reports whether w is in the set.
func (set Widths) Has(w Width) bool { return set&WidthsOf(w) != 0 }

// Max returns the widest width, or zero if the set is empty.
func (set Widths) Max() Width { return Width(bits.Len16(uint16(set) >> 1)) }

// All yields the widths, narrowest first.
func (set Widths) All() iter.Seq[Width] { return members[Width](uint16(set)) }

// String returns a list such as "1x,4x", or "none".
func (set Widths) String() string { return join(set.All()) }

// MarshalText returns the form of [Widths.String], and refuses a number that has no name.
func (set Widths) MarshalText() ([]byte, error) { return marshal(set, set&^allWidths == 0) }

// UnmarshalText accepts the form of [Widths.String].
func (set *Widths) UnmarshalText(text []byte) error { return unmarshalSet(set, text, ParseWidth) }
