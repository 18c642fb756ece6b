package smp

import (
	"context"
	"errors"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Port is one port of a node, with every attribute that its rates depend on.
// Methods such as Active and Supported come from the [speed.Port].
type Port struct {
	speed.Port
	// Addr is resolved; see [Client.Resolve].
	Addr   mad.Addr
	Node   mad.NodeInfo
	Number uint8
}

// Port reads a port: its PortInfo, that of a switch's port 0, and its
// MlnxExtPortInfo where the node has one. On an adapter, port 0 is the one that
// the query arrives on.
func (c *Client) Port(ctx context.Context, to mad.Addr, port uint8) (Port, error) {
	p, _, _, err := c.readPort(ctx, to, port)
	return p, err
}

// readPort also returns the drafts of p.Info and, if there is one, p.Mlnx.
func (c *Client) readPort(ctx context.Context, to mad.Addr, port uint8) (p Port, info, mlnx *draft, err error) {
	p.Addr, p.Node, err = c.identify(ctx, to, port)
	if err != nil {
		return Port{}, nil, nil, err
	}
	to = pinned(p.Addr, p.Node.PortGUID)
	p.Number, p.Info = port, new(mad.PortInfo)
	info, err = c.readDraft(ctx, to, p.Info, uint32(port))
	if err != nil {
		return Port{}, nil, nil, err
	}
	if p.Node.NodeType == umad.NodeSwitch {
		p.Port0 = new(*p.Info)
		if port != 0 {
			p.Port0 = new(mad.PortInfo)
			err = c.pp.Get(ctx, to, p.Port0, 0)
		}
	}
	if err == nil && p.Node.HasMlnxExtPortInfo() {
		p.Mlnx = new(mad.MlnxExtPortInfo)
		mlnx, err = c.readDraft(ctx, to, p.Mlnx, uint32(port))
		if _, refused := errors.AsType[mad.Status](err); refused {
			p.Mlnx, err = nil, nil // the model is only a hint
		}
	}
	if err != nil {
		return Port{}, nil, nil, err
	}
	return p, info, mlnx, nil
}

// clone returns p with copies of its attributes.
func (p Port) clone() Port {
	p.Info = new(*p.Info)
	if p.Port0 != nil {
		p.Port0 = new(*p.Port0)
	}
	if p.Mlnx != nil {
		p.Mlnx = new(*p.Mlnx)
	}
	return p
}

// isExternal reports whether p is a switch's port other than 0.
func (p *Port) isExternal() bool { return p.Node.NodeType == umad.NodeSwitch && p.Number != 0 }

// ownNumber is p.Number, or the port that an adapter's port 0 stands for.
func (p *Port) ownNumber() uint8 {
	if p.Number == 0 && p.Node.NodeType != umad.NodeSwitch {
		return p.Node.LocalPortNum
	}
	return p.Number
}

func (p *Port) hasLink() bool { return p.ownNumber() != 0 && p.Info.PortState.IsUp() }
