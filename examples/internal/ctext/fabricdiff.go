package ctext

import (
	"fmt"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/umad"
)

// The prefixes of a diff's lines.
const (
	oldPrefix = "< "
	newPrefix = "> "
)

// shownByNeighbors is the changes to a node that its neighbors' lines repeat.
const shownByNeighbors = discover.DescriptionChanged | discover.LIDChanged | discover.PortGUIDChanged

// A NodeDiff is what the C tools show of one node in a diff.
type NodeDiff struct {
	// Old or New is nil if the whole node came or went.
	Old, New *discover.Node
	// Changes are the node's own. It may have none, and be listed only because
	// its lines show the LID or description of a neighbor that changed.
	Changes []discover.Change

	heading bool    // the node's own line changed
	ports   []uint8 // those whose lines changed
}

// Node returns the node in the new fabric, or in the old one if it is gone.
func (d *NodeDiff) Node() *discover.Node {
	return discover.Change{OldNode: d.Old, NewNode: d.New}.Node()
}

// A FabricDiff is the changes between two fabrics, grouped by node.
type FabricDiff []*NodeDiff

// GroupChanges groups changes of the given kinds. If those include links, a
// change to a node also marks the lines of its neighbors that show it.
func GroupChanges(changes []discover.Change, kinds discover.ChangeKind) FabricDiff {
	type key struct {
		guid umad.GUID
		kind umad.NodeType
	}
	var diff FabricDiff
	index := make(map[key]*NodeDiff)
	entry := func(old, now *discover.Node) *NodeDiff {
		d := &NodeDiff{Old: old, New: now}
		k := key{d.Node().GUID, d.Node().Type}
		if index[k] == nil {
			index[k], diff = d, append(diff, d)
		}
		return index[k]
	}
	for _, c := range changes {
		d := entry(c.OldNode, c.NewNode)
		d.Changes = append(d.Changes, c)
		switch p := c.Port(); {
		case isOutOfSight(c):
		case c.Kind == discover.NodeAdded || c.Kind == discover.NodeRemoved:
			for p := range c.Node().Ports() {
				d.ports = append(d.ports, p.Number)
			}
		case p != nil && p.Number != 0:
			d.ports = append(d.ports, p.Number)
		case c.Kind&shownByNeighbors != 0:
			d.heading = true
		}
	}
	for _, c := range changes {
		if c.Kind&shownByNeighbors == 0 || kinds&discover.LinkChanged == 0 {
			continue
		}
		for p := range c.NewNode.Ports() {
			was := c.OldNode.Port(p.Number)
			if (c.NewPort == nil || c.NewPort == p.EndPort()) && was != nil && was.Peer != nil && p.Peer != nil &&
				was.Peer.Node.GUID == p.Peer.Node.GUID {
				d := entry(was.Peer.Node, p.Peer.Node)
				d.ports = append(d.ports, p.Peer.Number)
			}
		}
	}
	return diff
}

// Only returns the part of diff that is about the nodes that keep accepts.
func (diff FabricDiff) Only(keep func(*discover.Node) bool) FabricDiff {
	return slices.DeleteFunc(diff, func(d *NodeDiff) bool { return !keep(d.Node()) })
}

// OnlyPorts returns diff without the ports that keep accepts neither as they
// were nor as they are, and without the nodes that then have nothing to show.
func (diff FabricDiff) OnlyPorts(keep func(*discover.Port) bool) FabricDiff {
	return slices.DeleteFunc(diff, func(d *NodeDiff) bool {
		hidden := func(number uint8) bool {
			old, now := d.port(number)
			return (old == nil || !keep(old)) && (now == nil || !keep(now))
		}
		d.ports = slices.DeleteFunc(d.ports, hidden)
		d.Changes = slices.DeleteFunc(d.Changes, func(c discover.Change) bool {
			return c.Port() != nil && c.Port().Number != 0 && hidden(c.Port().Number)
		})
		return len(d.ports) == 0 && !d.heading && !d.has(discover.NumPortsChanged) && !slices.ContainsFunc(d.Changes, isOutOfSight)
	})
}

