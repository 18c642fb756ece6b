package discover

import (
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/umad"
)

// leads say where a fabric may have changed. They point into it, so however many
// traps come, they take no more room than it has ports.
type leads struct {
	all bool // every switch is to be asked for its ports' states
	// switches are to be asked too. The value says that one has raised a trap, so
	// that some link of it has changed even if no state shows it.
	switches map[*Node]bool
	// ports are to be read again, whatever their states.
	ports map[*Port]bool
	// stray says that a trap named a port which the fabric lacks.
	stray bool
	// managers says that a subnet manager may have stopped or started with no trap.
	managers bool
}

func newLeads() leads { return leads{switches: map[*Node]bool{}, ports: map[*Port]bool{}} }

// add notes a trap about f, or with nil that some were missed. It reports whether
// that is worth a look.
func (l *leads) add(f *Fabric, t trap.Trap) bool {
	var p *Port
	switch t := t.(type) {
	case nil:
		l.all = true
		return true
	case *trap.LinkStateChange:
		if sw := f.PortByLID(t.LID); sw != nil && sw.Node.IsSwitch() {
			l.switches[sw.Node] = true
			return true
		}
	case *trap.PortDown:
		p = f.PortByGUID(t.GID.GUID())
		if p == nil {
			return false // its switch has told already
		}
	case *trap.PortUp:
		p = f.PortByGUID(t.GID.GUID())
	case *trap.LocalChange:
		p = f.PortByLID(t.LID)
	case *trap.SystemImageGUIDChange:
		p = f.PortByLID(t.LID)
	default:
		return false
	}
	if p == nil {
		l.stray = true
	} else {
		l.ports[p] = true
		l.ask(p.Node)
	}
	return true
}

// ask has n asked for its ports' states, if it is a switch.
func (l *leads) ask(n *Node) {
	if n.IsSwitch() && !l.switches[n] {
		l.switches[n] = false
	}
}

// explain takes ports that have just changed for the cause of their switches' traps.
func (l *leads) explain(changed []*Port) {
	for _, p := range changed {
		if l.switches[p.Node] {
			l.ports[p] = true
		}
	}
}

// doubtShortTables has the switches read again whose forwarding tables seem to end
// below a LID in use. Nothing tells that the subnet manager has extended them, and
// [Node.Switch] would leave the new routes out.
func (l *leads) doubtShortTables(f *Fabric) {
	var highest umad.LID
	for p := range f.Ports() {
		if p.IsEndPort() && p.Info.PortState == umad.StateActive && p.LID().IsUnicast() {
			highest = max(highest, p.LID())
		}
	}
	for n := range f.Switches() {
		if n.SwitchInfo.LinearFDBCap != 0 && n.SwitchInfo.LinearFDBTop < highest {
			l.ports[n.ports[0]] = true
		}
	}
}

// hasTrapped reports whether a known switch has raised a trap, which is then the
// likely way to a stray port.
func (l *leads) hasTrapped() bool {
	for _, trapped := range l.switches {
		if trapped {
			return true
		}
	}
	return false
}
