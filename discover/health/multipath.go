package health

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// ErrMultipath means that a switch may send packets by other ports than its
// forwarding table names.
var ErrMultipath = errors.New("the table shows one path of several")

// readRouting returns how switches forward beside their tables, and names those whose
// tables may therefore not tell the whole truth. It passes over those whose tables are
// missing, since they have holes already.
func readRouting(ctx context.Context, pp *mad.PortPair, f *discover.Fabric, missing []discover.Hole) (map[umad.GUID]mlx.Routing, []discover.Hole) {
	skip := map[*discover.Node]bool{}
	for _, h := range missing {
		skip[h.Node] = true
	}
	var switches []*discover.Node
	for n := range f.Switches() {
		if !skip[n] {
			switches = append(switches, n)
		}
	}
	jobs, routing := make([]bulk.Job, len(switches)), make([]mlx.Routing, len(switches))
	for i, n := range switches {
		jobs[i] = bulk.Job{To: n.Port(0).Addr(), Class: mad.ClassSubn, Parts: 1, Trusted: isFresh(f)}
		jobs[i].Read = func(b *mad.Batch, j *bulk.Job, _ int, done func(error)) {
			if err := checkVendor(n); err != nil {
				done(err)
				return
			}
			mlx.Batch{Batch: b}.Routing(j.To, func(r mlx.Routing, err error) {
				routing[i] = r
				done(err)
			})
		}
	}
	_ = bulk.Read(ctx, pp, jobs) // each job holds its outcome
	multipath := map[umad.GUID]mlx.Routing{}
	var unchecked []discover.Hole
	for i, n := range switches {
		if err := jobs[i].Missed(0); err != nil {
			unchecked = append(unchecked, discover.Hole{Node: n, What: "adaptive routing", Err: err})
		} else if routing[i].Multipath() {
			multipath[n.GUID] = routing[i]
			why := fmt.Errorf("with %v, %w", routing[i], ErrMultipath)
			unchecked = append(unchecked, discover.Hole{Node: n, What: "other routes, their credit loops and balance", Err: why})
		}
	}
	return multipath, unchecked
}
