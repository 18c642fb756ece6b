package topofile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/umad"
)

// DOTOptions adjusts a drawing. A nil *DOTOptions is the default.
type DOTOptions struct {
	// Names replaces descriptions.
	Names NameMap
	// Findings are the faults to draw, the worst first, and must point into the fabric
	// that is drawn. If it is nil, they are those of [health.Inspect]. Notes are left out.
	Findings []health.Finding
	// Unfolded gives every node a box of its own, however large the drawing gets.
	Unfolded bool
	// HideHealthyHosts leaves out each adapter that has no fault and no hole.
	HideHealthyHosts bool
}

const (
	faultColor = "#d00000"
	faultFill  = "#ffe8e8"
	plainColor = "#808080"
	faintColor = "#80808050" // translucent

	// mostCurves is how many lines Graphviz can bend around each other in about a
	// second, and mostLabels how many it can label without spreading the boxes out.
	mostCurves = 200
	mostLabels = 48
)

// planeColor returns the color of a plane, from 1. None is near faultColor.
func planeColor(plane uint8) string {
	colors := [...]string{"#0072b2", "#009e73", "#c9a400", "#9467bd", "#56b4e9", "#6b8e23", "#8c6d31", "#393b79"}
	if plane == 0 {
		return plainColor
	}
	return colors[int(plane-1)%len(colors)]
}

// WriteDOT writes f for Graphviz's dot, with the hosts at the bottom or, if the tiers
// are wide, at the right. Each plane has a color, and parallel links share a line.
//
// A large fabric is folded until it fits in 4,000 by 4,000 points: healthy hosts share
// a box, then the planes of a switch, then healthy switches that do the same job. Nodes
// with faults keep their own boxes, or if there are too many, the worst of them do.
//
// Faults are red, and are named in the box of their node. A link or a node that is
// missing is dashed. The drawing of a partial scan says so, and counts the holes at
// each node.
func WriteDOT(w io.Writer, f *discover.Fabric, opts *DOTOptions) error {
	d := &drawing{DOTOptions: *cmp.Or(opts, &DOTOptions{}), fabric: f, hubs: hubsOf(f), out: bufio.NewWriterSize(w, bufferSize)}
	if d.Findings == nil {
		d.Findings = health.Inspect(f)
	}
	d.markFaults()
	d.write(d.layOut())
	return d.out.Flush()
}

// A drawing is made in three steps: dotfaults.go marks what the findings concern,
// dotfold.go sorts the nodes into boxes, and this file writes them.
type drawing struct {
	DOTOptions
	faults
	fabric *discover.Fabric
	hubs   map[*discover.Node]bool
	out    *bufio.Writer
}

func (d *drawing) write(l *layout) {
	d.out.WriteString("graph fabric {\n" +
		"\tgraph [fontname=Helvetica, labelloc=t, outputorder=edgesfirst];\n" +
		"\tnode [fontname=Helvetica, fontsize=11, height=0.3, shape=box, style=filled, fillcolor=white];\n" +
		"\tedge [fontname=Helvetica, fontsize=10];\n")
	d.legend(l)
	if l.upright {
		d.out.WriteString("\tnodesep=0.3;\n\tranksep=1.6;\n")
	} else {
		// Long tiers need room between them, or their links merge into one band.
		fmt.Fprintf(d.out, "\trankdir=LR;\n\tnodesep=0.12;\n\tranksep=%.1f;\n", l.gap()/pointsPerInch)
	}
	if len(l.lines) > mostCurves {
		d.out.WriteString("\tsplines=line;\n")
	}
	for _, tier := range l.tiers {
		d.out.WriteString("\t{\n\t\trank=same;\n")
		for _, b := range tier {
			fmt.Fprintf(d.out, "\t\t%q [label=%s%s", b.id, dotText(b.label...), b.style())
			if len(b.tooltip) > 0 {
				fmt.Fprintf(d.out, ", tooltip=%s", dotText(shorten(strings.Join(b.tooltip, "\n"), longestTooltip)))
			}
			d.out.WriteString("];\n")
		}
		d.out.WriteString("\t}\n")
	}
	for _, line := range l.lines {
		fmt.Fprintf(d.out, "\t%q -- %q [%s];\n", line.upper.id, line.lower.id, l.style(line))
	}
	d.out.WriteString("}\n")
}

