package topofile

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// databaseReadings is the part of a [database] that is not in the fabric. Its
// problems leave the fabric whole.
type databaseReadings struct {
	managers      map[discover.PortID]health.Manager
	totals, rises counterRows
	pause         time.Duration // in which they rose
	chassis       map[umad.GUID]*mlx.Node

	managerProblems, counterProblems, firmwareProblems, sensorProblems problems
}

func (d *database) takeManager(r *row) {
	id, ok := d.port(r, "NodeGUID", "PortNumber")
	if !ok {
		return
	}
	var m health.Manager
	if !number(r, "SmState", 4, &m.State) || !number(r, "Priority", 4, &m.Priority) {
		r.refuse("it lacks SmState or Priority")
		return
	}
	number(r, "ActCount", 32, &m.Activity)
	if d.managers == nil {
		d.managers = map[discover.PortID]health.Manager{}
	}
	if d.graph.Node(id.Node).IsSwitch() {
		id.Number = 0
	}
	d.managers[id] = m
}

// counterColumns names the narrow and the 64-bit form of each counter.
var counterColumns = [...][2]string{
	perf.SymbolErrors:                 {"SymbolErrorCounter", "SymbolErrorCounterExt"},
	perf.LinkErrorRecoveries:          {"LinkErrorRecoveryCounter", "LinkErrorRecoveryCounterExt"},
	perf.LinkDowned:                   {"LinkDownedCounter", "LinkDownedCounterExt"},
	perf.RcvErrors:                    {"PortRcvErrors", "PortRcvErrorsExt"},
	perf.RcvRemotePhysicalErrors:      {"PortRcvRemotePhysicalErrors", "PortRcvRemotePhysicalErrorsExt"},
	perf.RcvSwitchRelayErrors:         {"PortRcvSwitchRelayErrors", "PortRcvSwitchRelayErrorsExt"},
	perf.XmitDiscards:                 {"PortXmitDiscards", "PortXmitDiscardsExt"},
	perf.XmitConstraintErrors:         {"PortXmitConstraintErrors", "PortXmitConstraintErrorsExt"},
	perf.RcvConstraintErrors:          {"PortRcvConstraintErrors", "PortRcvConstraintErrorsExt"},
	perf.LocalLinkIntegrityErrors:     {"LocalLinkIntegrityErrors", "LocalLinkIntegrityErrorsExt"},
	perf.ExcessiveBufferOverrunErrors: {"ExcessiveBufferOverrunErrors", "ExcessiveBufferOverrunErrorsExt"},
	perf.VL15Dropped:                  {"VL15Dropped", "VL15DroppedExt"},
	perf.XmitWait:                     {"PortXmitWait", "PortXmitWaitExt"},
	perf.QP1Dropped:                   {"QP1Dropped", "QP1DroppedExt"},
	perf.XmitBytes:                    {"PortXmitData", "PortXmitDataExtended"},
	perf.RcvBytes:                     {"PortRcvData", "PortRcvDataExtended"},
	perf.XmitPackets:                  {"PortXmitPkts", "PortXmitPktsExtended"},
	perf.RcvPackets:                   {"PortRcvPkts", "PortRcvPktsExtended"},
	perf.UnicastXmitPackets:           {1: "PortUniCastXmitPkts"},
	perf.UnicastRcvPackets:            {1: "PortUniCastRcvPkts"},
	perf.MulticastXmitPackets:         {1: "PortMultiCastXmitPkts"},
	perf.MulticastRcvPackets:          {1: "PortMultiCastRcvPkts"},
}

// A counterRow holds the two forms of a port's counters, as in counterColumns.
type counterRow [2]struct {
	present perf.Set
	counts  [len(counterColumns)]uint64
}

// counterRows holds PM_INFO or PM_DELTA.
type counterRows map[discover.PortID]*counterRow

