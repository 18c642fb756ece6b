package ctext

import (
	"fmt"
	"io"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/speed"
)

// A LinkRow is a line of iblinkinfo, for JSON.
type LinkRow struct {
	Port *discover.Port
	Peer *discover.Port `json:",omitempty"`
	// CouldBe is the best rate of both ends, if the link runs below it.
	CouldBe speed.Rate `json:",omitzero"`
}

// LinkRows returns the row of each port that hide does not accept.
func LinkRows(ports []*discover.Port, hide func(*discover.Port) bool) []LinkRow {
	rows := make([]LinkRow, 0, len(ports))
	for _, p := range ports {
		if hide(p) {
			continue
		}
		row := LinkRow{Port: p, Peer: p.Peer}
		if best := p.BestRate(); p.Rate().Below(best) {
			row.CouldBe = best
		}
		rows = append(rows, row)
	}
	return rows
}

// LinkInfo prints ports as iblinkinfo does.
type LinkInfo struct {
	Names topofile.NameMap
	// Line puts the node on each port's line, instead of in a heading.
	Line bool
	// Additional adds each port's head-of-queue settings.
	Additional bool
	// Hide accepts the ports whose lines are left out. Their headings stay.
	Hide func(*discover.Port) bool
}

// Ports prints ports that are in the order of their nodes.
func (l LinkInfo) Ports(w io.Writer, ports []*discover.Port) {
	for i, p := range ports {
		if i == 0 || ports[i-1].Node != p.Node {
			l.heading(w, "", p.Node)
		}
		l.port(w, "", p)
	}
}

// Diff prints a diff as iblinkinfo --diff does.
func (l LinkInfo) Diff(w io.Writer, diff FabricDiff) {
	for _, d := range diff {
		if !d.hasLines() {
			continue
		}
		n, prefix := d.whole()
		switch {
		case n != nil:
			l.heading(w, prefix, n)
		case d.heading:
			l.heading(w, oldPrefix, d.Old)
			l.heading(w, newPrefix, d.New)
		default:
			l.heading(w, "", d.Old)
		}
		d.printNumPorts(w)
		for old, now := range d.changedPorts {
			if old != nil {
				l.port(w, oldPrefix, old)
			}
			if now != nil {
				l.port(w, newPrefix, now)
			}
		}
	}
	diff.printOutOfSight(w, l.Names)
}

func (l LinkInfo) name(n *discover.Node) string { return l.Names.Name(n.GUID, n.RawDescription()) }

func (l LinkInfo) heading(w io.Writer, prefix string, n *discover.Node) {
	switch {
	case l.Line:
	case n.IsSwitch():
		fmt.Fprintf(w, "%s%v: %v %s:\n", prefix, n.Type, n.Port(0).GUID, l.name(n))
	default:
		fmt.Fprintf(w, "%s%v: %s:\n", prefix, n.Type, l.name(n))
	}
}

func (l LinkInfo) port(w io.Writer, prefix string, p *discover.Port) {
	switch {
	case l.Hide(p):
		return
	case l.Line:
		fmt.Fprintf(w, "%s%v \"%30s\" ", prefix, p.GUID, l.name(p.Node))
	case p.Node.IsSwitch():
		fmt.Fprintf(w, "%s      ", prefix)
	default:
		fmt.Fprintf(w, "%s      %v ", prefix, p.GUID)
	}
	link := linkSummary(p)
	if l.Additional && p.Known.Has(discover.KnownPortInfo) && p.Info.PortState.IsUp() {
		link += fmt.Sprintf(" (HOQ:%d VL_Stall:%d)", p.Info.HOQLife, p.Info.VLStallCount)
	}
	fmt.Fprintf(w, "%6d %4d[  ] ==%s==>  ", p.LID(), p.Number, link)
	switch peer := p.Peer; {
	case peer != nil:
		if l.Line {
			fmt.Fprintf(w, "%v ", peer.GUID)
		}
		width, lane := couldBe(p)
		fmt.Fprintf(w, "%6d %4d[  ] \"%s\" (%s %s)\n", peer.LID(), peer.Number, l.name(peer.Node), width, lane)
	case p.IsUp():
		fmt.Fprintln(w, `    "Port not available"`)
	default:
		fmt.Fprintln(w, `           [  ] "" ( )`)
	}
}
