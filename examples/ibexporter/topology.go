package main

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
)

const bytesPerGbit = 1e9 / 8

// writeTopology writes what f holds, which may be nil.
func writeTopology(w *writer, f *discover.Fabric, names topofile.NameMap) {
	if f == nil {
		return
	}
	w.gauge("node_info", "A node's type, and its description or its name in the node-name map.")
	for n := range f.Nodes() {
		description := n.Description
		if _, mapped := names[n.GUID]; mapped {
			description = names.Name(n.GUID, "")
		}
		w.sample(1, label("description", description), nodeLabel(n), label("type", n.Type.String()))
	}
	writePorts(w, f)
	writePlanes(w, f)
}

func writePorts(w *writer, f *discover.Fabric) {
	type port struct {
		*discover.Port
		labels labels
	}
	var ports []port
	for p := range f.Ports() {
		if p.Number != 0 {
			ports = append(ports, port{p, portLabels(p.ID())})
		}
	}
	w.gauge("link_info", "The far end and the rate of a port's link.")
	for _, p := range ports {
		if p.Peer != nil {
			w.sample(1, nodeLabel(p.Node), guidLabel("peer_guid", p.Peer.Node.GUID), numberLabel("peer_port", p.Peer.Number),
				numberLabel("port", p.Number), label("rate", p.Rate().String()))
		}
	}
	w.gauge("port_rate_bytes_per_second", "The data rate of a link that is up, each way.")
	for _, p := range ports {
		if rate := p.Rate(); rate.IsValid() {
			w.sample(rate.DataGbps()*bytesPerGbit, p.labels)
		}
	}
	ports = slices.DeleteFunc(ports, func(p port) bool { return !p.Known.Has(discover.KnownState) })
	w.gauge("port_state", "A port's logical state: 1 Down, 2 Init, 3 Armed, 4 Active.")
	for _, p := range ports {
		w.sample(float64(p.Info.PortState), p.labels)
	}
	w.gauge("port_physical_state", "A port's physical state: 1 Sleep, 2 Polling, 3 Disabled, 4 Training, 5 LinkUp, 6 Recovery, 7 Test.")
	for _, p := range ports {
		w.sample(float64(p.Info.PortPhysicalState), p.labels)
	}
}

func writePlanes(w *writer, f *discover.Fabric) {
	type host struct {
		discover.AggregatePort
		guid         labels
		down, unseen []uint8
	}
	var hosts []host
	for a := range f.AggregatePorts() {
		hosts = append(hosts, host{a, nodeLabel(a.Node), a.Missing(), a.Unseen()})
	}
	w.gauge("plane_up", "Whether a plane of a planarized host has a link.")
	for _, h := range hosts {
		for i := range h.Planes {
			if plane := uint8(i + 1); !slices.Contains(h.unseen, plane) {
				w.sample(number(!slices.Contains(h.down, plane)), h.guid, numberLabel("plane", plane))
			}
		}
	}
	w.gauge("plane_unseen", "A plane of a host that could not be read. It may be up or down.")
	for _, h := range hosts {
		for _, plane := range h.unseen {
			w.sample(1, h.guid, numberLabel("plane", plane))
		}
	}
	w.gauge("aggregate_rate_bytes_per_second", "The data rate of all the planes of a host that are up.")
	for _, h := range hosts {
		if len(h.unseen) == 0 {
			w.sample(h.DataGbps()*bytesPerGbit, h.guid)
		}
	}
}
