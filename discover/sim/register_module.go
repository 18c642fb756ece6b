package sim

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// This file has the registers that describe the front panel and its modules.

// cageLanes is how many lanes of a module one port has, with all its planes.
const cageLanes = 4

// isInternal reports whether p leads to a switch's own SHARP node, and so has no
// physical layer. That is the odd last port of a whole switch, even if it is down.
func (p *Port) isInternal() bool {
	if p.peer != nil {
		return p.number == p.node.info.NumPorts && p.peer.node.isAggregation()
	}
	return p.number == p.node.info.NumPorts && slices.Contains([]uint8{41, 65, 81, 129}, p.number)
}

// isManagement reports whether p is wired within a planarized switch.
func (p *Port) isManagement() bool {
	return p.joinsPlanes() || p.node.info.DeviceID == quantum3 && (p.number == 145 || p.number == 146)
}

// planeNumber returns the plane that a link carries, or zero.
func (p *Port) planeNumber() uint8 {
	switch q := p.peer; {
	case p.node.planarized:
		return p.number
	case p.planes != 0:
		return p.plane
	case p.isManagement(), q != nil && q.node.sw == nil && !q.node.planarized:
		return 0
	}
	return p.node.plane
}

func (p *Port) planeInfo(v *reg.PPCR) {
	*v = reg.PPCR{Port: v.Port}
	switch plane := p.planeNumber(); {
	case p.node.planarized:
		v.Planes = p.node.info.NumPorts
	case p.planes != 0:
		v.Plane, v.Aggregate, v.Planes = p.plane, p.recorded().number, p.planes
	case plane != 0:
		v.Plane, v.Aggregate, v.Planes = plane, p.number, p.node.fab.planes
	}
}

// portsPerCage is 2 on the switches whose modules have twin ports.
func (n *Node) portsPerCage() int {
	if id := n.info.DeviceID; id == quantum2 || id == quantum3 {
		return 2
	}
	return 1
}

// A seat is where a port is on the front panel.
type seat struct {
	cage int // from 1, or 0 for a management port
	port int // in the cage, from 0
	lane int // its first in the module
}

// portsPerCable is above 1 on the nodes that have a port for each plane.
func (n *Node) portsPerCable() int {
	switch {
	case n.planarized:
		return int(n.info.NumPorts)
	case n.isPrism():
		return max(int(n.fab.planes), 2)
	}
	return 1
}

func (p *Port) seat() seat {
	if p.isManagement() {
		return seat{}
	}
	per, span := p.node.portsPerCage(), p.node.portsPerCable()
	cable := int(p.number-1) / span
	s := seat{cage: cable/per + 1, port: cable % per}
	s.lane = cageLanes * s.port
	if plane := int(p.planeNumber()); plane != 0 {
		s.lane += (plane - 1) * p.lanes() % cageLanes
	}
	return s
}

// cagePorts yields the node's ports in a cage.
func (n *Node) cagePorts(cage int) iter.Seq[*Port] {
	per := n.portsPerCage() * n.portsPerCable()
	within := func(i int) int { return min(max(i, 1), len(n.ports)) }
	return each(n.ports[within((cage-1)*per+1):within(cage*per+1)])
}

// hasModule reports whether a cable goes to any port of a cage.
func (n *Node) hasModule(cage int) bool {
	for p := range n.cagePorts(cage) {
		if p.peer != nil && !p.isManagement() && !p.isInternal() {
			return true
		}
	}
	return false
}

// isLit reports whether a signal arrives at a link.
func (p *Port) isLit() bool {
	return p.peer != nil && !p.cut && !p.peer.node.killed && !p.peer.isDisabled()
}

func (p *Port) label(v *reg.PLLP) {
	const frontPanel, toSwitch = 2, 3
	s := p.seat()
	*v = reg.PLLP{Port: v.Port, Cage: uint16(s.cage), Wiring: frontPanel}
	// Also for a management port, or mstlink finds no second port in any cage.
	if p.node.portsPerCage() == 2 {
		v.LogCagePorts, v.CagePort = 1, uint8(s.port+1)
	}
	if p.isManagement() {
		v.Management, v.Wiring, v.CagePort = true, toSwitch, 0
	}
}

