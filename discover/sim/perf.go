package sim

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

// A node has these capabilities until a test changes them, and a switch also
// has AllPortSelect.
const defaultPerfCapabilities = perf.CapExtendedWidth | perf.CapExtendedErrors | perf.CapXmitWait | perf.CapQP1Dropped

// perfState is the performance agent's part of a [Node].
type perfState struct {
	caps  perf.Capabilities
	ports map[uint8]*portCounters // only those that have counted something
}

type portCounters struct {
	// PortCounters and PortCountersExtended are set and reset apart.
	narrow, extended counterValues
	others           map[mad.AttrID]*counterBlock
}

// counterValues is indexed by perf.Counter, and holds data in 4-byte words.
type counterValues [perf.MulticastRcvPackets + 1]uint64

func (n *Node) perfCapabilities() perf.Capabilities {
	switch {
	case n.perf != nil:
		return n.perf.caps
	case n.sw != nil:
		return defaultPerfCapabilities | perf.CapAllPortSelect
	}
	return defaultPerfCapabilities
}

func (n *Node) ownPerfState() *perfState {
	if n.perf == nil {
		n.perf = &perfState{caps: n.perfCapabilities(), ports: map[uint8]*portCounters{}}
	}
	return n.perf
}

func (p *Port) ownCounters() *portCounters {
	state := p.node.ownPerfState()
	if state.ports[p.number] == nil {
		state.ports[p.number] = new(portCounters)
	}
	return state.ports[p.number]
}

// SetPerfCapabilities changes which counters the node has. It starts with every
// counter in 64 bits and, if it is a switch, with [perf.CapAllPortSelect]. With
// no capabilities it has the narrow counters alone, as the oldest hardware does.
func (n *Node) SetPerfCapabilities(caps perf.Capabilities) {
	n.fab.lock()
	defer n.fab.unlock()
	n.ownPerfState().caps = caps
}

// SetCounter sets a counter of the port. Data is in bytes, and is rounded down
// to whole 4-byte words. A narrow counter shows its maximum if the count does not
// fit. Nothing else moves a counter, except that LinkDowned counts the link's falls.
//
// It sets both forms of the counter, except that a ConnectX-7, the adapter of an
// NDR fabric, counts symbol errors in the narrow form alone, as real ones do.
//
// A planarized adapter answers for port 1 alone, with the sum of its planes.
func (p *Port) SetCounter(c perf.Counter, count uint64) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	counters := p.ownCounters()
	counters.narrow[c], counters.extended[c] = 0, 0
	p.count(c, count/counterUnit(c))
}

// SetNarrowCounter is like [Port.SetCounter] for the form in PortCounters alone.
func (p *Port) SetNarrowCounter(c perf.Counter, count uint64) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.ownCounters().narrow[c] = count / counterUnit(c)
}

// SetExtendedCounter is like [Port.SetCounter] for the form in
// PortCountersExtended alone, on any node.
func (p *Port) SetExtendedCounter(c perf.Counter, count uint64) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.ownCounters().extended[c] = count / counterUnit(c)
}

// AddCounter is like [Port.SetCounter], but adds to the counter. One that is
// just below zero passes through zero.
func (p *Port) AddCounter(c perf.Counter, count uint64) {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	p.count(c, count/counterUnit(c))
}

// Counter returns the value of a counter in its widest form, or on an adapter the
// larger form of an error counter. Data is in bytes.
func (p *Port) Counter(c perf.Counter) uint64 {
	p.node.fab.lock()
	defer p.node.fab.unlock()
	narrow, extended := p.node.counterAttributes(p.number, p.number)
	caps := p.node.perfCapabilities()
	if p.node.sw != nil && caps.Extended().Has(c) {
		return perf.NewCounters(caps, nil, &extended).Get(c).Count
	}
	return perf.NewCounters(caps, &narrow, &extended).Get(c).Count
}

func counterUnit(c perf.Counter) uint64 {
	if c == perf.XmitBytes || c == perf.RcvBytes {
		return 4
	}
	return 1
}

const connectX7 = 0x1021 // its DeviceID

// count adds n events, or words, to the forms of a counter that the node keeps.
func (p *Port) count(c perf.Counter, n uint64) {
	counters := p.ownCounters()
	counters.narrow[c] += n
	if c != perf.SymbolErrors || p.node.info.DeviceID != connectX7 {
		counters.extended[c] += n
	}
}

func addUpTo(limit, a, b uint64) uint64 { return a + min(b, limit-a) }

// SetPerfAttribute sets the port's values of any attribute of package perf but
// the two that [Port.SetCounter] covers. Until then its fields are zero.
func (p *Port) SetPerfAttribute(attr interface {
	mad.Attribute
	Layout() []mad.Field
}) {
	spec := attr.Spec()
	if spec.Class != mad.ClassPerf || !isCounterBlock(spec.ID) {
		panic(fmt.Sprintf("sim: SetPerfAttribute does not take %s", spec.Name))
	}
	p.node.fab.lock()
	defer p.node.fab.unlock()
	counters := p.ownCounters()
	if counters.others == nil {
		counters.others = map[mad.AttrID]*counterBlock{}
	}
	counters.others[spec.ID] = newCounterBlock(attr, attr.Layout())
}

