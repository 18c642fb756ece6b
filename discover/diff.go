package discover

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/speed"
)

// A ChangeKind is a kind of difference between two fabrics. Kinds are bits, so
// that a set of them can select changes.
type ChangeKind uint16

// The kinds of change. The first four concern a node, the next five a port, and
// the last two either: a node, or the link of a port.
const (
	NodeRemoved        ChangeKind = 1 << iota
	NodeAdded                     // with the links of the node as LinkChanged
	DescriptionChanged            // Node.Description
	NumPortsChanged               // Node.Info.NumPorts
	LinkChanged                   // Port.Peer: a link appeared, vanished or moved
	StateChanged                  // the logical state
	RateChanged                   // the width or speed of a link that is up in both
	LIDChanged                    // the LID or LMC of an end port
	PortGUIDChanged               // the GUID of an end port
	Unreachable                   // it is out of the new fabric's sight, and may still be there
	Revealed                      // it was out of the old fabric's sight, and may have been there
)

var changeNames = [...]string{"removed", "added", "description", "ports", "link", "state", "rate", "lid", "guid", "unreachable", "revealed"}

// String returns the names of the kinds in k, joined by commas.
func (k ChangeKind) String() string {
	var names []string
	for i, name := range changeNames {
		if k&(1<<i) != 0 {
			names = append(names, name)
			k &^= 1 << i
		}
	}
	if k != 0 || names == nil {
		names = append(names, fmt.Sprintf("unknown(%d)", uint16(k)))
	}
	return strings.Join(names, ",")
}

// UnmarshalText reads the form of [ChangeKind.String].
func (k *ChangeKind) UnmarshalText(text []byte) error {
	var kinds ChangeKind
	for name := range strings.SplitSeq(string(text), ",") {
		var bits uint16
		if i := slices.Index(changeNames[:], name); i >= 0 {
			bits = 1 << i
		} else if _, err := fmt.Sscanf(name, "unknown(%d)", &bits); err != nil {
			return fmt.Errorf("invalid kind of change %q: want %s", name, strings.Join(changeNames[:], ", "))
		}
		kinds |= ChangeKind(bits)
	}
	*k = kinds
	return nil
}

// A Change is one difference between two fabrics.
type Change struct {
	Kind ChangeKind

	// OldNode and NewNode are the node in each fabric. One is nil if only
	// the other fabric has the node.
	OldNode, NewNode *Node `json:",omitempty"`

	// OldPort and NewPort are the port in each fabric. Both are nil for a
	// change to a node, and one is if only the other fabric has the port.
	OldPort, NewPort *Port `json:",omitempty"`
}

// Node returns the node in the new fabric, or in the old one if it is gone.
func (c Change) Node() *Node {
	if c.NewNode != nil {
		return c.NewNode
	}
	return c.OldNode
}

// Port returns the port in the new fabric, or in the old one if it is gone.
// It is nil for a change to a node.
func (c Change) Port() *Port {
	if c.NewPort != nil {
		return c.NewPort
	}
	return c.OldPort
}

// MarshalJSON adds OldPeer and NewPeer, the far ends of the two ports, which say
// where a cable was and is.
func (c Change) MarshalJSON() ([]byte, error) {
	type fields Change
	return json.Marshal(struct {
		fields
		OldPeer, NewPeer *Port `json:",omitempty"`
	}{fields(c), peerOf(c.OldPort), peerOf(c.NewPort)})
}

// String describes the change in a line.
func (c Change) String() string {
	subject := c.Node().String()
	if p := c.Port(); p != nil {
		subject = p.String()
	}
	switch {
	case c.Port() == nil && c.Kind&(NodeRemoved|NodeAdded|Unreachable|Revealed) != 0:
		return fmt.Sprintf("%s: %v", subject, c.Kind)
	case c.Kind == Unreachable:
		return fmt.Sprintf("%s: link to %v is unreachable", subject, c.OldPort.Peer)
	case c.Kind == Revealed:
		return fmt.Sprintf("%s: link to %v is revealed", subject, c.NewPort.Peer)
	}
	return fmt.Sprintf("%s: %v was %s, is %s", subject, c.Kind,
		c.Kind.value(c.OldNode, c.OldPort), c.Kind.value(c.NewNode, c.NewPort))
}

// value formats what a change of kind k is about, on one side of it.
func (k ChangeKind) value(n *Node, p *Port) string {
	switch {
	case k == DescriptionChanged:
		return fmt.Sprintf("%q", n.RawDescription())
	case k == NumPortsChanged:
		return fmt.Sprint(n.Info.NumPorts)
	case p == nil || k == LinkChanged && p.Peer == nil:
		return "none"
	case k == LinkChanged:
		return "to " + p.Peer.String()
	case k == StateChanged:
		return p.Info.PortState.String()
	case k == RateChanged:
		return p.Rate().String()
	case k == LIDChanged && p.LMC() != 0:
		return fmt.Sprintf("%v with LMC %d", p.LID(), p.LMC())
	case k == LIDChanged:
		return p.LID().String()
	}
	return p.GUID.String()
}

