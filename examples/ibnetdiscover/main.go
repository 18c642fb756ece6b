// Ibnetdiscover scans a fabric and prints its topology, saves it, or compares it
// with a saved one.
package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	var text topofile.TextOptions
	f := app.Flags
	f.BoolVarP(&text.Full, "full", "f", false, "add each port's speed, width and VL codes")
	show := f.BoolP("show", "s", false, "first print the direct route to each node")
	cost := f.BoolP("max_hops", "m", false, "add the longest route and the number of MADs to the header")
	ports := f.BoolP("ports", "p", false, "print a line for each port")
	list := f.BoolP("list", "l", false, "print a line for each node")
	listed := map[umad.NodeType]*bool{
		umad.NodeCA:     f.BoolP("Hca_list", "H", false, "list the channel adapters"),
		umad.NodeSwitch: f.BoolP("Switch_list", "S", false, "list the switches"),
		umad.NodeRouter: f.BoolP("Router_list", "R", false, "list the routers"),
	}
	format := f.String("format", "text", "print the topology as `text`, snapshot (the same as --json), dot or slurm")
	unfold := f.Bool("unfold", false, "with --format dot, draw every node, however large the picture gets")
	files := newOutputs(app)
	caches := app.Caches("sw,ca,router,port,rate")
	args, err := app.Parse(cli.Usage{
		About:   "Scans the fabric and prints its topology, saves it, or compares it with a saved one.",
		Example: "ibnetdiscover --sim xdr --list",
		Args:    "[OUTPUT-FILE]", Max: 1, Common: cli.Port | cli.MKeys | cli.NameMap | cli.Window,
	})
	if err != nil {
		return err
	}
	if err := files.check(args); err != nil {
		return err
	}
	if err := caches.Read(); err != nil {
		return err
	}

	var fabric *discover.Fabric
	var write func() error
	var changes []discover.Change
	var compared error // the verdict on a drawing's baseline
	switch {
	case *ports:
		err = app.Refuse("with --ports", "list", "Hca_list", "Switch_list", "Router_list", "diff", "format", "full", "max_hops")
		write = func() error {
			if app.JSON {
				rows := ctext.LinkRows(slices.Collect(fabric.Ports()), func(p *discover.Port) bool { return p.Number == 0 })
				return app.Print(ctext.Listing{Ports: rows}.Of(fabric, nil), nil)
			}
			return topofile.WritePorts(app.Stdout, fabric, &text)
		}
	case *list || *listed[umad.NodeCA] || *listed[umad.NodeSwitch] || *listed[umad.NodeRouter]:
		err = app.Refuse("in a list of nodes", "diff", "format", "full", "max_hops")
		write = func() error {
			nodes := slices.DeleteFunc(slices.Collect(fabric.Nodes()), func(n *discover.Node) bool { return !*list && !*listed[n.Type] })
			return app.Print(ctext.Listing{Nodes: nodes}.Of(fabric, nil), func(w io.Writer) { ctext.NodeList(w, nodes, app.Names) })
		}
	case *format == "dot":
		err = app.Refuse("in a drawing", "full", "max_hops", "show", "json", "diffcheck")
		write = func() error {
			opts := &topofile.DOTOptions{Names: app.Names, Unfolded: *unfold}
			if caches.Baseline != nil {
				opts.Findings, compared = compare(fabric, caches.Baseline)
			}
			return topofile.WriteDOT(app.Stdout, fabric, opts)
		}
	case caches.Baseline != nil:
		err = app.Refuse("with --diff", "format", "max_hops")
		write = func() error {
			diff := ctext.GroupChanges(caches.Diff(fabric), caches.Kinds).Only(caches.Checks)
			changes = diff.Changes()
			return app.Print(ctext.Listing{Changes: changes}.Of(fabric, caches.Baseline), func(w io.Writer) { ctext.TopologyDiff(w, diff, &text) })
		}
	case *format == "snapshot" || app.JSON && !f.Changed("format"):
		err = app.Refuse("in a snapshot", "full", "max_hops", "show", "node-name-map")
		write = func() error { return topofile.WriteSnapshot(app.Stdout, fabric) }
	case *format == "slurm":
		err = app.Refuse("in Slurm's format", "full", "max_hops", "show", "json")
		write = func() error {
			unplaced, err := topofile.WriteSlurm(app.Stdout, fabric, &topofile.SlurmOptions{Names: app.Names})
			for _, n := range unplaced {
				app.Warnf("left out %v: it has no host name or no switch", n)
			}
			return err
		}
	case *format == "text":
		err = app.Refuse("with --format text", "json")
		write = func() error { return topofile.WriteText(app.Stdout, fabric, &text) }
	default:
		err = cli.Usagef("unknown format %q: want text, snapshot, dot or slurm", *format)
	}
	if err == nil && *format != "dot" {
		err = app.Refuse("without --format dot", "unfold")
	}
	if err == nil && app.JSON {
		err = app.Refuse("with --json", "full", "show", "node-name-map")
	}
	if err != nil {
		return err
	}

	var progress discover.Progress
	opts := discover.Options{Progress: func(p discover.Progress) {
		progress = p
		app.ScanProgress(p)
	}}
	app.Config.NeedSMI = true
	fabric, holes := caches.Fabric(func() (*discover.Fabric, error) {
		pp, err := mad.Open(&app.Config)
		if err != nil {
			return nil, err
		}
		defer pp.Close()
		return discover.Scan(ctx, smp.New(pp), &opts)
	})
	if fabric == nil {
		return holes
	}
	text.Names = app.Names
	if *cost {
		text.Comments = ctext.ScanCost(fabric, progress.Requests)
	}
	err = files.save(fabric, func() error {
		if *show {
			ctext.NodeRoutes(app.Stdout, fabric, app.Names)
		}
		return write()
	})
	return errors.Join(err, compared, caches.Verdict(changes, holes))
}

// compare returns the faults of a fabric, with the nodes and cables that are not as
// in the baseline. The error says whether there are such, or any that cannot be told.
func compare(fabric, baseline *discover.Fabric) (found []health.Finding, verdict error) {
	evidence := health.Evidence{Fabric: fabric}
	report := evidence.Judge(&health.CheckOptions{Expect: &health.Plan{Fabric: baseline}})
	for _, o := range report.Outcomes {
		if o.Topic == health.TopicPlan {
			verdict = cli.Partial(umad.Partial("the comparison", o.Holes...))
			if o.Status == health.Found {
				verdict = errors.Join(cli.ErrFindings, verdict)
			}
		}
	}
	return report.Findings, verdict
}
