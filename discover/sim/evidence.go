package sim

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
)

// This file loads what evidence holds beside its fabric.

// evidenceOf returns any topology as evidence. Only a fat tree can fail.
func evidenceOf[T Topology](topology T) (*health.Evidence, error) {
	switch t := any(topology).(type) {
	case *health.Evidence:
		return t, nil
	case *discover.Fabric:
		return &health.Evidence{Fabric: t}, nil
	}
	f, err := any(topology).(FatTree).build()
	return &health.Evidence{Fabric: f}, err
}

// port returns nil for a port that the topology does not have.
func (m madeNodes) port(id discover.PortID) *Port {
	if n := m[id.Node]; n != nil {
		return n.port(id.Number)
	}
	return nil
}

func (m madeNodes) loadCounters(counters health.Counters) {
	for id, reading := range counters {
		p := m.port(id)
		if p == nil {
			continue
		}
		if p.node.perf == nil {
			p.node.ownPerfState().caps &= perf.CapAllPortSelect
		}
		p.node.perf.caps |= capabilitiesFor(reading)
		forms := p.ownCounters()
		for c, value := range reading.All() {
			forms.narrow[c], forms.extended[c] = reading.Words(c), reading.Words(c)
			if value.Saturated && p.node.sw == nil {
				forms.extended[c] = 0 // the adapter counts it in the narrow form alone
			}
		}
		for c := range reading.Invalid().All() {
			given := reading.PortCountersExtended()
			data := make([]byte, given.Spec().Size)
			given.Encode(data)
			forms.narrow[c], forms.extended[c] = math.MaxUint32, binary.BigEndian.Uint64(data[extendedOffset(c):])
		}
	}
}

// capabilitiesFor returns those of a node that gives such a reading.
func capabilitiesFor(reading perf.Counters) (caps perf.Capabilities) {
	wide := reading.Extended() | reading.Invalid()
	for capability, has := range map[perf.Capabilities]bool{
		perf.CapExtendedWidth:       wide.Has(perf.UnicastXmitPackets),
		perf.CapExtendedWidthNoIETF: wide.Has(perf.XmitBytes) && !wide.Has(perf.UnicastXmitPackets),
		perf.CapExtendedErrors:      wide&perf.ErrorCounters != 0,
		perf.CapXmitWait:            reading.Get(perf.XmitWait).Present,
		perf.CapQP1Dropped:          reading.Get(perf.QP1Dropped).Present,
	} {
		if has {
			caps |= capability
		}
	}
	return caps
}

func (m madeNodes) loadChassis(readings []health.ChassisReading) {
	for _, r := range readings {
		n := m[r.Node.GUID]
		if n == nil {
			continue
		}
		state := n.ownVendor()
		state.version, state.psid = r.Chassis.Firmware, r.Chassis.PSID
		state.sensors = slices.Clone(r.Chassis.Sensors)
	}
}

// firmware returns the version and the PSID that the node reports.
func (n *Node) firmware() (version mlx.Version, psid mlx.PSID) {
	if state := n.vendor(); state.version != version {
		return state.version, state.psid
	}
	copy(psid[:], "SIM_0000000001")
	return mlx.Version{Major: 1}, psid
}

// loadManagers replaces the managers that the topology implies, unless nil is given.
func (f *Fabric) loadManagers(m madeNodes, managers []health.Manager) {
	beyond := func(sm health.Manager) bool { return sm.Port == nil && sm.State == mad.SMMaster }
	if managers == nil || slices.ContainsFunc(managers, beyond) {
		return
	}
	f.stopManagers()
	for _, sm := range managers {
		if sm.Port == nil {
			continue
		}
		if p := m.port(sm.Port.ID()); p != nil {
			f.addManager(p.end(), sm.State, sm.Priority)
			p.manager().info.ActCount = sm.Activity
		}
	}
}
