package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// ScanOptions returns the options that scan the node of the first argument and its
// neighbors, or with no argument the whole fabric. The node is then the fabric's Origin.
func (a *App) ScanOptions(ctx context.Context, c *smp.Client, args []string) (*discover.Options, error) {
	opts := &discover.Options{Progress: a.ScanProgress}
	if len(args) == 0 {
		return opts, nil
	}
	t, err := a.Target(ctx, c, args[0])
	opts.From, opts.Hops = t.Label, 1 // without a route, it means all the planes of a host
	if guid := t.Addr.GUID(); guid != 0 {
		opts.From = opts.From.WithGUID(guid)
	}
	return opts, err
}

// ServiceLevels is health.ServiceLevels, with a warning in place of its error. It
// says nothing if there is no subnet manager.
func (a *App) ServiceLevels(ctx context.Context, pp *mad.PortPair) map[umad.LID]uint8 {
	levels, err := health.ServiceLevels(ctx, pp)
	if err != nil && !errors.Is(err, mad.ErrNoSM) {
		a.Warnf("%v; using level 0 where it is not known", err)
	}
	return levels
}

// BERFlags defines --max-ber and --max-effective-ber.
func (a *App) BERFlags(limits *health.BERLimits) {
	define := func(limit *float64, name, what string, byDefault float64) {
		a.Flags.Func(name, fmt.Sprintf("the highest `rate` of errors that %s (default %v)", what, byDefault), func(arg string) (err error) {
			*limit, err = strconv.ParseFloat(arg, 64)
			if err != nil || !(*limit > 0 && *limit <= 1) {
				return errors.New("want a rate above 0 and up to 1, as in 1e-12")
			}
			return nil
		})
	}
	define(&limits.Packets, "max-ber", "may reach packets", health.DefaultPacketBER)
	define(&limits.Effective, "max-effective-ber", "correction may leave", health.DefaultEffectiveBER)
}

// NodeName returns a node's name, from any --node-name-map, safe to print.
func (a *App) NodeName(n *discover.Node) string {
	if name := text.Escape(a.Names.Name(n.GUID, n.RawDescription())); name != "" {
		return name
	}
	return n.GUID.String()
}

// PrintUnchecked says what was not checked, on one line for each cause.
func (a *App) PrintUnchecked(w io.Writer, unchecked []discover.Hole) {
	const mostLines = 10
	type cause struct{ what, why string }
	var causes []cause
	nodes := map[cause][]*discover.Node{}
	for _, h := range unchecked {
		c := cause{h.What, h.Err.Error()}
		if nodes[c] == nil {
			causes = append(causes, c)
		}
		if seen := nodes[c]; len(seen) == 0 || seen[len(seen)-1] != h.Node {
			nodes[c] = append(seen, h.Node)
		}
	}
	for _, c := range causes[:min(len(causes), mostLines)] {
		first := nodes[c][0]
		where := fmt.Sprintf("%s (%v)", a.NodeName(first), first.GUID)
		if more := len(nodes[c]) - 1; more > 0 {
			where = fmt.Sprintf("%s and %d more", where, more)
		}
		fmt.Fprintf(w, "not checked: %s of %s: %s\n", c.what, where, c.why)
	}
	if more := len(causes) - mostLines; more > 0 {
		fmt.Fprintf(w, "not checked: %d more things, which --json lists\n", more)
	}
}

// Coverage is the part of a report that says what a sweep of registers did not see.
type Coverage struct {
	// Complete is false if there are holes, or nodes that may need a vendor key.
	Complete         bool
	Holes, Unchecked []discover.Hole

	err error
}

// NewCoverage joins what the sweep lacks with the holes of f that concern the
// chosen ports. read is how many readings the sweep gave.
func NewCoverage(f *discover.Fabric, chosen func(discover.PortID) bool, sweep health.Coverage, read int) Coverage {
	c := Coverage{Holes: []discover.Hole{}, Unchecked: append([]discover.Hole{}, sweep.Unchecked...)}
	for _, h := range f.Holes {
		if chosen == nil || h.Node == nil || h.Port == nil && h.Node == f.Origin.Node || h.Port != nil && chosen(h.Port.ID()) {
			c.Holes = append(c.Holes, h)
		}
	}
	c.Holes = append(c.Holes, sweep.Holes...)
	if len(c.Holes) > 0 || f.Stopped != nil {
		c.err = Partial(&discover.PartialError{Result: "the sweep", Holes: c.Holes, Stopped: f.Stopped})
	}
	if slices.ContainsFunc(c.Unchecked, func(h discover.Hole) bool { return errors.Is(h.Err, mlx.ErrUnanswered) }) {
		c.err = errors.Join(c.err, Partial(errors.New("some nodes did not answer: if they have vendor keys, give --vskey or --m_key_dir")))
	}
	if c.err == nil && read == 0 {
		c.err = errors.New("nothing could be checked")
	}
	c.Complete = c.err == nil
	return c
}

// PrintSummary ends a report on total things, of which the worst were shown.
func (c *Coverage) PrintSummary(w io.Writer, things string, total, faulty, shown int) {
	fmt.Fprintf(w, "%s: %d, with faults: %d", things, total, faulty)
	if !c.Complete {
		fmt.Fprint(w, " (incomplete)")
	}
	if shown < total {
		fmt.Fprintf(w, "; the worst %d are shown, and --all shows the rest", shown)
	}
	fmt.Fprintln(w)
}

// TopFlags defines --top and --all. After [App.Parse], the function returns how many
// things to show, or a usage error.
func (a *App) TopFlags(thing string) func() (int, error) {
	top := a.Flags.IntP("top", "n", 10, "show the worst `n` "+thing+"s")
	all := a.Flags.BoolP("all", "a", false, "show every "+thing)
	return func() (int, error) {
		switch {
		case a.JSON:
			return math.MaxInt, a.Refuse("with --json, which lists every "+thing, "top", "all")
		case *all:
			return math.MaxInt, a.Refuse("with --all", "top")
		case *top < 1:
			return 0, Usagef("--top must be 1 or more")
		}
		return *top, nil
	}
}

// Outcome returns the error with which the command ends.
func (c *Coverage) Outcome(faults int) error {
	if faults > 0 {
		return errors.Join(ErrFindings, c.err)
	}
	return c.err
}
