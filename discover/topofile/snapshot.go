package topofile

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// The types and names in this file are the stored form of a snapshot, as
// docs/files.md describes it. They use only JSON's own types and attributes in
// wire order, so that no change to a Go type or name elsewhere can alter it.
const (
	snapshotFormat = "go-infiniband/fabric"
	// A reader of version 1 passes over holes, so a fabric that has any is given
	// a version that such a reader refuses.
	completeVersion = 1
	snapshotVersion = 2
)

type storedNode struct {
	GUID           storedGUID   `json:"guid"`
	Type           string       `json:"type"`
	Description    string       `json:"description,omitempty"`
	DescriptionHex storedBytes  `json:"description_hex,omitempty"`
	Known          []string     `json:"known,omitempty"`
	Path           []int        `json:"path,omitempty"`
	NodeInfo       storedBytes  `json:"node_info"`
	SwitchInfo     storedBytes  `json:"switch_info,omitempty"`
	Ports          []storedPort `json:"ports,omitempty"`
}

type storedPort struct {
	Number   uint8       `json:"number"`
	GUID     storedGUID  `json:"guid,omitzero"`
	LID      uint16      `json:"lid,omitzero"`
	Rate     string      `json:"rate,omitempty"`
	Peer     *storedRef  `json:"peer,omitempty"`
	Known    []string    `json:"known,omitempty"`
	PortInfo storedBytes `json:"port_info"`
	Mlnx     storedBytes `json:"mlnx_ext_port_info,omitempty"`
	Plane    *uint8      `json:"stated_plane,omitempty"`
}

type storedRef struct {
	Node storedGUID `json:"node"`
	Port uint8      `json:"port"`
}

type storedDuplicate struct {
	Node   storedGUID `json:"node"`
	Port   uint8      `json:"port"`
	Behind *storedRef `json:"behind,omitempty"`
}

// A storedGUID is a string, since many JSON readers round numbers to 53 bits.
type storedGUID uint64

func (g storedGUID) MarshalText() ([]byte, error) {
	return appendPadded([]byte("0x"), uint64(g), 16, guidZeros), nil
}

func (g *storedGUID) UnmarshalText(text []byte) error {
	v, err := umad.ParseGUID(string(text))
	*g = storedGUID(v)
	return err
}

type storedBytes []byte