func isOutOfSight(c discover.Change) bool {
	return c.Kind&(discover.Unreachable|discover.Revealed) != 0
}

// hasLines reports whether the C tools' form has anything to show of the node.
func (d *NodeDiff) hasLines() bool {
	return len(d.ports) > 0 || d.heading || d.has(discover.NumPortsChanged|discover.NodeAdded|discover.NodeRemoved)
}

// printOutOfSight prints a comment for each node and link that only one fabric could
// see. The C tools show those as removed or added.
func (diff FabricDiff) printOutOfSight(w io.Writer, names topofile.NameMap) {
	name := func(n *discover.Node) string {
		return fmt.Sprintf("%v \"%s\"", n.GUID, names.Name(n.GUID, n.RawDescription()))
	}
	for _, c := range diff.Changes() {
		if !isOutOfSight(c) {
			continue
		}
		n, p := c.OldNode, c.OldPort
		if c.Kind == discover.Revealed {
			n, p = c.NewNode, c.NewPort
		}
		if p == nil {
			fmt.Fprintf(w, "# %v: %v %s\n", c.Kind, n.Type, name(n))
		} else {
			fmt.Fprintf(w, "# %v: link from %s port %d to %s port %d\n", c.Kind, name(n), p.Number, name(p.Peer.Node), p.Peer.Number)
		}
	}
}

// Changes returns the changes as one list.
func (diff FabricDiff) Changes() []discover.Change {
	changes := []discover.Change{}
	for _, d := range diff {
		changes = append(changes, d.Changes...)
	}
	return changes
}

// A Listing is the JSON of ibnetdiscover and iblinkinfo: one of the first three
// lists, and what the fabrics behind it lack.
type Listing struct {
	Nodes   []*discover.Node  `json:",omitzero"`
	Ports   []LinkRow         `json:",omitzero"`
	Changes []discover.Change `json:",omitzero"`
	gaps
	Baseline *gaps `json:",omitempty"`
}

type gaps struct {
	Holes   []discover.Hole
	Stopped string `json:",omitempty"`
}

// Of returns l with the holes of f, and of the baseline unless that is nil.
func (l Listing) Of(f, baseline *discover.Fabric) Listing {
	l.gaps = gapsOf(f)
	if baseline != nil {
		l.Baseline = new(gapsOf(baseline))
	}
	return l
}

func gapsOf(f *discover.Fabric) gaps {
	g := gaps{Holes: append([]discover.Hole{}, f.Holes...)}
	if f.Stopped != nil {
		g.Stopped = f.Stopped.Error()
	}
	return g
}

func (d *NodeDiff) has(kinds discover.ChangeKind) bool {
	return slices.ContainsFunc(d.Changes, func(c discover.Change) bool { return c.Kind&kinds != 0 })
}

// whole returns the node and its prefix if it came or went.
func (d *NodeDiff) whole() (*discover.Node, string) {
	switch {
	case d.Old == nil:
		return d.New, newPrefix
	case d.New == nil:
		return d.Old, oldPrefix
	}
	return nil, ""
}

// port returns a port as it was and as it is. Either may be nil.
func (d *NodeDiff) port(number uint8) (old, now *discover.Port) {
	if d.Old != nil {
		old = d.Old.Port(number)
	}
	if d.New != nil {
		now = d.New.Port(number)
	}
	return old, now
}

// changedPorts yields each changed port as it was and as it is.
func (d *NodeDiff) changedPorts(yield func(old, now *discover.Port) bool) {
	for _, number := range slices.Compact(slices.Sorted(slices.Values(d.ports))) {
		if !yield(d.port(number)) {
			return
		}
	}
}

func (d *NodeDiff) printNumPorts(w io.Writer) {
	if d.has(discover.NumPortsChanged) {
		fmt.Fprintf(w, "%snumports = %d\n%snumports = %d\n", oldPrefix, d.Old.Info.NumPorts, newPrefix, d.New.Info.NumPorts)
	}
}
