package topofile

import (
	"io"
	"regexp"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/umad"
)

// nodeMention finds a line that names a node as a topology does, and so cannot
// be passed over as a prompt or a title.
var nodeMention = regexp.MustCompile(`["“][HSR]-[[:xdigit:]]{16}|\b(CA|SW|RT)\b.*0x[[:xdigit:]]{16}`)

// A textReader reads both forms of ibnetdiscover's text into a draft.
type textReader struct {
	draft
	lines *lineReader

	mixed   bool       // a line of the other form has been reported
	list    bool       // a line of ibnetdiscover --list was seen
	ids     nodeIDs    // for the next heading
	current *draftNode // the owner of the next port line
	ibsim   ibsimState
}

// readText reads any format that consists of lines.
func readText(r io.Reader) (*health.Evidence, error) {
	t := textReader{draft: draft{byID: map[nodeID]*draftNode{}}, lines: newLineReader(r)}
	indexLine := 0
	for t.lines.Next() {
		line := t.lines.Text
		if len(t.nodes) == 0 {
			if startsDatabase(line) {
				return readDatabase(t.lines, indexLine)
			}
			indexLine = promisedLine(line, indexLine)
		}
		if t.startsSecond(line) {
			t.add(t.lines.Number, secondFabric)
			break
		}
		if line[0] == '#' {
			t.comment(line)
		}
		if line[0] == '#' || !t.line(line) {
			t.lines.skip()
		}
		if t.overLimit != nil {
			t.lines.Fail(t.overLimit)
		}
	}
	return onlyFabric(t.end())
}

// end returns the fabric, once all lines are in.
func (t *textReader) end() (*discover.Fabric, error) {
	switch {
	case t.lines.atCache && len(t.nodes) > 0:
		t.add(t.lines.Number, secondFabric)
	case t.lines.Err != nil:
		return nil, t.lines.Err
	case len(t.nodes) > 0:
	case t.list:
		return nil, formatError("a list of nodes holds no links: save the output of ibnetdiscover without -l, -H, -S or -R")
	case t.lines.Number == 0:
		return nil, formatError("the file is empty")
	default:
		return nil, t.nothing(noNode)
	}
	if t.rows {
		t.splitDescriptions()
	}
	t.settleNotes()
	if t.overLimit != nil {
		return nil, t.overLimit
	}
	t.trainLinks()
	before := len(t.found)
	t.settle()
	if t.current != nil && len(t.found) > before {
		t.current.cut = true // the file may end within its last record
	}
	return t.fabric()
}

const (
	noNode       = "no node found: want the output of ibnetdiscover or ibnetdiscover --ports, a cache, a snapshot or an ibdiagnet2.db_csv"
	secondFabric = "a second topology starts here, and is left out"
)

// startsSecond reports whether line opens another fabric than the one in hand.
func (t *textReader) startsSecond(line string) bool {
	if line[0] != '#' {
		return len(t.nodes) > 0 && (startsSnapshot(line) || startsDatabase(line))
	}
	c := cursor{rest: line[1:]}
	return len(t.nodes) > 0 && (c.accept("Topology file: generated") || c.accept("Scan:") && c.accept("{"))
}

// comment takes what it can from a comment.
func (t *textReader) comment(line string) {
	c := cursor{rest: line[1:]}
	if !c.accept("Initiated from node") {
		t.note(t.lines.Number, line)
		return
	}
	node := c.guid()
	c.expect("port")
	if port := c.guid(); c.err == nil {
		t.origin, t.originPort, t.originLine = node, port, t.lines.Number
	} else {
		t.add(t.lines.Number, "%v; the fabric has no origin", c.err)
	}
}

// settleNotes gives each node its notes. In --ports, they can also show that a
// node has more ports than its lines do.
func (t *textReader) settleNotes() {
	t.notesLost = !t.checkNotes()
	for _, run := range t.ports {
		n := t.byID[nodeID{guid: umad.GUID(run.Node)}]
		if n == nil {
			continue
		}
		n.noted = append(n.noted, run)
		if t.rows {
			t.grow(n, run.Last)
		}
	}
}

