// Ibwatch prints a line for each change of the fabric as it happens, until Ctrl-C.
// It changes nothing, and needs no subnet manager.
//
//	ibwatch --sim xdr
//	ibwatch --interval 5s --json
package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/examples/internal/cli"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	var opts discover.WatchOptions
	app.Flags.DurationVar(&opts.Interval, "interval", discover.DefaultWatchInterval, "check all switches this often, such as 5s, for changes that no trap told")
	app.Flags.DurationVar(&opts.ScanInterval, "scan-interval", discover.DefaultScanInterval, "scan the whole fabric this often, for changes that no check sees")
	app.Flags.BoolVar(&opts.NoTraps, "no-traps", false, "leave the port's one subscription to another program")
	_, err := app.Parse(cli.Usage{
		About: "Prints a line for each change of the fabric as it happens, until Ctrl-C. It changes nothing,\n" +
			"and needs no subnet manager.",
		Example: "ibwatch --sim xdr",
		Help:    "With --json, each line is an object.",
		Common:  cli.Port | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.NameMap | cli.Window,
	})
	switch {
	case err != nil:
		return err
	case opts.Interval <= 0:
		return cli.Usagef("--interval is %v, and must be positive", opts.Interval)
	case opts.ScanInterval <= 0:
		return cli.Usagef("--scan-interval is %v, and must be positive", opts.ScanInterval)
	}
	app.Compact, opts.SA.SMKey = true, app.SAKey

	story := story{names: app.Names}
	for u, err := range discover.Watch(ctx, &app.Config, &opts) {
		if err != nil {
			return err
		}
		for _, e := range story.tell(u) {
			if err := app.Print(e, func(w io.Writer) { fmt.Fprintln(w, e.Time.Format(time.RFC3339), e.Text) }); err != nil {
				return err
			}
		}
		if err := app.Stdout.Flush(); err != nil {
			return err
		}
	}
	return nil
}
