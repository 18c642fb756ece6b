// Ibchassis shows the inventory, the firmware and the sensors of a node, or of the
// whole fabric with the worst nodes first. It changes nothing, and exits with 1 if
// a temperature or a fan is outside the device's own limits.
//
//	ibchassis --sim xdr
//	ibchassis --sim xdr leaf0
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

type report struct {
	// Nodes has the worst first.
	Nodes []node
	cli.Coverage
}

type node struct {
	Name string
	GUID umad.GUID
	LID  umad.LID
	mlx.Node
	Faults []string `json:",omitempty"`
}

func run(ctx context.Context, app *cli.App) error {
	top := app.TopFlags("node")
	skipSL := app.Flags.Bool("skip-sl", false, "use service level 0, without asking the subnet administrator")
	args, err := app.Parse(cli.Usage{
		About: "Shows the inventory, firmware, temperatures and fans of a node, or of the whole fabric with\n" +
			"the worst nodes first. It changes nothing, and needs no subnet manager.",
		Example: "ibchassis --sim xdr",
		Args:    "[TARGET]", Max: 1, HasDefaultTarget: true,
		Help:   "The exit status is 1 if a temperature or a fan is outside the device's own limits.",
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.VendorKey | cli.NameMap | cli.Window,
	})
	if err != nil {
		return err
	}
	shown, err := top()
	if err == nil && len(args) > 0 {
		err = cmp.Or(app.CheckTarget(args[0]), app.Refuse("with a target", "top", "all"))
	}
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

	scan, err := app.ScanOptions(ctx, c, args)
	if err != nil {
		return err
	}
	fabric, err := discover.Scan(ctx, c, scan) // its holes stay in the fabric
	if fabric == nil {
		return err
	}
	opts := &health.PhysicalOptions{Progress: func(done, total int) { app.Progress("reading node %d of %d", done, total) }}
	var concerned func(discover.PortID) bool
	if len(args) > 0 {
		opts.Ports = func(id discover.PortID) bool { return id.Node == fabric.Origin.Node.GUID }
		concerned = func(discover.PortID) bool { return false } // what lies behind its ports does not matter
	}
	if len(args) == 0 && !*skipSL {
		opts.SLs = app.ServiceLevels(ctx, pp)
	}
	result, _ := health.NewSweeper(pp).Chassis(ctx, fabric, opts) // and these in the result

	r := report{Nodes: []node{}, Coverage: cli.NewCoverage(fabric, concerned, result.Coverage, len(result.Readings))}
	faulty := 0
	for _, reading := range result.Readings {
		n := node{Name: app.NodeName(reading.Node), GUID: reading.Node.GUID, Node: reading.Chassis}
		for p := range reading.Node.Endpoints() {
			n.LID = cmp.Or(n.LID, p.LID())
		}
		for _, alarm := range n.Alarms() {
			n.Faults = append(n.Faults, alarm.String())
		}
		faulty += min(len(n.Faults), 1)
		r.Nodes = append(r.Nodes, n)
	}
	slices.SortStableFunc(r.Nodes, func(a, b node) int {
		return cmp.Or(cmp.Compare(len(b.Faults), len(a.Faults)), cmp.Compare(b.heat(), a.heat()))
	})

	err = app.Print(r, func(w io.Writer) {
		if len(args) > 0 && len(r.Nodes) == 1 {
			printNode(w, &r.Nodes[0])
		} else if len(r.Nodes) > 0 {
			printNodes(w, r.Nodes[:min(shown, len(r.Nodes))])
			printFirmware(w, r.Nodes)
		}
		app.PrintUnchecked(w, r.Unchecked)
		r.PrintSummary(w, "nodes", len(r.Nodes), faulty, shown)
	})
	return errors.Join(err, r.Outcome(faulty))
}

// heat returns the greatest share of its limit that a sensor of n has reached.
func (n *node) heat() (most float64) {
	for _, s := range n.Sensors {
		if s.High > 0 {
			most = max(most, s.Celsius/s.High)
		}
	}
	return most
}
