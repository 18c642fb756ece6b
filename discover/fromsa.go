package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// ErrNoRecord is the cause of a [Hole] that the subnet administrator's tables
// leave. It hides the ports that share no partition with the local one, and its
// tables can change while they are read.
var ErrNoRecord = errors.New("the subnet administrator has no record of it")

// FromSA builds the fabric from four of the subnet administrator's tables. It
// sends no SMP, so it works on a host without an SMI device and needs no M_Key.
//
// The fabric is the subnet as of the manager's last sweep. It lacks what only
// SMPs tell: the nodes have no Path, and FDR10 shows as QDR.
//
// The administrator shows one port for all the planes of a host. If it has a
// LinkRecord for each plane, the fabric has those planes. Otherwise it has none:
// a host is one port at the rate of the whole, linked to one port of its switch,
// and the switch's ports for the other planes have no Peer.
//
// Beside a [*PartialError] the fabric is usable. If a table could not be read
// whole, its error is PartialError.Stopped. With the local link down nothing is
// asked: the fabric is empty, and its hole is [ErrLocalLinkDown].
func FromSA(ctx context.Context, c *sa.Client) (*Fabric, error) {
	t := saTables{began: time.Now()}
	local := c.PortPair().Local()
	if local.Number != 0 && local.State == umad.StateDown {
		f := &Fabric{Time: t.began, Holes: []Hole{localLinkHole(nil)}}
		return f, f.Err()
	}
	var errs [4]error
	t.nodes, errs[0] = sa.Table[sa.NodeRecord](ctx, c)
	if len(t.nodes) == 0 {
		if errs[0] == nil || errors.Is(errs[0], mad.ErrPartial) {
			return nil, errors.New("the subnet administrator lists no node")
		}
		return nil, errs[0]
	}
	t.ports, errs[1] = sa.Table(ctx, c, func(r *sa.PortInfoRecord) { r.Options = sa.KnowsExtendedSpeeds })
	if !errors.Is(errs[1], mad.ErrNoSM) {
		t.links, errs[2] = sa.Table[sa.LinkRecord](ctx, c)
	}
	if !errors.Is(errors.Join(errs[:]...), mad.ErrNoSM) {
		t.switches, errs[3] = sa.Table[sa.SwitchInfoRecord](ctx, c)
	}
	t.whole = errs[1] == nil && errs[2] == nil
	return t.fabric(c.PortPair().Pair().GSI.GUID, errors.Join(errs[:]...))
}

type saTables struct {
	began    time.Time
	nodes    []sa.NodeRecord
	ports    []sa.PortInfoRecord
	links    []sa.LinkRecord
	switches []sa.SwitchInfoRecord
	whole    bool // no port or link is missing
}

// An saBuilder joins the tables, which refer to each other by LID.
type saBuilder struct {
	Builder
	byLID map[umad.LID]*Port // nil for a LID that two nodes have
	holes []Hole
	// covered holds the planes that lack a record because their aggregate has it.
	covered map[*Port]bool
	// stray is the first record that belongs to no known node, and so has no hole.
	stray error
}

// fabric assembles the tables. If they are not whole, stopped says why.
func (t *saTables) fabric(local umad.GUID, stopped error) (*Fabric, error) {
	b := saBuilder{byLID: make(map[umad.LID]*Port, len(t.nodes)), covered: map[*Port]bool{}}
	for i := range t.nodes {
		b.addNode(&t.nodes[i])
	}
	for i := range t.ports {
		r := &t.ports[i]
		if p := b.port(r.EndPortLID, r.PortNum); p != nil {
			p.Info, p.Known = r.PortInfo, KnownPortInfo
			p.Info.MKey = 0
		}
	}
	for _, r := range t.switches {
		if p := b.port(r.LID, 0); p != nil && p.Node.IsSwitch() {
			*p.Node.SwitchInfo = r.SwitchInfo
			p.Node.Known |= KnownSwitchInfo
		}
	}
	for _, r := range t.links {
		b.addLink(r)
	}
	if t.whole {
		b.resolveAggregates()
	}

	f := b.Fabric(nil)
	b.coverOtherPlanes(f)
	f.Origin, f.Time = f.PortByGUID(local), t.began
	for n := range f.Nodes() {
		b.findHoles(n, cmp.Or(stopped, ErrNoRecord))
	}
	if f.Origin != nil && f.Origin.isIsolated() {
		b.holes = append(b.holes, localLinkHole(f.Origin))
	}
	f.setHoles(b.holes, cmp.Or(stopped, b.stray))
	return f, f.Err()
}

