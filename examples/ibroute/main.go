// Ibroute prints the unicast or multicast forwarding table of a switch.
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
	text := app.TableFlags("unknown node and type")
	args, err := app.Parse(cli.Usage{
		About:   "Prints the unicast or multicast forwarding table of a switch.",
		Example: "ibroute --sim xdr 5",
		Args:    "SWITCH [FIRST-LID [LAST-LID]]", Min: 1, Max: 3,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.Verbose | cli.NameMap,
	})
	if err != nil {
		return err
	}
	if err := text.Read(args[0], args[1:]); err != nil {
		return err
	}

	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)

	target, err := app.Target(ctx, c, args[0])
	if err != nil {
		return err
	}
	sw, err := c.Switch(ctx, target.Addr)
	if err != nil {
		return err
	}
	description, err := c.NodeDescription(ctx, sw.Addr)
	if err != nil {
		return err
	}
	table := ctext.SwitchTable{Switch: sw, Description: description.Text(), Label: target.Label}

	// The tables are usable beside an error, which lists their holes.
	var holes, unnamed error
	if text.Multicast {
		tables, err := c.MFTs(ctx, []smp.Switch{sw}, text.LIDs)
		table.MFT, holes = &tables[0], err
	} else {
		tables, err := c.LFTs(ctx, []smp.Switch{sw}, text.LIDs)
		table.LFT, holes = &tables[0], err
	}

	// One scan names every LID sooner than a query to each would.
	if !text.Multicast && !text.Brief && !app.JSON {
		text.Fabric, unnamed = discover.Scan(ctx, c, &discover.Options{Progress: app.ScanProgress})
		if text.Fabric == nil {
			return unnamed
		}
	}
	err = app.Print(table, func(w io.Writer) { text.Print(w, &table) })
	return errors.Join(err, cli.Partial(holes), cli.Partial(unnamed))
}
