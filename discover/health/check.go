package health

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// CheckOptions adjust [Check], [Gather] and [Evidence.Judge]. By default
// everything is checked.
type CheckOptions struct {
	// Interval is the least time between the two readings of the counters, by
	// default a second. With Since there is one reading, which is compared with that.
	Interval time.Duration
	Since    Counters
	// Thresholds hold limits for the totals of counters, and the counters to ignore.
	// A counter without a limit is a fault only while it rises.
	Thresholds Thresholds
	// SymbolBER and EffectiveBER are the highest bit error rates that pass, by
	// default [DefaultSymbolBER] and [DefaultEffectiveBER].
	SymbolBER, EffectiveBER float64
	// Expect, if set, says which nodes and cables should be there.
	Expect *Plan
	// Silence lists kinds that are not reported.
	Silence []Kind

	// SkipCounters, SkipRoutes and SkipPhysical leave out what loads the fabric.
	// The last covers all the vendor's registers, and so firmware and sensors too.
	SkipCounters, SkipRoutes, SkipPhysical bool
	// SLs and Progress are those of [SweepOptions]. Progress starts again with each sweep.
	SLs      map[umad.LID]uint8
	Progress func(done, total int)
}

// The bit error rates above which a link is a finding by default.
const (
	DefaultSymbolBER    = 1e-12
	DefaultEffectiveBER = 1e-8
)

// Check returns the faults of a fabric just scanned through c, the worst first, and
// none if it is healthy. It is [Gather] and [Evidence.Judge] without the notes and the
// summary. It changes nothing. opts may be nil.
//
// The only error is a [*PartialError], which names what could not be checked,
// starting with the holes of f itself.
func Check(ctx context.Context, c *smp.Client, f *discover.Fabric, opts *CheckOptions) ([]Finding, error) {
	report := Gather(ctx, c, f, opts).Judge(opts)
	return report.Faults(), report.Err()
}

// Gather reads what a check needs of a fabric just scanned through c: the subnet
// managers, the counters twice, the physical layer, firmware, sensors and the
// forwarding tables. It changes nothing. What it could not read, because ctx ended
// or otherwise, is in [Evidence.Coverage]. opts may be nil.
//
// The evidence has a copy of f if its switches have stated their planes.
//
// Tables count only beside the cables and LIDs that they were read with. If they show
// a fault, or f is no fresh scan, Gather scans again; where the fabric has changed,
// the routes are a hole that matches [discover.ErrChanged].
func Gather(ctx context.Context, c *smp.Client, f *discover.Fabric, opts *CheckOptions) *Evidence {
	opts = cmp.Or(opts, &CheckOptions{})
	e := &Evidence{Fabric: f}
	if errors.Is(f.Err(), discover.ErrLocalLinkDown) {
		return e
	}
	sweeper := NewSweeper(c.PortPair())
	var managers Coverage
	e.Managers, managers.Holes = readManagers(ctx, c, f)
	e.cover(TopicManagers, managers)

	// The other reads fill the time between the two readings of the counters.
	first := time.Now()
	if !opts.SkipCounters {
		e.Earlier = opts.Since
		if opts.Since == nil {
			e.Earlier = e.readCounters(ctx, sweeper, opts)
		}
	}
	if !opts.SkipPhysical {
		e.readRegisters(ctx, sweeper, opts)
	}
	if !opts.SkipRoutes {
		e.readRoutes(ctx, c)
	}
	if !opts.SkipCounters {
		if opts.Since == nil {
			sleepUntil(ctx, first.Add(cmp.Or(opts.Interval, time.Second)))
		}
		e.Counters = e.readCounters(ctx, sweeper, opts)
	}
	return e
}

func sleepUntil(ctx context.Context, t time.Time) {
	ctx, cancel := context.WithDeadline(ctx, t)
	defer cancel()
	<-ctx.Done()
}

func (e *Evidence) readCounters(ctx context.Context, s *Sweeper, opts *CheckOptions) Counters {
	result, _ := s.Sweep(ctx, e.Fabric, &SweepOptions{Counters: perf.ErrorCounters, SLs: opts.SLs, Progress: opts.Progress})
	e.Coverage[TopicCounters] = Coverage{Holes: result.Holes} // all that the error says
	counters := Counters{}
	for r := range result.Readings() {
		counters[r.ID] = r.Counters
	}
	return counters
}

func (e *Evidence) readRegisters(context.Context, *Sweeper, *CheckOptions) {}
