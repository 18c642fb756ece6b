// Ibping measures round trips to a host that runs ibping -S, which may be
// rdma-core's. It exits with 1 if some pings are lost, and fails if all are.
//
//	ibping --sim xdr -c 3 2
//	ibping -S
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	var count uint32
	cli.NumberVar(app, &count, "count", "c", "stop after `n` pings, not at Ctrl-C")
	flood := app.Flags.BoolP("flood", "f", false, "do not wait a second between pings, and print only the summary")
	oui := app.OUI()
	server := app.Flags.BoolP("Server", "S", false, "answer pings until Ctrl-C")
	args, err := app.Parse(cli.Usage{
		About:   "Measures round trips to a host that runs ibping -S.",
		Example: "ibping --sim xdr -c 1 host3",
		Args:    "TARGET | -S", Max: 1, Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex,
	})
	switch {
	case err != nil:
		return err
	case *server == (len(args) == 1):
		return cli.Usagef("give either a target or -S")
	case *server:
		return app.Serve(ctx, func(pp *mad.PortPair, system mad.Handler) (*mad.Listener, error) {
			return pp.Listen(ping.Class(*oui), system, mad.MethodGet)
		})
	case app.Flags.Changed("count") && count == 0:
		return cli.Usagef("the count must be at least 1")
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

	var result struct {
		Host string
		ping.Stats
	}
	var failure error
	client, start := ping.New(pp, *oui), time.Now()
	for {
		pong, err := client.Ping(ctx, to)
		if err != nil && ctx.Err() != nil {
			break // a ping that Ctrl-C cut short is not lost
		}
		result.Add(pong, err)
		result.Host, failure = cmp.Or(result.Host, pong.Host), cmp.Or(err, failure)
		if err == nil && !*flood && !app.JSON {
			ctext.Pong(app.Stdout, to, pong)
			if err := app.Stdout.Flush(); err != nil {
				return err
			}
		}
		if int64(result.Sent) == int64(count) || isLocal(err) || !*flood && !sleep(ctx, time.Second) {
			break
		}
	}

	err = app.Print(result, func(w io.Writer) { ctext.PingStats(w, to, result.Host, result.Stats, time.Since(start)) })
	switch {
	case isLocal(failure):
		return failure
	case result.Received == 0:
		return fmt.Errorf("no ping was answered; is ibping -S running there? %w", cmp.Or(failure, ctx.Err()))
	case result.Lost() > 0:
		return errors.Join(err, cli.ErrFindings)
	}
	return err
}

// isLocal reports whether a ping failed for a cause on this host, such as a
// removed device, so that more pings would tell nothing about the fabric.
func isLocal(err error) bool {
	return err != nil && !errors.Is(err, mad.ErrTimeout) && !errors.Is(err, mad.ErrBadReply) && !errors.As(err, new(mad.Status))
}

// sleep reports whether d passed before Ctrl-C.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
