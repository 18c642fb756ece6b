// Ibtracert prints the way that packets take from one port to another.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-infiniband/ib/dr"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

// A trace is the result for one pair of ports.
type trace struct {
	From, To string
	Hops     []dr.Hop
	Error    string `json:",omitempty"`
	// Notes says where packets may take other ways than Hops.
	Notes []string `json:",omitempty"`
}

func run(ctx context.Context, app *cli.App) error {
	var (
		text  ctext.Trace
		group umad.LID
	)
	force := app.Flags.BoolP("force", "f", false, "trace to the destination's LID, whichever port has it")
	app.Flags.BoolVarP(&text.Brief, "no_info", "n", false, "leave out types, LIDs and names")
	cli.NumberVar(app, &group, "mlid", "m", "trace the multicast group with this `LID`")
	file := app.Flags.String("ports-file", "", "trace each pair of ports in this `file`, one pair a line")
	args, err := app.Parse(cli.Usage{
		About:   "Prints the way that packets take from one port to another.",
		Example: "ibtracert --sim xdr host0 host3",
		Args:    "SOURCE DESTINATION", Max: 2,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.NameMap,
	})
	if err != nil {
		return err
	}
	text.Names = app.Names
	multicast := app.Flags.Changed("mlid")
	pairs := [][]string{args}
	switch {
	case *file != "" && len(args) == 0:
		pairs, err = cli.ReadFile(*file, func(r io.Reader) ([][]string, error) { return readPairs(app, r) })
		if err != nil {
			return err
		}
	case *file != "" || len(args) != 2:
		return cli.Usagef("give a source and a destination, or --ports-file")
	default:
		if err := cmp.Or(app.CheckTarget(args[0]), app.CheckTarget(args[1])); err != nil {
			return err
		}
	}

	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)

	follow := func(t *trace) ([]dr.Hop, error) {
		from, err := app.Target(ctx, c, t.From)
		if err != nil {
			return nil, err
		}
		to, err := app.LIDTarget(ctx, pp, t.To)
		if err != nil && !to.LID().IsUnicast() { // with a LID, the trace shows what is wrong
			return nil, err
		}
		if *force {
			to = mad.ToLID(to.LID())
		}
		if multicast {
			return dr.TraceMulticast(ctx, c, from.Addr, to, group)
		}
		return dr.Trace(ctx, c, from.Addr, to)
	}
	var failures []error
	var stopped error
	unseen := false // a way may go on, beyond a node that did not answer
	traces := make([]trace, len(pairs))
	for i, pair := range pairs {
		t := &traces[i]
		t.From, t.To = pair[0], pair[1]
		t.Hops, err = follow(t)
		if route, ok := errors.AsType[*smp.RouteError](err); ok && len(t.Hops) > 0 {
			_, unanswered := errors.AsType[*mad.OpError](route)
			unseen = unseen || unanswered
			err = route
		}
		if err != nil && len(t.Hops) == 0 {
			t.From, t.To = cli.Discreet(t.From), cli.Discreet(t.To)
		}
		if err != nil {
			t.Error = err.Error()
			failures = append(failures, fmt.Errorf("from %s to %s: %w", t.From, t.To, err))
		}
		if rest := len(pairs) - i - 1; ctx.Err() != nil && rest > 0 {
			traces, stopped = traces[:i+1], fmt.Errorf("stopped before the last %d of %d pairs", rest, len(pairs))
			break
		}
	}

	if !multicast {
		for _, note := range noteOtherPaths(ctx, pp, traces) {
			app.Warnf("%s", note)
		}
	}
	err = app.Print(traces, func(w io.Writer) {
		for _, t := range traces {
			if multicast {
				text.Multicast(w, t.Hops, t.Error == "")
			} else {
				text.Unicast(w, t.Hops, t.Error == "")
			}
		}
		if *file != "" {
			fmt.Fprintf(w, "%d lid/guid pairs processed from %s\n", len(traces), *file)
		}
	})
	if len(failures) < len(traces) || unseen {
		return errors.Join(err, cli.Partial(errors.Join(append(failures, stopped)...)))
	}
	return errors.Join(append(failures, stopped, err)...)
}