// Diff returns the differences between two fabrics, in the order of their
// nodes and ports. Nodes match by GUID and ports by number. A change to a link
// is listed at each of its ends.
//
// A value that either fabric lacks is no difference, so a topology file can be
// compared with a scan.
//
// A node is removed only if the ports that led to it are down or have other
// peers, and a link only if one of its ends is so or is removed. What lies behind
// a hole, a local link that is down or a limit of hops is [Unreachable] instead,
// and what the old fabric could not see is [Revealed], not added. Such a node is
// one change, without its links.
//
// The list of ibnetdiscover --ports has no node GUIDs, so its nodes go by those
// of their ports. Against a fabric that knows better, such a list is compared,
// and appears in the changes, as a copy that has the true GUIDs.
func Diff(before, after *Fabric) []Change {
	before, after = before.identifiedBy(after), after.identifiedBy(before)
	nodes := slices.Clone(before.nodes)
	for _, n := range after.nodes {
		if before.Node(n.GUID) == nil {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, compareNodes)

	d := differ{was: before.outlookOn(after), is: after.outlookOn(before)}
	for _, n := range nodes {
		c := Change{OldNode: before.Node(n.GUID), NewNode: after.Node(n.GUID)}
		if c.OldNode != nil && c.NewNode != nil && c.OldNode.Type != c.NewNode.Type {
			d.node(Change{OldNode: c.OldNode})
			c.OldNode = nil
		}
		d.node(c)
	}
	return d.changes
}

type differ struct {
	was, is *outlook // from the old fabric and from the new
	changes []Change
}

// node adds the changes between the two nodes of c.
func (d *differ) node(c Change) {
	add := func(kinds ChangeKind) {
		for c.Kind = 1; c.Kind <= kinds; c.Kind <<= 1 {
			if kinds&c.Kind != 0 {
				d.changes = append(d.changes, c)
			}
		}
	}
	switch {
	case d.is.hidden[c.OldNode]:
		add(Unreachable)
		return
	case d.was.hidden[c.NewNode]:
		add(Revealed)
		return
	}
	add(nodeChanges(c.OldNode, c.NewNode))

	var old, now []*Port
	if c.OldNode != nil {
		old = c.OldNode.ports
	}
	if c.NewNode != nil {
		now = c.NewNode.ports
	}
	for i := range max(len(old), len(now)) {
		c.OldPort, c.NewPort = nil, nil
		if i < len(old) {
			c.OldPort = old[i]
		}
		if i < len(now) {
			c.NewPort = now[i]
		}
		add(d.linkChange(c.OldPort, c.NewPort) | portChanges(c.OldPort, c.NewPort))
	}
}

func (d *differ) linkChange(a, b *Port) ChangeKind {
	switch {
	case peerID(a) == peerID(b):
		return 0
	case peerOf(b) == nil && d.is.missesLink(a):
		return Unreachable
	case peerOf(a) == nil && d.was.missesLink(b):
		return Revealed
	}
	return LinkChanged
}

func nodeChanges(a, b *Node) (kinds ChangeKind) {
	switch {
	case a == nil:
		return NodeAdded
	case b == nil:
		return NodeRemoved
	}
	if (a.Known & b.Known).Has(KnownDescription) && a.Description != b.Description {
		kinds |= DescriptionChanged
	}
	if a.lacksPort(b.Info.NumPorts) || b.lacksPort(a.Info.NumPorts) {
		kinds |= NumPortsChanged
	}
	return kinds
}

func portChanges(a, b *Port) (kinds ChangeKind) {
	if a == nil || b == nil {
		return 0
	}
	both := a.Known & b.Known
	if both.Has(KnownState) && a.Info.PortState != b.Info.PortState {
		kinds |= StateChanged
	}
	if x, y := a.Rate(), b.Rate(); a.Number != 0 && x != y && x.IsValid() && y.IsValid() && !a.mayRunAt(y) && !b.mayRunAt(x) {
		kinds |= RateChanged
	}
	if !a.IsEndPort() {
		return kinds
	}
	if both.Has(KnownLID) && a.LID() != b.LID() || both.Has(KnownLMC) && a.LMC() != b.LMC() {
		kinds |= LIDChanged
	}
	if a.GUID != b.GUID && a.GUID != 0 && b.GUID != 0 {
		kinds |= PortGUIDChanged
	}
	return kinds
}

// mayRunAt reports whether rate is FDR10, and p shows as QDR for want of the
// vendor's attribute, as it does in a cache and to the subnet administrator.
func (p *Port) mayRunAt(rate speed.Rate) bool {
	return rate.Speed == speed.FDR10 && p.Mlnx == nil && p.Known.Has(KnownPortInfo) &&
		p.Rate() == speed.Rate{Width: rate.Width, Speed: speed.QDR}
}

// peerOf returns p's peer, or nil if there is none or p is nil.
func peerOf(p *Port) *Port {
	if p == nil {
		return nil
	}
	return p.Peer
}

// peerID returns the identity of p's peer, or zero if there is none.
func peerID(p *Port) PortID {
	if peerOf(p) == nil {
		return PortID{}
	}
	return p.Peer.ID()
}
