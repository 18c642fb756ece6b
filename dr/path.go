// Package dr finds direct routes, and traces the way that packets take through
// a fabric.
//
// Everything here reads the switches' forwarding tables by direct route, so it
// sends no LID-routed SMP. Where the tables fail, the error is an
// [*smp.RouteError] that names the switch, the port and the cause.
package dr

import (
	"context"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// PathTo returns the direct route that packets for a LID take from the local
// port. It sends at most three SMPs for each switch, and three more.
func PathTo(ctx context.Context, c *smp.Client, lid umad.LID) (mad.Path, error) {
	to, err := c.Route(ctx, mad.ToLID(lid))
	path, _ := to.Path()
	return path, err
}

// PathFrom is like [PathTo], but follows the tables only from the node at start
// on. The result is a whole route from the local port, by way of that node if it
// is a switch and of its switch otherwise.
func PathFrom(ctx context.Context, c *smp.Client, start mad.Path, lid umad.LID) (mad.Path, error) {
	hops, err := c.PortPair().Walk(ctx, mad.ToPath(start), mad.ToLID(lid))
	if err != nil {
		return mad.Path{}, err
	}
	path, _ := hops[len(hops)-1].Addr.Path()
	return path, nil
}
