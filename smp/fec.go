package smp

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// FEC is [Client.PortInfoExtended] for a node that may lack the attribute. It
// reads the node's capability masks first, since what a node without it answers
// cannot be trusted. For such a node the error matches [errors.ErrUnsupported].
func (c *Client) FEC(ctx context.Context, to mad.Addr, port uint8) (mad.PortInfoExtended, error) {
	to, err := c.Resolve(ctx, to)
	if err != nil {
		return mad.PortInfoExtended{}, err
	}
	end, err := c.PortInfo(ctx, to, 0)
	if err != nil {
		return mad.PortInfoExtended{}, err
	}
	if !end.CapabilityMask.Has(umad.CapCapabilityMask2) || !end.CapabilityMask2.Has(mad.Cap2PortInfoExtended) {
		return mad.PortInfoExtended{}, fmt.Errorf("%w: the node's capability masks say that it has no PortInfoExtended", errors.ErrUnsupported)
	}
	return c.PortInfoExtended(ctx, to, port)
}
