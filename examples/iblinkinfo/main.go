// Iblinkinfo shows the state, rate and far end of every port in a fabric, or of
// one node's ports.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	var (
		guid umad.GUID
		path mad.Path
		hops uint8
		show filter
		text ctext.LinkInfo
	)
	f := app.Flags
	f.FuncP("switch", "S", "show only the node with this port `GUID`", func(s string) error { return guid.UnmarshalText([]byte(s)) })
	f.VarP(f.Lookup("switch").Value, "port-guid", "G", "the same as -S `GUID`")
	f.FuncP("Direct", "D", "show only the node at this direct `route`", func(s string) error { return path.UnmarshalText([]byte(s)) })
	all := f.BoolP("all", "a", false, "show all the nodes that a scan from -S or -D finds")
	cli.NumberVar(app, &hops, "hops", "n", "scan no further than `N` links (default: 1 after -S or -D, else no limit)")
	f.BoolVarP(&show.downOnly, "down", "d", false, "show only ports that are down")
	f.BoolVar(&show.switchesOnly, "switches-only", false, "show only switches")
	f.BoolVar(&show.adaptersOnly, "cas-only", false, "show only channel adapters")
	f.String("filterdownports", "", "leave out down ports that were down in the fabric saved in `file` too")
	f.BoolVarP(&text.Line, "line", "l", false, "put all about a link on one line")
	f.BoolVarP(&text.Additional, "additional", "p", false, "add each port's HOQLife and VLStallCount")
	caches := app.Caches("port,state,rate")
	_, err := app.Parse(cli.Usage{
		About:   "Shows the state, rate and far end of every port in the fabric, or of one node's ports.",
		Example: "iblinkinfo --sim xdr -D 0",
		Common:  cli.Port | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.NameMap | cli.Window,
	})
	if err != nil {
		return err
	}

	opts := discover.Options{Hops: int(hops), Progress: app.ScanProgress}
	switch byGUID := f.Changed("switch") || f.Changed("port-guid"); {
	case byGUID && f.Changed("Direct"):
		return cli.Usagef("give a GUID or a direct route, not both")
	case show.switchesOnly && show.adaptersOnly:
		return cli.Usagef("give --switches-only or --cas-only, not both")
	case byGUID && guid == 0:
		return cli.Usagef("no port has GUID 0")
	case byGUID:
		opts.From, opts.Hops = mad.ToGUID(guid), max(opts.Hops, 1)
	case f.Changed("Direct"):
		opts.From, opts.Hops = mad.ToPath(path), max(opts.Hops, 1)
	}
	if app.JSON {
		err = app.Refuse("with --json", "line", "additional", "node-name-map")
	}
	if err := errors.Join(err, caches.Read()); err != nil {
		return err
	}
	show.before, err = app.ReadFabric("filterdownports")
	if err != nil {
		return err
	}

	app.Config.NeedSMI = true
	fabric, holes := caches.Fabric(func() (*discover.Fabric, error) {
		pp, err := mad.Open(&app.Config)
		if err != nil {
			return nil, err
		}
		defer pp.Close()
		return discover.Scan(ctx, smp.New(pp), &opts)
	})
	if fabric == nil {
		return holes
	}
	if opts.From.IsValid() && !*all {
		center := fabric.Origin
		if caches.Load != "" {
			center = fabric.PortByGUID(guid)
			if center == nil {
				return fmt.Errorf("%s has no port with the GUID %v", caches.Load, guid)
			}
		}
		show.only = center.Node.GUID
	}

	text.Names, text.Hide = app.Names, show.unused
	if caches.Baseline == nil {
		ports := slices.DeleteFunc(slices.Collect(fabric.Ports()), func(p *discover.Port) bool { return !show.port(p) })
		err = app.Print(ctext.Listing{Ports: ctext.LinkRows(ports, show.unused)}.Of(fabric, nil), func(w io.Writer) { text.Ports(w, ports) })
		return errors.Join(err, cli.Partial(holes))
	}
	changes := caches.Diff(fabric)
	if opts.Hops > 0 && caches.Load == "" {
		// What lies beyond the limit was not asked about.
		changes = slices.DeleteFunc(changes, func(c discover.Change) bool { return c.Kind == discover.Unreachable && c.NewPort == nil })
	}
	diff := ctext.GroupChanges(changes, caches.Kinds).Only(caches.Checks).Only(show.node).OnlyPorts(show.port)
	changes = diff.Changes()
	err = app.Print(ctext.Listing{Changes: changes}.Of(fabric, caches.Baseline), func(w io.Writer) { text.Diff(w, diff) })
	return errors.Join(err, caches.Verdict(changes, holes))
}

// A filter chooses what to show.
type filter struct {
	only                       umad.GUID // a node, or zero for any
	switchesOnly, adaptersOnly bool
	downOnly                   bool
	before                     *discover.Fabric // that of --filterdownports
}

func (f *filter) node(n *discover.Node) bool {
	return (f.only == 0 || n.GUID == f.only) && (!f.switchesOnly || n.IsSwitch()) && (!f.adaptersOnly || n.Type == umad.NodeCA)
}

// port accepts the external ports that are known to be up or down.
func (f *filter) port(p *discover.Port) bool {
	return p.Number != 0 && f.node(p.Node) && (p.IsDown() || p.IsUp() && !f.downOnly)
}

// unused reports whether p is down, and was so before.
func (f *filter) unused(p *discover.Port) bool {
	if f.before == nil || p.IsUp() {
		return false
	}
	n := f.before.Node(p.Node.GUID)
	if n == nil || p.Number > n.Info.NumPorts {
		return false
	}
	was := n.Port(p.Number)
	return was.IsDown() || was == nil && !n.IsSwitch()
}
