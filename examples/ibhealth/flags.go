package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
)

// options is the command line.
type options struct {
	health.CheckOptions
	file        string // of --load-cache
	all, skipSL bool
}

func parse(app *cli.App) (*options, error) {
	o, f := new(options), app.Flags
	f.BoolVarP(&o.all, "all", "a", false, "show every finding, those that were folded into it, and all that was not checked")
	f.StringVar(&o.file, "load-cache", "", "judge the fabric saved in `file`, or an ibdiagnet2.db_csv, instead of scanning")
	expect := f.String("expect", "", "compare the cables with `file`: a saved fabric, or a cabling plan")
	since := f.String("since", "", "compare the counters with `file`, the --json of an earlier run, instead of reading twice")
	f.DurationVar(&o.Interval, "interval", time.Second, "the least `time` between the two readings of the counters")
	silence := f.StringSlice("silence", nil, "leave out the `kinds` of findings, such as old-counts")
	thresholds := app.ThresholdFlags()
	app.BERFlags(&o.BER)
	f.BoolVar(&o.SkipCounters, "skip-counters", false, "do not read the counters")
	f.BoolVar(&o.SkipPhysical, "skip-physical", false, "do not read error rates, modules, firmware and sensors")
	f.BoolVar(&o.SkipRoutes, "skip-routes", false, "do not read the forwarding tables")
	f.BoolVar(&o.skipSL, "skip-sl", false, "use service level 0, without asking the subnet administrator")
	_, err := app.Parse(cli.Usage{
		About:   "Says what is wrong with the fabric, the worst first, and what could not be checked. It changes nothing.",
		Example: "ibhealth --sim demo",
		Help:    "The exit status is 1 if there are errors or warnings, and 3 if part of the fabric could not be read.",
		Common:  cli.Port | cli.PKeyIndex | cli.MKeys | cli.VendorKey | cli.NameMap | cli.Window,
	})
	if err != nil {
		return nil, err
	}
	if err := o.refuse(app); err != nil {
		return nil, err
	}

	o.Silence, err = parseKinds(*silence)
	if err == nil {
		o.Thresholds, err = thresholds.Read()
	}
	if err == nil && *since != "" {
		o.Since, err = cli.ReadFile(*since, health.ReadCounters)
	}
	if err != nil || *expect == "" {
		return o, err
	}
	o.Expect, err = cli.ReadFile(*expect, topofile.ReadPlan)
	if o.Expect == nil {
		return nil, err // beside a plan it only names rows, which the report does too
	}
	o.Expect.Names = app.Names
	return o, nil
}

// refuse returns an error for a flag that would have no effect.
func (o *options) refuse(app *cli.App) error {
	when := func(holds bool, mode string, flags ...string) error {
		if !holds {
			return nil
		}
		return app.Refuse(mode, flags...)
	}
	if o.Interval <= 0 {
		return cli.Usagef("--interval must be above zero, as in 10s")
	}
	return cmp.Or(
		app.RefuseEmpty("load-cache", "expect", "since"),
		when(o.file != "", "with --load-cache, which reads no fabric", "interval", "skip-counters", "skip-physical", "skip-routes",
			"skip-sl", "vskey", "max-ber", "max-effective-ber"),
		when(o.file != "", "with --load-cache, which reads no fabric", cli.ScanFlags()...),
		when(o.SkipCounters, "with --skip-counters", "threshold-file", "suppress", "suppress-common", "interval", "since"),
		when(o.SkipPhysical, "with --skip-physical", "max-ber", "max-effective-ber", "vskey"),
		when(app.Flags.Changed("since"), "with --since", "interval"),
		when(app.JSON, "with --json, which has everything", "all"),
		when(app.JSON && !app.Flags.Changed("expect"), "with --json", "node-name-map"),
	)
}

func parseKinds(names []string) ([]health.Kind, error) {
	kinds := make([]health.Kind, len(names))
	for i, name := range names {
		if err := kinds[i].UnmarshalText([]byte(strings.TrimSpace(name))); err != nil || kinds[i].Severity() == 0 {
			var all []string
			for kind := range health.Kinds() {
				all = append(all, kind.String())
			}
			return nil, cli.Usagef("--silence: %q is no kind of finding: want %s", name, strings.Join(all, ", "))
		}
	}
	return kinds, nil
}
