package main

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
)

// planeCounters are the counters exported for each plane of a host. All 22 would be
// 88 series a host, and the switch's end of the link has them.
var planeCounters = []perf.Counter{
	perf.XmitBytes, perf.RcvBytes, perf.SymbolErrors, perf.RcvErrors, perf.XmitDiscards, perf.LinkDowned,
}

// A link is the physical layer of a port.
type link struct {
	*mlx.Link
	node   *discover.Node
	labels labels
}

func writePhysical(w *writer, e *health.Evidence) {
	links := make([]link, len(e.Links))
	for i, r := range e.Links {
		links[i] = link{r.Link, r.Node, portLabels(r.ID())}
	}
	writeErrorRates(w, links)
	writePlaneCounters(w, links)
	writeModules(w, slices.DeleteFunc(links, func(l link) bool { return l.Module == nil }))
	writeChassis(w, e.Chassis)
}

func writeErrorRates(w *writer, links []link) {
	ratio := func(name, help string, of func(link) mlx.BER) {
		w.gauge(name, help)
		for _, l := range links {
			if ber := of(l); ber.Known {
				w.sample(ber.Rate, l.labels)
			}
		}
	}
	ratio("port_raw_bit_error_ratio", "The share of received bits that were wrong before correction.",
		func(l link) mlx.BER { return l.RawBER })
	ratio("port_effective_bit_error_ratio", "The share of received bits that were wrong after correction.",
		func(l link) mlx.BER { return l.EffectiveBER })
	ratio("port_bit_error_ratio", "The share of received bits that were wrong and reached packets.", link.BER)
}

func writePlaneCounters(w *writer, links []link) {
	for _, counter := range planeCounters {
		w.counter("plane_"+counterNames[counter]+"_total", "The "+counter.String()+" of one plane of a host.")
		for _, l := range links {
			if count, ok := l.Counters[counter]; ok {
				w.sample(float64(count), nodeLabel(l.node), numberLabel("plane", l.Number))
			}
		}
	}
}

func writeModules(w *writer, links []link) {
	lowest := func(name, help string, of func(*mlx.Module) mlx.Gauge) {
		w.gauge(name, help)
		for _, l := range links {
			if values := of(l.Module).Values; len(values) > 0 {
				w.sample(slices.Min(values), l.labels)
			}
		}
	}
	lowest("module_temperature_celsius", "The temperature of a port's module.",
		func(m *mlx.Module) mlx.Gauge { return m.Celsius })
	lowest("module_receive_power_dbm", "The light that the weakest lane of a port receives.",
		func(m *mlx.Module) mlx.Gauge { return m.RxDBm })
	lowest("module_transmit_power_dbm", "The light that the weakest lane of a port sends.",
		func(m *mlx.Module) mlx.Gauge { return m.TxDBm })
}

func writeChassis(w *writer, readings []health.ChassisReading) {
	w.gauge("node_firmware_info", "A node's firmware, and the PSID of its board.")
	for _, r := range readings {
		w.sample(1, nodeLabel(r.Node), label("psid", r.Chassis.PSID.String()), label("version", r.Chassis.Firmware.String()))
	}
	w.gauge("chassis_temperature_celsius", "A temperature in a node. Sensor 0 is the chip's.")
	for _, r := range readings {
		for _, s := range r.Chassis.Sensors {
			w.sample(s.Celsius, nodeLabel(r.Node), label("name", s.Name), numberLabel("sensor", s.Number))
		}
	}
	w.gauge("chassis_fan_rpm", "The speed of a fan.")
	for _, r := range readings {
		for _, f := range r.Chassis.Fans {
			w.sample(float64(f.RPM), numberLabel("fan", f.Number), nodeLabel(r.Node))
		}
	}
}
