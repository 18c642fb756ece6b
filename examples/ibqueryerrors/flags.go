package main

import (
	"slices"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A request is the command line of ibqueryerrors.
type request struct {
	ctext.ErrorFormat
	// target is the one node to look at, if it is valid.
	target mad.Addr
	// types holds the types of node to look at.
	types map[umad.NodeType]bool
	// cache names a saved fabric to use instead of a scan.
	cache           string
	details, skipSL bool
	// clearErrors and clearCounts are -k and -K.
	clearErrors, clearCounts bool
}

// parseFlags reads the command line.
func parseFlags(app *cli.App) (q request, err error) {
	flags, thresholds := app.Flags, app.ThresholdFlags()
	guid := flags.StringP("port-guid", "G", "", "only the node that has the port `GUID`")
	flags.StringVarP(guid, "node-guid", "S", "", "the same as -G `GUID`")
	path := flags.StringP("Direct", "D", "", "only the node at the end of `PATH`")
	switches, adapters := flags.Bool("switch", false, "only switches"), flags.Bool("ca", false, "only adapters")
	routers := flags.Bool("router", false, "only routers")
	flags.BoolVarP(&q.Links, "report-port", "r", false, "show the link of each port")
	flags.BoolVar(&q.Data, "data", false, "also show the traffic of ports with errors")
	flags.BoolVar(&q.DataOnly, "counters", false, "show the traffic of every port, and no errors")
	flags.BoolVar(&q.details, "details", false, "break down receive errors and discards")
	flags.BoolVar(&q.skipSL, "skip-sl", false, "use service level 0, without asking the subnet administrator")
	flags.StringVar(&q.cache, "load-cache", "", "take the fabric from `FILE` instead of scanning")
	flags.BoolVarP(&q.clearErrors, "clear-errors", "k", false, "reset the error counters that were shown")
	flags.BoolVarP(&q.clearCounts, "clear-counts", "K", false, "reset the traffic counters of every port that was read")
	_, err = app.Parse(cli.Usage{
		About:   "Reads the counters of every port, and shows those with errors above their thresholds.",
		Example: "ibqueryerrors --sim xdr",
		Common:  cli.Port | cli.PKeyIndex | cli.MKeys | cli.NameMap | cli.Window,
	})
	if err != nil {
		return q, err
	}

	// With -k, a target that went missing would have the whole fabric reset.
	err = app.RefuseEmpty("port-guid", "node-guid", "Direct", "load-cache")
	if q.cache != "" && err == nil {
		err = app.Refuse("with --load-cache, which scans nothing", "outstanding_smps", "m_key", "m_key_dir", "routing")
	}
	if q.DataOnly && err == nil {
		err = app.Refuse("with --counters", "data", "details", "threshold-file", "suppress", "suppress-common")
	}
	if app.JSON && err == nil {
		err = app.Refuse("with --json", "report-port", "node-name-map")
	}
	switch {
	case err != nil:
		return q, err
	case q.DataOnly && q.clearErrors:
		return q, cli.Usagef("-k would reset errors that --counters does not show")
	case *path != "" && (*guid != "" || q.cache != ""):
		return q, cli.Usagef("-D goes with neither -G nor --load-cache")
	case *path != "":
		p, err := mad.ParsePath(*path)
		if err != nil {
			return q, cli.Usagef("%w", err)
		}
		q.target = mad.ToPath(p)
	case *guid != "":
		g, err := umad.ParseGUID(*guid)
		if err != nil {
			return q, cli.Usagef("%w", err)
		}
		if g == 0 {
			return q, cli.Usagef("no port has GUID 0")
		}
		q.target = mad.ToGUID(g)
	}
	all := !slices.Contains([]bool{*switches, *adapters, *routers}, true)
	q.types = map[umad.NodeType]bool{umad.NodeSwitch: all || *switches, umad.NodeCA: all || *adapters, umad.NodeRouter: all || *routers}
	q.Names = app.Names
	q.Thresholds, err = thresholds.Read()
	return q, err
}
