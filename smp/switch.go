package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Switch is what reading a switch's forwarding tables takes. It comes from
// [Client.Switch] or from a scan.
type Switch struct {
	// Addr is a hint, which a read confirms against GUID.
	Addr     mad.Addr
	GUID     umad.GUID
	NumPorts uint8
	Info     mad.SwitchInfo
}

// Switch identifies the switch at an address. It fails for any other node.
func (c *Client) Switch(ctx context.Context, to mad.Addr) (Switch, error) {
	to, node, err := c.identify(ctx, to, 0)
	if err != nil {
		return Switch{}, err
	}
	if node.NodeType != umad.NodeSwitch {
		return Switch{}, fmt.Errorf("the node at %v is not a switch but a %v", to, node.NodeType)
	}
	info, err := c.SwitchInfo(ctx, to)
	if err != nil {
		return Switch{}, err
	}
	return Switch{Addr: to, GUID: node.NodeGUID, NumPorts: node.NumPorts, Info: info}, nil
}
