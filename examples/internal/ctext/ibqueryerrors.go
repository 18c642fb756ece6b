package ctext

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad/perf"
)

// An ErrorReport is the result of ibqueryerrors.
type ErrorReport struct {
	// Nodes holds the readings to show.
	Nodes                  []health.NodeReadings
	NodesChecked, BadNodes int
	PortsChecked, BadPorts int
	Failures               int
	// Holes lists what the scan and the sweep missed.
	Holes []discover.Hole `json:",omitempty"`
}

// An ErrorFormat says what [QueryErrors] shows of each port.
type ErrorFormat struct {
	Thresholds health.Thresholds
	Names      topofile.NameMap
	// Data adds traffic to the errors, DataOnly replaces them by it, and Links
	// adds a line about the link.
	Data, DataOnly, Links bool
}

// QueryErrors prints a report as ibqueryerrors does.
func QueryErrors(w io.Writer, r *ErrorReport, f *ErrorFormat) {
	for _, node := range r.Nodes {
		n := node.Node
		switch name := f.name(n); {
		case f.DataOnly:
			fmt.Fprintf(w, "Data Counters for %#x \"%s\"\n", uint64(n.GUID), name)
		case n.IsSwitch():
			fmt.Fprintf(w, "Errors for %#x \"%s\"\n", uint64(n.Port(0).GUID), name)
		default:
			fmt.Fprintf(w, "Errors for \"%s\"\n", name)
		}
		if node.Total != nil && !f.DataOnly {
			f.printPort(w, node.Total, "ALL")
		}
		for i := range node.Ports {
			reading := &node.Ports[i]
			f.printPort(w, reading, fmt.Sprint(reading.ID.Number))
			if f.Links {
				f.printLinks(w, reading.Port)
			}
		}
	}

	fmt.Fprintf(w, "\n## Summary: %d nodes checked, %d bad nodes found\n", r.NodesChecked, r.BadNodes)
	fmt.Fprintf(w, "##          %d ports checked, %d ports have errors beyond threshold\n", r.PortsChecked, r.BadPorts)
	fmt.Fprint(w, "## Thresholds: ")
	for _, c := range slices.Sorted(maps.Keys(f.Thresholds.Limits)) {
		fmt.Fprintf(w, "[%v = %d]", c, f.Thresholds.Limits[c])
	}
	fmt.Fprintln(w)
	if r.Failures > 0 {
		fmt.Fprintf(w, "##          %d PMA query failures\n", r.Failures)
	}
	fmt.Fprint(w, "## Suppressed:")
	for c := range f.Thresholds.Ignore.All() {
		fmt.Fprint(w, " ", c)
	}
	fmt.Fprintln(w)
}

func (f *ErrorFormat) name(n *discover.Node) string {
	return f.Names.Name(n.GUID, n.RawDescription())
}

func (f *ErrorFormat) printPort(w io.Writer, r *health.Reading, number string) {
	guid := r.Port.GUID
	if f.DataOnly {
		guid = r.Port.Node.GUID
	}
	fmt.Fprintf(w, "   GUID %#x port %s:", uint64(guid), number)
	rcvDetails := r.RcvErrorDetails
	for c := range f.Thresholds.Exceeded(&r.Counters).All() {
		if n := r.Counters.Get(c).Count; r.Counters.Extended().Has(c) {
			fmt.Fprintf(w, " [%v == %d (%s)]", c, n, scaled(n, false))
		} else {
			fmt.Fprintf(w, " [%v == %d]", c, n)
		}
		if (c == perf.RcvErrors || c == perf.RcvSwitchRelayErrors) && rcvDetails != nil {
			printDetails(w, rcvDetails)
			rcvDetails = nil
		} else if c == perf.XmitDiscards && r.XmitDiscardDetails != nil {
			printDetails(w, r.XmitDiscardDetails)
		}
	}
	for c, v := range r.Counters.All() {
		if !perf.TrafficCounters.Has(c) || !f.DataOnly && (!f.Data || v.Count == 0) {
			continue
		}
		name, n := c.String(), r.Counters.Words(c)
		switch c {
		case perf.XmitBytes:
			name = "PortXmitData"
		case perf.RcvBytes:
			name = "PortRcvData"
		}
		fmt.Fprintf(w, " [%s == %d (%s)]", name, n, scaled(n, c == perf.XmitBytes || c == perf.RcvBytes))
	}
	fmt.Fprintln(w)
}

func printDetails(w io.Writer, details PerfAttribute) {
	wire := make([]byte, details.Spec().Size)
	details.Encode(wire)
	table := perfTable(details)
	for i, field := range details.Layout() {
		if n := extract(wire, field.Offset, field.Width).Uint(); n != 0 && field.Offset >= 32 {
			fmt.Fprintf(w, " [%s == %d]", table[i].Name, n)
		}
	}
}

// scaled gives a count in powers of 1024, and a count of words as bytes. It
// rounds in single precision, as the C tool does.
func scaled(n uint64, words bool) string {
	prefixes := []string{"", "K", "M", "G", "T", "P", "E"}
	value, power, unit := float32(n), 0, ""
	for rest := n >> 10; rest != 0; rest >>= 10 {
		value, power = value/1024, power+1
	}
	if words {
		value, unit = value*4, "B"
		if value > 1024 && power+1 < len(prefixes) {
			value, power = value/1024, power+1
		}
	}
	return fmt.Sprintf("%5.3f%s%s", value, prefixes[power], unit)
}

// printLinks describes the link of p, or of each plane that its counters cover.
func (f *ErrorFormat) printLinks(w io.Writer, p *discover.Port) {
	ports := []*discover.Port{p}
	if p.Node.Planarized() {
		ports = slices.Collect(p.Node.Ports())
	}
	for _, p := range ports {
		fmt.Fprintf(w, "       Link info: %6d%4d[  ] ==%s==>  ", uint16(p.LID()), p.Number, linkSummary(p))
		if peer := p.Peer; peer != nil {
			width, speed := couldBe(p)
			fmt.Fprintf(w, "0x%016x %6d %4d[  ] \"%s\" (%s %s)\n", uint64(peer.GUID), uint16(peer.LID()), peer.Number, f.name(peer.Node), width, speed)
		} else {
			fmt.Fprintln(w, `           [  ] "" ( )`)
		}
	}
}
