package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// ErrNotActive means that a link on the way is up but not Active, so that it
// passes SMPs and nothing else.
var ErrNotActive = errors.New("the link is not active")

// A Hop is one node on a trace.
type Hop struct {
	Type        umad.NodeType
	NodeGUID    umad.GUID
	Description mad.NodeDescription
	// PortGUID, LID and LMC are those of an adapter's port on the route, or of a
	// switch's port 0.
	PortGUID umad.GUID
	LID      umad.LID
	LMC      uint8
	// In and Out are the ports by which packets enter and leave a switch, with 0
	// where they start or end there. On an adapter, both are its port.
	In, Out uint8
	// Path is a direct route from the local port to the node.
	Path mad.Path
}

// Trace returns the nodes that a unicast packet passes from one port to another,
// both included. Neither needs to be local.
//
// If the way ends early, it returns the nodes so far, with an error that matches
// [mad.ErrPartial] and holds the [*smp.RouteError] that says why.
func Trace(ctx context.Context, c *smp.Client, from, to mad.Addr) ([]Hop, error) {
	from, err := c.Route(ctx, from)
	if err != nil {
		return nil, fmt.Errorf("reach the source: %w", err)
	}
	to, err = named(ctx, c, to)
	if err != nil {
		return nil, err
	}
	walked, err := c.PortPair().Walk(ctx, from, to)
	failure, failed := errors.AsType[*smp.RouteError](err)
	switch {
	case failed:
		return describe(ctx, c, failure.LID, walked, failure)
	case err != nil:
		return nil, err
	}
	return describe(ctx, c, walked[len(walked)-1].Addr.LID(), walked, nil)
}

// named returns an address by LID or GUID for the port at any address.
func named(ctx context.Context, c *smp.Client, to mad.Addr) (mad.Addr, error) {
	_, routed := to.Path()
	if _, beyond := to.Split(); beyond.Len() > 0 || (routed && to.LID() == 0) {
		info, err := c.PortInfo(ctx, to, 0)
		return mad.ToLID(info.LID), err
	}
	return to, nil
}

// describe turns the nodes of a walk into hops. It ends them at the first that
// cannot be read or whose link carries no data, which then is the error.
func describe(ctx context.Context, c *smp.Client, lid umad.LID, walked []mad.Hop, failure *smp.RouteError) ([]Hop, error) {
	type details struct {
		end, out mad.PortInfo
		err      error
	}
	hops, read := make([]Hop, len(walked)), make([]details, len(walked))
	b := c.PortPair().Batch(ctx)
	for i, w := range walked {
		h, d := &hops[i], &read[i]
		*h = Hop{Type: w.Node.NodeType, NodeGUID: w.Node.NodeGUID, PortGUID: w.Node.PortGUID, In: w.In, Out: w.Out}
		h.Path, _ = w.Addr.Path()
		if !w.IsSwitch() {
			h.In, h.Out = w.EndPort(), w.EndPort()
		}
		get := func(attr mad.Attribute, port uint8) {
			b.Go(mad.Request{To: w.Addr, Attr: attr, Modifier: uint32(port)}, func(err error) { d.err = cmp.Or(d.err, err) })
		}
		get(&h.Description, 0)
		get(&d.end, w.EndPort())
		if i < len(walked)-1 {
			get(&d.out, w.Out)
		}
	}
	b.Wait()

	for i := range walked {
		w, d := &walked[i], &read[i]
		if d.err != nil {
			return cutShort(hops[:i], w.Fail(lid, 0, d.err))
		}
		hops[i].LID, hops[i].LMC = d.end.LID, d.end.LMC
		if state := d.out.PortState; i < len(walked)-1 && state < umad.StateActive {
			return cutShort(hops[:i+1], w.Fail(lid, w.Out, fmt.Errorf("%w but in state %v", ErrNotActive, state)))
		}
	}
	if failure != nil {
		return cutShort(hops, failure)
	}
	return hops, nil
}

// cutShort returns the hops before a failure.
func cutShort(hops []Hop, failure *smp.RouteError) ([]Hop, error) {
	if len(hops) == 0 {
		return nil, failure
	}
	return hops, umad.Partial("the trace", umad.Hole{What: "the rest of the way", Err: failure})
}
