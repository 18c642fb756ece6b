// Ibexporter serves the state, the counters and the physical layer of a whole fabric
// as Prometheus metrics. It changes nothing on the fabric, and resets no counter.
//
//	ibexporter --sim xdr
//	ibexporter --device mlx5_0 --interval 30s --listen :9315
//
// It is a module of its own, built on the SDK's public API and the examples' flags.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"reflect"
	"runtime/debug"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30) // most of the heap lives long, and Go's default would double it
	}
	cli.Main(run)
}

func run(ctx context.Context, app *cli.App) error {
	o, err := parse(app)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	e := newExporter(o, app.Log())
	e.log.Info("serving", "url", fmt.Sprintf("http://%v/metrics", listener.Addr()))

	ctx, cancel := context.WithCancel(ctx)
	server, served := newServer(e.page), make(chan error)
	go func() {
		err := server.Serve(listener)
		cancel()
		served <- err
	}()
	err = e.follow(ctx, app)
	_ = server.Close() // Serve tells of any failure
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		return errors.Join(err, serveErr)
	}
	return err
}

// follow keeps the exporter current until ctx ends. It fails only if the port does not
// open at the start, which is more likely a mistake than a fault.
func (e *exporter) follow(ctx context.Context, app *cli.App) error {
	defer e.stopSlowPoll()
	app.Config.Observer = e.mads.observe
	for ctx.Err() == nil {
		config := app.Config
		for u, err := range discover.Watch(ctx, &config, &e.watch) {
			if err != nil {
				return blamePort(app, err)
			}
			e.update(ctx, u)
			if u.Periodic && u.Pair != nil && e.mayLackKeys() && e.loadNewKeys(app) {
				e.stopSlowPoll()
				stayOn(u.Pair.Pair(), &app.Config)
				break // a pair keeps the keys that it was opened with
			}
		}
	}
	return nil
}

// loadNewKeys reads the files of --m_key_dir again, and reports whether they have changed.
func (e *exporter) loadNewKeys(app *cli.App) bool {
	old := app.Config
	if err := app.LoadKeys(); err != nil {
		e.log.Warn("the keys stay as they were", "error", err)
	}
	return !reflect.DeepEqual(old.MKeys, app.Config.MKeys) || !reflect.DeepEqual(old.ClassKeys, app.Config.ClassKeys)
}

// stayOn makes config select the pair that it has led to, even if another is now better.
func stayOn(pair umad.Pair, config *mad.Config) {
	config.Plane = cmp.Or(config.Plane, umad.Selector{Device: config.Device, Port: config.Port}.Plane(pair))
	config.Device, config.Port = pair.GSI.Device, pair.GSI.Number
}
