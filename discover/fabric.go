package discover

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// A Fabric is a subnet's nodes and links as they were at one time. Treat it,
// its nodes and their ports as read-only; they are then safe for concurrent
// use.
//
// Nodes come in one order whatever their source: switches, adapters, then
// routers, each by ascending GUID. Ports follow their nodes, by number.
//
//ib:format opaque
type Fabric struct {
	// Origin is the port from which the fabric was seen: the local port, or
	// the center of a partial scan. It is nil if the source does not say.
	Origin *Port

	// Duplicates lists the links behind which a scan met a node GUID for the
	// second time.
	Duplicates []Duplicate

	// Time is when the scan began: nothing in the fabric is older, though [Watch]
	// may have read parts since. It is zero if the source does not say.
	Time time.Time

	// Holes lists what the fabric lacks, and Stopped is what ended its scan
	// early, or nil. [Fabric.Err] gives both as an error.
	Holes   []Hole
	Stopped error

	scanned bool

	nodes  []*Node
	byGUID map[umad.GUID]*Node
	planes []uint8

	addresses lazy[addressIndex]
	names     lazy[nameIndex]
	machines  lazy[[]*Machine]
	groups    lazy[[]*Group]
	rails     lazy[map[*Node]string]
}

// A lazy value is computed once, when it is first needed.
type lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(compute func() T) T {
	l.once.Do(func() { l.value = compute() })
	return l.value
}

// A Duplicate is a node that answers with the GUID of another. Since a GUID
// is a node's identity, it is not in the graph.
type Duplicate struct {
	GUID   umad.GUID // the GUID that it shares with a node of the fabric
	Number uint8     // its own port on the link
	Behind *Port     // the port that is cabled to it, which has no Peer
}

// Scanned reports whether f is the result of [Scan], or of a [Watch] that scans, and
// was not loaded from a file or built from another source.
func (f *Fabric) Scanned() bool { return f.scanned }

// MarshalJSON fails with [errors.ErrUnsupported]. A fabric is saved as JSON by
// topofile.WriteSnapshot.
func (*Fabric) MarshalJSON() ([]byte, error) {
	return nil, fmt.Errorf("%w: to write a discover.Fabric as JSON, use topofile.WriteSnapshot", errors.ErrUnsupported)
}

// UnmarshalJSON fails with [errors.ErrUnsupported]. A snapshot is read by
// topofile.Read.
func (*Fabric) UnmarshalJSON([]byte) error { return errReadJSON("Fabric") }

func errReadJSON(typeName string) error {
	return fmt.Errorf("%w: a discover.%s cannot be unmarshalled; save its fabric with topofile.WriteSnapshot, and load it with topofile.Read",
		errors.ErrUnsupported, typeName)
}

// Len returns the number of nodes.
func (f *Fabric) Len() int { return len(f.nodes) }

// Nodes yields every node.
func (f *Fabric) Nodes() iter.Seq[*Node] { return slices.Values(f.nodes) }

// Switches yields the switches.
func (f *Fabric) Switches() iter.Seq[*Node] { return f.nodesWhere((*Node).IsSwitch) }

// Hosts yields the nodes for which [Node.IsHost] holds.
func (f *Fabric) Hosts() iter.Seq[*Node] { return f.nodesWhere((*Node).IsHost) }

func (f *Fabric) nodesWhere(keep func(*Node) bool) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range f.nodes {
			if keep(n) && !yield(n) {
				return
			}
		}
	}
}

// Ports yields every port of every node, as [Node.Ports] does.
func (f *Fabric) Ports() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for _, n := range f.nodes {
			for _, p := range n.ports {
				if p != nil && !yield(p) {
					return
				}
			}
		}
	}
}

// Links yields the two ends of each link, once. The first end is the one that
// comes first in the fabric's order, so it is the switch of a host's link.
func (f *Fabric) Links() iter.Seq2[*Port, *Port] {
	return func(yield func(*Port, *Port) bool) {
		for p := range f.Ports() {
			if p.Peer != nil && p.Compare(p.Peer) < 0 && !yield(p, p.Peer) {
				return
			}
		}
	}
}

// Node returns the node with the given node GUID, or nil.
func (f *Fabric) Node(guid umad.GUID) *Node { return f.byGUID[guid] }

// PortByGUID returns the port with the given port GUID, or nil. For a switch
// that is port 0. The planes of a host share a GUID: it returns the first that
// has a link, and [Port.Aggregate] gives them all.
func (f *Fabric) PortByGUID(guid umad.GUID) *Port {
	return f.addresses.get(f.indexAddresses).byGUID[guid]
}

// PortByLID returns the port that answers to lid, which may be any LID of its
// LMC range, or nil. Among several, it chooses as [Fabric.PortByGUID] does.
func (f *Fabric) PortByLID(lid umad.LID) *Port {
	return f.addresses.get(f.indexAddresses).byLID[lid]
}

type addressIndex struct {
	byGUID map[umad.GUID]*Port
	byLID  map[umad.LID]*Port
}

func (f *Fabric) indexAddresses() addressIndex {
	index := addressIndex{make(map[umad.GUID]*Port, len(f.nodes)), make(map[umad.LID]*Port, len(f.nodes))}
	for p := range f.Ports() {
		if !p.IsEndPort() {
			continue
		}
		if p.GUID != 0 && p.outranks(index.byGUID[p.GUID]) {
			index.byGUID[p.GUID] = p
		}
		for lid := range p.LIDs() {
			if p.outranks(index.byLID[lid]) {
				index.byLID[lid] = p
			}
		}
	}
	return index
}

// outranks reports whether p should take an address from an earlier port. A
// port that is down keeps a stale LID, which must not hide the live owner.
func (p *Port) outranks(earlier *Port) bool {
	return earlier == nil || earlier.Number != 0 && earlier.Peer == nil && p.Peer != nil
}