func (b *saBuilder) addNode(r *sa.NodeRecord) {
	n := b.Node(r.NodeInfo.NodeGUID)
	if n == nil {
		var err error
		n, err = b.AddNode(r.NodeInfo)
		if err != nil {
			b.stray = cmp.Or(b.stray, fmt.Errorf("the NodeRecord of LID %v: %w", r.LID, err))
			return
		}
		n.Known = KnownNodeInfo
		n.SetDescription(r.NodeDescription.Text())
		for i := 1; n.IsSwitch() && i < len(n.ports); i++ {
			n.port(uint8(i))
		}
	}
	number := r.NodeInfo.LocalPortNum
	if n.IsSwitch() {
		number = 0
	}
	p, err := b.AddPort(n, number)
	if err != nil {
		b.holes = append(b.holes, Hole{Node: n, What: "NodeRecord", Err: err})
		return
	}
	p.GUID, p.Info.LID, p.Known = r.NodeInfo.PortGUID, r.LID, KnownLID

	switch owner, taken := b.byLID[r.LID]; {
	case !taken:
		b.byLID[r.LID] = p
	case owner == nil || owner.Node != n:
		// The other tables cannot tell the two apart.
		b.byLID[r.LID] = nil
		b.holes = append(b.holes, Hole{Node: n, Port: p, What: "records", Err: fmt.Errorf("another node has LID %v too", r.LID)})
	}
}

// port returns the port with the given number on the node that has lid, or nil.
// The planes of a host share a LID, and need not have a NodeRecord each.
func (b *saBuilder) port(lid umad.LID, number uint8) *Port {
	end, listed := b.byLID[lid]
	if !listed {
		b.stray = cmp.Or(b.stray, fmt.Errorf("the node with LID %v is missing: %w", lid, ErrNoRecord))
	}
	if end == nil || number == 0 {
		return end
	}
	p, err := b.AddPort(end.Node, number)
	if err != nil {
		b.holes = append(b.holes, Hole{Node: end.Node, What: "records", Err: err})
		return nil
	}
	if p.GUID == 0 {
		p.GUID = end.GUID
	}
	return p
}

func (b *saBuilder) addLink(r sa.LinkRecord) {
	from, to := b.port(r.FromLID, r.FromPort), b.port(r.ToLID, r.ToPort)
	if from == nil || to == nil || from.isOtherPlane(to) || to.isOtherPlane(from) {
		return
	}
	if err := b.Connect(from, to); err != nil {
		b.holes = append(b.holes, Hole{Node: from.Node, Port: from, What: farEnd, Err: err})
	}
}

func (b *saBuilder) findHoles(n *Node, cause error) {
	missing := func(p *Port, what string) {
		b.holes = append(b.holes, Hole{Node: n, Port: p, What: what, Err: cause})
	}
	if n.IsSwitch() && !n.Known.Has(KnownSwitchInfo) {
		missing(nil, "SwitchInfo")
	}
	for p := range n.Ports() {
		switch {
		case b.covered[p]:
		case !p.Known.Has(KnownPortInfo) && !p.IsDown():
			missing(p, "PortInfo")
		case p.Number != 0 && p.IsUp() && p.Peer == nil:
			missing(p, farEnd)
		}
	}
}
