// Ibexporter serves the state and the counters of a whole fabric as Prometheus
// metrics. It changes nothing on the fabric, and resets no counter.
//
//	ibexporter --sim xdr
//	ibexporter --device mlx5_0 --interval 30s --listen :9315
//
// It is a module of its own, built on the SDK's public API alone.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

const help = `Serves the state and the counters of the whole fabric as Prometheus metrics.

Usage:   ibexporter [flags]
Example: ibexporter --sim xdr

Flags:
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stderr io.Writer) (status int) {
	flags := flag.NewFlagSet("ibexporter", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprint(stderr, help)
		flags.PrintDefaults()
	}
	var (
		listen    = flags.String("listen", "localhost:9315", "serve /metrics on this `address`")
		interval  = flags.Duration("interval", time.Minute, "time between scans of the fabric")
		device    = flags.String("device", "", "use this `adapter`, not the best one")
		port      = flags.Uint("port", 0, "use this port of the adapter")
		keyDir    = flags.String("m_key_dir", "", "read M_Keys from OpenSM's guid2mkey and neighbors in this `folder`")
		simulated = flags.String("sim", "", "export a simulated `fabric`: xdr, ndr or a capture")
		record    = flags.String("capture", "", "record every MAD, without keys, in the new `file`, for Wireshark and --sim")
	)
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 || *interval <= 0 || *port > math.MaxUint8 {
		fmt.Fprintln(stderr, "ibexporter: want no arguments, a positive --interval and a --port below 256")
		return 2
	}

	log := slog.New(slog.NewTextHandler(stderr, nil))
	host, stop, err := simulate(*simulated)
	switch {
	case errors.Is(err, mad.ErrPartial):
		log.Warn("the capture is incomplete", "error", err)
		status = 3
	case errors.Is(err, fs.ErrNotExist):
		fmt.Fprintf(stderr, "ibexporter: %v; want xdr or ndr for --sim, or a capture\n", err)
		return 2
	case err != nil:
		log.Error("cannot simulate", "error", err)
		return 255
	}
	defer stop()
	if *record != "" {
		recorder, err := capture.Create(*record, host)
		if err != nil {
			log.Error("cannot record", "error", err)
			return 255
		}
		defer func() {
			if err := recorder.Close(); err != nil {
				log.Error("cannot record", "error", err)
				status = 255
			}
		}()
		host = recorder.Host()
	}
	config := mad.Config{Host: host, Device: *device, Port: uint8(*port)}
	open := func() (*mad.PortPair, error) {
		if *keyDir != "" {
			keys, err := smp.ReadKeyFiles(os.DirFS(*keyDir))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", *keyDir, err)
			}
			config.MKeys = keys
		}
		return mad.Open(&config)
	}
	if err := serve(ctx, *listen, *interval, &exporter{open: open, log: log}); err != nil {
		log.Error("cannot serve", "error", err)
		return 255
	}
	return status
}

// simulate returns the host that --sim names, which is nil for this machine.
func simulate(name string) (host *umad.Host, stop func(), err error) {
	if tree, ok := map[string]sim.FatTree{"xdr": sim.XDR(), "ndr": sim.NDR()}[name]; ok {
		fab, err := sim.New(tree, nil)
		if err != nil {
			return nil, nil, err
		}
		return fab.Host(), fab.Close, nil
	}
	if name == "" {
		return nil, func() {}, nil
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	replay, err := capture.Read(f)
	if replay == nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return replay.Host(), func() {}, err
}

// serve polls the fabric and answers scrapes until ctx ends.
func serve(ctx context.Context, address string, interval time.Duration, e *exporter) error {
	// A device that is missing from the start is more likely a mistake than a fault.
	if err := e.connect(); err != nil {
		return fmt.Errorf("%w (to try without hardware, use --sim xdr)", err)
	}
	defer e.disconnect()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(e)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	e.log.Info("serving", "url", fmt.Sprintf("http://%v/metrics", listener.Addr()))

	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() {
		defer server.Close()
		for tick := time.Tick(interval); ctx.Err() == nil; {
			e.poll(ctx)
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
