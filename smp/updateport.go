package smp

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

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
	edited, err := p.edited(edit)
	if err != nil {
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
