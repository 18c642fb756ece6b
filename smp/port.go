package smp

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	to = pinned(p.Addr, &p.Node)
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

// extendedSpeeds in the modifier of a PortInfo tells the node that the sender
// knows the extended speeds. Without it a Set leaves them alone.
const extendedSpeeds = 1 << 31

// UpdatePort is [Update] for a port, which also lets the extended speeds change
// where the node has them. It writes what edit leaves in Info, and before that
// Mlnx if edit has set its StateChangeEnable.
//
// The enabled widths and speeds are commands, so edit sees them as zero. Read
// them with [Client.Port].
//
// An edit that could not be written is refused with [mad.ErrBadRequest]: one of
// any other field, of Mlnx without its StateChangeEnable, or one that the port
// would ignore or cannot take. [Client.CheckPortUpdate] checks more.
func (c *Client) UpdatePort(ctx context.Context, to mad.Addr, port uint8, edit func(*Port) error) (Port, error) {
	p, info, mlnx, err := c.readPort(ctx, to, port)
	if err != nil {
		return Port{}, err
	}
	modifier := uint32(port)
	if p.HasExt() {
		modifier |= extendedSpeeds
	}
	info.clearCommands()
	if mlnx != nil {
		mlnx.clearCommands()
	}
	edited := p.clone()
	if err := edit(&edited); err != nil {
		return Port{}, err
	}
	if err := checkEdit(&p, &edited); err != nil {
		return Port{}, err
	}
	*p.Info = *edited.Info
	if mlnx != nil {
		*p.Mlnx = *edited.Mlnx
	}
	if err := info.validate(); err != nil {
		return Port{}, err
	}

	setsMlnx := mlnx != nil && p.Mlnx.StateChangeEnable != 0
	if setsMlnx {
		if err := c.write(ctx, mlnx, uint32(port)); err != nil {
			return Port{}, err
		}
	} else if mlnx != nil {
		p.Mlnx.Decode(mlnx.read)
	}
	if err := c.write(ctx, info, modifier); err != nil {
		if setsMlnx {
			err = fmt.Errorf("the enabled FDR10 speeds are now %v, but the rest failed: %w", p.Mlnx.LinkSpeedEnabled, err)
		}
		return Port{}, err
	}
	if p.Port0 != nil && port == 0 {
		*p.Port0 = *p.Info
	}
	return p, nil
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

// checkEdit refuses an edit of which something would be dropped.
func checkEdit(before, after *Port) error {
	refuse := func(what string) error { return fmt.Errorf("%w: the edit %s", mad.ErrBadRequest, what) }
	switch {
	case after.Info == nil || (after.Mlnx == nil) != (before.Mlnx == nil) || (after.Port0 == nil) != (before.Port0 == nil):
		return refuse("added or removed an attribute")
	case after.Addr != before.Addr || after.Node != before.Node || after.Number != before.Number:
		return refuse("changed Addr, Node or Number, which are not written")
	case after.Port0 != nil && *after.Port0 != *before.Port0:
		return refuse("changed Port0, which is not written: update Info of port 0")
	case after.Mlnx != nil && after.Mlnx.StateChangeEnable == 0 && *after.Mlnx != *before.Mlnx:
		return refuse("changed Mlnx without setting its StateChangeEnable")
	}
	return checkSettings(before, after)
}

// enabledAsPolling returns the PortInfo now, with the physical state Polling if
// the port has left the state Disabled since before. That is all that the
// command Polling can show, since the link may have trained already.
func enabledAsPolling(before, now []byte) []byte {
	var was, is mad.PortInfo
	was.Decode(before)
	is.Decode(now)
	if was.PortPhysicalState == umad.PhysDisabled && is.PortPhysicalState != umad.PhysDisabled {
		now = slices.Clone(now)
		is.PortPhysicalState = umad.PhysPolling
		is.Encode(now)
	}
	return now
}

// EnableRates sets the widths and speeds that a port offers, by the rules of
// [speed.Port.Enable], and returns the port as it then is. The link keeps its
// rate until it next trains.
func (c *Client) EnableRates(ctx context.Context, to mad.Addr, port uint8, rates speed.Rates) (Port, error) {
	return c.UpdatePort(ctx, to, port, func(p *Port) error { return p.Enable(rates) })
}

// CounterPorts lists the ports of a node that have performance counters: those
// of a switch, with port 0 if it is enhanced, or those of an adapter. The planes
// of an adapter, which share a LID or run XDR on fewer than four lanes, count as
// port 1.
func (c *Client) CounterPorts(ctx context.Context, to mad.Addr) ([]uint8, error) {
	to, node, err := c.identify(ctx, to, 0)
	if err != nil {
		return nil, err
	}
	const highest = 254 // 255 selects all ports
	ports := make([]uint8, min(node.NumPorts, highest)+1)
	for i := range ports {
		ports[i] = uint8(i)
	}
	if node.NodeType == umad.NodeSwitch {
		info, err := c.SwitchInfo(ctx, to)
		if err != nil {
			return nil, err
		}
		if !info.EnhancedPort0 {
			ports = ports[1:]
		}
		return ports, nil
	}
	if node.NumPorts <= 1 {
		return []uint8{1}, nil
	}
	seen := make(map[umad.LID]bool)
	for _, port := range ports[1:] {
		info, err := c.PortInfo(ctx, to, port)
		if err != nil {
			return nil, err
		}
		rate, _ := speed.Port{Info: &info}.Active()
		if seen[info.LID] || rate.Speed == speed.XDR && rate.Width < speed.X4 {
			return []uint8{1}, nil
		}
		seen[info.LID] = info.LID.IsUnicast()
	}
	return ports[1:], nil
}
