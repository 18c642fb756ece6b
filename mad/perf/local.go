package perf

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// localNames are the counters' names in [umad.Host.Counters]. Sysfs has no QP1Dropped.
var localNames = [numCounters]string{
	SymbolErrors: "symbol_error", LinkErrorRecoveries: "link_error_recovery", LinkDowned: "link_downed",
	RcvErrors: "port_rcv_errors", RcvRemotePhysicalErrors: "port_rcv_remote_physical_errors",
	RcvSwitchRelayErrors: "port_rcv_switch_relay_errors", XmitDiscards: "port_xmit_discards",
	XmitConstraintErrors: "port_xmit_constraint_errors", RcvConstraintErrors: "port_rcv_constraint_errors",
	LocalLinkIntegrityErrors: "local_link_integrity_errors", ExcessiveBufferOverrunErrors: "excessive_buffer_overrun_errors",
	VL15Dropped: "VL15_dropped", XmitWait: "port_xmit_wait",
	XmitBytes: "port_xmit_bytes", RcvBytes: "port_rcv_bytes", XmitPackets: "port_xmit_packets", RcvPackets: "port_rcv_packets",
	UnicastXmitPackets: "unicast_xmit_packets", UnicastRcvPackets: "unicast_rcv_packets",
	MulticastXmitPackets: "multicast_xmit_packets", MulticastRcvPackets: "multicast_rcv_packets",
}

// ReadLocal reads the counters of a local port from sysfs. That needs no privilege,
// and sends nothing into the fabric. A nil host is this machine.
//
// The kernel gives the error counters and XmitWait in their narrow form, so they
// saturate. A counter that the driver lacks is absent, as QP1Dropped always is. One
// that could not be read is also a hole in a [*umad.PartialError]. If there is no
// counter at all, the error is not partial.
//
// The ports of an SMI device count their own plane's traffic, but on Linux 6.12
// each repeats the errors of the whole port, so do not add those up.
func ReadLocal(host *umad.Host, port umad.Port) (Counters, error) {
	files, err := host.Counters(port)
	if err != nil && !errors.Is(err, umad.ErrPartial) {
		return Counters{}, err
	}
	r := Counters{Time: time.Now()}
	// Readings compare form by form, so the form must not depend on the counts.
	// Only a port with 64-bit traffic counters lists the unicast ones.
	wide := !errors.Is(files[localNames[UnicastXmitPackets]].Err, fs.ErrNotExist)
	var cause error
	for c := range AllCounters.All() {
		file := files[localNames[c]]
		if file.Err != nil && (cause == nil || errors.Is(cause, fs.ErrNotExist)) {
			cause = file.Err // that of a file which exists says more
		}
		if file.Present {
			r.takeLocal(c, file, wide && TrafficCounters.Has(c))
		}
	}
	switch {
	case r.present|r.invalid != 0:
		return r, err
	case errors.Is(cause, fs.ErrNotExist):
		return Counters{}, fmt.Errorf("%v has no counters in sysfs: its driver has none, or this is not the host's network namespace", port)
	}
	return Counters{}, fmt.Errorf("no counter of %v can be read: %w", port, cause)
}

func (r *Counters) takeLocal(c Counter, file umad.Counter, wide bool) {
	n := file.Count
	// Words whose bytes overflow stay at the maximum, which is taken for no count.
	// An 800 Gb/s port would need six years at its full rate to get there.
	if dataCounters.Has(c) && n != math.MaxUint64 {
		n /= wordSize
	}
	if wide || n >= belowZero {
		r.takeWide(c, n)
	} else {
		r.raw[c] = n
		r.present |= 1 << c
	}
	if file.Saturated {
		r.saturated |= SetOf(c) & r.present
	}
}
