package topofile

import (
	"errors"
	"strings"

	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A nodeID is the quoted word by which lines refer to a node. ibnetdiscover
// makes it from the type and GUID; a file written for ibsim may use any name.
type nodeID struct {
	guid umad.GUID
	name string
}

// A nodeRef is a node as a line names it.
type nodeRef struct {
	id  nodeID
	typ umad.NodeType // zero if the line does not say
}

// nodeIDs holds the "key=value" lines that come before a node's heading.
type nodeIDs struct {
	given                     bool
	vendor                    uint32
	device                    uint16
	guid, portGUID, imageGUID umad.GUID
}

// A heading is the line that starts a node's ports:
//
//	Switch	36 "S-0002c90300a1b2c0"		# "leaf" base port 0 lid 3 lmc 0
type heading struct {
	nodeRef
	numPorts    uint8
	description string
	enhanced    bool
	lid         umad.LID
	lmc         uint8
}

// A linkEnd is what a line says about one port.
type linkEnd struct {
	nodeRef
	number      uint8
	guid        umad.GUID
	lid         umad.LID
	lmc         uint8
	description string
}

// A portLine is a port of the current node, and its link:
//
//	[1](2c90300a1b2c1) 	"S-0002c90300a1b2c0"[7]		# lid 4 lmc 0 "leaf" lid 3 4xNDR s=4 w=2 v=4
type portLine struct {
	own, peer        linkEnd
	rate             speed.Rate
	unknownRate      string
	baseSpeed, vlCap uint8  // from --full
	settings         string // what a file for ibsim has before the remark
	enabled          enabledRates
}

// nodeRef reads a node's quoted identifier.
func (c *cursor) nodeRef() nodeRef {
	if !c.accept(`"`) {
		c.want(`a node such as "S-0002c90300a1b2c0"`)
		return nodeRef{}
	}
	word := c.until(`"`)
	const guidForm = len("S-0002c90300a1b2c0")
	if len(word) == guidForm && word[1] == '-' && span(word[2:], isHexDigit) == guidForm-2 {
		if typ := strings.IndexByte("?HSR", word[0]); typ >= 0 {
			digits := cursor{rest: word[2:]}
			return nodeRef{nodeID{guid: digits.guid()}, umad.NodeType(typ)}
		}
	}
	if word == "" {
		c.want("a node's name")
	}
	return nodeRef{id: nodeID{name: word}}
}

// parse reads a "key=value" line into ids, and reports whether it is one.
func (ids *nodeIDs) parse(line string) (bool, error) {
	key, value, ok := strings.Cut(line, "=")
	if !ok {
		return false, nil
	}
	c := cursor{rest: value}
	switch strings.ToLower(strings.TrimSpace(key)) {
	case "vendid":
		*ids = nodeIDs{given: true, vendor: uint32(c.hex("a 24-bit vendor id", 24))}
	case "devid":
		ids.device = uint16(c.hex("a 16-bit device id", 16))
	case "sysimgguid":
		ids.imageGUID = c.guid()
	case "switchguid", "caguid", "hcaguid", "hcaguids", "rtguid":
		ids.guid = c.guid()
		if c.accept("(") {
			ids.portGUID = c.guid()
			c.expect(")")
		}
	default:
		return false, nil
	}
	if !c.atEnd() {
		c.expect("#")
	}
	return true, c.err
}

// parseHeading reads a node's heading, and reports whether line is one.
func parseHeading(line string) (h heading, ok bool, err error) {
	c := cursor{rest: line}
	var typ umad.NodeType
	switch {
	case c.accept("Switch"):
		typ = umad.NodeSwitch
	case c.accept("Ca"), c.accept("Hca"):
		typ = umad.NodeCA
	case c.accept("Rt"):
		typ = umad.NodeRouter
	default:
		return h, false, nil
	}
	// The quote tells a heading from a line of --ports, which also starts with "CA".
	if rest := strings.TrimSpace(c.rest); !c.atDigit() || !strings.HasPrefix(strings.TrimSpace(rest[span(rest, isDigit):]), `"`) {
		return h, false, nil
	}
	h.numPorts = uint8(c.decimal("a port count up to 255", 8))
	if h.numPorts == 0 && c.err == nil {
		c.err = errors.New("the node has no ports")
	}
	h.nodeRef = c.nodeRef()
	if h.typ != 0 && h.typ != typ {
		c.want("a node of type " + typ.String())
	}
	h.typ, h.description = typ, h.id.name
	if c.atEnd() {
		return h, true, c.err
	}
	c.expect("#")
	if strings.Contains(c.rest, `"`) {
		h.description = c.quoted(`"`)
	} else if h.id.name == "" {
		c.want("a description in quotes")
	} else {
		return h, true, c.err // a remark in a file written for ibsim
	}
	h.enhanced = c.accept("enhanced")
	if !h.enhanced {
		c.accept("base")
	}
	if c.accept("port") {
		c.expect("0")
	}
	if c.accept("lid") {
		h.lid, h.lmc = c.lid(), c.lmc()
	}
	c.accept("(scp)")
	if !c.atRemark() {
		c.want("the end of the line")
	}
	return h, true, c.err
}

// parsePortLine reads a line that starts with a port number in brackets, and
// reports whether line is one.
func parsePortLine(line string) (p portLine, ok bool, err error) {
	c := cursor{rest: line}
	if !c.accept("[") || !c.atDigit() {
		return p, false, nil
	}
	// Timestamps, and a shell's "[1] 4242" for a background job, are not ports.
	if rest := c.rest[span(c.rest, isDigit):]; !strings.HasPrefix(rest, "]") || !strings.ContainsAny(rest, `"(#`) && len(rest) > 1 {
		return p, false, nil
	}
	c.rest = line
	p.own.number, p.own.guid = c.port()
	p.peer.nodeRef = c.nodeRef()
	if p.peer.id.name != "" && (c.atRemark() || c.rest[0] == 'w' || c.rest[0] == 's') {
		p.peer.number = 1 // as in ibsim
	} else {
		p.peer.number, p.peer.guid = c.port()
	}
	p.settings, c.rest, _ = strings.Cut(c.rest, "#")
	if c.accept("lid") {
		p.own.lid, p.own.lmc = c.lid(), c.lmc()
	}
	if strings.Contains(c.rest, `"`) {
		p.peer.description = c.quoted(`"`)
	}
	if c.accept("lid") {
		p.peer.lid = c.lid()
	}
	if c.atDigit() || strings.HasPrefix(c.rest, "?") {
		p.rate, p.unknownRate = c.rate()
	}
	if c.accept("s=") {
		p.baseSpeed = uint8(c.decimal("a speed code", 4))
	}
	if c.accept("w=") {
		c.decimal("a width code", 8) // the rate has said it
	}
	if c.accept("v=") {
		p.vlCap = uint8(c.decimal("a VL capability", 4))
	}
	if p.peer.id.name == "" && !c.atRemark() && !c.accept("e=") && !c.accept("slot") && !c.accept("(scp)") {
		c.want("the end of the line")
	}
	return p, true, c.err
}

// port reads "[7]" and what may follow it in any order: a port GUID as
// "(2c90300a1b2c1)", a chassis port as "[ext 7]" and a label as "(1/7/1)".
func (c *cursor) port() (number uint8, guid umad.GUID) {
	c.expect("[")
	number = c.portNumber()
	if number == 0 {
		c.want("a port number from 1")
	}
	c.expect("]")
	for longest := 0; ; {
		switch {
		case c.accept("["):
			c.until("]")
		case c.accept("("):
			word := c.until(")")
			if g, err := umad.ParseGUID(word); err == nil && len(word) > longest {
				guid, longest = g, len(word)
			}
		default:
			return number, guid
		}
	}
}

// rate reads a width and a speed, such as "4xNDR", "4x ???" or "??SDR". If
// either is a word that package speed lacks, it returns the text too.
func (c *cursor) rate() (r speed.Rate, unknown string) {
	c.space()
	start, known := c.rest, true
	if !c.accept("??") {
		r.Width = speed.Width(c.decimal("a width such as 4x", 8))
		if !r.Width.IsValid() {
			r.Width, known = 0, false
		}
		c.expect("x")
	}
	if !c.accept("???") {
		n := span(c.rest, func(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' })
		var err error
		r.Speed, err = speed.ParseSpeed(c.rest[:n])
		c.rest, known = c.rest[n:], known && err == nil
	}
	if !known {
		unknown = start[:len(start)-len(c.rest)]
	}
	return r, unknown
}

// A portsRow is a line of ibnetdiscover --ports:
//
//	CA     4  1 0x0002c90300a1b2c1 4x NDR - SW     3  7 0x0002c90300a1b2c0 ( 'host' - 'leaf' )
type portsRow struct {
	portLine // peer.number is 0 for a port with no link
	// descriptions holds both of a link's, with descriptionGap between them.
	descriptions string
}

const descriptionGap = "' - '"

// parsePortsRow reads a line of --ports, and reports whether line is one.
func parsePortsRow(line string) (r portsRow, ok bool, err error) {
	c := cursor{rest: line}
	if _, ok := c.portsType(); !ok || !c.atDigit() {
		return r, false, nil
	}
	c.rest = line
	r.own = c.portsEnd()
	r.rate, r.unknownRate = c.rate()
	if !c.accept("-") {
		r.own.description = c.quoted("'")
	} else {
		r.peer = c.portsEnd()
		c.expect("(")
		r.descriptions = c.quoted("'")
		if !strings.Contains(r.descriptions, descriptionGap) {
			c.want("two descriptions")
		}
		c.expect(")")
	}
	if !c.atRemark() {
		c.want("the end of the line")
	}
	return r, true, c.err
}

// portsTypes holds the names of node types in --ports, by type.
var portsTypes = [...]string{"??", umad.NodeCA: "CA", umad.NodeSwitch: "SW", umad.NodeRouter: "RT"}

func (c *cursor) portsType() (umad.NodeType, bool) {
	for typ, word := range portsTypes {
		if c.accept(word) {
			return umad.NodeType(typ), true
		}
	}
	return 0, false
}

func (c *cursor) portsEnd() (e linkEnd) {
	var ok bool
	e.typ, ok = c.portsType()
	if !ok {
		c.want("CA, SW or RT")
	}
	beforeLID := *c
	e.lid = c.lid()
	if c.accept("0x") {
		*c, e.lid = beforeLID, 0 // the LID is empty, and that was the port
	}
	e.number = c.portNumber()
	if e.number == 0 {
		c.want("a port number from 1")
	}
	c.expect("0x")
	if span(c.rest, isHexDigit) != 16 {
		c.want("a GUID of 16 digits")
	}
	e.guid = c.guid()
	e.id.guid = e.guid
	return e
}
