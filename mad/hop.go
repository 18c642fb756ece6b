package mad

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/umad"
)

// A Hop is one node on a [PortPair.Walk].
type Hop struct {
	Addr Addr // a direct route to the node
	Node NodeInfo
	// In and Out are the ports by which the route enters and leaves. In is 0 at
	// the first node, and Out at the last.
	In, Out uint8
}

// IsSwitch reports whether the node is a switch.
func (h *Hop) IsSwitch() bool { return h.Node.NodeType == umad.NodeSwitch }

// EndPort returns the number of the port that holds the node's LID.
func (h *Hop) EndPort() uint8 {
	if h.IsSwitch() {
		return 0
	}
	return h.Node.LocalPortNum
}

// Next returns the hop behind port h.Out, without its NodeInfo. Its In is zero
// unless that NodeInfo will not tell it.
//
// Only switches pass SMPs on. So the neighbor of a remote adapter is reached by
// going back one hop, and is entered by the port that the SMP left it by.
func (h *Hop) Next() Hop {
	path := h.Addr.path
	if n := path.Len(); n > 0 && !h.IsSwitch() {
		return Hop{Addr: ToPath(path.Prefix(n - 1)).OnPlane(h.Addr.plane), In: path.Hop(n - 1)}
	}
	return Hop{Addr: ToPath(path.Append(h.Out)).OnPlane(h.Addr.plane)}
}

// Fail returns the error for a route to lid that ends at h and its port.
func (h *Hop) Fail(lid umad.LID, port uint8, err error) *RouteError {
	return &RouteError{LID: lid, Node: h.Node.NodeGUID, Type: h.Node.NodeType, Path: h.Addr.path, Port: port, Err: err}
}

// The causes that a [RouteError] matches, beside those of an [OpError].
var (
	// ErrNoEntry means that a switch does not forward the LID: its entry is 255
	// or no port of the switch, or the LID lies above the table's top.
	ErrNoEntry = errors.New("the forwarding table has no usable entry")
	// ErrLoop means that the tables lead back to a switch already passed.
	ErrLoop = errors.New("the forwarding tables form a loop")
	// ErrLinkDown means that the tables lead to a port without a link.
	ErrLinkDown = errors.New("the link is down")
	// ErrTooLong means that a direct route cannot hold all the hops.
	ErrTooLong = fmt.Errorf("the route is longer than %d hops", MaxHops)
	// ErrWrongPort means that a LID or a route leads to another port than the
	// one that was named. [PortPair.Confirm] and writes fail with it too.
	ErrWrongPort = errors.New("the route ends at another port")
)

// A RouteError says where the forwarding tables fail to lead to a LID, and why.
//
//ib:json errors
type RouteError struct {
	LID umad.LID
	// Node, Type and Path identify the last node reached. Node is zero if not
	// even the first answered.
	Node umad.GUID
	Type umad.NodeType
	Path Path
	// Port is the one that the route should leave Node by, or zero.
	Port uint8
	Err  error
}

// Error names the LID, the node, the port and the cause.
func (e *RouteError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "no route to LID %v", e.LID)
	if e.Node != 0 {
		fmt.Fprintf(&b, " at %s %v (path %v)", strings.ToLower(e.Type.String()), e.Node, e.Path)
	}
	if e.Port != 0 {
		fmt.Fprintf(&b, " port %d", e.Port)
	}
	fmt.Fprintf(&b, ": %v", e.Err)
	return b.String()
}

// Unwrap returns the cause.
func (e *RouteError) Unwrap() error { return e.Err }
