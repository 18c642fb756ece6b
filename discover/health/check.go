package health

import (
	"context"
	"time"

	"github.com/go-infiniband/ib/discover"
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
	// BER holds the highest bit error rates that pass.
	BER BERLimits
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
