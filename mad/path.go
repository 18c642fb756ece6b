package mad

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxHops is the length of the longest direct route.
const MaxHops = 63

// A Path is a direct route: the ports by which an SMP leaves the local node
// and each switch after it. The zero Path has no hop, and reaches the local
// node. On a planarized pair the first hop is the plane.
//
//ib:text parse
type Path struct {
	hops string
}

// NewPath returns the path that leaves by the given ports in turn.
func NewPath(ports ...uint8) Path { return Path{string(ports)} }

// ParsePath parses the form that the C tools use: a 0 for the local node, then
// the ports, as in "0,1,17".
func ParsePath(s string) (Path, error) {
	if strings.Count(s, ",") > MaxHops {
		return Path{}, fmt.Errorf("invalid direct route: more than %d hops", MaxHops)
	}
	var hops []byte
	for field := range strings.SplitSeq(s, ",") {
		port, err := strconv.ParseUint(strings.TrimSpace(field), 10, 8)
		if err != nil {
			return Path{}, fmt.Errorf("invalid direct route %q: %q is not a port number", s, field)
		}
		hops = append(hops, byte(port))
	}
	if hops[0] != 0 {
		return Path{}, fmt.Errorf("invalid direct route %q: it must start with 0, the local node", s)
	}
	return NewPath(hops[1:]...), nil
}

// Len returns the number of hops.
func (p Path) Len() int { return len(p.hops) }

// Hop returns the port of hop i, counted from zero. It panics if there is none.
func (p Path) Hop(i int) uint8 { return p.hops[i] }

// Ports returns the ports of all hops.
func (p Path) Ports() []uint8 { return []uint8(p.hops) }

// Append returns p with one more hop. A path longer than [MaxHops] can be
// built, but not sent.
func (p Path) Append(port uint8) Path { return Path{p.hops + string([]byte{port})} }

// Join returns p followed by q.
func (p Path) Join(q Path) Path { return Path{p.hops + q.hops} }

// Prefix returns the first n hops of p. It panics if there are fewer.
func (p Path) Prefix(n int) Path { return Path{p.hops[:n]} }

// String returns the form that [ParsePath] accepts.
func (p Path) String() string {
	b := append(make([]byte, 0, 32), '0')
	for i := range len(p.hops) {
		b = strconv.AppendUint(append(b, ','), uint64(p.hops[i]), 10)
	}
	return string(b)
}
