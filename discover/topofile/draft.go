package topofile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A draft is a fabric as the lines of a file claim it to be. Each link is
// listed from both ends, and nothing is believed until all lines are in.
type draft struct {
	notes
	byID      map[nodeID]*draftNode
	nodes     []*draftNode // in order of first mention
	claims    []claim
	numPorts  int
	overLimit error // the limit that was passed

	records, rows bool // the form of the file, once a line has shown it

	origin, originPort umad.GUID
	originLine         int

	notesLost bool // any port that no line lists may be up
}

type draftNode struct {
	heading
	ids       nodeIDs
	line      int // of its own record; 0 if only its peers name it
	mentioned int // the first line to name it
	described bool
	cut       bool // its record may have lost lines
	noted     []portsNote
	unusable  bool         // it has no type, or no GUID of its own
	ports     []*draftPort // by number; nil where no line names one
}

type draftPort struct {
	node             *draftNode
	number           uint8
	line             int // its own; 0 if only a peer names it
	guid             umad.GUID
	lid              umad.LID
	lmc              uint8
	rate             speed.Rate
	baseSpeed, vlCap uint8
	enabled          enabledRates

	says    *draftPort // the peer on its own line
	torn    bool       // its own lines name different peers
	namedBy int        // how many lines name it as their peer
	peer    *draftPort // once that is certain

	built *discover.Port
}

// A claim is one line's word that from is cabled to to, which has that GUID,
// LID and description.
type claim struct {
	line        int
	from, to    *draftPort
	guid        umad.GUID
	lid         umad.LID
	description string
}

func (n *draftNode) String() string {
	if n.id.name != "" {
		return excerpt(n.id.name)
	}
	return n.id.guid.String()
}

func (p *draftPort) String() string { return fmt.Sprintf("%v port %d", p.node, p.number) }

// node returns the node that ref names, and adds it at its first mention.
func (d *draft) node(line int, ref nodeRef) *draftNode {
	n := d.byID[ref.id]
	if n == nil {
		if len(d.nodes) == MaxNodes {
			d.overLimit = text.TooLarge(MaxNodes, "nodes")
		}
		ref.id.name = strings.Clone(ref.id.name)
		n = &draftNode{heading: heading{nodeRef: ref}, mentioned: line}
		d.byID[ref.id] = n
		d.nodes = append(d.nodes, n)
	}
	if ref.typ != 0 && n.typ != 0 && ref.typ != n.typ {
		d.add(line, "node %v is a %v here and a %v on line %d", n, ref.typ, n.typ, cmp.Or(n.line, n.mentioned))
	}
	return n
}

// grow makes room for n's ports up to the given number.
func (d *draft) grow(n *draftNode, number uint8) {
	if more := int(number) + 1 - len(n.ports); more > 0 {
		n.ports = append(n.ports, make([]*draftPort, more)...)
		d.numPorts += more
		if d.numPorts > MaxPorts {
			d.overLimit = text.TooLarge(MaxPorts, "ports")
		}
	}
}

func (d *draft) port(n *draftNode, number uint8) *draftPort {
	d.grow(n, number)
	if n.ports[number] == nil {
		n.ports[number] = &draftPort{node: n, number: number}
	}
	return n.ports[number]
}

// addPort records a port's own line, whose peer has the number 0 if there is
// none. It reports whether that was the port's first line.
func (d *draft) addPort(line int, n *draftNode, l *portLine) bool {
	p := d.port(n, l.own.number)
	var peer *draftPort
	if l.peer.number != 0 {
		peer = d.port(d.node(line, l.peer.nodeRef), l.peer.number)
	}
	if p.line != 0 {
		if p.says != peer {
			p.torn = true
			d.add(line, "%v has another peer on line %d; neither link is kept", p, p.line)
		} else if p.lid != l.own.lid || p.rate != l.rate {
			d.add(line, "%v has another LID or rate on line %d, which is kept", p, p.line)
		}
		return false
	}
	if l.unknownRate != "" {
		d.add(line, "%s is not a known rate; the link is kept without it", excerpt(l.unknownRate))
	}
	p.line, p.says = line, peer
	p.guid, p.lid, p.lmc = l.own.guid, l.own.lid, l.own.lmc
	p.rate, p.baseSpeed, p.vlCap, p.enabled = l.rate, l.baseSpeed, l.vlCap, l.enabled
	if peer != nil {
		peer.namedBy++
		d.claims = append(d.claims, claim{line, p, peer, l.peer.guid, l.peer.lid, l.peer.description})
	}
	return true
}

