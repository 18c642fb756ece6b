// Ibqueryerrors reads the counters of every port of the fabric, and shows those
// with errors above their thresholds.
//
//	ibqueryerrors --sim xdr
//	ibqueryerrors --sim xdr --counters --switch
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	q, err := parseFlags(app)
	if err != nil {
		return err
	}
	app.Config.NeedSMI = q.cache == ""
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()

	fabric, only, scanErr := load(ctx, app, smp.New(pp), &q)
	if fabric == nil {
		return scanErr
	}
	opts := &health.SweepOptions{
		Counters: perf.TrafficCounters, Details: q.details,
		Nodes:    func(n *discover.Node) bool { return q.types[n.Type] && (only == nil || n == only) },
		Progress: func(done, total int) { app.Progress("read %d of %d ports", done, total) },
	}
	if !q.DataOnly {
		opts.Screen = &q.Thresholds // most switches are clean, and their total says so
		if !q.Data {
			opts.Counters = q.Thresholds.Counters()
		}
	}
	if !q.skipSL {
		opts.SLs, err = health.ServiceLevels(ctx, pp)
		if err != nil {
			app.Warnf("%v; using level 0 where it is not known", err)
		}
	}
	sweeper := health.NewSweeper(pp)
	result, sweepErr := sweeper.Sweep(ctx, fabric, opts)

	report := summarize(result, &q)
	report.Holes = slices.Concat(fabric.Holes, result.Holes)
	err = app.Print(report, func(w io.Writer) { ctext.QueryErrors(w, report, &q.ErrorFormat) })
	if err == nil {
		err = app.Stdout.Flush() // a count that could not be printed must not be reset
	}
	if err == nil && (q.clearErrors || q.clearCounts) {
		err = reset(ctx, app, sweeper, result, &q)
	}
	if report.BadPorts > 0 {
		err = errors.Join(err, cli.ErrFindings)
	}
	return errors.Join(err, cli.Partial(scanErr), cli.Partial(sweepErr))
}

func summarize(result *health.Result, q *request) *ctext.ErrorReport {
	report := &ctext.ErrorReport{NodesChecked: len(result.Nodes), Failures: len(result.Holes)}
	for _, node := range result.Nodes {
		report.PortsChecked += len(node.Ports) + node.Screened
	}
	if !q.DataOnly {
		result = result.Exceeding(q.Thresholds)
		report.BadNodes, report.BadPorts = len(result.Nodes), len(slices.Collect(result.Readings()))
	}
	report.Nodes = append([]health.NodeReadings{}, result.Nodes...) // never null in JSON
	return report
}

// reset carries out -k and -K. Of the errors it resets those that were shown, for
// the port or in its switch's total, and those that were named as invalid.
func reset(ctx context.Context, app *cli.App, sweeper *health.Sweeper, result *health.Result, q *request) error {
	var all perf.Set
	err := sweeper.Reset(ctx, result, func(node *health.NodeReadings, r *health.Reading) perf.Set {
		var which perf.Set
		if q.clearErrors {
			shown := q.Thresholds.Exceeded(&r.Counters)
			if node.Total != nil {
				shown |= q.Thresholds.Exceeded(&node.Total.Counters)
			}
			which = (shown&nonZero(&r.Counters) | r.Counters.Invalid()) & perf.ErrorCounters
		}
		if q.clearCounts {
			which |= perf.TrafficCounters
		}
		all |= which
		return which
	})
	ports := 0
	for _, node := range result.Nodes {
		ports += node.Reset
	}
	app.Warnf("reset on %d ports: %v", ports, all)
	return cli.Partial(err)
}

func nonZero(counters *perf.Counters) (set perf.Set) {
	for c, value := range counters.All() {
		if value.Count > 0 {
			set |= perf.SetOf(c)
		}
	}
	return set
}

// load returns the fabric, and the one node to look at if the flags name one.
// The error says what is missing from the fabric, or why there is none.
func load(ctx context.Context, app *cli.App, c *smp.Client, q *request) (*discover.Fabric, *discover.Node, error) {
	if q.cache != "" {
		fabric, err := cli.ReadFile(q.cache, topofile.Read)
		if fabric == nil || !q.target.IsValid() {
			return fabric, nil, err
		}
		port := fabric.PortByGUID(q.target.GUID())
		if port == nil {
			return nil, nil, fmt.Errorf("%s has no port with GUID %v", q.cache, q.target.GUID())
		}
		return fabric, port.Node, err
	}
	opts := &discover.Options{Progress: app.ScanProgress}
	if q.target.IsValid() {
		opts.From, opts.Hops = q.target, 1
	}
	fabric, err := discover.Scan(ctx, c, opts)
	if fabric == nil || !q.target.IsValid() {
		return fabric, nil, err
	}
	return fabric, fabric.Origin.Node, err
}
