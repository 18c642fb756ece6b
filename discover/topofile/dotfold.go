package topofile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/umad"
)

// A fold says which nodes share a box. Each takes in those before it.
type fold int

const (
	foldNothing fold = iota
	foldHosts        // healthy hosts that are cabled to the same boxes, and the planes of a switch
	foldSpines       // the healthy switches of a group above the leaves
	foldRails        // those of any group
	foldPods         // the leaves of the groups that have one parent
	foldTiers        // those of a tier
	foldFaults       // the faulty nodes of a tier, by their worst kind, but for the very worst
	foldAll          // all faulty nodes of a tier
)

// The sizes, in points, by which a layout is judged. Graphviz needs some room beyond them.
const (
	pointsPerInch = 72
	longestTier   = 2600
	widestLayout  = 3400
	charWidth     = 7
	lineHeight    = 13
	boxMargin     = 24

	mostLines = 600 // more are one gray mass
	mostRows  = 12
	mostApart = 16 // faulty devices, under foldFaults
	topTier   = 3  // the one that all above it join, under foldTiers
)

// A box is one or more nodes, or with none what is missing at the end of some gaps.
type box struct {
	id             string
	tier           int
	nodes          []*discover.Node
	devices        int // the nodes, with the planes of a switch as one
	gaps           []gap
	faulty         bool
	label, tooltip []string
}

// A line is the links between two boxes that are alike.
type line struct {
	lineKey
	links int
}

type lineKey struct {
	upper, lower *box
	plane        uint8
	state        linkState
}

type linkState uint8

const (
	sound linkState = iota
	faulty
	missing
)

// A layout is a fabric under one fold.
type layout struct {
	fold    fold
	upright bool     // the tiers are rows, and not columns
	tiers   [][]*box // from the top
	lines   []*line

	boxes  []*box
	byKey  map[boxKey]*box
	boxOf  map[*discover.Node]*box
	lineOf map[lineKey]*line
}

// A boxKey is what the nodes or gaps of a box have in common.
type boxKey struct {
	tier    int
	typ     umad.NodeType // zero for gaps
	device  *discover.Node
	group   *discover.Group
	above   string // the boxes that hosts are cabled to
	marked  bool
	kind    health.Kind
	finding *health.Finding
}

// layOut returns the least folded layout that fits.
func (d *drawing) layOut() *layout {
	for f := foldNothing; ; f++ {
		l := d.fold(f)
		breadth, height := l.size()
		l.upright = f == foldNothing && breadth <= longestTier && len(l.tiers) <= mostRows && len(l.lines) <= mostCurves
		if l.upright || d.Unfolded || f == foldAll || height <= longestTier && len(l.lines) <= mostLines && l.gap() >= pointsPerInch {
			return l
		}
	}
}

// size returns the length of the longest tier as a row and as a column.
func (l *layout) size() (breadth, height int) {
	for _, tier := range l.tiers {
		across, down := 0, 0
		for _, b := range tier {
			across += b.width() + boxMargin
			down += lineHeight*len(b.label) + boxMargin
		}
		breadth, height = max(breadth, across), max(height, down)
	}
	return breadth, height
}

func (b *box) width() (points int) {
	for _, line := range b.label {
		points = max(points, charWidth*utf8.RuneCountInString(line)+boxMargin)
	}
	return points
}

// gap returns the room between columns: a quarter of their height, if there is so much.
func (l *layout) gap() float64 {
	room := widestLayout
	for _, tier := range l.tiers {
		room -= slices.MaxFunc(tier, func(a, b *box) int { return a.width() - b.width() }).width()
	}
	_, height := l.size()
	return float64(max(pointsPerInch/2, min(max(height/4, 2*pointsPerInch), room/max(1, len(l.tiers)-1))))
}

// deviceOf returns the node that stands for all planes of a switch.
func deviceOf(n *discover.Node) *discover.Node {
	if planes := n.Chassis(); planes != nil {
		return planes[0]
	}
	return n
}

// hubsOf returns the switches that are cabled to more of their own tier than any of
// those is. Such is a spine with a host on it.
func hubsOf(f *discover.Fabric) map[*discover.Node]bool {
	beside := map[*discover.Node][]*discover.Node{}
	for p := range f.Ports() {
		if p.Peer == nil || !p.Node.IsSwitch() {
			continue
		}
		n, other := p.Node, p.Peer.Node
		if other.IsSwitch() && other.Tier() == n.Tier() && deviceOf(other) != deviceOf(n) && !slices.Contains(beside[n], other) {
			beside[n] = append(beside[n], other)
		}
	}
	hubs := map[*discover.Node]bool{}
	for n, others := range beside {
		hubs[n] = !slices.ContainsFunc(others, func(other *discover.Node) bool { return len(beside[other]) >= len(others) })
	}
	return hubs
}

