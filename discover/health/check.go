package health

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// CheckOptions adjust [Check]. By default it checks everything.
type CheckOptions struct {
	// Thresholds say which counts are findings. XmitWait rises on every link
	// that carries traffic, so it is checked only if it is given a limit.
	Thresholds Thresholds
	// SkipCounters and SkipRoutes leave out the two checks that load the fabric.
	SkipCounters, SkipRoutes bool
	// SLs and Progress are those of [SweepOptions].
	SLs      map[umad.LID]uint8
	Progress func(done, total int)
	// Unchecked, if set, is told where the check of routes has a limit that is
	// neither a finding nor a hole: of each switch that uses adaptive routing or
	// private tables ([ErrMultipath]), or that does not say whether it does.
	Unchecked func(discover.Hole)
}

// Check returns every fault that it finds in a fabric just scanned through c,
// ordered by kind, and none if the fabric is healthy. To what [Inspect] finds it
// adds the state of the subnet managers, the counters and the forwarding tables.
// It changes nothing. opts may be nil.
//
// Tables are judged only against the cables and LIDs that they were read with.
// If they show a fault, or f is no fresh scan, Check scans again; where the fabric
// has changed, the routes are a hole that matches [discover.ErrChanged].
//
// The only error is a [*PartialError], which names what could not be checked,
// starting with the holes of f itself.
func Check(ctx context.Context, c *smp.Client, f *discover.Fabric, opts *CheckOptions) ([]Finding, error) {
	opts = cmp.Or(opts, &CheckOptions{})
	if errors.Is(f.Err(), discover.ErrLocalLinkDown) {
		return Inspect(f), checkError(f, nil)
	}
	found, holes := checkManagers(ctx, c, f)
	found = append(found, Inspect(f)...)
	if !opts.SkipCounters {
		t := opts.Thresholds
		if _, limited := t.Limits[perf.XmitWait]; !limited {
			t.Ignore |= perf.SetOf(perf.XmitWait)
		}
		result, _ := NewSweeper(c.PortPair()).Sweep(ctx, f, &SweepOptions{
			Counters: t.Counters(), Screen: &t, SLs: opts.SLs, Progress: opts.Progress,
		})
		found = append(found, result.Findings(t)...)
		holes = append(holes, result.Holes...) // all that the error says
	}
	if !opts.SkipRoutes {
		faults, missing := checkRoutes(ctx, c, f, opts.Unchecked)
		found = append(found, faults...)
		holes = append(holes, missing...)
	}
	return sortFindings(found), checkError(f, holes)
}

// checkError returns what f lacks and the check's own holes as one error, or nil.
func checkError(f *discover.Fabric, holes []discover.Hole) error {
	if f.Err() == nil && len(holes) == 0 {
		return nil
	}
	return &PartialError{Result: "check", Holes: slices.Concat(f.Holes, holes), Stopped: f.Stopped}
}
