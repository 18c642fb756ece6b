package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

// NodesNamed returns the nodes whose description is exactly description.
// Nothing makes descriptions unique: every adapter that its host has not
// named has the same one.
func (f *Fabric) NodesNamed(description string) []*Node {
	return slices.Clone(f.names.get(f.indexNames).whole[description])
}

// A nameIndex holds the nodes by their descriptions, and by their short names.
type nameIndex struct{ whole, short map[string][]*Node }

func (f *Fabric) indexNames() nameIndex {
	index := nameIndex{whole: map[string][]*Node{}, short: map[string][]*Node{}}
	for n := range f.nodesWhere(func(n *Node) bool { return n.Known.Has(KnownDescription) }) {
		for _, name := range slices.Compact([]string{n.Description, n.RawDescription()}) {
			index.whole[name] = append(index.whole[name], n)
		}
		for _, name := range nodename.Short(n.Description) {
			index.short[name] = append(index.short[name], n)
		}
	}
	return index
}

// PortNamed returns the one port of [Node.Endpoints] that a name means. The name
// is a whole description or, if no node has that one,
//
//   - a description's first word, or its host: "node12" for "node12.cluster mlx5_0";
//   - "leaf0/U2" for a managed switch described as "MF0;leaf0:Q3400_RA/U2".
//     "leaf0" alone means U1.
//
// A part of a name means nothing. The error matches [ErrNotFound], and lists
// similar names, or [ErrAmbiguous], and lists the ports: a host with several
// adapters needs the whole description of one.
//
// If the port is the only one that was seen, but holes of f may hide another, it
// comes with a [*PartialError] that names them. Do not write to it unasked.
func (f *Fabric) PortNamed(name string) (*Port, error) {
	if name == "" {
		return nil, fmt.Errorf("%w: the name is empty", ErrNotFound)
	}
	index := f.names.get(f.indexNames)
	nodes := index.whole[name]
	if len(nodes) == 0 {
		nodes = index.short[name]
	}
	var ports []*Port
	for _, n := range nodes {
		ports = slices.AppendSeq(ports, n.Endpoints())
	}
	var doubt error
	if holes := slices.DeleteFunc(slices.Clone(f.Holes), Hole.hidesNoName); len(holes) > 0 || f.Stopped != nil {
		doubt = &PartialError{Result: fmt.Sprintf("the search for %q", name), Holes: holes, Stopped: f.Stopped}
	}
	switch {
	case len(ports) == 1:
		return ports[0], doubt
	case len(ports) > 1:
		return nil, fmt.Errorf("%q: %w: %s", name, ErrAmbiguous, text.List(ports, (*Port).String))
	case len(nodes) > 0:
		return nil, fmt.Errorf("%q: %w: no port is up on %s", name, ErrNotFound, text.List(nodes, (*Node).String))
	}
	err := fmt.Errorf("%q: %w", name, notFound(doubt))
	lower := strings.ToLower(name)
	similar := slices.Collect(f.nodesWhere(func(n *Node) bool { return strings.Contains(strings.ToLower(n.Description), lower) }))
	if len(similar) > 0 {
		err = fmt.Errorf("%w; similar names: %s", err, text.List(similar, (*Node).String))
	}
	return nil, err
}

// FindNamed scans the fabric, and returns the address of the port that a name
// means, as [Fabric.PortNamed] does. So a valid address can come with a
// [*PartialError], if the name may not be unique.
func FindNamed(ctx context.Context, c *smp.Client, name string) (mad.Addr, error) {
	f, err := scanToEnd(ctx, c)
	if err != nil {
		return mad.Addr{}, fmt.Errorf("find %q: %w", name, err)
	}
	p, err := f.PortNamed(name)
	if p == nil {
		return mad.Addr{}, err
	}
	return p.Addr(), err
}

// hidesNoName reports whether h is known to hide neither a node nor a description.
func (h Hole) hidesNoName() bool {
	if h.Port != nil {
		return h.Port.Peer != nil || h.Port.Number == 0 && !errors.Is(h.Err, ErrLocalLinkDown)
	}
	return h.What == readSwitchInfo.String()
}