// countLinkDown is told that the link of p has gone down.
func (p *Port) countLinkDown() { p.count(perf.LinkDowned, 1) }

// counters yields the state of the ports from first to last that have any.
func (n *Node) counters(first, last uint8) iter.Seq[*portCounters] {
	return func(yield func(*portCounters) bool) {
		for number := int(first); n.perf != nil && number <= int(last); number++ {
			if pc := n.perf.ports[uint8(number)]; pc != nil && !yield(pc) {
				return
			}
		}
	}
}

// counterAttributes adds up the ports from first to last. A counter that the
// node lacks is zero.
func (n *Node) counterAttributes(first, last uint8) (perf.PortCounters, perf.PortCountersExtended) {
	var narrow, extended counterValues
	counted := false
	for pc := range n.counters(first, last) {
		counted = true
		for c := range narrow {
			narrow[c] = addUpTo(math.MaxUint64, narrow[c], pc.narrow[c])
			extended[c] = addUpTo(math.MaxUint64, extended[c], pc.extended[c])
		}
	}
	if !counted {
		return perf.PortCounters{}, perf.PortCountersExtended{}
	}
	caps := n.perfCapabilities()
	wide := perf.NewCounters(defaultPerfCapabilities, nil, new(narrow.attribute(caps.Counters())))
	return wide.PortCounters(), extended.attribute(caps.Extended())
}

// extendedOffset returns the byte at which a counter starts in PortCountersExtended.
func extendedOffset(c perf.Counter) int {
	if perf.TrafficCounters.Has(c) {
		return 8 + 8*int(c-perf.XmitBytes)
	}
	return 72 + 8*int(c)
}

// attribute puts the chosen values in their places.
func (v *counterValues) attribute(which perf.Set) (attr perf.PortCountersExtended) {
	data := make([]byte, attr.Spec().Size)
	for c := range which.All() {
		binary.BigEndian.PutUint64(data[extendedOffset(c):], v[c])
	}
	attr.Decode(data)
	return attr
}

var sysfsCounterNames = map[perf.Counter]string{
	perf.SymbolErrors: "symbol_error", perf.LinkErrorRecoveries: "link_error_recovery", perf.LinkDowned: "link_downed",
	perf.RcvErrors: "port_rcv_errors", perf.RcvRemotePhysicalErrors: "port_rcv_remote_physical_errors",
	perf.RcvSwitchRelayErrors: "port_rcv_switch_relay_errors", perf.XmitDiscards: "port_xmit_discards",
	perf.XmitConstraintErrors: "port_xmit_constraint_errors", perf.RcvConstraintErrors: "port_rcv_constraint_errors",
	perf.LocalLinkIntegrityErrors:     "local_link_integrity_errors",
	perf.ExcessiveBufferOverrunErrors: "excessive_buffer_overrun_errors",
	perf.VL15Dropped:                  "VL15_dropped", perf.XmitWait: "port_xmit_wait",
	perf.XmitBytes: "port_xmit_data", perf.RcvBytes: "port_rcv_data",
	perf.XmitPackets: "port_xmit_packets", perf.RcvPackets: "port_rcv_packets",
	perf.UnicastXmitPackets: "unicast_xmit_packets", perf.UnicastRcvPackets: "unicast_rcv_packets",
	perf.MulticastXmitPackets: "multicast_xmit_packets", perf.MulticastRcvPackets: "multicast_rcv_packets",
}

// sysfsCounters returns the files of the port's counters folder. Port 0 of a
// planarized adapter is its aggregated port. Like the kernel, it takes the
// errors from PortCounters whatever the node supports, and on a plane those of
// the whole port.
func (p *Port) sysfsCounters() map[string]uint64 {
	n := p.node
	files := map[string]uint64{}
	show := func(which perf.Set, first, last uint8) {
		narrow, extended := n.counterAttributes(first, last)
		counters := perf.NewCounters(n.perfCapabilities()&^perf.CapExtendedErrors|perf.CapXmitWait, &narrow, &extended)
		for c := range counters.All() {
			if name, ok := sysfsCounterNames[c]; ok && which.Has(c) {
				files[name] = counters.Words(c)
			}
		}
	}
	switch {
	case !n.planarized:
		show(perf.AllCounters, p.number, p.number)
	case p.number == 0:
		show(perf.AllCounters, 0, n.info.NumPorts)
	default:
		show(perf.ErrorCounters, 0, n.info.NumPorts)
		show(perf.TrafficCounters, p.number, p.number)
	}
	return files
}
