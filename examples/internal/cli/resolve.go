package cli

import (
	"context"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

// LIDTarget parses a target and gives it a LID, as every class but subnet management
// needs. A name stands for its port's GUID.
//
// If the subnet administrator does not resolve a GUID, it searches the fabric,
// except after --routing lid. If the LID is found but does not lead to the GUID,
// the address beside the error has it.
func (a *App) LIDTarget(ctx context.Context, pp *mad.PortPair, arg string) (mad.Addr, error) {
	t, err := a.parseTarget(arg)
	if err != nil {
		return mad.Addr{}, err
	}
	if t.name != "" {
		port, err := a.findNamed(ctx, smp.New(pp), t.name)
		if err != nil {
			return mad.Addr{}, err
		}
		t.addr = mad.ToGUID(port.Addr().GUID())
	}
	addr := t.addr.Then(t.beyond)
	if a.Config.Routing == mad.RoutingLID {
		return pp.Resolve(ctx, addr)
	}
	return discover.ResolveLID(ctx, smp.New(pp), addr)
}

// A Target is where a command sends its SMPs.
type Target struct {
	// Addr is resolved: using it costs no further MAD.
	Addr mad.Addr
	// Label is the address as rdma-core prints it: a GUID has become its LID,
	// and the route that was found is left out unless the port has no LID.
	Label mad.Addr
}

// Target parses a target and passes it to [App.Reach]. The address of a name has
// its port's GUID, by which a write is confirmed.
func (a *App) Target(ctx context.Context, c *smp.Client, arg string) (Target, error) {
	t, err := a.parseTarget(arg)
	if err != nil {
		return Target{}, err
	}
	if t.name != "" {
		port, err := a.findNamed(ctx, c, t.name)
		if err != nil {
			return Target{}, err
		}
		t.addr = port.Addr()
		if lid := t.addr.LID(); lid != 0 {
			t.addr = mad.ToLID(lid).WithGUID(t.addr.GUID()) // so that --routing decides the way
		}
	}
	return a.Reach(ctx, c, t.addr.Then(t.beyond))
}

// Reach resolves an address for SMPs. Where the subnet administrator or the
// forwarding tables fail, it searches the fabric, except after --routing lid.
func (a *App) Reach(ctx context.Context, c *smp.Client, addr mad.Addr) (Target, error) {
	named, beyond := addr.Split()
	var err error
	if a.Config.Routing == mad.RoutingLID {
		named, err = c.Resolve(ctx, named)
	} else {
		named, err = discover.Resolve(ctx, c, named)
	}
	if err != nil {
		return Target{}, err
	}
	label := named
	if named.LID().IsUnicast() {
		label = mad.ToLID(named.LID()).WithSL(named.SL())
	}
	return Target{Addr: named.Then(beyond), Label: label.Then(beyond)}, nil
}
