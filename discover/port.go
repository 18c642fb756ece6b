package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Port is one port of a node. Its identity is the node's GUID and its
// number: the ports of a switch share a port GUID and a LID, and so do the
// planes of a host.
//
//ib:format string
type Port struct {
	Node   *Node
	Peer   *Port     // the other end of the link; nil if there is none or it was not seen
	GUID   umad.GUID // zero if the source does not say
	Number uint8

	// plane is the port's plane, or 0. planes is the number of planes of its cable
	// if they are a run of ports on this node, and otherwise 0. Builder.Fabric fills
	// in both, and all else about planes follows from them.
	plane, planes uint8

	// Known says which fields of Info hold a value.
	Known Known

	// Info is the port's PortInfo, without the M_Key. Most of it is stale on a
	// port that is down, and a switch keeps its addresses and capabilities in
	// port 0. The methods of Port take care of both.
	Info mad.PortInfo

	// Mlnx is the vendor's extended PortInfo, or nil. A scan reads it only
	// where it is needed to tell FDR10 from QDR.
	Mlnx *mad.MlnxExtPortInfo

	// StatedPlane is the plane that a switch has stated for the port, where 0 is
	// none. It is nil if the switch was not asked; see [Fabric.WithPlanes].
	StatedPlane *uint8
}

// A PortID identifies a port, and stays the same from one scan to the next.
type PortID struct {
	Node   umad.GUID
	Number uint8
}

// Compare orders identities by GUID, and then by number.
func (id PortID) Compare(other PortID) int {
	return cmp.Or(cmp.Compare(id.Node, other.Node), cmp.Compare(id.Number, other.Number))
}

// ID returns p's identity.
func (p *Port) ID() PortID { return PortID{p.Node.GUID, p.Number} }

// IsEndPort reports whether p has addresses of its own, as every port but a
// switch's external ones does.
func (p *Port) IsEndPort() bool { return p.Number == 0 || !p.Node.IsSwitch() }

// EndPort returns the port that holds p's addresses and capabilities: port 0
// on a switch, and otherwise p.
func (p *Port) EndPort() *Port {
	if p.Node.IsSwitch() {
		return p.Node.ports[0]
	}
	return p
}

// LID returns the base LID of p's end port, or 0 if that is not known. A port
// that no subnet manager has configured has LID 0 or 0xffff.
func (p *Port) LID() umad.LID {
	if end := p.EndPort(); end.Known.Has(KnownLID) {
		return end.Info.LID
	}
	return 0
}

// LMC returns the LID mask count of p's end port, or 0 if that is not known.
func (p *Port) LMC() uint8 {
	if end := p.EndPort(); end.Known.Has(KnownLMC) {
		return end.Info.LMC
	}
	return 0
}

// LIDs yields the unicast LIDs that p's end port answers to: one, or with an LMC
// several. It yields none for a port that has no LID.
func (p *Port) LIDs() iter.Seq[umad.LID] {
	return func(yield func(umad.LID) bool) {
		lid, lmc := p.LID(), p.LMC()&7
		if !lid.IsUnicast() {
			return
		}
		base := lid >> lmc << lmc
		for l := max(base, 1); l < base+1<<lmc; l++ {
			if !yield(l) {
				return
			}
		}
	}
}

// IsUp reports whether p's link is trained, though perhaps not yet Active. A
// port of unknown state is up if it has a peer.
func (p *Port) IsUp() bool {
	if !p.Known.Has(KnownState) {
		return p.Peer != nil
	}
	return p.Info.PortState.IsUp() || p.Info.PortPhysicalState == umad.PhysLinkUp
}

// IsDown reports whether p is known not to be up. A port of unknown state, like
// a nil one that was not seen, may be neither.
func (p *Port) IsDown() bool { return p != nil && p.Known.Has(KnownState) && !p.IsUp() }

// Path returns a direct route to p's node. That to an adapter or a router
// arrives by p's own link, or has no hop if p is a local port. It reports false
// if the fabric holds no such route, as when it was read from a topology file.
func (p *Port) Path() (mad.Path, bool) {
	n := p.Node
	if !n.Known.Has(KnownPath) {
		return mad.Path{}, false
	}
	if n.IsSwitch() || p.Number == n.Info.LocalPortNum || n.Path.Len() == 0 && n.Planarized() {
		return n.Path, true
	}
	if p.Peer == nil || !p.Peer.Node.Known.Has(KnownPath) {
		return mad.Path{}, false
	}
	return p.Peer.Node.Path.Append(p.Peer.Number), true
}

// Addr returns an address for p's end port, with as much as is known of its GUID,
// its LID and its route. So it serves every class, and a write to it is confirmed.
// For a plane of a host, SMPs arrive by that plane. The address is invalid if none
// of the three is known.
//
// A read trusts the address. If the fabric is old, or was scanned from another
// port, call [mad.PortPair.Confirm] first.
func (p *Port) Addr() mad.Addr {
	var to mad.Addr
	path, routed := p.Path()
	if routed {
		to = to.Via(path)
	}
	if lid := p.LID(); lid.IsUnicast() {
		to = to.WithLID(lid)
	}
	if p.Node.IsSwitch() {
		return to.WithGUID(cmp.Or(p.EndPort().GUID, p.Node.GUID))
	}
	if p.GUID != 0 {
		to = to.WithGUID(p.GUID)
	}
	if path.Len() == 0 && p.Node.Planarized() {
		to = to.OnPlane(p.Number)
	}
	return to
}

// String returns the node and the port's number.
func (p *Port) String() string { return fmt.Sprintf("%v port %d", p.Node, p.Number) }

// MarshalJSON identifies the port and gives its state, leaving out what is
// not known. It does not follow Peer.
func (p *Port) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Node      *Node
		Number    uint8
		GUID      umad.GUID       `json:",omitzero"`
		LID       *umad.LID       `json:",omitempty"`
		State     *umad.PortState `json:",omitempty"`
		PhysState *umad.PhysState `json:",omitempty"`
		Rate      speed.Rate      `json:",omitzero"`
		Plane     uint8           `json:",omitzero"`
	}{
		p.Node, p.Number, p.GUID,
		ifKnown(p.EndPort().Known, KnownLID, p.LID()),
		ifKnown(p.Known, KnownState, p.Info.PortState),
		ifKnown(p.Known, KnownState, p.Info.PortPhysicalState),
		p.Rate(), p.Plane(),
	})
}

// UnmarshalJSON fails, since the JSON of a port holds only a part of it.
func (*Port) UnmarshalJSON([]byte) error { return errReadJSON("Port") }

// Compare orders ports as a [Fabric] does.
func (p *Port) Compare(q *Port) int {
	return cmp.Or(compareNodes(p.Node, q.Node), cmp.Compare(p.Number, q.Number))
}
