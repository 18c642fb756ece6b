package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// options is the command line.
type options struct {
	listen string
	// watch has the time between polls as its Interval, and that between slow polls
	// as its ScanInterval.
	watch        discover.WatchOptions
	skipPhysical bool
	names        topofile.NameMap
}

func parse(app *cli.App) (*options, error) {
	o, f := &options{watch: discover.WatchOptions{Interval: time.Minute, ScanInterval: discover.DefaultScanInterval}}, app.Flags
	f.StringVar(&o.listen, "listen", "localhost:9315", "serve /metrics on this `address`")
	f.Func("interval", "the `time` between polls of states and counters (default 1m)", duration(&o.watch.Interval))
	f.Func("slow-interval", "the `time` between full scans, and between polls of the physical layer (default 10m)", duration(&o.watch.ScanInterval))
	f.BoolVar(&o.skipPhysical, "skip-physical", false, "leave out error rates, modules, sensors, firmware and the counters of planes")
	f.BoolVar(&o.watch.NoTraps, "no-traps", false, "leave the port's subscription to traps to another program")
	f.Func("pkey", "send all but SMPs in the partition with this `P_Key`, such as 0x8001", partition(&app.Config.PKey))
	saKey := app.Key("smkey", "", "send the subnet administrator's `key`; a value that is no number asks for it")
	f.BoolVar(&app.JSON, "json", false, "log as JSON")
	_, err := app.Parse(cli.Usage{
		About:   "Serves the state, the counters and the physical layer of the whole fabric as Prometheus metrics.",
		Example: "ibexporter --sim xdr",
		Help:    "Others can read a key in the list of processes, but not one in the files of --config and --m_key_dir.",
		Common:  cli.Port | cli.MKeys | cli.VendorKey | cli.NameMap | cli.Window,
		Rename:  map[string]string{"Ca": "device", "Port": "port"},
	})
	if err != nil {
		return nil, err
	}
	if _, port, err := net.SplitHostPort(o.listen); err != nil || port == "" {
		return nil, cli.Usagef("invalid argument for --listen: want HOST:PORT or :PORT, such as localhost:9315")
	}
	o.names, o.watch.SA.SMKey = app.Names, app.SAKey
	if f.Changed("smkey") {
		o.watch.SA.SMKey = *saKey
	}
	return o, cmp.Or(app.RefuseEmpty("device"), checkPartition(&app.Config))
}

// The errors of these parsers do not repeat the argument, which may be a misplaced key.

func duration(p *time.Duration) func(string) error {
	return func(arg string) (err error) {
		*p, err = time.ParseDuration(arg)
		if err != nil || *p <= 0 {
			return errors.New("want a time above zero, such as 30s or 5m")
		}
		return nil
	}
}

func partition(p *umad.PKey) func(string) error {
	return func(arg string) (err error) {
		*p, err = umad.ParsePKey(arg)
		if err != nil || p.Partition() == 0 {
			return errors.New("want a P_Key of 16 bits, such as 0x8001")
		}
		return nil
	}
}

// checkPartition refuses a partition that the port is not in, where every poll would fail.
func checkPartition(c *mad.Config) error {
	if c.PKey == 0 {
		return nil
	}
	pair, err := c.Host.Pair(umad.Selector{Device: c.Device, Port: c.Port})
	if err != nil {
		return nil // the watch will say so
	}
	keys, err := c.Host.PKeys(pair.GSI)
	if slices.ContainsFunc(keys, func(k umad.PKey) bool { return k.Partition() == c.PKey.Partition() }) {
		return nil
	}
	return errors.Join(fmt.Errorf("--pkey: %v is not in that partition", pair.GSI), err)
}

// blamePort names the flags that chose a port which cannot be opened.
func blamePort(app *cli.App, err error) error {
	given := slices.DeleteFunc([]string{"device", "port", "plane"}, func(name string) bool { return !app.Flags.Changed(name) })
	if len(given) == 0 {
		return err
	}
	return fmt.Errorf("--%s: %w", strings.Join(given, ", --"), err)
}
