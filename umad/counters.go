package umad

import (
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

// A Counter is one reading of a counter in sysfs. The zero Counter, which is
// what a map gives for a name that it lacks, is absent.
type Counter struct {
	Count uint64
	// Present means that Count was read. Otherwise it is zero, and says nothing.
	Present bool
	// Saturated means that the counter has stopped at its maximum, so Count is
	// only a lower bound.
	Saturated bool
	// Err says why the counter is absent.
	Err error
}

// Counters returns the standard counters of p by their names in sysfs, such as
// "link_downed". The exceptions are port_xmit_data and port_rcv_data, which
// count four-byte words there: they are "port_xmit_bytes" and "port_rcv_bytes"
// here. Where a driver offers a 64-bit form beside the 32-bit one, it is used.
//
// Each counter costs a query to the device; see [Host.ManagesNVLink] for devices
// to leave out. Nothing is reset. Every standard counter is in the map, with an
// Err if the driver lacks it, as it lacks all when seen from another network
// namespace. One that exists and could not be read is also a hole in a
// [*PartialError]. For rates, totals and thresholds, use perf.ReadLocal.
func (h *Host) Counters(p Port) (map[string]Counter, error) {
	counters, err := h.readCounters(p, "counters")
	if err != nil {
		return nil, err
	}
	_, isWide := counters["unicast_xmit_packets"]
	for name, bits := range standardCounters(isWide) {
		c, listed := counters[name]
		if !listed {
			c.Err = &fs.PathError{Op: "open", Path: path.Join(p.dir(), "counters", name), Err: fs.ErrNotExist}
		}
		c.Saturated = c.Count == 1<<bits-1
		counters[name] = c
	}
	wide, err := h.readCounters(p, "counters_ext")
	if err != nil {
		return nil, err
	}
	for name, c := range wide {
		name = strings.TrimSuffix(name, "_64")
		if strings.Contains(name, "cast_") {
			name = strings.TrimPrefix(name, "port_")
		}
		// The narrow form must not stand in for one that failed: it would look like a reset.
		if narrow, listed := counters[name]; !isLacking(c.Err) || !listed || isLacking(narrow.Err) {
			counters[name] = c
		}
	}
	for _, stem := range []string{"port_xmit_", "port_rcv_"} {
		c := counters[stem+"data"]
		if c.Count > math.MaxUint64/4 {
			c.Count, c.Saturated = math.MaxUint64, true
		} else {
			c.Count *= 4
		}
		delete(counters, stem+"data")
		counters[stem+"bytes"] = c
	}
	return counters, counterHoles(p, counters)
}

// HardwareCounters returns the driver's own counters of p, by their names in
// sysfs. Their units and widths are the driver's, so none is marked saturated.
// One that could not be read is a hole in a [*PartialError].
func (h *Host) HardwareCounters(p Port) (map[string]Counter, error) {
	counters, err := h.readCounters(p, "hw_counters")
	if err != nil {
		return nil, err
	}
	delete(counters, "lifespan") // a setting: how long the kernel caches them
	return counters, counterHoles(p, counters)
}

func counterHoles(p Port, counters map[string]Counter) error {
	var holes []Hole
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		if err := counters[name].Err; err != nil && !isLacking(err) {
			holes = append(holes, Hole{What: name, Err: err})
		}
	}
	return Partial(fmt.Sprintf("reading of the counters of %v", p), holes...)
}

func (h *Host) readCounters(p Port, dir string) (map[string]Counter, error) {
	names, err := h.listPort(p, dir)
	if err != nil {
		return nil, err
	}
	counters := make(map[string]Counter, len(names))
	for _, name := range names {
		v, err := readFile(h.sysfs(), path.Join(p.dir(), dir, name), number[uint64])
		counters[name] = Counter{Count: v, Present: err == nil, Err: err}
	}
	return counters, nil
}

// standardCounters returns the names that the kernel gives the standard counters,
// and the width at which each stops. The traffic counters are known to be wide
// where the unicast ones are listed. Elsewhere they may be too, but a wide one is
// all but never read at exactly the narrow maximum.
func standardCounters(isWide bool) map[string]int {
	traffic := 32
	if isWide {
		traffic = 64
	}
	return map[string]int{
		"local_link_integrity_errors": 4, "excessive_buffer_overrun_errors": 4,
		"link_error_recovery": 8, "link_downed": 8, "port_xmit_constraint_errors": 8, "port_rcv_constraint_errors": 8,
		"symbol_error": 16, "port_rcv_errors": 16, "port_rcv_remote_physical_errors": 16,
		"port_rcv_switch_relay_errors": 16, "port_xmit_discards": 16, "VL15_dropped": 16,
		"port_xmit_wait": 32,
		"port_xmit_data": traffic, "port_rcv_data": traffic, "port_xmit_packets": traffic, "port_rcv_packets": traffic,
		"unicast_xmit_packets": 64, "unicast_rcv_packets": 64, "multicast_xmit_packets": 64, "multicast_rcv_packets": 64,
	}
}
