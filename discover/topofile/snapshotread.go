package topofile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A snapshotReader decodes one node at a time, so that memory follows the
// fabric and not the file.
type snapshotReader struct {
	account
	in      *windowReader
	decoder *json.Decoder
	builder discover.Builder

	format    string
	version   int
	origin    *storedRef
	links     map[*discover.Port]storedRef
	linked    []*discover.Port // the keys of links, in file order
	summaries []summary
	nodes     int
	room      int // the ports that the nodes say they have
}

// A summary is what a port's entry repeats from its attributes.
type summary struct {
	port *discover.Port
	lid  uint16
	rate string
}

// A windowReader bounds how much a decoder can buffer for one value.
type windowReader struct {
	r    io.Reader
	left int
	err  error // from r, or the limit; not the end of the file
}

func (w *windowReader) Read(p []byte) (int, error) {
	if w.left <= 0 {
		w.err = text.TooLarge(MaxValueSize, "bytes in a value of a snapshot")
		return 0, w.err
	}
	n, err := w.r.Read(p[:min(len(p), w.left)])
	w.left -= n
	if !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func readSnapshot(in io.Reader) (*discover.Fabric, error) {
	r := snapshotReader{in: &windowReader{r: in, left: MaxValueSize}, links: map[*discover.Port]storedRef{}}
	r.decoder = json.NewDecoder(r.in)
	err := r.object()
	var f *discover.Fabric
	if err == nil {
		f, err = r.fabric()
	}
	switch {
	case err == nil:
		mayFollow := func(line string) bool { return line[0] != '{' && !startsSnapshot(line) && !namesNode(line) }
		if err := r.readTail(io.MultiReader(r.decoder.Buffered(), in), "snapshot", mayFollow); err != nil {
			return nil, err
		}
		return r.finish(f)
	case r.in.err != nil:
		return nil, r.in.err
	case errors.Is(err, ErrTooLarge):
		return nil, err
	case r.format != snapshotFormat && (r.format != "" || r.nodes == 0):
		return nil, formatError(`the file is JSON, but not a snapshot: it lacks "format":%q`, snapshotFormat)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, formatError("the snapshot is cut short")
	}
	return nil, formatError("snapshot: %v", err)
}

// object reads the whole file. Members may come in any order, and those that a
// later release adds are passed over.
func (r *snapshotReader) object() error {
	if err := r.delimiter('{'); err != nil {
		return err
	}
	const mostMembers = 100
	for members := 0; r.decoder.More(); members++ {
		if members == mostMembers {
			return fmt.Errorf("the outer object has more than %d members", mostMembers)
		}
		r.in.left = MaxValueSize
		key, err := r.decoder.Token()
		if err != nil {
			return err
		}
		switch key {
		case "format":
			err = r.decoder.Decode(&r.format)
		case "version":
			if err = r.decoder.Decode(&r.version); err == nil && r.format != "" {
				err = r.checkVersion()
			}
		case "origin":
			err = r.decoder.Decode(&r.origin)
		case "duplicates":
			err = r.decoder.Decode(&r.duplicates)
		case "nodes":
			err = readList(r, MaxNodes, "nodes", &r.nodes, r.node)
		case "time":
			err = r.decoder.Decode(&r.time)
		case "stopped":
			err = r.decoder.Decode(&r.stopped)
		case "holes":
			err = readList(r, MaxHoles, "holes", new(len(r.saved)), func(h *storedHole) error {
				r.saved = append(r.saved, *h)
				return nil
			})
		default:
			err = r.decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", excerpt(fmt.Sprint(key)), err)
		}
	}
	if err := r.delimiter('}'); err != nil {
		return err
	}
	return r.checkVersion()
}

func (r *snapshotReader) checkVersion() error {
	switch {
	case r.format != snapshotFormat:
		return fmt.Errorf(`want "format":%q`, snapshotFormat)
	case r.version > snapshotVersion:
		return fmt.Errorf("version %d is from a later release; this one reads up to version %d", r.version, snapshotVersion)
	case r.version < 1:
		return errors.New(`want a "version" from 1`)
	}
	return nil
}

func (r *snapshotReader) delimiter(want json.Delim) error {
	got, err := r.decoder.Token()
	if err == nil && got != want {
		return fmt.Errorf("want %q, found %s", want.String(), excerpt(fmt.Sprint(got)))
	}
	return err
}

// readList passes the entries of an array to use, and adds them to count.
func readList[T any](r *snapshotReader, limit int, what string, count *int, use func(*T) error) error {
	if err := r.delimiter('['); err != nil {
		return err
	}
	for r.decoder.More() {
		*count++
		if *count > limit {
			return text.TooLarge(int64(limit), what)
		}
		r.in.left = MaxValueSize
		var entry T
		err := r.decoder.Decode(&entry)
		if err == nil {
			err = use(&entry)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", *count, err)
		}
	}
	return r.delimiter(']')
}

func (r *snapshotReader) node(s *storedNode) error {
	var info mad.NodeInfo
	if err := decode(&info, "node_info", s.NodeInfo); err != nil {
		return err
	}
	n, err := r.builder.AddNode(info)
	r.room += int(info.NumPorts)
	switch {
	case err != nil:
		return err
	case r.room > MaxPorts:
		return text.TooLarge(MaxPorts, "ports")
	case umad.GUID(s.GUID) != n.GUID || s.Type != storedTypes[n.Type]:
		return fmt.Errorf("guid and type are %v and %s, but node_info says %v and %q", umad.GUID(s.GUID), excerpt(s.Type), n.GUID, storedTypes[n.Type])
	case s.Description != "" && s.DescriptionHex != nil:
		return errors.New("it has both description and description_hex")
	case len(s.Path) > mad.MaxHops || slices.ContainsFunc(s.Path, func(port int) bool { return port < 0 || port > math.MaxUint8 }):
		return fmt.Errorf("want a path of up to %d port numbers", mad.MaxHops)
	}
	n.SetDescription(cmp.Or(s.Description, string(s.DescriptionHex)))
	n.Known = r.known(n, s.Known)
	path := make([]uint8, len(s.Path))
	for i, port := range s.Path {
		path[i] = uint8(port)
	}
	n.Path = mad.NewPath(path...)
	if n.IsSwitch() {
		if err := decode(n.SwitchInfo, "switch_info", s.SwitchInfo); err != nil {
			return err
		}
	}
	var seen [math.MaxUint8 + 1]bool
	for i := range s.Ports {
		sp := &s.Ports[i]
		if seen[sp.Number] {
			return fmt.Errorf("port %d is listed twice", sp.Number)
		}
		seen[sp.Number] = true
		if err := r.port(n, sp); err != nil {
			return fmt.Errorf("port %d: %w", sp.Number, err)
		}
	}
	return nil
}

func (r *snapshotReader) port(n *discover.Node, s *storedPort) error {
	p, err := r.builder.AddPort(n, s.Number)
	if err != nil {
		return err
	}
	if err := decode(&p.Info, "port_info", s.PortInfo); err != nil {
		return err
	}
	p.GUID, p.Known, p.Info.MKey = umad.GUID(s.GUID), r.known(p, s.Known), 0
	p.StatedPlane = s.Plane
	r.summaries = append(r.summaries, summary{p, s.LID, s.Rate})
	if s.Peer != nil {
		r.links[p], r.linked = *s.Peer, append(r.linked, p)
	}
	if s.Mlnx == nil {
		return nil
	}
	p.Mlnx = new(mad.MlnxExtPortInfo)
	return decode(p.Mlnx, "mlnx_ext_port_info", s.Mlnx)
}

// fabric resolves the references between nodes. Some are left dangling when a
// script takes nodes out of a snapshot.
func (r *snapshotReader) fabric() (*discover.Fabric, error) {
	for _, p := range r.linked {
		ref := r.links[p]
		if peer := ref.in(r.builder.Node); peer == nil {
			r.add(0, "%v is cabled to %v, which the snapshot lacks; the link is left out", p, ref)
		} else if r.links[peer] != *refTo(p) {
			r.add(0, "%v is cabled to %v, but not the reverse; the link is left out", p, peer)
		} else if err := r.builder.Connect(p, peer); err != nil {
			return nil, err
		}
	}
	// An edit to a value that is only a copy must not pass unnoticed.
	for _, s := range r.summaries {
		if lid, rate := summarize(s.port); s.lid != 0 && s.lid != lid {
			r.add(0, "%v has lid %d, but its port_info says %d, which is kept", s.port, s.lid, lid)
		} else if s.rate != "" && rate != "" && s.rate != rate {
			r.add(0, "%v has rate %s, but its port_info says %s, which is kept", s.port, excerpt(s.rate), rate)
		}
	}
	origin := r.origin.in(r.builder.Node)
	if r.origin != nil && origin == nil {
		r.add(0, "the snapshot lacks its own origin, %v", r.origin)
	}
	if r.version == snapshotVersion && len(r.saved) == 0 && r.stopped == nil {
		r.add(0, "the snapshot has the version of a partial scan, and lists no holes")
	}
	return r.builder.Fabric(origin), nil
}

// in returns the port that r refers to among some nodes, or nil.
func (r *storedRef) in(node func(umad.GUID) *discover.Node) *discover.Port {
	if r == nil {
		return nil
	}
	if n := node(umad.GUID(r.Node)); n != nil {
		return n.Port(r.Port)
	}
	return nil
}

func (r storedRef) String() string { return fmt.Sprintf("%v port %d", umad.GUID(r.Node), r.Port) }

func (r *snapshotReader) known(owner fmt.Stringer, names []string) (k discover.Known) {
	for _, name := range names {
		if i := slices.IndexFunc(storedKnown[:], func(s knownName) bool { return s.name == name }); i >= 0 {
			k |= storedKnown[i].set
		} else {
			r.add(0, `%v has %s in "known", which names no value and is left out`, owner, excerpt(name))
		}
	}
	return k
}

func decode(a mad.Attribute, member string, b storedBytes) error {
	if size := a.Spec().Size; len(b) != size {
		return fmt.Errorf("%s has %d bytes, want %d", member, len(b), size)
	}
	a.Decode(b)
	return nil
}
