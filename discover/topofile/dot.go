package topofile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// DOTOptions adjusts a drawing. A nil *DOTOptions is the default.
type DOTOptions struct {
	// Names replaces descriptions.
	Names NameMap
	// HideHealthyHosts leaves out each adapter that has nothing to be drawn in
	// red, which keeps a large fabric readable.
	HideHealthyHosts bool
}

const (
	faultColor = "#d00000"
	plainColor = "#808080"
	// mostCurves is how many lines Graphviz can bend around each other in about a second.
	mostCurves = 200
)

// planeColor returns the color of a plane, from 1. None is near faultColor.
func planeColor(plane uint8) string {
	colors := [...]string{"#0072b2", "#009e73", "#c9a400", "#9467bd", "#56b4e9", "#6b8e23", "#8c6d31", "#393b79"}
	if plane == 0 {
		return plainColor
	}
	return colors[int(plane-1)%len(colors)]
}

// WriteDOT writes f for Graphviz's dot, with the hosts at the bottom. Each
// plane's switches and links have a color, and parallel links share a line.
//
// Faults are red and labelled: a host with a plane down, a link that is up but
// not Active, and a link below the best rate that its ends support. Where the
// fabric does not say what they support, as one read from text does not, a
// link is held to its parallel links and to the other planes of its cable.
//
// The drawing of a partial scan says so, and counts the holes at each node.
func WriteDOT(w io.Writer, f *discover.Fabric, opts *DOTOptions) error {
	d := drawing{out: bufio.NewWriterSize(w, bufferSize), planes: f.Planes()}
	if opts != nil {
		d.DOTOptions = *opts
	}
	d.out.WriteString("graph fabric {\n" +
		"\tgraph [fontname=Helvetica, nodesep=0.3, outputorder=edgesfirst];\n" +
		"\tnode [fontname=Helvetica, fontsize=11, shape=box, style=filled, fillcolor=white];\n" +
		"\tedge [fontname=Helvetica, fontsize=10];\n")
	d.holes = map[*discover.Node]int{}
	for _, h := range f.Holes {
		d.holes[h.Node]++
	}
	if len(d.planes) > 0 || f.Err() != nil {
		d.out.WriteString("\tlabel=<")
		if f.Err() != nil {
			fmt.Fprintf(d.out, ` <font color="%s"><b>partial scan</b></font> `, faultColor)
		}
		for _, plane := range d.planes {
			fmt.Fprintf(d.out, ` <font color="%s"><b>plane %d</b></font> `, planeColor(plane), plane)
		}
		d.out.WriteString(">;\n")
	}
	drawn := map[*discover.Node]bool{}
	widths, widest := map[int]int{}, 0
	for n := range f.Nodes() {
		drawn[n] = d.node(n)
		if drawn[n] {
			widths[n.Tier()]++
			widest = max(widest, widths[n.Tier()])
		}
	}
	// Wide tiers need room between them, or their links merge into one band.
	fmt.Fprintf(d.out, "\tranksep=%.1f;\n", max(1.6, float64(widest)/4))
	bundles := slices.DeleteFunc(d.bundles(f), func(b bundle) bool { return !drawn[b.upper] || !drawn[b.lower] })
	d.crowded = len(bundles) > mostCurves
	if d.crowded {
		d.out.WriteString("\tsplines=line;\n")
	}
	for _, b := range bundles {
		d.edge(b)
	}
	d.out.WriteString("}\n")
	return d.out.Flush()
}

type drawing struct {
	DOTOptions
	out     *bufio.Writer
	planes  []uint8
	crowded bool // too many lines to bend, or to label with their counts
	holes   map[*discover.Node]int
}

