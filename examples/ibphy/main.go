// Ibphy shows the physical layer of a port, a node or the whole fabric: bit error
// rates, modules and the firmware's diagnosis, with the worst links first. It
// changes nothing, and exits with 1 if a link has a fault.
//
//	ibphy --sim xdr
//	ibphy --sim xdr leaf0 1
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

type report struct {
	// Links has the worst first.
	Links []link
	// Whole is the port that the planes of a host form, if that is the target.
	Whole *mlx.Link `json:",omitempty"`
	cli.Coverage
}

func run(ctx context.Context, app *cli.App) error {
	o, err := parse(app)
	if err != nil {
		return err
	}
	app.Config.NeedSMI = true
	app.Config.GMPWindow = 2 * mad.DefaultGMPWindow // a port takes a dozen reads; a node still gets 4 at once
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)

	scan, err := app.ScanOptions(ctx, c, o.args)
	if err != nil {
		return err
	}
	fabric, err := discover.Scan(ctx, c, scan) // its holes stay in the fabric
	if fabric == nil {
		return err
	}
	opts := &health.PhysicalOptions{Progress: func(done, total int) { app.Progress("reading node %d of %d", done, total) }}
	var target *discover.Node
	if len(o.args) > 0 {
		target = fabric.Origin.Node
		opts.Ports, err = bothEnds(target, o.port)
		if err != nil {
			return err
		}
	}
	if target == nil && !o.skipSL {
		opts.SLs = app.ServiceLevels(ctx, pp)
	}
	result, _ := health.NewSweeper(pp).Links(ctx, fabric, opts) // and these in the result

	r := report{Links: []link{}}
	if target != nil && target.Planarized() && o.port == 0 && result.Holes == nil && result.Unchecked == nil {
		r.Whole, err = wholePort(ctx, mlx.New(pp), fabric.Origin.Addr())
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, mad.StatusInvalidValue) {
			result.Unchecked = append(result.Unchecked, discover.Hole{Node: target, What: "the whole port", Err: err})
		} else if err != nil {
			result.Holes = append(result.Holes, discover.Hole{Node: target, What: "the whole port", Err: err})
		}
	}
	r.Coverage = cli.NewCoverage(fabric, opts.Ports, result.Coverage, len(result.Readings))
	for near, far := range result.Ends() {
		if far != nil && far.Node == target {
			near, far = far, near
		}
		r.Links = append(r.Links, newLink(app, o.limits, near, far))
	}
	if o.port != 0 && len(r.Links) == 0 && len(result.Readings) > 0 {
		r.Links = append(r.Links, newLink(app, o.limits, &result.Readings[0], nil)) // an empty cage
	}
	slices.SortStableFunc(r.Links, worstFirst)
	faulty, idle := 0, 0
	for _, l := range r.Links {
		faulty += min(l.faults, 1)
		if l.Idle {
			idle++
		}
	}

	app.Compact = target == nil // indented, a whole fabric takes 5 kB a port
	err = app.Print(r, func(w io.Writer) {
		if target != nil && len(r.Links) == 1 {
			printLink(w, r.Links[0])
		} else {
			printTable(w, r.Links[:min(o.top, len(r.Links))])
		}
		if l := r.Whole; l != nil {
			fmt.Fprintf(w, "all planes together: %s; raw BER %v; effective: %v; symbol: %v\n", state(l), l.RawBER, l.EffectiveBER, l.SymbolBER)
		}
		if idle > 0 && len(r.Links) > 1 {
			fmt.Fprintf(w, "idle ports: %d; they have a module, and are down on purpose or have never been up\n", idle)
		}
		app.PrintUnchecked(w, r.Unchecked)
		r.PrintSummary(w, "links", len(r.Links)-idle, faulty, o.top)
	})
	return errors.Join(err, r.Outcome(faulty))
}

// wholePort reads the port that the planes of a host form.
func wholePort(ctx context.Context, c *mlx.Client, to mad.Addr) (*mlx.Link, error) {
	agent, err := c.Agent(ctx, to)
	if err != nil {
		return nil, err
	}
	link, err := c.Link(ctx, agent, 0)
	if err != nil {
		return nil, err
	}
	return &link, nil
}

// bothEnds chooses one port of n, or with port 0 all, and the ports that face them.
func bothEnds(n *discover.Node, port uint8) (func(discover.PortID) bool, error) {
	if port > n.Info.NumPorts {
		return nil, fmt.Errorf("%v has no port %d: its ports are 1 to %d", n, port, n.Info.NumPorts)
	}
	facing := map[discover.PortID]bool{}
	for p := range n.Ports() {
		if p.Peer != nil && cmp.Or(port, p.Number) == p.Number {
			facing[p.Peer.ID()] = true
		}
	}
	return func(id discover.PortID) bool {
		return facing[id] || id.Node == n.GUID && cmp.Or(port, id.Number) == id.Number
	}, nil
}
