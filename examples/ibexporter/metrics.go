package main

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/perf"
)

const bytesPerGbit = 1e9 / 8

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("infiniband_"+name, help, labels, nil)
}

// A port is named by its node's GUID and its number, which outlast LIDs and
// descriptions. Join with the _info metrics for the rest.
var (
	up        = desc("up", "Whether the last poll reached the fabric beyond the local node.")
	complete  = desc("poll_complete", "Whether the last poll read every node and every counter.")
	holes     = desc("poll_holes", "How many things the last poll could not read.", "stage")
	pollTime  = desc("poll_timestamp_seconds", "When the last poll started.")
	pollTook  = desc("poll_duration_seconds", "How long the last poll took.")
	nodeInfo  = desc("node_info", "A node's type and description.", "guid", "type", "description")
	linkInfo  = desc("link_info", "The far end and the rate of a port's link.", "guid", "port", "peer_guid", "peer_port", "rate")
	portState = desc("port_state", "A port's logical state: 1 Down, 2 Init, 3 Armed, 4 Active.", "guid", "port")
	portRate  = desc("port_rate_bytes_per_second", "The data rate of a link that is up, each way.", "guid", "port")
	planeUp   = desc("plane_up", "Whether a plane of a planarized host has a link.", "guid", "plane")
	unseen    = desc("plane_unseen", "A plane of a host that the last poll could not read. It may be up or down.", "guid", "plane")
	hostRate  = desc("aggregate_rate_bytes_per_second", "The data rate of all the planes of a host that are up.", "guid")
	finding   = desc("findings", "Faults of links, planes and addresses, and nodes that do not answer.", "kind", "guid", "port", "plane")
	readTime  = desc("port_read_timestamp_seconds", "When a port's counters were last read.", "guid", "port")
	stale     = desc("port_stale", "A port whose counters the last poll did not read, so that they do not rise.", "guid", "port")
	saturated = desc("port_saturated", "A counter that has stopped at its maximum.", "guid", "port", "name")
)

var counters = func() map[perf.Counter]*prometheus.Desc {
	descs := make(map[perf.Counter]*prometheus.Desc)
	for c, name := range map[perf.Counter]string{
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
	} {
		descs[c] = desc("port_"+name+"_total", "The port's "+c.String()+", carried over resets.", "guid", "port")
	}
	return descs
}()

// Describe sends nothing: which metrics there are depends on the fabric.
func (*exporter) Describe(chan<- *prometheus.Desc) {}

// Collect reports the last poll. States are left out when it failed, since they
// would be stale. Counters stay, so that rate() sees no false reset, and
// port_stale marks them.
func (e *exporter) Collect(ch chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	out := output(ch)
	out.gauge(up, number(e.last.reached()))
	out.gauge(complete, number(e.last.complete))
	if !e.last.started.IsZero() {
		out.gauge(pollTime, float64(e.last.started.Unix()))
		out.gauge(pollTook, e.last.took.Seconds())
		out.gauge(holes, float64(e.last.scanHoles), "scan")
		out.gauge(holes, float64(e.last.counterHoles), "counters")
	}
	if f := e.last.fabric; f != nil {
		out.links(f)
		out.planes(f)
		out.findings(&e.last)
	}
	for id, totals := range e.totals.All() {
		guid, port := id.Node.String(), label(id.Number)
		out.gauge(readTime, float64(totals.Time.Unix()), guid, port)
		if totals.Time.Before(e.last.started) {
			out.gauge(stale, 1, guid, port)
		}
		for c, v := range totals.All() {
			ch <- prometheus.MustNewConstMetric(counters[c], prometheus.CounterValue, float64(v.Count), guid, port)
			if v.Saturated {
				out.gauge(saturated, 1, guid, port, c.String())
			}
		}
	}
}

type output chan<- prometheus.Metric

func (out output) gauge(d *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
}

func (out output) links(f *discover.Fabric) {
	for n := range f.Nodes() {
		guid := n.GUID.String()
		out.gauge(nodeInfo, 1, guid, n.Type.String(), n.Description)
		for p := range n.Ports() {
			if p.Number == 0 {
				continue
			}
			port := label(p.Number)
			if p.Known.Has(discover.KnownState) {
				out.gauge(portState, float64(p.Info.PortState), guid, port)
			}
			if p.Rate().IsValid() {
				out.gauge(portRate, p.Rate().DataGbps()*bytesPerGbit, guid, port)
			}
			if p.Peer != nil {
				out.gauge(linkInfo, 1, guid, port, p.Peer.Node.GUID.String(), label(p.Peer.Number), p.Rate().String())
			}
		}
	}
}

func (out output) planes(f *discover.Fabric) {
	for host := range f.AggregatePorts() {
		guid := host.Node.GUID.String()
		down, unknown := host.Missing(), host.Unseen()
		for i := range host.Planes {
			if plane := uint8(i + 1); slices.Contains(unknown, plane) {
				out.gauge(unseen, 1, guid, label(plane))
			} else {
				out.gauge(planeUp, number(!slices.Contains(down, plane)), guid, label(plane))
			}
		}
		if len(unknown) == 0 {
			out.gauge(hostRate, host.DataGbps()*bytesPerGbit, guid)
		}
	}
}

func (out output) findings(p *poll) {
	counts := make(map[[4]string]float64)
	for _, f := range p.findings {
		labels := [4]string{f.Kind.String()}
		if f.Node != nil {
			labels[1] = f.Node.GUID.String()
		}
		if f.Port != nil {
			labels[2] = label(f.Port.Number)
		}
		if f.Plane != 0 {
			labels[3] = label(f.Plane)
		}
		counts[labels]++
	}
	for labels, n := range counts {
		out.gauge(finding, n, labels[:]...)
	}
}

func label(n uint8) string { return strconv.Itoa(int(n)) }

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
