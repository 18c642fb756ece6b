package umad

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// A LID is a local identifier: the address that the subnet manager gives a
// port or a multicast group. The zero LID means that none is assigned.
//
//ib:text parse
type LID uint16

// The ranges of the LID space.
const (
	MaxUnicastLID   LID = 0xbfff
	MinMulticastLID LID = 0xc000
	MaxMulticastLID LID = 0xfffe
	// PermissiveLID is accepted by any port, and marks a direct route.
	PermissiveLID LID = 0xffff
)

// ParseLID parses a decimal number, or a hexadecimal one after "0x". Leading
// zeros do not make a number octal.
func ParseLID(s string) (LID, error) {
	v, ok := text.ParseUint[LID](s)
	if !ok {
		return 0, fmt.Errorf("invalid LID %q: want a number from 0 to 65535", s)
	}
	return v, nil
}

// IsUnicast reports whether l can be the address of a port.
func (l LID) IsUnicast() bool { return l != 0 && l <= MaxUnicastLID }

// IsMulticast reports whether l can be the address of a multicast group.
func (l LID) IsMulticast() bool { return l >= MinMulticastLID && l <= MaxMulticastLID }

// Covers reports whether a port with base LID l and the given LID mask count
// answers to other. Such a port has 2^lmc LIDs.
func (l LID) Covers(other LID, lmc uint8) bool {
	return l.IsUnicast() && other.IsUnicast() && l>>(lmc&7) == other>>(lmc&7)
}

// String returns l in decimal.
func (l LID) String() string { return strconv.Itoa(int(l)) }

// MarshalJSON returns l as a JSON number.
func (l LID) MarshalJSON() ([]byte, error) { return l.MarshalText() }

// UnmarshalJSON accepts a JSON number, or a string as in the key of a map.
func (l *LID) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return l.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
