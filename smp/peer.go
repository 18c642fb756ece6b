package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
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

// ownNumber is p.Number, or the port that an adapter's port 0 stands for.
func (p *Port) ownNumber() uint8 {
	if p.Number == 0 && p.Node.NodeType != umad.NodeSwitch {
		return p.Node.LocalPortNum
	}
	return p.Number
}

func (p *Port) hasLink() bool { return p.ownNumber() != 0 && p.Info.PortState.IsUp() }

// A HostPlane places a link among the planes of a planarized host.
type HostPlane struct {
	// Host is the node GUID of the host's adapter.
	Host  umad.GUID
	Plane uint8
	// OthersUp lists the host's other planes that have a link.
	OthersUp []uint8
}

// HostPlane tells which plane of a planarized host p is, or is cabled to. It
// reports false for any other port, and for a switch's port without a link.
// Planes are ports of one adapter that share a LID, or run XDR on fewer than
// four lanes.
func (c *Client) HostPlane(ctx context.Context, p Port) (plane HostPlane, ok bool, err error) {
	if p.isExternal() && p.hasLink() {
		if p, err = c.Peer(ctx, p); err != nil {
			return HostPlane{}, false, err
		}
	}
	if p.Node.NodeType == umad.NodeSwitch {
		return HostPlane{}, false, nil
	}
	plane = HostPlane{Host: p.Node.NodeGUID, Plane: p.ownNumber()}
	for i := range p.Node.NumPorts {
		number := i + 1
		if number == plane.Plane {
			continue
		}
		info, err := c.PortInfo(ctx, p.Addr, number)
		if err != nil {
			return HostPlane{}, false, err
		}
		rate, up := speed.Port{Info: &info}.Active()
		if info.LID == p.Info.LID && info.LID.IsUnicast() || rate.Speed == speed.XDR && rate.Width < speed.X4 {
			ok = true
			if up {
				plane.OthersUp = append(plane.OthersUp, number)
			}
		}
	}
	if !ok {
		return HostPlane{}, false, nil
	}
	return plane, true, nil
}
