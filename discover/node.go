package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/go-infiniband/ib/internal/format"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A Node is a switch, a channel adapter or a router.
type Node struct {
	GUID umad.GUID     // the node's identity; the same as Info.NodeGUID
	Type umad.NodeType // the same as Info.NodeType

	// Known says which of the fields below hold a value.
	Known Known

	plane   uint8 // of a switch that is in one
	prism   bool  // a switch that carries several planes
	dead    uint8 // of a host: bit i is set if plane i+1 is down in the whole fabric
	tier    int
	chassis []*Node // shared by its members; nil if n has no known sibling

	// Description is the name that the node's owner chose, safe to print: bytes
	// that are not visible are escaped, as by [mad.NodeDescription.String].
	Description string

	// Info is the node's NodeInfo. Its PortGUID and LocalPortNum are those of
	// the port through which it was read.
	Info mad.NodeInfo

	// SwitchInfo is nil unless the node is a switch.
	SwitchInfo *mad.SwitchInfo

	// Path is a direct route from the port that ran the scan. It is good for
	// as long as no cable on it moves.
	Path mad.Path

	ports []*Port // by number; nil where the port was not seen
}

// SetDescription gives a node of a [Builder] its description, from bytes of any
// kind, and marks it as known.
func (n *Node) SetDescription(raw string) {
	n.Description = text.Escape(raw)
	n.Known |= KnownDescription
}

// RawDescription returns the description as the node gave it, with no escapes.
// It can hold any bytes, terminal codes included.
func (n *Node) RawDescription() string { return text.Unescape(n.Description) }

// IsSwitch reports whether n is a switch.
func (n *Node) IsSwitch() bool { return n.Type == umad.NodeSwitch }

// IsHost reports whether n is a host's adapter: a channel adapter that is not
// an aggregation node.
func (n *Node) IsHost() bool { return n.Type == umad.NodeCA && !n.IsAggregation() }

// IsAggregation reports whether n is a SHARP aggregation node: an engine
// inside a switch, which shows itself as a channel adapter on the switch's
// last port. Only its firmware's description tells it from a host.
func (n *Node) IsAggregation() bool {
	return n.Type == umad.NodeCA && strings.HasSuffix(strings.TrimSpace(n.Description), "Aggregation Node")
}

// Port returns the port with the given number, or nil if it was not seen. A
// scan sees all the ports of a switch, but an adapter's only through their
// links. A switch always has port 0, and no other node does.
func (n *Node) Port(number uint8) *Port {
	if int(number) >= len(n.ports) {
		return nil
	}
	return n.ports[number]
}

// Ports yields the ports that were seen, by number, starting with port 0 on a
// switch.
func (n *Node) Ports() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for _, p := range n.ports {
			if p != nil && !yield(p) {
				return
			}
		}
	}
}

// Endpoints yields one port for each address of n: port 0 of a switch, each port
// of an adapter that is up, and one plane for all those of a planarized host.
// That is the first that is up and has a LID, or else the first that is up.
func (n *Node) Endpoints() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		if n.IsSwitch() {
			yield(n.ports[0])
			return
		}
		if n.Planarized() {
			if p := n.firstPlane(); p != nil {
				yield(p)
			}
			return
		}
		for _, p := range n.ports {
			if p != nil && p.IsUp() && !yield(p) {
				return
			}
		}
	}
}

func (n *Node) firstPlane() (first *Port) {
	for p := range n.Ports() {
		if p.IsUp() && (first == nil || !first.LID().IsUnicast() && p.LID().IsUnicast()) {
			first = p
		}
	}
	return first
}

// Switch returns what [smp.Client.LFTs] and [smp.Client.MFTs] need to read n's
// tables. It reports false unless n is a switch whose route and SwitchInfo are
// known, as they are after a complete scan.
func (n *Node) Switch() (smp.Switch, bool) {
	if !n.IsSwitch() || !n.Known.Has(KnownPath|KnownSwitchInfo) {
		return smp.Switch{}, false
	}
	return smp.Switch{Addr: n.Port(0).Addr(), GUID: n.GUID, NumPorts: n.Info.NumPorts, Info: *n.SwitchInfo}, true
}

// String returns the quoted description and the GUID. It is safe to print on
// a terminal.
func (n *Node) String() string {
	if n.Description == "" {
		return n.GUID.String()
	}
	return fmt.Sprintf("%q (%v)", n.RawDescription(), n.GUID)
}

// Format prints the form of [Node.String] under every verb, since the fields lead
// to keys.
func (n Node) Format(f fmt.State, verb rune) { format.Text(f, verb, n.String()) }

// MarshalJSON identifies the node, so that values that point into a fabric
// can be marshalled. Package topofile saves whole fabrics.
func (n *Node) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		GUID        umad.GUID
		Type        umad.NodeType
		Description *string `json:",omitempty"`
		Plane       uint8   `json:",omitzero"`
	}{n.GUID, n.Type, ifKnown(n.Known, KnownDescription, n.Description), n.plane})
}

// UnmarshalJSON fails, since the JSON of a node holds only a part of it.
func (*Node) UnmarshalJSON([]byte) error { return errReadJSON("Node") }

func ifKnown[T any](k, want Known, v T) *T {
	if !k.Has(want) {
		return nil
	}
	return &v
}

// compareNodes gives the order of a fabric.
func compareNodes(a, b *Node) int {
	rank := func(n *Node) umad.NodeType {
		if n.IsSwitch() {
			return 0
		}
		return n.Type
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GUID, b.GUID))
}