func (p *Port) laneMap(v *reg.PMLP) {
	*v = reg.PMLP{Port: v.Port, Plane: v.Plane}
	for link := range p.links() {
		s := link.seat()
		for i := range min(link.lanes(), len(v.Lanes)-int(v.Width)) {
			v.Lanes[v.Width] = reg.Lane{Module: uint8(s.cage - 1), Rx: uint8(s.lane + i), Tx: uint8(s.lane + i)}
			v.Width++
		}
	}
}

// system returns the GUID that the nodes behind one front panel share.
func (n *Node) system() umad.GUID {
	if n.plane != 0 {
		return cmp.Or(n.info.SystemImageGUID, n.info.NodeGUID)
	}
	return n.info.NodeGUID
}

// serial returns up to 13 characters that no other GUID gives.
func serial(guid umad.GUID) string { return strings.ToUpper(strconv.FormatUint(uint64(guid), 36)) }

// pad fills a field with text, and then with spaces.
func pad(field []byte, text string) {
	for i := copy(field, text); i < len(field); i++ {
		field[i] = ' '
	}
}

// moduleCelsius returns the temperature of the module in a cage.
func moduleCelsius(cage int) int16 { return int16(45 + cage%8) }

// module describes an optical transceiver, with all the lanes of its cage.
func (p *Port) module(v *reg.PDDRModule) {
	const transceiver, copper, unplugged = 2, 3, 4
	const qsfp28, backplane, osfp = 0, 4, 8
	n, link := p.node, p.leading()
	cage, speeds := link.seat().cage, link.speeds().Supported().Speeds
	*v = reg.PDDRModule{PDDR: v.PDDR, PowerUnit: v.PowerUnit}
	switch {
	case link.isManagement():
		v.Type, v.Form = copper, backplane
		return
	case !n.hasModule(cage):
		v.Type = unplugged
		return
	}
	power := func(microwatts uint16) uint16 {
		if v.PowerUnit == 1 {
			return microwatts
		}
		return uint16(int16(math.Round(max(10*math.Log10(float64(microwatts)/1000), -40))))
	}
	*v = reg.PDDRModule{
		PDDR: v.PDDR, PowerUnit: v.PowerUnit, Type: transceiver, Form: qsfp28, Length: 30, MaxPower: 36,
		Firmware: 1 << 24, Wavelength: 850, Speeds: speedBits(speeds), Monitors: 0x1f,
		Temperature: moduleCelsius(cage) << 8, TemperatureHigh: 80 << 8, TemperatureLow: -10 << 8,
		Voltage: 33000, VoltageHigh: 35000, VoltageLow: 31000, BiasHigh: 6000, BiasLow: 1000,
		RxPowerHigh: power(3162), RxPowerLow: power(100), TxPowerHigh: power(3162), TxPowerLow: power(158),
	}
	if speeds.Max() >= speed.NDR {
		const inMetres, ready = 1 << 6, 3
		v.Form, v.Length, v.State = osfp, inMetres|v.Length, ready
	}
	pad(v.Vendor[:], "Simulated")
	pad(v.Part[:], "SIM-OPTIC-"+speeds.Max().String())
	pad(v.Serial[:], fmt.Sprintf("%s%03d", serial(n.system()), cage))
	pad(v.Date[:], "000101")
	copy(v.Revision[2:], "A1")
	for q := range n.cagePorts(cage) {
		if q.isManagement() {
			continue // it has a number in the cage's range, and no lane
		}
		// The lanes of a switch's other planes are shown like this node's own.
		first, count := cageLanes*q.seat().port, cageLanes
		if n.portsPerCable() > 1 {
			first, count = q.seat().lane, q.lanes()
		}
		for lane := first; lane < min(first+count, len(v.Bias)); lane++ {
			v.Bias[lane], v.TxPower[lane], v.RxPower[lane] = 4000+10*uint16(lane), power(1250+10*uint16(lane)), power(0)
			if q.isLit() {
				v.RxPower[lane] = power(900 + uint16(q.scatter(lane)%200))
			}
		}
	}
}
