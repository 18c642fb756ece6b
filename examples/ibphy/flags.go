package main

import (
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/cli"
)

// options is the command line.
type options struct {
	args   []string // the target, if there is one
	port   uint8    // zero for all
	top    int      // how many links to print
	limits health.BERLimits
	skipSL bool
}

func parse(app *cli.App) (o options, err error) {
	f := app.Flags
	top := app.TopFlags("link")
	app.BERFlags(&o.limits)
	f.BoolVar(&o.skipSL, "skip-sl", false, "use service level 0, without asking the subnet administrator")
	o.args, err = app.Parse(cli.Usage{
		About: "Shows the error rates, modules and diagnosis of a port, of a node's links, or of the fabric's\n" +
			"worst links, with both ends together. It changes nothing.",
		Example: "ibphy --sim xdr",
		Args:    "[TARGET [PORT]]", Max: 2, HasDefaultTarget: true,
		Help: "PORT is the InfiniBand port number, and on a planarized host the plane. The exit status is 1 if a\n" +
			"link has too many errors, a module is outside its limits, the firmware names a fault, or a\n" +
			"link has gone down and not come back.",
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.VendorKey | cli.NameMap | cli.Window,
	})
	if err != nil {
		return o, err
	}
	o.top, err = top()
	if err == nil && len(o.args) > 0 {
		err = app.CheckTarget(o.args[0])
	}
	if err != nil || len(o.args) < 2 {
		return o, err
	}
	o.port, err = cli.Number[uint8]("port", o.args[1])
	if err == nil && o.port == 0 {
		err = cli.Usagef("port 0 has no cable")
	}
	return o, err
}
