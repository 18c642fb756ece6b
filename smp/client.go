package smp

import (
	"context"
	"errors"

	"github.com/go-infiniband/ib/mad"
)

// A Client sends SMPs through a port pair. It is safe for concurrent use.
type Client struct {
	pp *mad.PortPair
}

// New returns a client that uses pp. It holds nothing that needs closing.
func New(pp *mad.PortPair) *Client { return &Client{pp: pp} }

// PortPair returns the pair that c uses.
func (c *Client) PortPair() *mad.PortPair { return c.pp }

// Get reads any subnet-management attribute.
func (c *Client) Get(ctx context.Context, to mad.Addr, attr mad.Attribute, modifier uint32) error {
	to, err := c.Resolve(ctx, to)
	if err != nil {
		return err
	}
	err = c.pp.Get(ctx, to, attr, modifier)
	if _, routed := to.Path(); !routed && errors.Is(err, mad.ErrTimeout) && c.pp.Direct() {
		return c.Get(ctx, to, attr, modifier) // the pair has found that it needs a direct route
	}
	return err
}

// Set writes any subnet-management attribute whole, and replaces attr by what
// the node then holds. To change some fields and keep the rest, use [Update].
func (c *Client) Set(ctx context.Context, to mad.Addr, attr mad.Attribute, modifier uint32) error {
	to, err := c.Resolve(ctx, to)
	if err != nil {
		return err
	}
	return c.pp.Set(ctx, to, attr, modifier)
}

// An AttributeOf is a pointer to a T that is an attribute.
type AttributeOf[T any] interface {
	*T
	mad.Attribute
}

func get[T any, P AttributeOf[T]](ctx context.Context, c *Client, to mad.Addr, modifier uint32) (T, error) {
	var attr T
	err := c.Get(ctx, to, P(&attr), modifier)
	return attr, err
}

// NodeInfo returns a node's identity, and the port that the query arrived on.
func (c *Client) NodeInfo(ctx context.Context, to mad.Addr) (mad.NodeInfo, error) {
	return get[mad.NodeInfo](ctx, c, to, 0)
}

// NodeDescription returns a node's description.
func (c *Client) NodeDescription(ctx context.Context, to mad.Addr) (mad.NodeDescription, error) {
	return get[mad.NodeDescription](ctx, c, to, 0)
}

// SwitchInfo returns a switch's capabilities and the tops of its tables.
func (c *Client) SwitchInfo(ctx context.Context, to mad.Addr) (mad.SwitchInfo, error) {
	return get[mad.SwitchInfo](ctx, c, to, 0)
}

// PortInfo returns the state of a node's port. On an adapter, port 0 is the one
// that the query arrives on. A switch keeps its LID and its capability masks in
// port 0.
func (c *Client) PortInfo(ctx context.Context, to mad.Addr, port uint8) (mad.PortInfo, error) {
	return get[mad.PortInfo](ctx, c, to, uint32(port))
}

// PortInfoExtended returns a port's forward error correction.
func (c *Client) PortInfoExtended(ctx context.Context, to mad.Addr, port uint8) (mad.PortInfoExtended, error) {
	return get[mad.PortInfoExtended](ctx, c, to, uint32(port))
}

// MlnxExtPortInfo returns the vendor's part of a port's state, where FDR10 shows.
func (c *Client) MlnxExtPortInfo(ctx context.Context, to mad.Addr, port uint8) (mad.MlnxExtPortInfo, error) {
	return get[mad.MlnxExtPortInfo](ctx, c, to, uint32(port))
}

// SMInfo returns the state of the subnet manager on a port. Use [mad.ToSM] for
// the master.
func (c *Client) SMInfo(ctx context.Context, to mad.Addr) (mad.SMInfo, error) {
	return get[mad.SMInfo](ctx, c, to, 0)
}

// SLToVL returns the virtual lane of each service level, for packets that enter
// a switch by port in and leave by port out. An adapter ignores both.
func (c *Client) SLToVL(ctx context.Context, to mad.Addr, in, out uint8) (mad.SLToVLTable, error) {
	return get[mad.SLToVLTable](ctx, c, to, uint32(in)<<8|uint32(out))
}