func (b storedBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

func (b *storedBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

var storedTypes = [...]string{umad.NodeCA: "ca", umad.NodeSwitch: "switch", umad.NodeRouter: "router"}

type knownName struct {
	name string
	set  discover.Known
}

// storedKnown lists each whole attribute before its parts.
var storedKnown = [...]knownName{
	{"description", discover.KnownDescription},
	{"path", discover.KnownPath},
	{"node_info", discover.KnownNodeInfo},
	{"ids", discover.KnownIDs},
	{"switch_info", discover.KnownSwitchInfo},
	{"enhanced_port0", discover.KnownEnhancedPort0},
	{"port_info", discover.KnownPortInfo},
	{"lid", discover.KnownLID},
	{"lmc", discover.KnownLMC},
	{"state", discover.KnownState},
	{"rate", discover.KnownRate},
	{"vl_cap", discover.KnownVLCap},
}

// WriteSnapshot writes f as versioned JSON, from which [Read] gives back all
// of it but an M_Key. Later releases read what earlier ones wrote. The same
// fabric always gives the same bytes, with a line for each node and port, so
// snapshots compare well as text. [Save] writes one to a file atomically.
func WriteSnapshot(w io.Writer, f *discover.Fabric) error {
	out := bufio.NewWriterSize(w, bufferSize)
	version := completeVersion
	if f.Err() != nil {
		version = snapshotVersion
	}
	fmt.Fprintf(out, "{\n\"format\":%q,\n\"version\":%d,\n", snapshotFormat, version)
	if !f.Time.IsZero() {
		fmt.Fprintf(out, "\"time\":%q,\n", f.Time.UTC().Format(time.RFC3339Nano))
	}
	if f.Origin != nil {
		fmt.Fprintf(out, "\"origin\":%s,\n", marshal(refTo(f.Origin)))
	}
	if len(f.Duplicates) > 0 {
		var duplicates []storedDuplicate
		for _, d := range f.Duplicates {
			duplicates = append(duplicates, storedDuplicate{storedGUID(d.GUID), d.Number, refTo(d.Behind)})
		}
		fmt.Fprintf(out, "\"duplicates\":%s,\n", marshal(duplicates))
	}
	writeHoles(out, f)
	out.WriteString(`"nodes":[`)
	beforeNode := "\n"
	for n := range f.Nodes() {
		head := marshal(storeNode(n))
		fmt.Fprintf(out, `%s%s,"ports":[`, beforeNode, head[:len(head)-len("}")])
		beforePort := "\n  "
		for p := range n.Ports() {
			out.WriteString(beforePort)
			out.Write(marshal(storePort(p)))
			beforePort = ",\n  "
		}
		if _, err := out.WriteString("]}"); err != nil {
			return err
		}
		beforeNode = ",\n"
	}
	out.WriteString("\n]\n}\n")
	return out.Flush()
}

func writeHoles(out *bufio.Writer, f *discover.Fabric) {
	if f.Stopped != nil {
		fmt.Fprintf(out, "\"stopped\":%s,\n", marshal(storeCause(f.Stopped)))
	}
	if len(f.Holes) == 0 {
		return
	}
	before := "\"holes\":[\n"
	for _, h := range f.Holes {
		out.WriteString(before)
		out.Write(marshal(storeHole(h, f.Stopped, byNodeGUID)))
		before = ",\n"
	}
	out.WriteString("\n],\n")
}

type storable interface {
	*storedRef | *storedNode | *storedPort | *storedDuplicate | []storedDuplicate | *storedHole | *storedCause |
		*scanNote | *portsNote | *undescribedNote
}

func marshal[T storable](v T) []byte {
	b, _ := json.Marshal(v) // none of these types can fail
	return b
}

func refTo(p *discover.Port) *storedRef {
	if p == nil {
		return nil
	}
	return &storedRef{storedGUID(p.Node.GUID), p.Number}
}

// storeNode returns the stored form of n, without its ports.
func storeNode(n *discover.Node) *storedNode {
	s := &storedNode{GUID: storedGUID(n.GUID), Type: storedTypes[n.Type], Known: storeKnown(n.Known), NodeInfo: encode(&n.Info)}
	// JSON has no form for invalid UTF-8, and passes some control codes as they are.
	if utf8.ValidString(n.RawDescription()) && !strings.ContainsFunc(n.RawDescription(), func(r rune) bool { return !unicode.IsPrint(r) }) {
		s.Description = n.RawDescription()
	} else {
		s.DescriptionHex = storedBytes(n.RawDescription())
	}
	for _, port := range n.Path.Ports() {
		s.Path = append(s.Path, int(port))
	}
	if n.SwitchInfo != nil {
		s.SwitchInfo = encode(n.SwitchInfo)
	}
	return s
}

func storePort(p *discover.Port) *storedPort {
	s := &storedPort{
		Number: p.Number, GUID: storedGUID(p.GUID), Peer: refTo(p.Peer),
		Known: storeKnown(p.Known), PortInfo: encode(withoutKey(p.Info)), Plane: p.StatedPlane,
	}
	s.LID, s.Rate = summarize(p)
	if p.Mlnx != nil {
		s.Mlnx = encode(p.Mlnx)
	}
	return s
}

// summarize returns the values that a snapshot repeats from the attributes for
// people and scripts.
func summarize(p *discover.Port) (lid uint16, rate string) {
	if p.IsEndPort() {
		lid = uint16(p.LID())
	}
	if r := p.Rate(); r.IsValid() {
		rate = r.String()
	}
	return lid, rate
}

func storeKnown(k discover.Known) (names []string) {
	for _, known := range storedKnown {
		if k.Has(known.set) {
			names, k = append(names, known.name), k&^known.set
		}
	}
	return names
}

func encode(a mad.Attribute) storedBytes {
	b := make(storedBytes, a.Spec().Size)
	a.Encode(b)
	return b
}
