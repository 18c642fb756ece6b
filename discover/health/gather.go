package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
)

// Gather reads what a check needs of a fabric just scanned through c: the subnet
// managers, the counters twice, the physical layer, firmware, sensors and the
// forwarding tables. It changes nothing. What it could not read, because ctx ended
// or otherwise, is in [Evidence.Coverage]. opts may be nil.
//
// The evidence has a copy of f if a switch states other planes than f has inferred.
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
	if !opts.SkipCounters && opts.Since == nil {
		e.Earlier = e.readCounters(ctx, sweeper, opts)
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

// readCounters keeps the holes of the last reading. A port that only the first
// lacks is named when it is judged.
func (e *Evidence) readCounters(ctx context.Context, s *Sweeper, opts *CheckOptions) Counters {
	result, _ := s.Sweep(ctx, e.Fabric, &SweepOptions{Counters: perf.ErrorCounters, SLs: opts.SLs, Progress: opts.Progress})
	isFinding := func(h discover.Hole) bool { return errors.Is(h.Err, ErrInvalidCount) }
	e.Coverage[TopicCounters] = Coverage{Holes: slices.DeleteFunc(result.Holes, isFinding)} // all that the error says
	counters := Counters{}
	for r := range result.Readings() {
		counters[r.ID] = r.Counters
	}
	return counters
}

func (e *Evidence) readRegisters(ctx context.Context, s *Sweeper, opts *CheckOptions) {
	physical := &PhysicalOptions{SLs: opts.SLs, Progress: opts.Progress}
	links, _ := s.Links(ctx, e.Fabric, physical) // its holes are all that the error says
	e.Links = append([]LinkReading{}, links.Readings...)
	e.cover(TopicPhysical, links.Coverage)
	*e = *e.withStatedPlanes()

	chassis, _ := s.Chassis(ctx, e.Fabric, physical)
	e.Chassis = append([]ChassisReading{}, chassis.Readings...)
	about := func(parts ...string) Coverage {
		other := func(h discover.Hole) bool { return !slices.Contains(parts, h.What) }
		return Coverage{chassis.Holes, slices.DeleteFunc(slices.Clone(chassis.Unchecked), other)}
	}
	e.cover(TopicFirmware, about(whatChassis))
	e.cover(TopicSensors, about(whatChassis, "temperatures"))
}