func (rows *counterRows) taker(d *database) func(*row) {
	*rows = counterRows{}
	return func(r *row) {
		id, ok := d.port(r, "NodeGUID", "PortNumber")
		if !ok {
			return
		}
		if (*rows)[id] != nil {
			r.refuse("its port has an earlier row")
			return
		}
		forms := new(counterRow)
		for c, columns := range counterColumns {
			for form, column := range columns {
				if column != "" && number(r, column, 64, &forms[form].counts[c]) {
					forms[form].present |= perf.SetOf(perf.Counter(c))
				}
			}
		}
		if forms[0].present|forms[1].present == 0 {
			r.refuse("it has no counter")
			return
		}
		(*rows)[id] = forms
	}
}

// readings returns a port's counters after and before their rise, which may be nil.
func (total *counterRow) readings(rise *counterRow) (now, earlier perf.Counters) {
	after := [2]map[perf.Counter]uint64{{}, {}}
	before := [2]map[perf.Counter]uint64{{}, {}}
	for form := range total {
		for c := range total[form].present.All() {
			count := total[form].counts[c]
			if rise != nil && rise[form].present.Has(c) {
				count = max(count, rise[form].counts[c])
				before[form][c] = count - rise[form].counts[c]
			}
			after[form][c] = count
		}
	}
	return perf.CountersFrom(after[0], after[1]), perf.CountersFrom(before[0], before[1])
}

// device returns the inventory of the row's node, or nil if the row is refused.
func (d *database) device(r *row) *mlx.Node {
	n := d.node(r, "NodeGUID")
	if n == nil {
		return nil
	}
	if d.chassis == nil {
		d.chassis = map[umad.GUID]*mlx.Node{}
	}
	if d.chassis[n.GUID] == nil {
		d.chassis[n.GUID] = &mlx.Node{DeviceID: n.Info.DeviceID}
	}
	return d.chassis[n.GUID]
}

func (d *database) takeFirmware(r *row) {
	device := d.device(r)
	if device == nil {
		return
	}
	// Recent devices have only the extended version, and old ones only the other.
	for _, prefix := range [...]string{"FWInfo_Extended_", "FWInfo_"} {
		var v mlx.Version
		whole := r.has(func() {
			number(r, prefix+"Major", 32, &v.Major)
			number(r, prefix+"Minor", 32, &v.Minor)
			number(r, prefix+"SubMinor", 32, &v.SubMinor)
		})
		if whole && v != (mlx.Version{}) {
			device.Firmware = v
			break
		}
	}
	psid, _ := r.text("FWInfo_PSID")
	copy(device.PSID[:], psid)
	var seconds uint32
	number(r, "HWInfo_UpTime", 32, &seconds)
	device.Uptime = time.Duration(seconds) * time.Second
}

func (d *database) takeTemperature(r *row) {
	device := d.device(r)
	if device == nil {
		return
	}
	cell, ok := r.text("CurrentTemperature")
	if !ok || cell == "" || cell == "-1" {
		return
	}
	celsius, err := strconv.ParseInt(cell, 10, 16)
	if err != nil {
		r.refuse("CurrentTemperature is not a number of degrees")
		return
	}
	device.Sensors = []mlx.Sensor{{Celsius: float64(celsius)}}
}

// evidence joins the readings to the fabric.
func (d *database) evidence(f *discover.Fabric) *health.Evidence {
	e := &health.Evidence{Fabric: f, Labels: d.labels, Coverage: map[health.Topic]health.Coverage{}}
	e.Coverage[health.TopicManagers] = d.addManagers(e)
	e.Coverage[health.TopicCounters] = d.addCounters(e)
	e.Coverage[health.TopicFirmware], e.Coverage[health.TopicSensors] = d.addChassis(e)
	return e
}