// legend writes the title, none of whose words come from the fabric.
func (d *drawing) legend(l *layout) {
	colored := func(color, words string) string {
		return fmt.Sprintf(`<font color="%s"><b>%s</b></font>`, color, words)
	}
	var rows, words []string
	if l.fold != foldNothing {
		words = append(words, fmt.Sprintf("%d nodes, folded", d.fabric.Len()))
	} else {
		for _, plane := range d.fabric.Planes() {
			words = append(words, colored(planeColor(plane), fmt.Sprint("plane ", plane)))
		}
	}
	if d.fabric.Err() != nil {
		words = append(words, colored(faultColor, "partial scan"))
	}
	for _, sum := range d.summary() {
		words = append(words, colored(faultColor, sum))
	}
	for row := range slices.Chunk(words, 6) {
		rows = append(rows, strings.Join(row, " &#160; &#160; "))
	}
	if len(rows) > 0 {
		fmt.Fprintf(d.out, "\tlabel=<%s<br/> >;\n", strings.Join(rows, "<br/>"))
	}
}

func (b *box) style() string {
	red := fmt.Sprintf(", color=%q, fontcolor=%[1]q, penwidth=2.5", faultColor)
	if len(b.nodes) == 0 {
		return `, style="filled,dashed"` + red
	}
	var style string
	n := b.nodes[0]
	switch {
	case b.devices > 1:
		style = `, shape=box3d, margin="0.15,0.09"`
	case n.Type == umad.NodeRouter:
		style = ", shape=hexagon"
	case !n.IsSwitch():
		style = `, style="filled,rounded"`
	}
	switch {
	case b.faulty:
		return fmt.Sprintf("%s%s, fillcolor=%q", style, red, faultFill)
	case n.Plane() != 0 && len(b.nodes) == 1:
		return fmt.Sprintf("%s, color=%q, penwidth=2.5", style, planeColor(n.Plane()))
	case n.IsSwitch():
		return style + ", penwidth=2"
	}
	return style
}

func (l *layout) style(line *line) string {
	color, style := planeColor(line.plane), ""
	switch {
	case line.state == missing:
		color, style = faultColor, ", style=dashed, penwidth=2"
	case line.state == faulty && line.plane != 0:
		// The plane's color stays visible inside the red.
		color, style = faultColor+":"+color+":"+faultColor, ", penwidth=2"
	case line.state == faulty:
		color, style = faultColor, ", penwidth=3"
	case line.plane == 0 && line.lower.tier > 0 && len(l.lines) > mostLabels:
		color = faintColor
	case line.links > 1:
		style = ", penwidth=2"
	}
	// Within a tier there is no room for a label.
	flat := line.upper.tier == line.lower.tier
	if count := fmt.Sprintf(" %d links", line.links); line.state == sound && line.links > 1 && len(l.lines) <= mostLabels && !flat {
		style += fmt.Sprintf(", fontcolor=%q, label=%q", color, count)
	} else if line.state != missing && line.links > 1 {
		style += fmt.Sprintf(", tooltip=%q", count)
	}
	if flat {
		style += ", constraint=false"
	} else if !l.upright {
		style += ", tailport=e, headport=w"
	}
	return fmt.Sprintf("color=%q%s", color, style)
}

// dotEscapes keeps Graphviz from reading escapes and entities in a label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotText(lines ...string) string {
	return `"` + dotEscapes.Replace(strings.Join(lines, "\n")) + `"`
}

// The most characters in a line of a label, and in a tooltip. Graphviz refuses a
// string of more than 16 KiB.
const (
	longestLine    = 64
	longestTooltip = 2000
)

// shorten cuts s to at most so many characters.
func shorten(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return s
}