// node draws n unless it is hidden, and reports whether it did.
func (d *drawing) node(n *discover.Node) bool {
	name := n.Description
	if _, ok := d.Names[n.GUID]; ok {
		name = d.Names.Name(n.GUID, "")
	}
	label := []string{cmp.Or(name, n.GUID.String())}
	var style string
	var down []string
	faulty := false
	for p := range n.Ports() {
		faulty = faulty || p.Peer != nil && linkFault(p) != ""
		if a, ok := p.Aggregate(); ok && len(label) == 1 {
			for _, plane := range a.Missing() {
				down = append(down, fmt.Sprintf("plane %d down", plane))
			}
			for _, plane := range a.Unseen() {
				if slices.Contains(d.planes, plane) && a.Planes[plane-1] == nil {
					down = append(down, fmt.Sprintf("plane %d unseen", plane))
				}
			}
			label = append(label, fmt.Sprintf("%g Gb/s", a.DataGbps()))
			label = append(label, down...)
		}
	}
	if d.holes[n] > 0 {
		label = append(label, fmt.Sprint("holes: ", d.holes[n]))
		faulty = true
	}
	switch {
	case len(down) > 0:
		style = fmt.Sprintf(`, style="filled,rounded", color=%q, fontcolor=%[1]q, penwidth=2.5`, faultColor)
	case n.IsSwitch() && n.Plane() != 0:
		style = fmt.Sprintf(", color=%q, penwidth=2.5", planeColor(n.Plane()))
		label = append(label, fmt.Sprintf("plane %d", n.Plane()))
	case n.IsSwitch():
		style = ", penwidth=2"
	case n.Type == umad.NodeRouter:
		style = ", shape=hexagon"
	case d.HideHealthyHosts && !faulty:
		return false
	default:
		style = `, style="filled,rounded"`
	}
	fmt.Fprintf(d.out, "\t\"%v\" [label=%s%s];\n", n.GUID, dotText(label...), style)
	return true
}

// A bundle is the links that one line stands for. A faulty link has its own.
type bundle struct {
	upper, lower *discover.Node
	plane        uint8
	rate         speed.Rate
	fault        string
	links        int
}

func (d *drawing) bundles(f *discover.Fabric) []bundle {
	var bundles []bundle
	index := map[bundle]int{}
	for p, q := range f.Links() {
		if p.Node.Tier() < q.Node.Tier() {
			p, q = q, p
		}
		b := bundle{upper: p.Node, lower: q.Node, plane: q.Plane(), rate: p.Rate()}
		if fault := linkFault(p); fault != "" {
			b.fault = fmt.Sprintf("ports %d-%d: %s", p.Number, q.Number, fault)
		}
		i, ok := index[b]
		if !ok {
			i = len(bundles)
			index[b] = i
			bundles = append(bundles, b)
		}
		bundles[i].links++
	}
	return bundles
}

func (d *drawing) edge(b bundle) {
	style := fmt.Sprintf("color=%q", planeColor(b.plane))
	switch {
	case b.fault != "":
		// The plane's color stays visible inside the red.
		style = fmt.Sprintf(`color="%s:%s:%[1]s", fontcolor=%[1]q, penwidth=2, label=%[3]s`, faultColor, planeColor(b.plane), dotText("  "+b.fault))
	case b.links > 1 && d.crowded:
		style += ", penwidth=2"
	case b.links > 1:
		style += fmt.Sprintf(`, penwidth=2, fontcolor=%q, label=" %d links"`, planeColor(b.plane), b.links)
	}
	if b.upper.Tier() == b.lower.Tier() {
		style += ", constraint=false"
	}
	fmt.Fprintf(d.out, "\t\"%v\" -- \"%v\" [%s, tooltip=\"%d of %v\"];\n", b.upper.GUID, b.lower.GUID, style, b.links, b.rate)
}

// linkFault says what is wrong with the link of p, which has a peer.
func linkFault(p *discover.Port) string {
	var faults []string
	best := bestRate(p)
	for _, end := range [...]*discover.Port{p, p.Peer} {
		if end.Rate().Below(best) {
			faults = append(faults, fmt.Sprintf("%v, not %v", end.Rate(), best))
		}
		if end.Known.Has(discover.KnownState) && end.Info.PortState != umad.StateActive {
			faults = append(faults, end.Info.PortState.String())
		}
	}
	slices.Sort(faults)
	return strings.Join(slices.Compact(faults), "; ")
}

// bestRate returns the rate that the link of p should have.
func bestRate(p *discover.Port) speed.Rate {
	best := p.BestRate()
	if best != (speed.Rate{}) {
		return best
	}
	q := p.Peer
	if !q.Node.IsSwitch() {
		p, q = q, p
	}
	alike := p.Siblings()
	for other := range p.Node.Ports() {
		// On a switch that carries several planes, a classic link can run beside them.
		if other.Peer != nil && other.Peer.Node == q.Node && len(other.Siblings()) == len(p.Siblings()) {
			alike = append(alike, other)
		}
	}
	for _, other := range alike {
		if other != nil && other.Peer != nil {
			r := other.Rate()
			best = speed.Rate{Width: max(best.Width, r.Width), Speed: max(best.Speed, r.Speed)}
		}
	}
	return best
}

// dotEscapes keeps Graphviz from reading escapes and entities in a label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotText(lines ...string) string {
	return `"` + dotEscapes.Replace(strings.Join(lines, "\n")) + `"`
}
