package cli

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

const defaultThresholdFile = "/etc/infiniband-diags/error_thresholds"

// ThresholdFlags are the flags that say which counts are errors.
type ThresholdFlags struct {
	app      *App
	file     string
	suppress []string
	common   bool
}

// ThresholdFlags defines --threshold-file, -s and -c.
func (a *App) ThresholdFlags() *ThresholdFlags {
	t := &ThresholdFlags{app: a}
	a.Flags.StringVar(&t.file, "threshold-file", defaultThresholdFile, "read the highest counts that pass from `FILE`")
	a.Flags.StringSliceVarP(&t.suppress, "suppress", "s", nil, "ignore the counters in `LIST`")
	a.Flags.BoolVarP(&t.common, "suppress-common", "c", false, "ignore PortRcvSwitchRelayErrors")
	return t
}

// Read returns the thresholds, after [App.Parse]. Only the default file may be
// missing.
func (t *ThresholdFlags) Read() (health.Thresholds, error) {
	var ignore perf.Set
	if err := ignore.UnmarshalText([]byte(strings.Join(t.suppress, ","))); err != nil {
		return health.Thresholds{}, Usagef("--suppress: %w", err)
	}
	if t.common {
		ignore |= perf.SetOf(perf.RcvSwitchRelayErrors)
	}
	thresholds, err := ReadFile(t.file, health.ReadThresholds)
	if errors.Is(err, fs.ErrNotExist) && !t.app.Flags.Changed("threshold-file") {
		err = nil
	}
	thresholds.Ignore = ignore
	return thresholds, err
}

// QueryErrors is the command line of ibqueryerrors, whose flags are too many for
// its main.go.
type QueryErrors struct {
	ctext.ErrorFormat
	// Target is the one node to look at, if it is valid.
	Target mad.Addr
	// Types holds the types of node to look at.
	Types map[umad.NodeType]bool
	// Cache names a saved fabric to use instead of a scan.
	Cache           string
	Details, SkipSL bool
	// ClearErrors and ClearCounts are -k and -K.
	ClearErrors, ClearCounts bool
}

// ParseQueryErrors is [App.Parse] for ibqueryerrors.
func (a *App) ParseQueryErrors() (q QueryErrors, err error) {
	flags, thresholds := a.Flags, a.ThresholdFlags()
	guid := flags.StringP("port-guid", "G", "", "only the node that has the port `GUID`")
	flags.StringVarP(guid, "node-guid", "S", "", "the same as -G `GUID`")
	path := flags.StringP("Direct", "D", "", "only the node at the end of `PATH`")
	switches, adapters := flags.Bool("switch", false, "only switches"), flags.Bool("ca", false, "only adapters")
	routers := flags.Bool("router", false, "only routers")
	flags.BoolVarP(&q.Links, "report-port", "r", false, "show the link of each port")
	flags.BoolVar(&q.Data, "data", false, "also show the traffic of ports with errors")
	flags.BoolVar(&q.DataOnly, "counters", false, "show the traffic of every port, and no errors")
	flags.BoolVar(&q.Details, "details", false, "break down receive errors and discards")
	flags.BoolVar(&q.SkipSL, "skip-sl", false, "use service level 0, without asking the subnet administrator")
	flags.StringVar(&q.Cache, "load-cache", "", "take the fabric from `FILE` instead of scanning")
	flags.BoolVarP(&q.ClearErrors, "clear-errors", "k", false, "reset the error counters that were shown")
	flags.BoolVarP(&q.ClearCounts, "clear-counts", "K", false, "reset the traffic counters of every port that was read")
	if _, err := a.Parse(Usage{Common: Port | PKeyIndex | MKeys | NameMap | Window}); err != nil {
		return q, err
	}

	// With -k, a target that went missing would have the whole fabric reset.
	err = a.refuseEmpty("port-guid", "node-guid", "Direct", "load-cache")
	if q.Cache != "" && err == nil {
		err = a.Refuse("with --load-cache, which scans nothing", "outstanding_smps", "m_key", "m_key_dir", "routing")
	}
	if q.DataOnly && err == nil {
		err = a.Refuse("with --counters", "data", "details", "threshold-file", "suppress", "suppress-common")
	}
	if a.JSON && err == nil {
		err = a.Refuse("with --json", "report-port", "node-name-map")
	}
	switch {
	case err != nil:
		return q, err
	case q.DataOnly && q.ClearErrors:
		return q, Usagef("-k would reset errors that --counters does not show")
	case *path != "" && (*guid != "" || q.Cache != ""):
		return q, Usagef("-D goes with neither -G nor --load-cache")
	case *path != "":
		p, err := mad.ParsePath(*path)
		if err != nil {
			return q, Usagef("%w", err)
		}
		q.Target = mad.ToPath(p)
	case *guid != "":
		g, err := umad.ParseGUID(*guid)
		if err != nil {
			return q, Usagef("%w", err)
		}
		if g == 0 {
			return q, Usagef("no port has GUID 0")
		}
		q.Target = mad.ToGUID(g)
	}
	all := !slices.Contains([]bool{*switches, *adapters, *routers}, true)
	q.Types = map[umad.NodeType]bool{umad.NodeSwitch: all || *switches, umad.NodeCA: all || *adapters, umad.NodeRouter: all || *routers}
	q.Names = a.Names
	q.Thresholds, err = thresholds.Read()
	return q, err
}