func (d *database) addManagers(e *health.Evidence) health.Coverage {
	c := health.Coverage{Holes: d.managerProblems.holes()}
	if _, begun := d.whole["SM_INFO"]; !begun {
		return c
	}
	managers := []health.Manager{}
	for p := range e.Fabric.Ports() {
		m, ok := d.managers[p.ID()]
		if !ok {
			continue
		}
		m.Port, m.LID = p, p.LID()
		isPlaneOf := func(other health.Manager) bool { return other.Port.Node == p.Node && p.Node.Planarized() }
		if !slices.ContainsFunc(managers, isPlaneOf) {
			managers = append(managers, m)
		}
	}
	// That there is no master is a claim, which only a whole file can make.
	hasMaster := slices.ContainsFunc(managers, func(m health.Manager) bool { return m.State == mad.SMMaster })
	if hasMaster || c.Holes == nil && e.Fabric.Err() == nil && len(managers) == len(d.managers) {
		e.Managers = managers
	} else {
		c.Holes = append(c.Holes, discover.Hole{What: "subnet managers", Err: Problem{Reason: "what can be read of the file names no master"}})
	}
	return c
}

func (d *database) addCounters(e *health.Evidence) health.Coverage {
	c := health.Coverage{Holes: d.counterProblems.holes()}
	if len(d.totals) == 0 {
		return c
	}
	e.Counters = health.Counters{}
	if len(d.rises) > 0 {
		e.Earlier = health.Counters{}
	}
	for n := range e.Fabric.Nodes() {
		for p := range n.Ports() {
			d.addPortCounters(e, p)
		}
		for p := range n.Ports() {
			if p.Peer == nil || n.IsAggregation() || p.Peer.Node.IsAggregation() {
				continue
			}
			hole := discover.Hole{Node: n, Port: p, What: "counters"}
			if _, ok := e.Counters[counterID(p)]; !ok {
				hole.Err = Problem{Reason: "PM_INFO has no row for the port"}
			} else if _, ok := e.Earlier[counterID(p)]; !ok && e.Earlier != nil {
				hole.Err = Problem{Reason: "PM_DELTA has no row for the port"}
			}
			if hole.Err != nil {
				c.Holes = append(c.Holes, hole)
			}
			if n.Planarized() {
				break
			}
		}
	}
	return c
}

// addPortCounters adds the rows of p. Those of a host's planes are added up.
func (d *database) addPortCounters(e *health.Evidence, p *discover.Port) {
	total, rise := d.totals[p.ID()], d.rises[p.ID()]
	if total == nil {
		return
	}
	id := counterID(p)
	now, earlier := total.readings(rise)
	if others, ok := e.Counters[id]; ok {
		now, earlier = perf.Sum(others, now), perf.Sum(e.Earlier[id], earlier)
	}
	if start := e.Fabric.Time; !start.IsZero() {
		earlier.Time, now.Time = start, start.Add(d.pause)
	}
	e.Counters[id] = now
	if rise != nil {
		e.Earlier[id] = earlier
	} else {
		delete(e.Earlier, id)
	}
}

func counterID(p *discover.Port) health.PortID {
	if p.Node.Planarized() {
		return health.PortID{Node: p.Node.GUID, Number: 1}
	}
	return p.ID()
}

func (d *database) addChassis(e *health.Evidence) (firmware, sensors health.Coverage) {
	firmware.Holes, sensors.Holes = d.firmwareProblems.holes(), d.sensorProblems.holes()
	if d.chassis == nil {
		return firmware, sensors
	}
	unversioned := 0
	for n := range e.Fabric.Nodes() {
		device := d.chassis[n.GUID]
		if device != nil {
			if device.Sensors == nil {
				device.Lacks = []string{"temperatures"}
			}
			e.Chassis = append(e.Chassis, health.ChassisReading{Node: n, Chassis: *device})
		}
		if (device == nil || device.Firmware == mlx.Version{}) && !n.IsAggregation() {
			unversioned++
		}
	}
	if unversioned > 0 {
		firmware.Unchecked = []discover.Hole{{What: "firmware", Err: passedOver(fmt.Sprintf("the file has none for %d nodes", unversioned))}}
	}
	sensors.Unchecked = []discover.Hole{{What: "temperatures and fans", Err: passedOver("the file gives no limits for them")}}
	return firmware, sensors
}
