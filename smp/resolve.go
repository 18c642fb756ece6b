package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A RouteError says where the forwarding tables fail to lead to a LID, and why.
type RouteError = mad.RouteError

// The causes that a [RouteError] matches. Package mad describes them.
var (
	ErrNoEntry   = mad.ErrNoEntry
	ErrLoop      = mad.ErrLoop
	ErrLinkDown  = mad.ErrLinkDown
	ErrTooLong   = mad.ErrTooLong
	ErrWrongPort = mad.ErrWrongPort
)

// Resolve returns an address that SMPs can be sent to at no further cost: the
// result of [Client.Route] if the pair needs direct routes, and otherwise one
// with a LID, which for a GUID has been checked.
//
// Reads from it are right for as long as the cabling and the LIDs stay as they
// are. A write checks again.
func (c *Client) Resolve(ctx context.Context, to mad.Addr) (mad.Addr, error) {
	_, routed := to.Path()
	switch {
	case routed || c.pp.Direct():
		return c.Route(ctx, to)
	case to.GUID() != 0 && to.LID() == 0:
		return c.pp.Confirm(ctx, mad.ClassSubn, to)
	}
	return c.pp.Resolve(ctx, to)
}

// Route returns to with a direct route, on any pair. It follows the forwarding
// tables from the local port, in at most three SMPs for each switch and three
// more, and checks that the last port has the LID, and the GUID if to names one.
//
// Unless to names a plane, the other planes are tried when the default fails.
// When the tables fail the error is a [*RouteError]; discover.Find does without
// them.
func (c *Client) Route(ctx context.Context, to mad.Addr) (mad.Addr, error) {
	if _, routed := to.Path(); routed {
		return to, nil
	}
	named, beyond := to.Split()
	hops, err := c.pp.Walk(ctx, mad.Addr{}, named)
	if err != nil {
		return to, err
	}
	return hops[len(hops)-1].Addr.Then(beyond), nil
}

// identify resolves an address, and checks that its node is the one named and
// has the port.
func (c *Client) identify(ctx context.Context, to mad.Addr, port uint8) (mad.Addr, mad.NodeInfo, error) {
	to, err := c.Resolve(ctx, to)
	if err != nil {
		return to, mad.NodeInfo{}, err
	}
	node, err := c.NodeInfo(ctx, to)
	_, beyond := to.Split()
	switch guid := to.GUID(); {
	case err != nil:
	case guid != 0 && beyond.Len() == 0 && !node.HasGUID(guid):
		err = fmt.Errorf("%v: %w, whose GUID is %v", to, ErrWrongPort, node.PortGUID)
	case port > node.NumPorts:
		err = fmt.Errorf("the node at %v has no port %d: it has %d", to, port, node.NumPorts)
	}
	return to, node, err
}

// pinned returns to with the GUID of the node that answered there, so that later
// requests can be confirmed. The end of a combined route cannot be named.
func pinned(to mad.Addr, guid umad.GUID) mad.Addr {
	if _, beyond := to.Split(); beyond.Len() > 0 || to.GUID() != 0 || guid == 0 {
		return to
	}
	return to.WithGUID(guid)
}