func (d *drawing) tier(n *discover.Node) int {
	if d.hubs[n] {
		return n.Tier() + 1
	}
	return n.Tier()
}

func (d *drawing) fold(f fold) *layout {
	l := &layout{fold: f, byKey: map[boxKey]*box{}, boxOf: map[*discover.Node]*box{}, lineOf: map[lineKey]*line{}}
	keyOf := d.keys(l)
	for n := range d.fabric.Nodes() { // the switches come first, as the keys of hosts need
		if key, shown := keyOf(n); shown {
			b := l.box(key, n.GUID.String())
			b.nodes, l.boxOf[n] = append(b.nodes, n), b
		}
	}
	for p, q := range d.fabric.Links() {
		state := sound
		if d.broken[p] {
			state = faulty
		}
		// Within a box, only a cable from a node to itself is drawn.
		if a, b := l.boxOf[p.Node], l.boxOf[q.Node]; a != b || p.Node == q.Node && a != nil && len(a.nodes) == 1 {
			l.connect(a, b, cmp.Or(q.Plane(), p.Plane()), state)
		}
	}
	for _, g := range d.gaps {
		l.addGap(g)
	}
	// Graphviz draws the lines box by box. Faults go last, so that little covers them.
	worst := map[*box]linkState{}
	for _, line := range l.lines {
		worst[line.upper] = max(worst[line.upper], min(line.state, faulty))
	}
	slices.SortStableFunc(l.lines, func(a, b *line) int { return cmp.Compare(a.state, b.state) })
	slices.SortStableFunc(l.boxes, func(a, b *box) int { return cmp.Or(b.tier-a.tier, cmp.Compare(worst[a], worst[b])) })
	for _, b := range l.boxes {
		d.describe(b)
	}
	l.tiers = group.By(l.boxes, func(b *box) int { return b.tier })
	return l
}

// keys returns a function that gives the key of a node's box, if it has one.
func (d *drawing) keys(l *layout) func(*discover.Node) (boxKey, bool) {
	type standing struct {
		rank int // from 1 for the worst; 0 for a healthy device
		kind health.Kind
	}
	standings := map[*discover.Node]standing{}
	for _, n := range d.marked {
		if s := (standing{rank: len(standings) + 1}); standings[deviceOf(n)].rank == 0 {
			if marks := d.marks[n]; marks != nil {
				s.kind = marks[0].Kind
			}
			standings[deviceOf(n)] = s
		}
	}
	groups := map[*discover.Node]*discover.Group{}
	if l.fold >= foldSpines && l.fold < foldTiers {
		for _, g := range d.fabric.Groups() {
			for _, n := range g.Switches {
				groups[deviceOf(n)] = g
				if l.fold == foldPods && g.Level == 1 {
					groups[deviceOf(n)] = g.Parent
				}
			}
		}
	}
	return func(n *discover.Node) (boxKey, bool) {
		device := deviceOf(n)
		s, key := standings[device], boxKey{tier: d.tier(device), typ: n.Type}
		if l.fold >= foldTiers {
			key.tier = min(key.tier, topTier)
		}
		switch {
		case s.rank == 0 && (n.Type == umad.NodeCA && d.HideHealthyHosts || n.IsAggregation() && l.fold != foldNothing):
			return key, false
		case l.fold == foldNothing:
			key.tier, key.device = d.tier(n), n
		case s.rank > 0 && l.fold == foldAll:
			key.marked = true
		case s.rank > mostApart && l.fold == foldFaults:
			key.marked, key.kind = true, s.kind
		case s.rank > 0, n.IsSwitch() && (l.fold == foldHosts || l.fold == foldSpines && key.tier < 2):
			key.device = device
		case n.IsSwitch():
			key.group = groups[device]
		case l.fold < foldFaults:
			key.above = l.above(n)
		}
		return key, true
	}
}

// above names the boxes that a host is cabled to.
func (l *layout) above(n *discover.Node) string {
	var ids []string
	for p := range n.Ports() {
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			ids = append(ids, l.boxOf[p.Peer.Node].id)
		}
	}
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), " ")
}

// box returns the box with a key. If that is new, it gets the id.
func (l *layout) box(key boxKey, id string) *box {
	if l.byKey[key] == nil {
		l.byKey[key] = &box{id: id, tier: key.tier}
		l.boxes = append(l.boxes, l.byKey[key])
	}
	return l.byKey[key]
}

// connect adds a link between two boxes, unless one is nil.
func (l *layout) connect(a, b *box, plane uint8, state linkState) {
	if a == nil || b == nil {
		return
	}
	if a.tier < b.tier || a.tier == b.tier && a.id > b.id {
		a, b = b, a
	}
	if l.fold != foldNothing || state == missing {
		plane = 0
	}
	key := lineKey{a, b, plane, state}
	if l.lineOf[key] == nil {
		l.lineOf[key] = &line{lineKey: key}
		l.lines = append(l.lines, l.lineOf[key])
	}
	l.lineOf[key].links++
}

