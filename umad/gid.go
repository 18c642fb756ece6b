package umad

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

// A GID is the 128-bit global identifier of a port or a multicast group, in
// wire order. A port's GID is its subnet prefix followed by its GUID.
//
//ib:format bytes
//ib:text parse
type GID [16]byte

// DefaultSubnetPrefix is the prefix of a subnet that was given no other.
const DefaultSubnetPrefix uint64 = 0xfe80_0000_0000_0000

// NewGID joins a subnet prefix and a port GUID.
func NewGID(prefix uint64, guid GUID) GID {
	var g GID
	binary.BigEndian.PutUint64(g[:], prefix)
	binary.BigEndian.PutUint64(g[8:], uint64(guid))
	return g
}

// ParseGID parses a GID written as an IPv6 address.
func ParseGID(s string) (GID, error) {
	a, err := netip.ParseAddr(s)
	if err != nil || !a.Is6() || a.Zone() != "" {
		return GID{}, fmt.Errorf("invalid GID %q: want the form of an IPv6 address", s)
	}
	return a.As16(), nil
}

// Prefix returns the upper half of g, a port's subnet prefix.
func (g GID) Prefix() uint64 { return binary.BigEndian.Uint64(g[:]) }

// GUID returns the lower half of g, a port's GUID.
func (g GID) GUID() GUID { return GUID(binary.BigEndian.Uint64(g[8:])) }

// IsZero reports whether g is all zeros, which identifies nothing.
func (g GID) IsZero() bool { return g == GID{} }

// IsMulticast reports whether g names a multicast group.
func (g GID) IsMulticast() bool { return g[0] == 0xff }

// String returns g in the short form of an IPv6 address.
func (g GID) String() string { return netip.AddrFrom16(g).String() }
