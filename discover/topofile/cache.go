package topofile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// rdma-core's cache is a header, the nodes and then the ports, packed and
// little-endian, with the attributes inside them in wire order.
const (
	cacheMagic   = "\x2b\x83\xe7\x8f"
	cacheVersion = 1
)

type cacheHeader struct {
	Magic        [4]byte
	Version      uint32
	Nodes, Ports uint32
	Origin       umad.GUID
	MaxHops      uint32
}

// A cacheNode is followed by the cacheKey of each of its stored ports.
type cacheNode struct {
	LID           umad.LID
	LMC           uint8
	EnhancedPort0 bool
	SwitchInfo    [64]byte
	GUID          umad.GUID
	Type          umad.NodeType
	NumPorts      uint8
	NodeInfo      [64]byte
	Description   mad.NodeDescription
	Stored        uint8
}

// A cacheKey identifies a port by its port GUID and number.
type cacheKey struct {
	GUID   umad.GUID
	Number uint8
}

type cachePort struct {
	Key         cacheKey
	ChassisPort uint8
	LID         umad.LID
	LMC         uint8
	PortInfo    [64]byte
	Node        umad.GUID
	Linked      bool
	Peer        cacheKey
}

func keyOf(p *discover.Port) cacheKey { return cacheKey{cmp.Or(p.GUID, p.Node.GUID), p.Number} }

// WriteCache writes f in rdma-core's binary cache format, for the --load-cache
// and --diff options of its tools. Unlike theirs, the file holds no M_Key. The
// fabric's time and holes follow the last record, where those tools do not look.
//
// The format has no room for routes or vendor attributes, so FDR10 reads back
// as QDR, and it must have an origin: without one, the first host is used. A
// fabric that it cannot hold otherwise is refused before anything is written.
func WriteCache(w io.Writer, f *discover.Fabric) error {
	header, err := cacheHeaderFor(f)
	if err != nil {
		return fmt.Errorf("cannot write a cache: %w", err)
	}
	out := bufio.NewWriterSize(w, bufferSize)
	put := func(record any) {
		// Every record has a fixed size, and Flush reports a failed write.
		_ = binary.Write(out, binary.LittleEndian, record)
	}
	put(&header)
	var keys []cacheKey
	for n := range f.Nodes() {
		keys = keys[:0]
		for p := range n.Ports() {
			keys = append(keys, keyOf(p))
		}
		c := cacheNode{
			GUID: n.GUID, Type: n.Type, NumPorts: n.Info.NumPorts,
			Description: mad.NewNodeDescription(n.RawDescription()), Stored: uint8(len(keys)),
		}
		info := n.Info
		if o := f.Origin; o != nil && o.Node == n && !n.IsSwitch() {
			info.PortGUID, info.LocalPortNum = o.GUID, o.Number
		}
		info.Encode(c.NodeInfo[:])
		if n.IsSwitch() {
			c.LID, c.LMC, c.EnhancedPort0 = n.Port(0).LID(), n.Port(0).LMC(), n.SwitchInfo.EnhancedPort0
			n.SwitchInfo.Encode(c.SwitchInfo[:])
		}
		put(&c)
		put(keys)
	}
	for p := range f.Ports() {
		c := cachePort{Key: keyOf(p), LID: p.LID(), LMC: p.LMC(), Node: p.Node.GUID}
		withoutKey(p.Info).Encode(c.PortInfo[:])
		if p.Peer != nil {
			c.Linked, c.Peer = true, keyOf(p.Peer)
		}
		put(&c)
	}
	writeNotes(out, f, formCache)
	return out.Flush()
}

func withoutKey(info mad.PortInfo) *mad.PortInfo {
	info.MKey = 0
	return &info
}

// cacheHeaderFor returns f's header, if the format can hold f.
func cacheHeaderFor(f *discover.Fabric) (cacheHeader, error) {
	h := cacheHeader{Magic: [4]byte([]byte(cacheMagic)), Version: cacheVersion, Nodes: uint32(f.Len())}
	var firstNode, firstHost umad.GUID
	owners := map[cacheKey]*discover.Port{}
	for n := range f.Nodes() {
		if len(n.RawDescription()) > maxDescription {
			return h, fmt.Errorf("the description of %v is longer than %d bytes", n, maxDescription)
		}
		firstNode = cmp.Or(firstNode, n.GUID)
		if n.IsHost() {
			firstHost = cmp.Or(firstHost, n.GUID)
		}
		h.MaxHops = max(h.MaxHops, uint32(n.Path.Len()))
		before := len(owners)
		for p := range n.Ports() {
			if other := owners[keyOf(p)]; other != nil {
				return h, fmt.Errorf("%v and %v have the same port GUID", other, p)
			}
			owners[keyOf(p)] = p
		}
		if len(owners)-before > math.MaxUint8 {
			return h, fmt.Errorf("%v has more than %d ports with its port 0", n, math.MaxUint8)
		}
	}
	h.Ports, h.Origin = uint32(len(owners)), cmp.Or(firstHost, firstNode)
	if f.Origin != nil {
		h.Origin = f.Origin.Node.GUID
	}
	if h.Nodes == 0 {
		return h, errors.New("the fabric has no nodes")
	}
	return h, nil
}

// A cacheReader reads a cache. Nothing is allocated on the header's word.
type cacheReader struct {
	in io.Reader
	notes
	builder discover.Builder
	ports   map[cacheKey]*discover.Port
	links   []cacheLink
	room    int // the ports that the nodes say they have
}

