package topofile

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// TextOptions adjusts ibnetdiscover's text. A nil *TextOptions is the default.
type TextOptions struct {
	// Full adds each port's speed, width and VL codes, as --full does.
	Full bool
	// Names replaces descriptions. As in rdma-core, the heading of an adapter
	// or a router keeps its own.
	Names NameMap
	// Time is the date in the header. Zero means the fabric's, or else now.
	Time time.Time
	// Comments are more lines for the header, without their "# ".
	Comments []string
}

func (o *TextOptions) orDefault() *TextOptions {
	if o == nil {
		return &TextOptions{}
	}
	return o
}

// WriteText writes f as ibnetdiscover prints it, in the fabric's order. What a
// partial scan lacks is in comments below the header, which [Read] understands.
func WriteText(w io.Writer, f *discover.Fabric, opts *TextOptions) error {
	o := opts.orDefault()
	out := bufio.NewWriterSize(w, bufferSize)
	when := time.Now()
	if !o.Time.IsZero() {
		when = o.Time
	} else if !f.Time.IsZero() {
		when = f.Time.Local()
	}
	fmt.Fprintf(out, "#\n# Topology file: generated on %s\n#\n", when.Format(time.ANSIC))
	for _, comment := range o.Comments {
		fmt.Fprintf(out, "# %s\n", text.Blank(comment))
	}
	if p := f.Origin; p != nil {
		fmt.Fprintf(out, "# Initiated from node %016x port %016x\n", uint64(p.Node.GUID), uint64(p.GUID))
	}
	writeNotes(out, f, formText)
	var b []byte
	for n := range f.Nodes() {
		b = o.AppendNode(o.AppendIDs(b[:0], "", n), n)
		for p := range n.Ports() {
			b = o.AppendPort(b, p)
		}
		if _, err := out.Write(b); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WritePorts writes f as ibnetdiscover --ports prints it: a line for each port,
// with each node's in descending order. Of opts, only Names has an effect.
// What a partial scan lacks is in comments at the top.
func WritePorts(w io.Writer, f *discover.Fabric, opts *TextOptions) error {
	o := opts.orDefault()
	out := bufio.NewWriterSize(w, bufferSize)
	writeNotes(out, f, formPorts)
	var b []byte
	for n := range f.Nodes() {
		b = b[:0]
		for number := n.Info.NumPorts; number > 0; number-- {
			if p := n.Port(number); p != nil && (p.Known != 0 || p.Peer != nil) {
				b = o.appendRow(b, p)
			}
		}
		if _, err := out.Write(b); err != nil {
			return err
		}
	}
	return out.Flush()
}

// AppendIDs appends the blank line and the "key=value" lines that open n's
// record, each of the latter after prefix. With [TextOptions.AppendNode] and
// [TextOptions.AppendPort], it serves programs that print parts of a fabric.
func (o *TextOptions) AppendIDs(b []byte, prefix string, n *discover.Node) []byte {
	key := func(name string, v uint64) {
		b = append(append(append(append(b, '\n'), prefix...), name...), "=0x"...)
		b = strconv.AppendUint(b, v, 16)
	}
	key("vendid", uint64(n.Info.VendorID))
	key("devid", uint64(n.Info.DeviceID))
	if g := n.Info.SystemImageGUID; g != 0 {
		key("sysimgguid", uint64(g))
	}
	key(wordsFor(n).guidKey, uint64(n.GUID))
	if n.IsSwitch() {
		b = appendPortGUID(b, n.Info.PortGUID)
	}
	return append(b, '\n')
}

// AppendNode appends the line that starts with "Switch", "Ca" or "Rt".
func (o *TextOptions) AppendNode(b []byte, n *discover.Node) []byte {
	b = append(b, wordsFor(n).heading...)
	b = appendNumber(b, "\t", n.Info.NumPorts)
	b = append(appendNodeID(append(b, ' '), n), "\t\t# \""...)
	if !n.IsSwitch() {
		return append(append(b, text.Blank(n.RawDescription())...), "\"\n"...)
	}
	b = append(b, o.name(n)...)
	if n.SwitchInfo.EnhancedPort0 {
		b = append(b, `" enhanced`...)
	} else {
		b = append(b, `" base`...)
	}
	b = appendNumber(b, " port 0 lid ", n.Port(0).LID())
	return append(appendNumber(b, " lmc ", n.Port(0).LMC()), '\n')
}

// AppendPort appends the line for p's link, or nothing if it has no peer.
func (o *TextOptions) AppendPort(b []byte, p *discover.Port) []byte {
	peer, onSwitch := p.Peer, p.Node.IsSwitch()
	if peer == nil {
		return b
	}
	b = append(appendNumber(b, "[", p.Number), ']')
	if !onSwitch {
		b = append(appendPortGUID(b, p.GUID), ' ')
	}
	b = appendNodeID(append(b, '\t'), peer.Node)
	b = append(appendNumber(b, "[", peer.Number), ']')
	if !peer.Node.IsSwitch() {
		if !onSwitch {
			b = append(b, ' ')
		}
		b = append(appendPortGUID(b, peer.GUID), ' ')
	}
	b = append(b, "\t\t#"...)
	if !onSwitch {
		b = appendNumber(appendNumber(b, " lid ", p.LID()), " lmc ", p.LMC())
	}
	b = append(append(b, ` "`...), o.name(peer.Node)...)
	b = appendRate(appendNumber(b, `" lid `, peer.LID()), p, "")
	if o != nil && o.Full {
		b = appendNumber(b, " s=", p.Info.LinkSpeedActive)
		b = appendNumber(b, " w=", p.Info.LinkWidthActive)
		b = appendNumber(b, " v=", p.Info.VLCap)
	}
	// rdma-core marks the adapters inside a Xsigo chassis, known by their GUIDs.
	const xsigoHost, xsigoTarget = 0x00139702, 0x00139703
	if onSwitch && peer.GUID>>32 == xsigoTarget {
		b = appendNumber(b, " slot ", p.Number)
	} else if onSwitch && peer.GUID>>32 == xsigoHost {
		b = append(b, " (scp)"...)
	}
	return append(b, '\n')
}

func (o *TextOptions) appendRow(b []byte, p *discover.Port) []byte {
	b = appendRate(appendRowEnd(b, p), p, " ")
	if p.Peer == nil {
		const noPeer = "                                    '"
		return append(append(append(b, noPeer...), o.name(p.Node)...), "'\n"...)
	}
	b = appendRowEnd(append(b, " - "...), p.Peer)
	b = append(append(b, " ( '"...), o.name(p.Node)...)
	b = append(append(b, descriptionGap...), o.name(p.Peer.Node)...)
	return append(b, "' )\n"...)
}

func appendRowEnd(b []byte, p *discover.Port) []byte {
	b = append(b, portsTypes[p.Node.Type]...)
	b = appendPadded(append(b, ' '), uint64(p.LID()), 10, "     ")
	b = appendPadded(append(b, ' '), uint64(p.Number), 10, "  ")
	return appendPadded(append(b, " 0x"...), uint64(p.GUID), 16, guidZeros)
}

func (o *TextOptions) name(n *discover.Node) string {
	return o.orDefault().Names.Name(n.GUID, n.RawDescription())
}

type nodeWords struct{ heading, guidKey, idPrefix string }

func wordsFor(n *discover.Node) nodeWords {
	switch n.Type {
	case umad.NodeSwitch:
		return nodeWords{"Switch", "switchguid", `"S-`}
	case umad.NodeRouter:
		return nodeWords{"Rt", "rtguid", `"R-`}
	}
	return nodeWords{"Ca", "caguid", `"H-`}
}

const guidZeros = "0000000000000000"

func appendNodeID(b []byte, n *discover.Node) []byte {
	return append(appendPadded(append(b, wordsFor(n).idPrefix...), uint64(n.GUID), 16, guidZeros), '"')
}

func appendPortGUID(b []byte, g umad.GUID) []byte {
	return append(strconv.AppendUint(append(b, '('), uint64(g), 16), ')')
}

func appendNumber[T ~uint8 | ~uint16](b []byte, before string, v T) []byte {
	return strconv.AppendUint(append(b, before...), uint64(v), 10)
}

// appendPadded appends v over the end of padding.
func appendPadded(b []byte, v uint64, base int, padding string) []byte {
	var room [20]byte
	digits := strconv.AppendUint(room[:0], v, base)
	return append(append(b, padding[min(len(digits), len(padding)):]...), digits...)
}

// appendRate appends a space and the rate that p reports, even if it is down.
func appendRate(b []byte, p *discover.Port, gap string) []byte {
	var r speed.Rate
	if p.Known.Has(discover.KnownRate) {
		r = p.Speeds().Last()
	}
	if p.Known.Has(discover.KnownPortInfo) && p.EndPort().Known == 0 {
		r.Speed = 0 // without port 0's capabilities, every speed above QDR shows as QDR
	}
	if r.Width.IsValid() {
		b = append(appendNumber(b, " ", r.Width), 'x')
	} else {
		b = append(b, " ??"...)
	}
	b = append(b, gap...)
	if r.Speed.IsValid() {
		return append(b, r.Speed.String()...)
	}
	return append(b, "???"...)
}