// addGap draws a missing link to its far end, or else to a box that stands for that.
func (l *layout) addGap(g gap) {
	near, far := l.boxOf[g.near], l.boxOf[g.far]
	if far == nil || far == near {
		key := boxKey{kind: g.Kind}
		if l.fold < foldFaults {
			key.finding = g.Finding
		}
		// A missing node has one box for all its links, and the first places it.
		if near != nil && g.Kind != health.NodeMissing {
			key.tier = near.tier
		}
		far = l.box(key, fmt.Sprint("missing ", len(l.boxes)))
		if len(far.gaps) == 0 && near != nil {
			far.tier = near.tier + 1
			if near.tier > 1 && g.Kind != health.UplinksMissing || g.Kind == health.NodeMissing && near.tier == 1 && !spansBoxes(g) {
				far.tier = near.tier - 1
			}
		}
		far.gaps = append(far.gaps, g)
	}
	l.connect(near, far, 0, missing)
}

// spansBoxes reports whether a missing node should be cabled to several switches, as a spine is.
func spansBoxes(g gap) bool {
	return slices.ContainsFunc(g.Others, func(p *discover.Port) bool { return deviceOf(p.Node) != deviceOf(g.near) })
}

// describe gives a box its label and its tooltip.
func (d *drawing) describe(b *box) {
	var marks []mark
	holes := 0
	for _, n := range b.nodes {
		marks = append(marks, d.marks[n]...)
		holes += d.holes[n]
	}
	b.faulty = len(marks) > 0
	if len(b.nodes) == 0 {
		b.label = gapLines(b.gaps)
		for _, g := range b.gaps {
			marks = append(marks, mark{Finding: g.Finding})
		}
	} else {
		d.nameNodes(b)
		b.label = append(b.label, d.faultLines(marks, b.devices)...)
	}
	if holes > 0 {
		b.label = append(b.label, fmt.Sprint("holes: ", holes))
	}
	for i, line := range b.label {
		b.label[i] = shorten(line, longestLine)
	}
	const mostTips = 8
	findings := group.By(marks, func(m mark) *health.Finding { return m.Finding })
	for _, same := range findings[:min(mostTips, len(findings))] {
		b.tooltip = append(b.tooltip, same[0].Describe(d.name))
	}
}

func (d *drawing) nameNodes(b *box) {
	n := b.nodes[0]
	b.devices = len(group.By(b.nodes, deviceOf))
	switch {
	case b.devices > 1:
		nouns := map[umad.NodeType]string{umad.NodeSwitch: "switches", umad.NodeRouter: "routers"}
		b.label = []string{fmt.Sprint(b.devices, " ", cmp.Or(nouns[n.Type], "adapters"))}
		d.listNames(b)
	case len(b.nodes) > 1:
		b.label = []string{fmt.Sprintf("%s (%d planes)", d.shortName(n), len(b.nodes))}
	case n.Plane() != 0:
		b.label = []string{d.name(n), fmt.Sprint("plane ", n.Plane())}
	default:
		b.label = []string{d.name(n)}
		for p := range n.Ports() {
			if a, ok := p.Aggregate(); ok {
				b.label = append(b.label, fmt.Sprintf("%g Gb/s", a.DataGbps()))
				break
			}
		}
	}
}

// listNames adds the names of a box's devices to its label, as far as a line holds them.
func (d *drawing) listNames(b *box) {
	var names []string
	unnamed := 0
	for _, planes := range group.By(b.nodes, deviceOf) {
		if n := planes[0]; nodename.IsFactory(d.name(n)) {
			unnamed++
		} else {
			names = append(names, d.shortName(n))
		}
	}
	if unnamed > 0 {
		b.label[0] += fmt.Sprintf(", %d unnamed", unnamed)
	}
	if len(names) == 0 {
		return
	}
	slices.SortFunc(names, nodename.Compare)
	names = slices.Compact(names)
	list := hostlist(names)
	b.tooltip = []string{shorten(list, longestTooltip/2)}
	if half := longestLine/2 - 2; len(list) > longestLine && len(names) > 1 {
		list = shorten(names[0], half) + " … " + shorten(names[len(names)-1], half)
	}
	b.label = append(b.label, list)
}

func (d *drawing) name(n *discover.Node) string {
	name := n.Description
	if _, ok := d.Names[n.GUID]; ok {
		name = d.Names.Name(n.GUID, "")
	}
	return cmp.Or(name, n.GUID.String())
}

// shortName returns the name of the host or of the managed switch that n is part of.
func (d *drawing) shortName(n *discover.Node) string {
	name := d.name(n)
	short, _ := nodename.Host(name)
	if n.IsSwitch() {
		short, _ = nodename.Switch(name)
	}
	return cmp.Or(short, name)
}
