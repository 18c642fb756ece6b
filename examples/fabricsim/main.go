// Fabricsim serves a simulated fabric on ibsim's socket protocol until Ctrl-C,
// and prints one line when it is ready. The fabric's state then lasts from one
// command to the next, and rdma-core's tools can be tried on NDR and XDR links.
//
//	fabricsim --sim xdr --listen lab
//
// Then, in another terminal:
//
//	ibportstate --sim ibsim:lab -D 0,1 2 disable
//	iblinkinfo --sim ibsim:lab
//	IBSIM_SOCKNAME=lab LD_PRELOAD=libumad2sim.so /usr/sbin/iblinkinfo
//
// A client picks its node with --sim-host, or in C with SIM_HOST.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	name := app.Flags.String("listen", "sim", "the socket `name`, as in --sim ibsim:NAME and IBSIM_SOCKNAME")
	_, err := app.Parse(cli.Usage{
		About:   "Serves a simulated fabric until Ctrl-C, for tools that are given --sim ibsim:NAME.",
		Example: "fabricsim --sim xdr --listen lab",
	})
	if err != nil {
		return err
	}
	fabric := app.Sim
	if fabric == nil {
		return cli.Usagef("give the fabric to serve: --sim xdr, ndr or demo, or --sim FILE with a saved topology")
	}

	server, err := ibsim.Listen(*name, func(name string) (*umad.Host, error) {
		if name == "" {
			return app.Config.Host, nil // that of --sim-host
		}
		node, err := fabric.Lookup(name)
		if err != nil {
			app.Warnf("refused a client: %v", err)
			return nil, err
		}
		return fabric.Host(node), nil
	})
	if err != nil {
		return err
	}

	ready := struct {
		Name  string
		Nodes int
	}{Name: *name}
	for range fabric.Nodes() {
		ready.Nodes++
	}
	err = app.Print(ready, func(w io.Writer) { fmt.Fprintf(w, "serving %d nodes as ibsim:%s\n", ready.Nodes, ready.Name) })
	if err == nil && app.Stdout.Flush() == nil {
		<-ctx.Done()
	}
	return errors.Join(err, server.Close())
}
