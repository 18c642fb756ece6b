// Ibsysstat asks a host that runs ibsysstat -S, which may be rdma-core's, for its
// name or its processors.
//
//	ibsysstat --sim xdr 2 host
//	ibsysstat -S
package main

import (
	"context"
	"io"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	oui := app.OUI()
	server := app.Flags.BoolP("Server", "S", false, "answer requests until Ctrl-C")
	args, err := app.Parse(cli.Usage{
		About:   "Asks a host that runs ibsysstat -S for its name or its processors.",
		Example: "ibsysstat --sim xdr host3 host",
		Args:    "TARGET [ping|host|cpu] | -S", Max: 2, Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex,
	})
	switch {
	case err != nil:
		return err
	case *server == (len(args) > 0):
		return cli.Usagef("give either a target or -S")
	case *server:
		return app.Serve(ctx, func(pp *mad.PortPair, system mad.Handler) (*mad.Listener, error) {
			return pp.Listen(ping.SysstatClass(*oui), system, mad.MethodGet)
		})
	}
	op := append(args, "ping")[1]
	if op != "ping" && op != "host" && op != "cpu" {
		return cli.Usagef("unknown operation %q: want ping, host or cpu", op)
	}

	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	to, err := app.LIDTarget(ctx, pp, args[0])
	if err != nil {
		return err
	}

	var text string
	switch client := ping.New(pp, *oui); op {
	case "ping":
		text, err = "sysstat ping succeeded", client.Alive(ctx, to)
	case "host":
		text, err = client.Host(ctx, to)
	case "cpu":
		text, err = client.CPUs(ctx, to)
	}
	if err != nil {
		return err
	}
	return app.Print(struct{ Operation, Text string }{op, text}, func(w io.Writer) { ctext.Sysstat(w, text) })
}
