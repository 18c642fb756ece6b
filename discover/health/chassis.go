package health

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// A ChassisReading holds the inventory and the sensors of one node.
type ChassisReading struct {
	Node    *discover.Node
	Chassis mlx.Node
}

// A ChassisResult is the outcome of [Sweeper.Chassis].
type ChassisResult struct {
	// Readings is in the fabric's order.
	Readings []ChassisReading
	Coverage
}

const whatChassis = "chassis"

// Chassis reads the firmware, the inventory and the sensors of f's nodes. One that
// has no usable LID is read by direct route, which gives firmware, temperatures
// and fans. Each node's GUID is confirmed. opts may be nil.
//
// The result is never nil. If it has holes, the error is a [*PartialError].
func (s *Sweeper) Chassis(ctx context.Context, f *discover.Fabric, opts *PhysicalOptions) (*ChassisResult, error) {
	opts = cmp.Or(opts, &PhysicalOptions{})
	result, lids := new(ChassisResult), mapLIDs(f)
	var ends []*discover.Port
	for n := range f.Nodes() {
		candidates := slices.Collect(n.Endpoints())
		if len(candidates) == 0 {
			candidates = slices.Collect(n.Ports()) // the local adapter answers with its link down
		}
		i := slices.IndexFunc(candidates, func(p *discover.Port) bool { return opts.Ports == nil || len(opts.chosen(p)) > 0 })
		if i < 0 {
			continue
		}
		if err := checkVendor(n); err != nil {
			result.miss(n, nil, whatChassis, err)
			continue
		}
		ends = append(ends, candidates[i])
	}

	nodes, jobs, advance := make([]chassis, len(ends)), make([]bulk.Job, len(ends)), opts.counter(len(ends))
	for i, end := range ends {
		to, err := address(end, lids)
		path, routed := end.Path()
		switch {
		case routed && len(s.pp.Planes()) > 0 && (err != nil || end.IsDown() && !end.Node.IsSwitch()):
			to = mad.ToGUID(end.Addr().GUID()).Via(path).OnPlane(end.Addr().Plane())
		case routed && len(s.pp.Planes()) > 0:
			to = end.Addr()
		case err != nil:
			jobs[i] = bulk.Job{Trusted: true, Open: func(_ *mad.Batch, _ *bulk.Job, done func(error)) { done(err) }}
			continue
		}
		jobs[i] = chassisJob(to.WithSL(opts.SLs[to.LID()]), &nodes[i], advance)
	}
	_ = bulk.Read(ctx, s.pp, jobs) // each job holds its outcome

	for i, end := range ends {
		if err := jobs[i].Missed(0); err != nil {
			result.miss(end.Node, nil, whatChassis, err)
			continue
		}
		result.Readings = append(result.Readings, ChassisReading{Node: end.Node, Chassis: nodes[i].Node})
		for _, part := range nodes[i].Lacks {
			result.miss(end.Node, nil, part, nodes[i].why)
		}
	}
	return result, umad.Partial("the sweep", result.Holes...)
}

// A chassis is what a job has read, and why that lacks any parts.
type chassis struct {
	mlx.Node
	why error
}

// chassisJob returns the job that reads the node at to. If that has a route, the
// bulk reader confirms the route, and the job the LID if it has used it.
func chassisJob(to mad.Addr, node *chassis, advance func()) bulk.Job {
	j := bulk.Job{To: to, Class: mlx.Class, Parts: 1}
	if _, routed := to.Path(); routed {
		j.Class = mad.ClassSubn
	}
	j.Read = func(batch *mad.Batch, j *bulk.Job, _ int, done func(error)) {
		b := mlx.Batch{Batch: batch}
		b.Agent(j.To, func(agent mlx.Agent, err error) {
			advance()
			if err != nil {
				done(err)
				return
			}
			b.Node(agent, func(n mlx.Node, err error) {
				*node = chassis{n, errLacking}
				if !agent.ByLID() {
					node.why = errByRoute
				}
				if err != nil || j.Class == mlx.Class || !agent.ByLID() {
					done(err)
					return
				}
				b.Confirm(mlx.Class, j.To, func(_ mad.Addr, err error) { done(err) })
			})
		})
	}
	return j
}
