package ctext

import (
	"fmt"
	"io"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
)

// NodeList prints nodes as ibnetdiscover --list does.
func NodeList(w io.Writer, nodes []*discover.Node, names topofile.NameMap) {
	for _, n := range nodes {
		fmt.Fprintf(w, "%s\t : %v ports %d devid 0x%x vendid 0x%x \"%s\"\n", pick(n.Type, "???(%d)", "", "Ca", "Switch", "Router"),
			n.GUID, n.Info.NumPorts, n.Info.DeviceID, n.Info.VendorID, names.Name(n.GUID, n.RawDescription()))
	}
}

// NodeRoutes prints the route to each node, as ibnetdiscover --show does.
func NodeRoutes(w io.Writer, f *discover.Fabric, names topofile.NameMap) {
	for n := range f.Nodes() {
		p := n.Port(n.Info.LocalPortNum)
		if n.IsSwitch() {
			p = n.Port(0)
		}
		fmt.Fprintf(w, "%s -> new %s {%016x} portnum %d lid %d-%d \"%s\"\n", Address(mad.ToPath(n.Path)), NodeType(n.Type),
			uint64(n.GUID), p.Number, p.LID(), int(p.LID())+1<<p.LMC()-1, names.Name(n.GUID, n.RawDescription()))
	}
}

// ScanCost returns the header lines that ibnetdiscover --max_hops adds.
func ScanCost(f *discover.Fabric, requests int) []string {
	hops := 0
	for n := range f.Nodes() {
		hops = max(hops, n.Path.Len())
	}
	return []string{fmt.Sprint("Reported max hops discovered: ", hops), fmt.Sprint("Total MADs used: ", requests)}
}

// TopologyDiff prints a diff as ibnetdiscover --diff does.
func TopologyDiff(w io.Writer, diff FabricDiff, text *topofile.TextOptions) {
	port := func(prefix string, p *discover.Port) {
		if p != nil && p.Peer != nil {
			fmt.Fprintf(w, "%s%s", prefix, text.AppendPort(nil, p))
		}
	}
	for _, d := range diff {
		if !d.hasLines() {
			continue
		}
		switch n, prefix := d.whole(); {
		case n != nil:
			fmt.Fprintf(w, "%s%s%s", text.AppendIDs(nil, prefix, n), prefix, text.AppendNode(nil, n))
		case d.heading:
			fmt.Fprintf(w, "%s%s%s%s%s", text.AppendIDs(nil, "", d.Old),
				oldPrefix, text.AppendNode(nil, d.Old), newPrefix, text.AppendNode(nil, d.New))
		default:
			fmt.Fprintf(w, "%s%s", text.AppendIDs(nil, "", d.Old), text.AppendNode(nil, d.Old))
		}
		d.printNumPorts(w)
		for old, now := range d.changedPorts {
			port(oldPrefix, old)
			port(newPrefix, now)
		}
	}
	diff.printOutOfSight(w, text.Names)
}
