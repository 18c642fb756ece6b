package mad

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/umad"
)

// An Addr says which port a request is for and, once that is known, how to get
// there. Resolving an address adds to it and never takes away: one made by
// [ToGUID] gains a LID, then perhaps a path, and still tells its GUID.
//
// An Addr is comparable and immutable. The zero Addr is invalid.
type Addr struct {
	name addrName
	// gid holds the GUID, and for nameGID the prefix too. It is zero for the
	// other names.
	gid umad.GID
	// lid is the name for nameLID. For a GUID, a GID or the subnet manager it is
	// a hint, and zero until the address is resolved. It is zero for nameNone.
	lid umad.LID

	route addrRoute
	path  Path // empty for routeNone; routeThen needs a name, and has a hop

	plane uint8     // for SMPs whose path has no hop; zero is the default plane
	sl    uint8     // for the other classes; above 15, requests are refused
	pkey  umad.PKey // for the other classes; zero is the pair's partition
}

// addrName is how an Addr names its port, beyond a LID.
type addrName uint8

const (
	nameNone addrName = iota // a path alone
	nameLID
	nameGUID
	nameGID
	nameSM
)

// addrRoute is the meaning of an Addr's path.
type addrRoute uint8

const (
	routeNone addrRoute = iota
	routeVia            // the whole way from the local port
	routeThen           // onwards from the named port
)

// ToLID returns the address of the port that answers to lid.
func ToLID(lid umad.LID) Addr { return Addr{name: nameLID, lid: lid} }

// ToGUID returns the address of the port with the given port GUID. Resolving it
// asks the subnet administrator for its LID, and confirms that.
func ToGUID(guid umad.GUID) Addr { return Addr{name: nameGUID, gid: umad.NewGID(0, guid)} }

// ToGID is like [ToGUID] for a GID of the local subnet.
func ToGID(gid umad.GID) Addr { return Addr{name: nameGID, gid: gid} }

// ToPath returns the address of the node at the end of a direct route. Only
// SMPs can travel that way.
func ToPath(path Path) Addr { return Addr{route: routeVia, path: path} }

// ToSM returns the address of the master subnet manager and its administrator.
// Requests to it follow the subnet manager when it moves.
func ToSM() Addr { return Addr{name: nameSM} }

// Via returns a with a direct route from the local port, which SMPs then take.
// A read trusts that it leads to the port that a names, and a write checks.
func (a Addr) Via(path Path) Addr {
	a.route, a.path = routeVia, path
	return a
}

// WithLID returns a with the LID of its port, so that the subnet administrator
// need not be asked. A read trusts it, and a write checks.
func (a Addr) WithLID(lid umad.LID) Addr {
	a.name, a.lid = max(a.name, nameLID), lid
	return a
}

// WithGUID returns a with the GUID of its port, which makes its LID and its
// route hints that can be checked; see [PortPair.Confirm].
func (a Addr) WithGUID(guid umad.GUID) Addr {
	a.name, a.gid = nameGUID, umad.NewGID(0, guid)
	return a
}

// Then returns the address of the node that lies the given hops beyond a: a
// combined route.
func (a Addr) Then(path Path) Addr {
	switch {
	case path.Len() == 0:
	case a.route == routeVia:
		return ToPath(a.path.Join(path)).OnPlane(a.plane)
	default:
		a.route, a.path = routeThen, a.path.Join(path)
	}
	return a
}

// OnPlane returns a for the given plane of a planarized pair; zero means the
// default plane. A path that has a hop names its plane itself.
func (a Addr) OnPlane(plane uint8) Addr {
	a.plane = plane
	return a
}

// WithSL returns a with the service level that requests other than SMPs use. A
// request with one above 15 is refused.
func (a Addr) WithSL(sl uint8) Addr {
	a.sl = sl
	return a
}

// WithPKey returns a with the partition that requests other than SMPs use,
// instead of the default partition.
func (a Addr) WithPKey(key umad.PKey) Addr {
	a.pkey = key
	return a
}

// takenBy returns a without the route and the plane, unless requests of the class
// take them or a has nothing else.
func (a Addr) takenBy(class Class) Addr {
	if !class.isSMP() && a.name != nameNone && a.route != routeThen {
		a.route, a.path, a.plane = routeNone, Path{}, 0
	}
	return a
}

// IsValid reports whether a names a port or a route.
func (a Addr) IsValid() bool { return a.name != nameNone || a.route != routeNone }