// line reads a line that is not a comment, and reports whether it added anything.
func (t *textReader) line(line string) bool {
	number := t.lines.Number
	if p, ok, err := parsePortLine(line); ok {
		if err != nil && t.current != nil {
			t.current.cut = true
		}
		return t.readable(err) && (!t.rows || t.inForm(&t.records)) && t.portLine(&p)
	}
	if h, ok, err := parseHeading(line); ok {
		ids := t.ids
		t.current, t.ids = nil, nodeIDs{}
		return t.readable(err) && t.inForm(&t.records) && t.heading(h, ids)
	}
	if ok, err := t.ids.parse(line); ok {
		t.current = nil
		t.readable(err)
		return false
	}
	if r, ok, err := parsePortsRow(line); ok {
		return t.readable(err) && t.inForm(&t.rows) && t.portsRow(&r)
	}
	if t.ibsimLine(line) {
		return false
	}
	if strings.Contains(line, " : 0x") && strings.Contains(line, " devid ") {
		t.list = true
	} else if strings.ContainsAny(line, "-x") && !strings.HasPrefix(line, "DR path") && nodeMention.MatchString(line) {
		if t.current != nil {
			t.current.cut = true
		}
		if !strings.Contains(line, `"[`) {
			t.current = nil // it may have been a heading
		}
		t.add(number, "%s is not a line of a topology, and is left out", excerpt(line))
	}
	return false
}

func (t *textReader) readable(err error) bool {
	if err != nil {
		t.add(t.lines.Number, "%v; the line is left out", err)
	}
	return err == nil
}

// inForm reports whether the file is in the given form, which its first
// heading or row decides.
func (t *textReader) inForm(form *bool) bool {
	if !t.records && !t.rows {
		*form = true
	}
	if !*form && !t.mixed {
		t.mixed = true
		t.add(t.lines.Number, "the file mixes ibnetdiscover's default and --ports forms; lines in this form are left out")
	}
	return *form
}

func (t *textReader) heading(h heading, ids nodeIDs) bool {
	number := t.lines.Number
	if h.id.name == "" && ids.guid != 0 && ids.guid != h.id.guid {
		t.add(number, "node %v follows the ids of node %v, which are left out", h.id.guid, ids.guid)
		ids = nodeIDs{}
	}
	n := t.node(number, h.nodeRef)
	if n.line != 0 {
		if n.heading == h {
			t.current = n
		} else {
			t.add(number, "node %v has a different record on line %d, which is kept", n, n.line)
		}
		return false
	}
	if h.id.name != "" {
		ids.guid = t.ibsim.takeGUID(h, ids.guid)
	}
	n.heading, n.ids, n.line, n.described = h, ids, number, true
	t.grow(n, n.numPorts)
	t.current = n
	return true
}

func (t *textReader) portLine(p *portLine) bool {
	switch n := t.current; {
	case n == nil:
		t.add(t.lines.Number, "port %d follows no usable Switch, Ca or Rt line, and is left out", p.own.number)
	case p.own.number > n.numPorts:
		t.add(t.lines.Number, "port %d is beyond the %d ports of line %d, and is left out", p.own.number, n.numPorts, n.line)
	default:
		p.enabled = t.ibsim.enabled.set(p.settings)
		return t.addPort(t.lines.Number, n, p)
	}
	return false
}

func (t *textReader) portsRow(r *portsRow) bool {
	n := t.node(t.lines.Number, r.own.nodeRef)
	if n.line == 0 {
		n.line, n.typ, n.lid = t.lines.Number, r.own.typ, r.own.lid
	}
	if r.peer.number == 0 && !n.described {
		n.description, n.described = r.own.description, true
	}
	r.peer.description = r.descriptions
	return t.addPort(t.lines.Number, n, &r.portLine)
}

// splitDescriptions takes apart the pair of descriptions that each link of
// --ports has. A description may itself hold the gap between two, and the
// nodes' other lines then tell where to cut.
func (t *textReader) splitDescriptions() {
	describe := func(n *draftNode, description string) {
		if !n.described && n.line != 0 {
			n.description, n.described = description, true
		}
	}
	pairs := map[*draftPort]string{}
	var unclear []*claim
	for i := range t.claims {
		c := &t.claims[i]
		if strings.Index(c.description, descriptionGap) != strings.LastIndex(c.description, descriptionGap) {
			unclear, pairs[c.from] = append(unclear, c), c.description
			continue
		}
		own, peer, _ := strings.Cut(c.description, descriptionGap)
		describe(c.from.node, own)
		c.description = peer
	}
	for _, c := range unclear {
		from, to, pair := c.from.node, c.to.node, c.description
		own, peer, _ := strings.Cut(pair, descriptionGap)
		fits := 0
		for i := range min(len(pair), maxDescription+1) {
			a := pair[:i]
			b, ok := strings.CutPrefix(pair[i:], descriptionGap)
			if !ok || from.described && a != from.description || to.described && b != to.description {
				continue
			}
			if back, ok := pairs[c.to]; !ok || back == b+descriptionGap+a {
				own, peer, fits = a, b, fits+1
			}
		}
		if fits != 1 {
			t.add(c.line, "it is unclear where the first description ends; it is taken to be %s", excerpt(own))
		}
		describe(from, own)
		c.description = peer
	}
}

// maxDescription is the size of NodeDescription.
const maxDescription = 64
