package discover

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/umad"
)

// The causes of a [Hole], beside the error of a request.
var (
	// ErrDuplicateGUID means that a link leads to a second node with a GUID
	// that the scan had met already. [Fabric.Duplicates] lists them.
	ErrDuplicateGUID = errors.New("duplicate node GUID")
	// ErrChanged means that cables kept moving while the scan ran, or that a
	// fabric is no longer as it was scanned.
	ErrChanged = errors.New("the fabric changed during or after the scan")
	// ErrPlaneDown means that a whole plane is out of sight.
	ErrPlaneDown = errors.New("the local link is down, and no other plane leads to this one")
	// ErrLocalLinkDown means that the whole fabric is out of sight: every plane
	// that the pair has open is down, or every link of a local switch.
	ErrLocalLinkDown = errors.New("the local link is down")
	// ErrPeerSilent means that a link is up, and nothing answers behind it.
	ErrPeerSilent = errors.New("the node behind the link has hung, or is protected by an M_Key that was not given")
)

// A Hole is something that is missing from a result about a fabric: where, what
// and why.
type Hole struct {
	// Node is the node that the hole is in or next to. It is nil if the hole has
	// no place in the graph, like a line of a file that cannot be read.
	Node *Node
	// Port is the port whose attributes or far end are missing, or nil if the
	// hole concerns the node as a whole.
	Port *Port
	// What names the missing thing, such as "PortInfo" or "far end".
	What string
	// Err is the last error met in asking for it.
	Err error
}

const farEnd = "far end"

// Error names the place, what is missing and why.
func (h Hole) Error() string {
	switch {
	case h.Port != nil:
		return fmt.Sprintf("%v: %s: %v", h.Port, h.What, h.Err)
	case h.Node != nil:
		return fmt.Sprintf("%v: %s: %v", h.Node, h.What, h.Err)
	}
	return fmt.Sprintf("%s: %v", h.What, h.Err)
}

// Unwrap returns the cause.
func (h Hole) Unwrap() error { return h.Err }

// MarshalJSON gives the place, What, and the text of Err.
func (h Hole) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Node      *Node `json:",omitempty"`
		Port      *Port `json:",omitempty"`
		What, Err string
	}{h.Node, h.Port, h.What, fmt.Sprint(h.Err)})
}

// UnmarshalJSON fails, since a hole points into a fabric.
func (*Hole) UnmarshalJSON([]byte) error { return errReadJSON("Hole") }

// localLinkHole returns the hole that hides everything behind the local port p,
// which is nil if it is not in the graph.
func localLinkHole(p *Port) Hole {
	h := Hole{Port: p, What: "the rest of the fabric", Err: ErrLocalLinkDown}
	if p != nil {
		h.Node = p.Node
	}
	return h
}

// isIsolated reports whether the end port p is known to have no link. For a
// switch that takes all its ports, but for one to its own aggregation node.
func (p *Port) isIsolated() bool {
	if !p.Node.IsSwitch() {
		return p.IsDown()
	}
	return !slices.ContainsFunc(p.Node.ports[1:], func(q *Port) bool {
		internal := q != nil && q.Peer != nil && q.Peer.Node.IsAggregation()
		return !internal && !q.IsDown()
	})
}

// A PartialError comes with a result about a fabric that is sound but
// incomplete. It matches [mad.ErrPartial], and the cause of each hole.
type PartialError = umad.PartialErrorOf[Hole]

// Err returns a [*PartialError] with f's holes, or nil if f is complete. It is
// the error that came with f.
func (f *Fabric) Err() error {
	if len(f.Holes) == 0 && f.Stopped == nil {
		return nil
	}
	return &PartialError{Result: "scan", Holes: f.Holes, Stopped: f.Stopped}
}

// setHoles records what is missing from f, in the order of its nodes and ports.
// Every hole must have a Node.
func (f *Fabric) setHoles(holes []Hole, stopped error) {
	rank := func(p *Port) int {
		if p == nil {
			return -1
		}
		return int(p.Number)
	}
	slices.SortStableFunc(holes, func(a, b Hole) int {
		return cmp.Or(compareNodes(a.Node, b.Node), cmp.Compare(rank(a.Port), rank(b.Port)))
	})
	f.Holes, f.Stopped = holes, stopped
}