// settle decides which links are certain, and completes what only peers name
// from the peers' lines.
func (d *draft) settle() {
	d.settleGUIDs()
	for _, c := range d.claims {
		from, to := c.from, c.to
		if n := to.node; n.line == 0 && !n.described {
			n.description, n.lid, n.described = c.description, c.lid, true
		}
		switch {
		case from.node.unusable || to.node.unusable:
			d.add(c.line, "the link of %v is left out with its node", from)
		case from == to:
			d.add(c.line, "%v is cabled to itself; the link is left out", from)
		case from.torn:
			d.add(c.line, "%v has another peer on a later line; the link to %v is left out", from, to)
		case to.torn:
			d.add(c.line, "%v has more than one peer, so its link to %v is left out", to, from)
		case to.says == from:
			from.peer = to
			d.compareEnds(c)
		case to.says != nil:
			d.add(c.line, "%v is cabled to %v, which line %d cables to %v; this link is left out", from, to, to.line, to.says)
		case to.line != 0:
			d.add(c.line, "%v is cabled to %v, which has no link on line %d; the link is left out", from, to, to.line)
		case to.node.numPorts != 0 && to.number > to.node.numPorts:
			d.add(c.line, "%v is cabled to %v, but line %d gives that node %d ports; the link is left out", from, to, to.node.line, to.node.numPorts)
		case to.namedBy > 1 || from.namedBy > 0:
			d.add(c.line, "%v is cabled to %v, but another line claims one of them; the link is left out", from, to)
		default:
			from.peer, to.peer = to, from
			to.guid, to.lid, to.rate, to.baseSpeed = c.guid, c.lid, from.rate, from.baseSpeed
			if to.node.line == 0 {
				d.add(c.line, "node %v has no record of its own; only what its peers say is known", to.node)
			} else {
				d.add(c.line, "%v has no line of its own; its link is kept on the word of this one", to)
			}
		}
	}
}

// settleGUIDs gives each node its GUID, or marks it unusable.
func (d *draft) settleGUIDs() {
	owners := map[umad.GUID]*draftNode{}
	for _, n := range d.nodes {
		if n.id.name == "" {
			n.ids.guid = n.id.guid
		}
		line := cmp.Or(n.line, n.mentioned)
		other := cmp.Or(d.byID[nodeID{guid: n.ids.guid}], owners[n.ids.guid])
		switch {
		case n.line == 0 && n.id.name != "":
			d.add(line, "node %v has no record, and is left out", n)
		case n.ids.guid == 0:
			d.add(line, "node %v has no GUID, and is left out", n)
		case n.typ == 0:
			d.add(line, "node %v has no type, and is left out", n)
		case other != nil && other != n:
			d.add(line, "node %v has the GUID of the node on line %d, and is left out", n, cmp.Or(other.line, other.mentioned))
		default:
			owners[n.ids.guid] = n
			continue
		}
		n.unusable = true
	}
}

// compareEnds reports where a line differs from the line of its peer. Each port
// keeps the values on its own line.
func (d *draft) compareEnds(c claim) {
	to := c.to
	unread := func(p *draftPort) bool { return p.node.hasNote(p.number) || p.node.hasNote(0) }
	if c.from.rate != to.rate && !unread(c.from) && !unread(to) {
		d.add(c.line, "the link is %v here and %v on line %d; each port keeps its own rate", c.from.rate, to.rate, to.line)
	}
	lid, line := to.lid, to.line
	if to.node.typ == umad.NodeSwitch {
		lid, line = to.node.lid, to.node.line
	} else if c.guid != 0 && to.guid != 0 && c.guid != to.guid {
		d.add(c.line, "%v has port GUID %v here and %v on line %d, which is kept", to, c.guid, to.guid, line)
	}
	if c.lid != 0 && c.lid != lid {
		d.add(c.line, "%v has LID %d here and %d on line %d, which is kept", to, c.lid, lid, line)
	}
}