type cacheLink struct {
	from *discover.Port
	to   cacheKey
}

func readCache(in io.Reader) (*discover.Fabric, error) {
	r := cacheReader{in: in, ports: map[cacheKey]*discover.Port{}}
	var h cacheHeader
	switch err := r.get(&h); {
	case err != nil:
		return nil, fmt.Errorf("cache header: %w", err)
	case h.Version != cacheVersion:
		return nil, formatError("the cache has version %d, and only version %d is known", h.Version, cacheVersion)
	case h.Nodes > MaxNodes:
		return nil, text.TooLarge(MaxNodes, "nodes")
	case h.Ports > MaxPorts:
		return nil, text.TooLarge(MaxPorts, "ports")
	}
	for i := range h.Nodes {
		if err := r.node(); err != nil {
			return nil, fmt.Errorf("cache node %d of %d: %w", i+1, h.Nodes, err)
		}
	}
	for i := range h.Ports {
		if err := r.port(); err != nil {
			return nil, fmt.Errorf("cache port %d of %d: %w", i+1, h.Ports, err)
		}
	}
	r.connect()
	origin := r.builder.Node(h.Origin)
	if origin == nil {
		return nil, formatError("the cache lacks its own origin, node %v", h.Origin)
	}
	if err := r.readTail(in, "cache", r.ownNote); err != nil {
		return nil, err
	}
	r.checkNotes()
	r.applyNotes(&r.builder)
	return r.finish(r.builder.Fabric(cmp.Or(origin.Port(0), origin.Port(origin.Info.LocalPortNum))))
}

// ownNote reads a line after the last record, and reports whether it is one of
// this cache's notes. Those of a text that was appended are not.
func (r *cacheReader) ownNote(line string) bool {
	if r.scan.Form != "" {
		return len(r.seen) < r.scan.Notes && r.note(0, line) != ""
	}
	var first notes
	if first.note(0, line) != "Scan" || first.scan.Form != formCache {
		return false
	}
	r.scan = first.scan
	return true
}

func (r *cacheReader) get(record any) error {
	err := binary.Read(r.in, binary.LittleEndian, record)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return formatError("the file is cut short")
	}
	return err
}

func (r *cacheReader) node() error {
	var c cacheNode
	if err := r.get(&c); err != nil {
		return err
	}
	// Each port names its node, so the keys add nothing.
	if err := r.get(make([]cacheKey, c.Stored)); err != nil {
		return err
	}
	r.room += int(c.NumPorts)
	if r.room > MaxPorts {
		return text.TooLarge(MaxPorts, "ports")
	}
	var info mad.NodeInfo
	info.Decode(c.NodeInfo[:])
	info.NodeGUID, info.NodeType, info.NumPorts = c.GUID, c.Type, c.NumPorts
	n, err := r.builder.AddNode(info)
	if err != nil {
		return formatError("%v", err)
	}
	// The format cannot say that an attribute was not read, or came from text.
	// Fields that no device leaves at zero tell.
	n.SetDescription(c.Description.Text())
	n.Known = discover.KnownDescription | discover.KnownIDs | knownIf(info.BaseVersion != 0, discover.KnownNodeInfo)
	if n.IsSwitch() {
		n.SwitchInfo.Decode(c.SwitchInfo[:])
		n.SwitchInfo.EnhancedPort0 = c.EnhancedPort0
		n.Known |= discover.KnownEnhancedPort0 | knownIf(n.SwitchInfo.LinearFDBCap != 0, discover.KnownSwitchInfo)
		setAddress(n.Port(0), c.LID, c.LMC&7, true)
	}
	return nil
}

func (r *cacheReader) port() error {
	var c cachePort
	if err := r.get(&c); err != nil {
		return err
	}
	n := r.builder.Node(c.Node)
	if n == nil {
		return formatError("its node, %v, is not in the file", c.Node)
	}
	p, err := r.builder.AddPort(n, c.Key.Number)
	if err != nil {
		return formatError("%v", err)
	}
	if other := r.ports[c.Key]; other != nil {
		return formatError("%v and %v have the same port GUID", other, p)
	}
	r.ports[c.Key], p.GUID = p, c.Key.GUID
	info := &p.Info
	info.Decode(c.PortInfo[:])
	info.MKey = 0
	p.Known = knownIf(p.IsEndPort(), discover.KnownLID|discover.KnownLMC) |
		knownIf(info.PortState != 0, discover.KnownState) |
		knownIf(info.LinkWidthActive != 0 || info.LinkSpeedActive != 0, discover.KnownRate) |
		knownIf(info.VLCap != 0, discover.KnownVLCap) |
		knownIf(info.LinkWidthSupported != 0 || info.MTUCap != 0, discover.KnownPortInfo)
	if c.Linked {
		r.links = append(r.links, cacheLink{p, c.Peer})
	}
	return nil
}

// connect makes the links that both ends agree on.
func (r *cacheReader) connect() {
	says := make(map[*discover.Port]*discover.Port, len(r.links))
	for _, l := range r.links {
		says[l.from] = r.ports[l.to]
	}
	for _, l := range r.links {
		switch to := r.ports[l.to]; {
		case to == nil:
			r.add(0, "%v is cabled to port %d of %v, which the cache lacks; the link is left out", l.from, l.to.Number, l.to.GUID)
		case says[to] != l.from:
			r.add(0, "%v is cabled to %v, but not the reverse; the link is left out", l.from, to)
		default:
			if err := r.builder.Connect(l.from, to); err != nil {
				r.add(0, "%v; the link is left out", err)
			}
		}
	}
}
