// Dump_fts prints the unicast or multicast forwarding table of every
// switch.
package main

import (
	"context"
	"errors"
	"io"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	text := app.TableFlags("node info not available fabric scan")
	args, err := app.Parse(cli.Usage{
		About:   "Prints the unicast or multicast forwarding table of every switch.",
		Example: "dump_fts --sim xdr 4 4",
		Args:    "[FIRST-LID [LAST-LID]]", Max: 2,
		Common: cli.Port | cli.MKeys | cli.Verbose | cli.NameMap | cli.Window,
	})
	if err != nil {
		return err
	}
	if err := text.Read("", args); err != nil {
		return err
	}

	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)

	// The fabric and the tables are usable beside errors, which list their holes.
	fabric, unseen := discover.Scan(ctx, c, &discover.Options{Progress: app.ScanProgress})
	if fabric == nil {
		return unseen
	}
	text.Fabric = fabric
	var (
		switches []smp.Switch
		tables   = []ctext.SwitchTable{}
		unread   error
	)
	for node := range fabric.Switches() {
		if sw, ok := node.Switch(); ok {
			switches = append(switches, sw)
			tables = append(tables, ctext.SwitchTable{Switch: sw, Description: node.RawDescription()})
		}
	}
	app.Progress("reading the tables of %d switches", len(switches))
	if text.Multicast {
		var read []smp.MFT
		read, unread = c.MFTs(ctx, switches, text.LIDs)
		for i := range read {
			tables[i].MFT = &read[i]
		}
	} else {
		var read []smp.LFT
		read, unread = c.LFTs(ctx, switches, text.LIDs)
		for i := range read {
			tables[i].LFT = &read[i]
		}
	}

	err = app.Print(tables, func(w io.Writer) {
		for i := range tables {
			text.Print(w, &tables[i])
		}
	})
	return errors.Join(err, cli.Partial(unseen), cli.Partial(unread))
}
