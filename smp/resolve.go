package smp

import (
	"context"

	"github.com/go-infiniband/ib/mad"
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
