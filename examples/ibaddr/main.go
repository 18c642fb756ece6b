// Ibaddr shows the GID and the LIDs of a port, by default the local one.
package main

import (
	"context"
	"io"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	showGID := app.Flags.BoolP("gid_show", "g", false, "show the GID")
	showLID := app.Flags.BoolP("lid_show", "l", false, "show the LIDs")
	decimal := app.Flags.BoolP("Lid_show", "L", false, "show the LIDs in decimal")
	args, err := app.Parse(cli.Usage{
		About:   "Shows the GID and the LIDs of a port, by default the local one.",
		Example: "ibaddr --sim xdr host3",
		Args:    "[TARGET]", Max: 1, HasDefaultTarget: true,
		Common: cli.Port | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys,
	})
	if err != nil {
		return err
	}

	app.Config.NeedSMI = len(args) > 0
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()

	// The kernel knows the local addresses, so they need no SMI device.
	local := pp.Local()
	gid, lid, lmc := local.GID, local.LID, local.LMC
	if len(args) > 0 {
		c := smp.New(pp)
		target, err := app.Target(ctx, c, args[0])
		if err != nil {
			return err
		}
		node, err := c.NodeInfo(ctx, target.Addr)
		if err != nil {
			return err
		}
		port, err := c.PortInfo(ctx, target.Addr, 0)
		if err != nil {
			return err
		}
		gid, lid, lmc = umad.NewGID(port.GIDPrefix, node.PortGUID), port.LID, port.LMC
	}

	var result ctext.Addresses
	all := !*showGID && !*showLID && !*decimal
	if all || *showGID {
		result.GID = &gid
	}
	if all || *showLID || *decimal {
		result.LIDs = &smp.LIDRange{First: lid, Last: lid + 1<<lmc - 1}
	}
	return app.Print(result, func(w io.Writer) { ctext.Ibaddr(w, result, *decimal) })
}
