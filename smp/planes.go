package smp

import (
	"context"
	"slices"

	"github.com/go-infiniband/ib/internal/planes"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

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
// Planes are ports of one adapter that share a LID or, for want of two LIDs to
// compare, run XDR on fewer than four lanes.
func (c *Client) HostPlane(ctx context.Context, p Port) (plane HostPlane, ok bool, err error) {
	if p.isExternal() && p.hasLink() {
		p, err = c.Peer(ctx, p)
	}
	if err != nil || p.Node.NodeType == umad.NodeSwitch || p.Node.NumPorts < 2 {
		return HostPlane{}, false, err
	}
	ports, err := c.readAdapterPorts(ctx, p.Addr, portNumbers(&p.Node))
	if err != nil || !ports.Likely() {
		return HostPlane{}, false, err
	}
	plane = HostPlane{Host: p.Node.NodeGUID, Plane: p.ownNumber()}
	plane.OthersUp = slices.DeleteFunc(ports.up, func(number uint8) bool { return number == plane.Plane })
	return plane, true, nil
}

// CounterPorts lists the ports of a node that have performance counters: those
// of a switch, with port 0 if it is enhanced, or those of an adapter. The planes
// of an adapter, as [Client.HostPlane] knows them, count as port 1.
func (c *Client) CounterPorts(ctx context.Context, to mad.Addr) ([]uint8, error) {
	to, node, err := c.identify(ctx, to, 0)
	if err != nil {
		return nil, err
	}
	numbers := portNumbers(&node)
	if node.NodeType == umad.NodeSwitch {
		info, err := c.SwitchInfo(ctx, to)
		if err != nil {
			return nil, err
		}
		if info.EnhancedPort0 {
			numbers = slices.Insert(numbers, 0, 0)
		}
		return numbers, nil
	}
	if node.NumPorts <= 1 {
		return []uint8{1}, nil
	}
	ports, err := c.readAdapterPorts(ctx, to, numbers)
	if err != nil {
		return nil, err
	}
	if ports.Likely() {
		return []uint8{1}, nil
	}
	return numbers, nil
}

// adapterPorts is what some ports of an adapter show of being planes.
type adapterPorts struct {
	planes.Evidence[umad.LID]
	up []uint8 // those that have a link
}

func (c *Client) readAdapterPorts(ctx context.Context, to mad.Addr, numbers []uint8) (adapterPorts, error) {
	var ports adapterPorts
	for _, number := range numbers {
		info, err := c.PortInfo(ctx, to, number)
		if err != nil {
			return adapterPorts{}, err
		}
		if !info.LID.IsUnicast() {
			info.LID = 0
		}
		rate, up := speed.Port{Info: &info}.Active()
		ports.Add(info.LID, rate)
		if up {
			ports.up = append(ports.up, number)
		}
	}
	return ports, nil
}

// portNumbers returns the numbers of a node's ports, from 1. It leaves out 255,
// which selects all ports.
func portNumbers(node *mad.NodeInfo) []uint8 {
	numbers := make([]uint8, min(node.NumPorts, 254))
	for i := range numbers {
		numbers[i] = uint8(i + 1)
	}
	return numbers
}
