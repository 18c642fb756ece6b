package sim

import (
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

type switchState struct {
	index int32 // in Fabric.switches
	prism bool  // it carries several planes
	info  mad.SwitchInfo
	// lft is the linear forwarding table. While it is nil, the entries are
	// those of Fabric.routes.
	lft []uint8
	// unread marks, by LID, the entries that a saved table lacks. They forward by
	// shortest paths, and a Get of their block goes unanswered.
	unread []bool
	mft    map[umad.LID]*portMask
}

// A portMask is a multicast forwarding entry, by position.
type portMask [16]uint16

func (m *portMask) add(port uint8) { m[port/16] |= 1 << (port % 16) }

// entry returns a switch's forwarding entry, whether or not it is below the top.
func (n *Node) entry(lid umad.LID) uint8 {
	switch sw := n.sw; {
	case sw.lft == nil && n.fab.routes != nil:
		return n.fab.routes.port(sw.index, lid)
	case int(lid) < len(sw.lft):
		return sw.lft[lid]
	}
	return smp.NoPort
}

// ownLFT gives a switch a table of its own that reaches at least to top.
func (n *Node) ownLFT(top umad.LID) []uint8 {
	sw := n.sw
	if r := n.fab.routes; sw.lft == nil && r != nil {
		sw.lft = make([]uint8, int(r.top())+1)
		for lid := range sw.lft {
			sw.lft[lid] = r.port(sw.index, umad.LID(lid))
		}
	}
	if more := int(top) + 1 - len(sw.lft); more > 0 {
		sw.lft = append(sw.lft, slices.Repeat([]uint8{smp.NoPort}, more)...)
	}
	return sw.lft
}

// unreadFrom returns the marks of up to count entries, from that of lid.
func (sw *switchState) unreadFrom(lid, count int) []bool {
	return sw.unread[min(lid, len(sw.unread)):min(lid+count, len(sw.unread))]
}

// mask returns a switch's multicast entry, for writing.
func (sw *switchState) mask(mlid umad.LID) *portMask {
	if sw.mft[mlid] == nil {
		if sw.mft == nil {
			sw.mft = map[umad.LID]*portMask{}
		}
		sw.mft[mlid] = new(portMask)
	}
	return sw.mft[mlid]
}

func (n *Node) mustBeSwitch() {
	if n.sw == nil {
		panic(fmt.Sprintf("sim: %q is not a switch", n))
	}
}

// Route returns the port to which a switch forwards a LID, or [smp.NoPort].
func (n *Node) Route(lid umad.LID) uint8 {
	n.mustBeSwitch()
	n.fab.lock()
	defer n.fab.unlock()
	return n.forwards(lid)
}

func (n *Node) forwards(lid umad.LID) uint8 {
	if lid > n.sw.info.LinearFDBTop {
		return smp.NoPort
	}
	return n.entry(lid)
}

// SetRoute makes a switch forward a LID to a port, or with [smp.NoPort] to
// none. It raises the top of the table if it must.
func (n *Node) SetRoute(lid umad.LID, port uint8) {
	n.mustBeSwitch()
	n.fab.lock()
	defer n.fab.unlock()
	n.ownLFT(lid)[lid] = port
	clear(n.sw.unreadFrom(int(lid), 1))
	n.sw.info.LinearFDBTop = max(n.sw.info.LinearFDBTop, lid)
}

// SetMulticastRoute makes a switch copy a multicast LID to the given ports.
func (n *Node) SetMulticastRoute(mlid umad.LID, ports ...uint8) {
	n.mustBeSwitch()
	mustBeMulticast(mlid)
	n.fab.lock()
	defer n.fab.unlock()
	delete(n.sw.mft, mlid)
	for _, port := range ports {
		n.sw.mask(mlid).add(port)
	}
	n.sw.info.MulticastFDBTop = max(n.sw.info.MulticastFDBTop, mlid)
}

// EditSwitchInfo changes a switch's SwitchInfo with no check. The function must
// not call the simulator.
func (n *Node) EditSwitchInfo(edit func(*mad.SwitchInfo)) {
	n.mustBeSwitch()
	n.fab.lock()
	defer n.fab.unlock()
	edit(&n.sw.info)
}

// Reroute replaces every forwarding table with shortest paths over the links
// that work now, as a sweep of the subnet manager would.
func (f *Fabric) Reroute() {
	f.lock()
	defer f.unlock()
	f.reroute()
}

func (f *Fabric) reroute() {
	f.routes = f.newRouting()
	for _, n := range f.switches {
		n.sw.lft, n.sw.unread = nil, nil
		n.sw.info.LinearFDBTop, n.sw.info.PortStateChange = f.routes.top(), false
	}
	for mlid, members := range f.groups {
		f.routeMulticast(mlid, members)
	}
}