// LID returns the LID of the named port, or zero if that is not known.
func (a Addr) LID() umad.LID { return a.lid }

// GUID returns the GUID of the named port, or zero if none was given.
func (a Addr) GUID() umad.GUID { return a.gid.GUID() }

// Path returns the direct route from the local port, if a has one.
func (a Addr) Path() (Path, bool) {
	if a.route != routeVia {
		return Path{}, false
	}
	return a.path, true
}

// Split undoes [Addr.Then]: it returns the named port and the hops beyond it.
// An address that is not a combined route comes back as it is, with no hops.
func (a Addr) Split() (Addr, Path) {
	if a.route != routeThen {
		return a, Path{}
	}
	beyond := a.path
	a.route, a.path = routeNone, Path{}
	return a, beyond
}

// Plane returns the plane given to [Addr.OnPlane], or zero.
func (a Addr) Plane() uint8 { return a.plane }

// SL returns the service level.
func (a Addr) SL() uint8 { return a.sl }

// String returns the parts of a that are set, as in "lid 12", "path 0,1,3" or
// "guid 0x0002c90300000001 lid 12 path 0,1,3".
func (a Addr) String() string {
	if !a.IsValid() {
		return "invalid address"
	}
	var parts []string
	add := func(set bool, word string, value fmt.Stringer) {
		if set {
			parts = append(parts, word, value.String())
		}
	}
	if a.name == nameSM {
		parts = append(parts, "sm")
	}
	add(a.name == nameGUID, "guid", a.GUID())
	add(a.name == nameGID, "gid", a.gid)
	add(a.name == nameLID || a.lid != 0, "lid", a.lid)
	add(a.route == routeVia, "path", a.path)
	add(a.route == routeThen, "then", a.path)
	add(a.pkey != 0, "pkey", a.pkey)
	if a.plane != 0 {
		parts = append(parts, "plane", strconv.Itoa(int(a.plane)))
	}
	if a.sl != 0 {
		parts = append(parts, "sl", strconv.Itoa(int(a.sl)))
	}
	return strings.Join(parts, " ")
}

// ParseAddr parses the form of [Addr.String].
func ParseAddr(s string) (Addr, error) {
	var a Addr
	words := strings.Fields(s)
	if len(words) > 0 && words[0] == "sm" {
		a, words = ToSM(), words[1:]
	}
	for ; len(words) >= 2; words = words[2:] {
		if err := a.parsePart(words[0], words[1]); err != nil {
			return Addr{}, fmt.Errorf("invalid address %q: %w", s, err)
		}
	}
	if len(words) > 0 || !a.IsValid() {
		return Addr{}, fmt.Errorf(`invalid address %q: want "lid N", "guid 0xN", "gid GID", "path 0,N" or "sm"`, s)
	}
	return a, nil
}

func (a *Addr) parsePart(word, value string) (err error) {
	var n uint64
	switch named := a.name != nameNone; {
	case word == "guid" && !named:
		var guid umad.GUID
		guid, err = umad.ParseGUID(value)
		a.name, a.gid = nameGUID, umad.NewGID(0, guid)
	case word == "gid" && !named:
		a.name = nameGID
		a.gid, err = umad.ParseGID(value)
	case word == "lid" && a.lid == 0:
		a.name = max(a.name, nameLID)
		a.lid, err = umad.ParseLID(value)
	case word == "path" && a.route == routeNone:
		a.route = routeVia
		a.path, err = ParsePath(value)
	case word == "then" && a.route == routeNone && named:
		a.route = routeThen
		a.path, err = ParsePath(value)
	case word == "pkey":
		a.pkey, err = umad.ParsePKey(value)
	case word == "plane":
		n, err = strconv.ParseUint(value, 10, 8)
		a.plane = uint8(n)
	case word == "sl":
		n, err = strconv.ParseUint(value, 10, 4)
		a.sl = uint8(n)
	default:
		err = fmt.Errorf("unexpected %q", word)
	}
	return err
}

// MarshalText returns the form of [Addr.String], and nothing for the zero Addr.
func (a Addr) MarshalText() ([]byte, error) {
	if !a.IsValid() {
		return nil, nil
	}
	return []byte(a.String()), nil
}

// UnmarshalText undoes [Addr.MarshalText].
func (a *Addr) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*a = Addr{}
		return nil
	}
	v, err := ParseAddr(string(text))
	if err == nil {
		*a = v
	}
	return err
}
