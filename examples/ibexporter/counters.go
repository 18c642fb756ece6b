package main

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad/perf"
)

// A port's counters stay exported for this long after it last had a link, so that
// those of a link that has failed can be seen.
const retention = 24 * time.Hour

var counterNames = map[perf.Counter]string{
	perf.SymbolErrors:                 "symbol_errors",
	perf.LinkErrorRecoveries:          "link_error_recoveries",
	perf.LinkDowned:                   "link_downed",
	perf.RcvErrors:                    "receive_errors",
	perf.RcvRemotePhysicalErrors:      "receive_remote_physical_errors",
	perf.RcvSwitchRelayErrors:         "receive_switch_relay_errors",
	perf.XmitDiscards:                 "transmit_discards",
	perf.XmitConstraintErrors:         "transmit_constraint_errors",
	perf.RcvConstraintErrors:          "receive_constraint_errors",
	perf.LocalLinkIntegrityErrors:     "local_link_integrity_errors",
	perf.ExcessiveBufferOverrunErrors: "excessive_buffer_overruns",
	perf.VL15Dropped:                  "vl15_dropped",
	perf.XmitWait:                     "transmit_wait_ticks",
	perf.QP1Dropped:                   "qp1_dropped",
	perf.XmitBytes:                    "transmit_bytes",
	perf.RcvBytes:                     "receive_bytes",
	perf.XmitPackets:                  "transmit_packets",
	perf.RcvPackets:                   "receive_packets",
	perf.UnicastXmitPackets:           "transmit_unicast_packets",
	perf.UnicastRcvPackets:            "receive_unicast_packets",
	perf.MulticastXmitPackets:         "transmit_multicast_packets",
	perf.MulticastRcvPackets:          "receive_multicast_packets",
}

// counters holds the totals of the ports that are in use.
type counters struct {
	totals health.Totals
	linked map[discover.PortID]time.Time // when a poll last found the port not down
}

// inUse reports whether a port has a link, or has had one of late.
func (c *counters) inUse(p *discover.Port) bool { return !p.IsDown() || !c.linked[p.ID()].IsZero() }

// add takes in the sweep of a poll.
func (c *counters) add(swept *health.Result, started time.Time) {
	if c.linked == nil {
		c.linked = map[discover.PortID]time.Time{}
	}
	for r := range swept.Readings() {
		if !r.Port.IsDown() {
			c.linked[r.ID] = started
		}
	}
	oldest := started.Add(-retention)
	maps.DeleteFunc(c.linked, func(_ discover.PortID, last time.Time) bool { return last.Before(oldest) })
	c.totals.Add(swept)
	c.totals.Forget(oldest)
}

// write writes the totals. Those that were not read since the poll started stay, so
// that rate() sees no false reset, and port_stale marks them.
func (c *counters) write(w *writer, started time.Time) {
	type port struct {
		labels labels
		totals perf.Counters
	}
	byID := func(a, b discover.PortID) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Number, b.Number))
	}
	ports := make([]port, 0, len(c.linked))
	for _, id := range slices.SortedFunc(maps.Keys(c.linked), byID) {
		if totals, ok := c.totals.Get(id); ok {
			ports = append(ports, port{portLabels(id), totals})
		}
	}

	saturated := map[perf.Counter][]labels{}
	for counter := range perf.AllCounters.All() {
		w.counter("port_"+counterNames[counter]+"_total", "The port's "+counter.String()+", carried over resets.")
		for i := range ports {
			v := ports[i].totals.Get(counter)
			if v.Present {
				w.sample(float64(v.Count), ports[i].labels)
			}
			if v.Saturated {
				saturated[counter] = append(saturated[counter], ports[i].labels)
			}
		}
	}
	w.gauge("port_saturated", "A counter that has stopped at its maximum.")
	for counter := range perf.AllCounters.All() {
		for _, port := range saturated[counter] {
			w.sample(1, port, label("name", counter.String()))
		}
	}
	w.gauge("port_read_timestamp_seconds", "When a port's counters were last read.")
	for i := range ports {
		w.sample(float64(ports[i].totals.Time.Unix()), ports[i].labels)
	}
	w.gauge("port_stale", "A port whose counters the last poll did not read, so that they do not rise.")
	for i := range ports {
		if ports[i].totals.Time.Before(started) {
			w.sample(1, ports[i].labels)
		}
	}
}
