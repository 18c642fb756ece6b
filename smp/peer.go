package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// Peer reads the port at the other end of p's link. If p had no link when it was
// read, the error matches [ErrLinkDown].
//
// An adapter passes no SMP on. So if p belongs to a remote adapter, it must be
// the port that its address leads to.
func (c *Client) Peer(ctx context.Context, p Port) (Port, error) {
	if !p.hasLink() {
		return Port{}, fmt.Errorf("port %d at %v has no peer: %w", p.Number, p.Addr, ErrLinkDown)
	}
	to := p.Addr.Then(mad.NewPath(p.Number))
	if p.Node.NodeType != umad.NodeSwitch {
		path, err := c.pathTo(ctx, p.Addr)
		if err != nil {
			return Port{}, err
		}
		switch hops := path.Len(); {
		case hops == 0:
			to = mad.ToPath(mad.NewPath(p.ownNumber()))
		case p.ownNumber() == p.Node.LocalPortNum:
			return c.Port(ctx, mad.ToPath(path.Prefix(hops-1)).OnPlane(p.Addr.Plane()), path.Hop(hops-1))
		default:
			return Port{}, refusef("%v leads to port %d of an adapter, which cannot reach the peer of port %d",
				p.Addr, p.Node.LocalPortNum, p.Number)
		}
	}
	node, err := c.NodeInfo(ctx, to)
	if err != nil {
		return Port{}, err
	}
	return c.Port(ctx, to, node.LocalPortNum)
}

func (c *Client) pathTo(ctx context.Context, to mad.Addr) (mad.Path, error) {
	to, err := c.Route(ctx, to)
	path, _ := to.Path()
	return path, err
}
