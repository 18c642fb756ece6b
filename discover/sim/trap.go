package sim

import (
	"slices"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/umad"
)

// builtinTID marks the transaction ids of built-in agents. The kernel's agents
// have numbers below 1<<24 in that half.
const builtinTID = 1 << 56

func (f *Fabric) newTID() uint64 {
	f.lastTID++
	return builtinTID | uint64(f.lastTID)
}

// raiseLinkTrap reports that ports of a switch have changed state. Changes that
// happen together make one trap.
func (p *Port) raiseLinkTrap() {
	f := p.node.fab
	if slices.Contains(f.flapping, p) {
		return
	}
	f.flapping = append(f.flapping, p)
	f.later(func() {
		f.flapping = f.flapping[1:]
		p.raise(&trap.LinkStateChange{LID: p.info.LID})
	})
}

func (p *Port) setIsSM(isSM bool) {
	if p.info.CapabilityMask.Has(umad.CapIsSM) == isSM {
		return
	}
	p.info.CapabilityMask ^= umad.CapIsSM
	t := &trap.LocalChange{LID: p.info.LID, CapabilityMask: p.info.CapabilityMask}
	p.node.fab.later(func() { p.raise(t) })
}

func (n *Node) raiseNewDescription() {
	for end := range n.endPorts() {
		t := &trap.LocalChange{
			LID: end.info.LID, CapabilityMask: end.info.CapabilityMask, OtherLocalChanges: true, NodeDescriptionChanged: true,
		}
		if end.inService() {
			n.fab.later(func() { end.raise(t) })
		}
	}
}

// raiseBadMKey reports a refused SMP, without the key that it held.
func (p *Port) raiseBadMKey(fr *frame) {
	h := mad.Message(fr.data).Header()
	t := &trap.BadMKey{LID: fr.slid, Method: h.Method, AttrID: h.AttrID, Modifier: h.Modifier}
	p.node.fab.later(func() { p.raise(t) })
}

// raise sends a trap from an end port to its subnet manager. The built-in one
// hears of it even where the tables lead over a dead link, as a real one would
// by its next sweep.
func (p *Port) raise(t trap.Trap) {
	f := p.node.fab
	if p.node.silent() || !p.info.MasterSMLID.IsUnicast() {
		return
	}
	n := trap.Notice(t, p.info.LID, p.node.info.NodeType)
	h := mad.Header{
		BaseVersion: 1, ClassID: wire.ClassSubn, ClassVersion: 1, Method: mad.MethodTrap,
		TID: f.newTID(), AttrID: n.Spec().ID,
	}
	data := make([]byte, umad.MADSize)
	h.Encode(data)
	n.Encode(data[wire.SMPDataOffset:])
	f.transmit(p, &frame{data: data, slid: p.info.LID, dlid: p.info.MasterSMLID, raised: true})
	if f.master() != nil {
		n.IssuerGID = p.gid()
		f.saTrap(n)
	}
}

// announce tells the subnet administrator that an end port has come into or
// gone out of service.
func (f *Fabric) announce(end *Port) {
	inService := end.inService()
	f.later(func() {
		if f.master() != nil {
			f.saService(end, inService)
		}
	})
}

// receiveTrap passes an SMP trap that reached the built-in master to the subnet
// administrator.
func (f *Fabric) receiveTrap(fr *frame) {
	var n mad.Notice
	b := make([]byte, n.Spec().Size)
	copy(b, fr.data[wire.SMPDataOffset:][:wire.SMPDataSize])
	n.Decode(b)
	for end := range f.endPorts() {
		if end.owns(n.IssuerLID) {
			n.IssuerGID = end.gid()
			break
		}
	}
	f.later(func() { f.saTrap(n) })
}
