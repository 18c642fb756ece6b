// Ibhealth scans the fabric and lists what is wrong with it, one finding a line:
// links, planes, addresses, subnet managers, counters and routes. It changes
// nothing, and exits with 1 if it has findings, or 3 if it could not check it all.
//
//	ibhealth --sim xdr
//	ibhealth --json --threshold-file limits.txt
package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

type report struct {
	Nodes, Links int
	// Complete is false if anything could not be checked.
	Complete bool
	Findings []health.Finding
	// Holes lists what could not be checked.
	Holes []discover.Hole
	// Unchecked lists the limits of the check that are no fault, such as adaptive routing.
	Unchecked []discover.Hole `json:",omitempty"`
}

func run(ctx context.Context, app *cli.App) error {
	opts := &health.CheckOptions{Progress: func(done, total int) { app.Progress("read %d of %d ports", done, total) }}
	thresholds := app.ThresholdFlags()
	app.Flags.BoolVar(&opts.SkipCounters, "skip-counters", false, "do not read the counters")
	app.Flags.BoolVar(&opts.SkipRoutes, "skip-routes", false, "do not read the forwarding tables")
	skipSL := app.Flags.Bool("skip-sl", false, "use service level 0, without asking the subnet administrator")
	_, err := app.Parse(cli.Usage{
		About:   "Scans the fabric and lists what is wrong with it. It changes nothing.",
		Example: "ibhealth --sim xdr",
		Common:  cli.Port | cli.PKeyIndex | cli.MKeys | cli.NameMap | cli.Window,
	})
	if err != nil {
		return err
	}
	if opts.SkipCounters {
		err = app.Refuse("with --skip-counters", "threshold-file", "suppress", "suppress-common", "skip-sl")
	}
	if app.JSON && err == nil {
		err = app.Refuse("with --json", "node-name-map")
	}
	if err != nil {
		return err
	}
	opts.Thresholds, err = thresholds.Read()
	if err != nil {
		return err
	}
	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)

	// The holes of a partial scan stay in the fabric, and Check reports them.
	fabric, err := discover.Scan(ctx, c, &discover.Options{Progress: app.ScanProgress})
	if fabric == nil {
		return err
	}
	if !*skipSL && !opts.SkipCounters && fabric.Len() > 1 {
		opts.SLs, err = health.ServiceLevels(ctx, pp)
		if err != nil {
			app.Warnf("%v; using level 0 where it is not known", err)
		}
	}
	verdict := health.Gather(ctx, c, fabric, opts).Judge(opts)
	findings, checkErr := verdict.Findings, verdict.Err()
	var unchecked []discover.Hole
	for _, o := range verdict.Outcomes {
		unchecked = append(unchecked, o.Unchecked...)
	}

	r := report{Nodes: fabric.Len(), Complete: checkErr == nil, Findings: append([]health.Finding{}, findings...), Holes: []discover.Hole{}}
	r.Unchecked = unchecked
	if partial, ok := errors.AsType[*health.PartialError](checkErr); ok {
		r.Holes = append(r.Holes, partial.Holes...)
	}
	for range fabric.Links() {
		r.Links++
	}
	name := func(n *discover.Node) string {
		return fmt.Sprintf("%q (%v)", app.Names.Name(n.GUID, n.RawDescription()), n.GUID)
	}
	err = app.Print(r, func(w io.Writer) {
		for _, f := range findings {
			fmt.Fprintln(w, f.Describe(name))
		}
		app.PrintUnchecked(w, unchecked)
		fmt.Fprintf(w, "nodes: %d, links: %d, findings: %d", r.Nodes, r.Links, len(findings))
		if !r.Complete {
			fmt.Fprint(w, " (incomplete)")
		}
		fmt.Fprintln(w)
	})
	if len(findings) > 0 {
		err = errors.Join(err, cli.ErrFindings)
	}
	return errors.Join(err, cli.Partial(checkErr))
}
