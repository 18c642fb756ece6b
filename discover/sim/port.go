package sim

import (
	"fmt"
	"iter"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Port is a port of a simulated node.
//
// The ports of a switch share the GUID, LID, M_Key and capabilities of its
// port 0, and the planes of an adapter share theirs. Any of the ports gives and
// changes them.
//
//ib:format string
type Port struct {
	node   *Node
	peer   *Port       // the other end of the cable
	tables *portTables // nil while all have their defaults
	agents []*agent    // of the programs that have the port open
	guid   umad.GUID   // of an end port
	info   mad.PortInfo
	mlnx   mad.MlnxExtPortInfo
	number uint8
	ring   bool // the topology has the cable as part of a management ring

	// On a prism, the port is this plane of a run of so many. Both are otherwise 0.
	plane, planes uint8

	// The faults of the cable, which both ends hold.
	cut   bool
	limit speed.Rate
}

// Node returns the node that p belongs to.
func (p *Port) Node() *Node { return p.node }

// Number returns the port's number.
func (p *Port) Number() uint8 { return p.number }

// String returns the node's description and the port's number.
func (p *Port) String() string { return fmt.Sprintf("%v port %d", p.node, p.number) }

// Peer returns the port at the other end of the cable, even if that is cut, or nil.
func (p *Port) Peer() *Port {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	return p.peer
}

// Info returns the port's PortInfo as a Get with the right M_Key would.
func (p *Port) Info() mad.PortInfo {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	return p.portInfo()
}

// Rate returns the rate of the link, which is zero while it is down.
func (p *Port) Rate() speed.Rate {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	rate, _ := p.speeds().Active()
	return rate
}

// GUID returns the port GUID.
func (p *Port) GUID() umad.GUID {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	return p.end().guid
}

// LID returns the port's base LID.
func (p *Port) LID() umad.LID {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	return p.end().info.LID
}

// SetLID changes the port's base LID, which may be another port's or zero. The
// forwarding tables stay as they are until [Fabric.Reroute].
func (p *Port) SetLID(lid umad.LID) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.end().info.LID = lid
}

// PKeys returns the port's P_Key table.
func (p *Port) PKeys() []umad.PKey {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	keys := make([]umad.PKey, p.pkeyCap())
	copy(keys, p.pkeys())
	return keys
}

// SetPKeys replaces the port's P_Key table, which starts as the full membership
// of the default partition at index 0. It panics if the keys do not fit.
func (p *Port) SetPKeys(keys ...umad.PKey) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	if len(keys) > p.pkeyCap() {
		panic(fmt.Sprintf("sim: %d P_Keys for a table of %d", len(keys), p.pkeyCap()))
	}
	p.pkeyPort().ownTables().pkeys = slices.Clone(keys)
}

// SetIsSM sets or clears the port's IsSM capability, as opening and closing its
// issm device does for a subnet manager that runs outside the simulator.
func (p *Port) SetIsSM(isSM bool) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.end().setIsSM(isSM)
}

// Edit changes the port's PortInfo behind the back of its agent, with no check
// and no consequence for the link. It suits values that no Set can write, such
// as capabilities. The function must not call the simulator.
func (p *Port) Edit(edit func(*mad.PortInfo)) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.info = p.portInfo()
	edit(&p.info)
	p.info.LMC &= 7
	if p.node.planarized {
		copyManagement(&p.end().info, &p.info)
	}
}

// end returns the end port that holds the GUID, LID and M_Key of p.
func (p *Port) end() *Port {
	if p.node.hasOneEnd() {
		return &p.node.ports[0]
	}
	return p
}

// links yields the external ports through which an end port is reached.
func (p *Port) links() iter.Seq[*Port] {
	if p.number == 0 {
		return p.node.externalPorts()
	}
	return each(p.node.ports[p.number:][:1])
}

// owns reports whether lid is an address of p.
func (p *Port) owns(lid umad.LID) bool {
	end := &p.end().info
	return end.LID.Covers(lid, end.LMC)
}

func (p *Port) gid() umad.GID { return umad.NewGID(p.end().info.GIDPrefix, p.end().guid) }

// across returns the port that a MAD sent on p arrives at, or nil.
func (p *Port) across() *Port {
	if q := p.peer; q != nil && p.info.PortState.IsUp() && q.info.PortState.IsUp() && !q.node.silent() {
		return q
	}
	return nil
}

func (p *Port) speeds() speed.Port {
	view := speed.Port{Info: &p.info, Mlnx: &p.mlnx}
	if end := p.end(); end != p {
		view.Port0 = &end.info
	}
	return view
}

// nodeInfo returns the NodeInfo for a request that arrived at p.
func (p *Port) nodeInfo() mad.NodeInfo {
	info := p.node.info
	info.PortGUID, info.LocalPortNum = p.end().guid, p.number
	return info
}

// portInfo returns the PortInfo of p. That of an aggregated port is the one of
// its plane that is furthest up.
func (p *Port) portInfo() mad.PortInfo {
	link := p
	if p.node.planarized && p.number == 0 {
		link = &p.node.ports[1]
		for plane := range p.links() {
			if plane.info.PortState > link.info.PortState {
				link = plane
			}
		}
	}
	info := link.info
	info.LocalPortNum = link.number
	if p.node.planarized {
		copyManagement(&info, &p.end().info)
	}
	return info
}

// copyManagement copies the fields that belong to an end port, not to a link.
func copyManagement(to, from *mad.PortInfo) {
	copySettableManagement(to, from)
	to.CapabilityMask, to.CapabilityMask2 = from.CapabilityMask, from.CapabilityMask2
	to.GUIDCap, to.RespTimeValue = from.GUIDCap, from.RespTimeValue
}

func copySettableManagement(to, from *mad.PortInfo) {
	to.MKey, to.MKeyProtectBits, to.MKeyLeasePeriod = from.MKey, from.MKeyProtectBits, from.MKeyLeasePeriod
	to.GIDPrefix, to.LID, to.LMC = from.GIDPrefix, from.LID, from.LMC
	to.MasterSMLID, to.MasterSMSL, to.SubnetTimeout = from.MasterSMLID, from.MasterSMSL, from.SubnetTimeout
	to.MKeyViolations, to.PKeyViolations = from.MKeyViolations, from.PKeyViolations
	to.QKeyViolations = from.QKeyViolations
	to.MulticastPKeyTrapSuppressionEnabled = from.MulticastPKeyTrapSuppressionEnabled
}
