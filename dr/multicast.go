package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// ErrNotReached means that a group's tree has no branch to the destination.
var ErrNotReached = errors.New("the multicast tree does not reach the destination")

// TraceMulticast returns the nodes that a packet for a multicast LID passes from
// one port until it reaches another. It searches the group's tree outwards from
// the source. After a failure it returns the way to the last switch searched,
// and an error like that of [Trace].
func TraceMulticast(ctx context.Context, c *smp.Client, from, to mad.Addr, group umad.LID) ([]Hop, error) {
	if !group.IsMulticast() {
		return nil, fmt.Errorf("%#x is not a multicast LID, from 0xc000 to 0xfffe", uint16(group))
	}
	from, err := c.Route(ctx, from)
	if err != nil {
		return nil, fmt.Errorf("reach the source: %w", err)
	}
	root := &branch{Hop: mad.Hop{Addr: from}}
	root.Node, err = c.NodeInfo(ctx, from)
	if err != nil {
		return nil, err
	}
	target, err := c.NodeInfo(ctx, to)
	if err != nil {
		return nil, fmt.Errorf("reach the destination: %w", err)
	}

	s := search{c: c, group: group, target: target.PortGUID, seen: map[umad.GUID]bool{root.Node.NodeGUID: true}}
	last := root
	for level := []*branch{root}; len(level) > 0 && s.found == nil; {
		last = level[len(level)-1]
		level = s.grow(ctx, level)
	}
	if s.found != nil {
		return describe(ctx, c, group, s.found.hops(), nil)
	}
	// A part of the tree that could not be read may hold the destination.
	return describe(ctx, c, group, last.hops(), last.Fail(group, 0, cmp.Or(s.unread, ErrNotReached)))
}

// A branch is a node of a multicast tree.
type branch struct {
	mad.Hop
	parent *branch
	via    uint8 // the parent's port
}

// hops returns the way from the root to b.
func (b *branch) hops() []mad.Hop {
	var hops []mad.Hop
	for out := uint8(0); b != nil; b, out = b.parent, b.via {
		h := b.Hop
		h.Out = out
		hops = append(hops, h)
	}
	slices.Reverse(hops)
	return hops
}

type search struct {
	c      *smp.Client
	group  umad.LID
	target umad.GUID
	seen   map[umad.GUID]bool
	found  *branch
	unread error
}

// grow looks behind the ports that one level of the tree forwards to, and
// returns the switches there.
func (s *search) grow(ctx context.Context, level []*branch) []*branch {
	var children []*branch
	for i, ports := range s.ports(ctx, level) {
		parent := level[i]
		for _, port := range ports {
			if port == 0 && parent.Node.PortGUID == s.target {
				s.found = parent
				return nil
			}
			if port != 0 && port != parent.In {
				parent.Out = port
				children = append(children, &branch{Hop: parent.Next(), parent: parent, via: port})
			}
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := s.c.PortPair().Batch(ctx)
	for _, child := range children {
		b.Go(mad.Request{To: child.Addr, Attr: &child.Node}, func(err error) {
			child.In = cmp.Or(child.In, child.Node.LocalPortNum)
			if err == nil && !child.IsSwitch() && child.Node.PortGUID == s.target {
				s.found = child
				cancel()
			}
			s.unread = cmp.Or(s.unread, err)
		})
	}
	b.Wait()
	return slices.DeleteFunc(children, func(child *branch) bool {
		known := s.seen[child.Node.NodeGUID]
		s.seen[child.Node.NodeGUID] = true
		return known || !child.IsSwitch()
	})
}

// ports returns the ports that each node of a level sends the group's packets to.
func (s *search) ports(ctx context.Context, level []*branch) [][]uint8 {
	if root := level[0]; !root.IsSwitch() {
		return [][]uint8{{root.Node.LocalPortNum}}
	}
	switches := make([]smp.Switch, len(level))
	b := s.c.PortPair().Batch(ctx)
	for i, node := range level {
		switches[i] = smp.Switch{Addr: node.Addr, GUID: node.Node.NodeGUID, NumPorts: node.Node.NumPorts}
		b.Go(mad.Request{To: node.Addr, Attr: &switches[i].Info}, func(err error) { s.unread = cmp.Or(s.unread, err) })
	}
	b.Wait()
	tables, err := s.c.MFTs(ctx, switches, smp.LIDRange{First: s.group, Last: s.group})
	if partial, ok := errors.AsType[*umad.PartialError](err); ok {
		s.unread = cmp.Or(s.unread, partial.Holes[0].Err)
	}
	ports := make([][]uint8, len(level))
	for i := range tables {
		// A switch drops what lies above its top, whatever the entry holds.
		if top := switches[i].Info.MulticastFDBTop; top == 0 || s.group <= top {
			ports[i] = tables[i].Groups[s.group]
		}
	}
	return ports
}
