package health

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// maxQueued bounds the requests that a sweep holds. It is above the largest
// window, so that the window stays full.
const maxQueued = 512

// SweepOptions adjust a sweep. By default it reads every counter of every port
// and changes nothing.
type SweepOptions struct {
	// Counters are the counters to read; zero is all of them. On a node without
	// [perf.CapExtendedErrors], errors and traffic cost one MAD a port each.
	Counters perf.Set
	// Nodes chooses the nodes to read; nil is all of them.
	Nodes func(*discover.Node) bool
	// Screen, if set, first asks each switch for its total, and leaves its ports
	// unread if that does not exceed the thresholds.
	Screen *Thresholds
	// Details also reads the causes of receive errors and discards, from the
	// ports that have any.
	Details bool
	// Reset holds the counters to set to zero on each port once it has been read.
	// That disturbs every other program that polls the fabric.
	Reset perf.Set
	// SLs gives the service level for each destination, by default 0. See
	// [ServiceLevels].
	SLs map[umad.LID]uint8
	// Progress is called from time to time, on the goroutine that called Sweep.
	Progress func(done, total int)
}

// A Sweeper reads the counters of whole fabrics. It remembers what each node
// supports, so that from the second sweep on a port costs one MAD where its node
// has [perf.CapExtendedErrors]. It is safe for concurrent use.
type Sweeper struct {
	client *perf.Client

	mu     sync.Mutex
	agents map[PortID]perf.Agent // by endpoint; replaced, never changed
}

// NewSweeper returns a sweeper that sends through pp.
func NewSweeper(pp *mad.PortPair) *Sweeper { return &Sweeper{client: perf.New(pp)} }

// Sweep reads every port of f's switches, linked or not, and every other port
// that is up. opts may be nil.
//
// The result is never nil. If ports are missing from it, the error is a
// [*PartialError] that names them. A node that stops answering is not asked for
// its other ports, and once ctx ends nothing more is sent.
//
// Ports are addressed by the LIDs in f, so rescan when those may have changed.
func (s *Sweeper) Sweep(ctx context.Context, f *discover.Fabric, opts *SweepOptions) (*Result, error) {
	sw := &sweep{ctx: ctx, batch: s.client.Batch(ctx), lids: mapLIDs(f), agents: map[PortID]perf.Agent{}}
	if opts != nil {
		sw.SweepOptions = *opts
	}
	sw.Counters = cmp.Or(sw.Counters, perf.AllCounters)
	if sw.Screen != nil {
		sw.Counters |= sw.Screen.Counters()
	}
	s.mu.Lock()
	sw.known = s.agents
	s.mu.Unlock()
	if sw.Nodes != nil {
		maps.Copy(sw.agents, sw.known)
	}

	nodes, jobs := sw.plan(f)
	sw.run(jobs)

	s.mu.Lock()
	s.agents = sw.agents
	s.mu.Unlock()
	return sw.finish(nodes), umad.Partial("sweep", sw.holes...)
}

// A sweep is one call of Sweep.
type sweep struct {
	SweepOptions
	ctx   context.Context
	batch perf.Batch
	lids  lidMap

	known  map[PortID]perf.Agent // from the sweep before
	agents map[PortID]perf.Agent // for the next

	holes       []discover.Hole
	done, total int
}

// plan makes a blank reading for each port, and a job for each endpoint.
func (sw *sweep) plan(f *discover.Fabric) ([]NodeReadings, []job) {
	nodes := make([]NodeReadings, 0, f.Len()) // never moves, so jobs can point into it
	jobs := make([]job, 0, f.Len())
	for n := range f.Nodes() {
		if sw.Nodes != nil && !sw.Nodes(n) {
			continue
		}
		nodes = append(nodes, NodeReadings{Node: n, Ports: blankReadings(n)})
		node := &nodes[len(nodes)-1]
		sw.total += len(node.Ports)
		if n.IsSwitch() {
			jobs = append(jobs, job{sweep: sw, node: node, id: PortID{n.GUID, 0}, end: n.Port(0), todo: node.Ports})
			continue
		}
		for i, r := range node.Ports {
			jobs = append(jobs, job{sweep: sw, node: node, id: r.ID, end: r.Port, todo: node.Ports[i : i+1]})
		}
	}
	return nodes, jobs
}

func blankReadings(n *discover.Node) []Reading {
	var readings []Reading
	if n.IsSwitch() {
		readings = make([]Reading, 0, int(n.Info.NumPorts)+1)
		for p := range n.Ports() {
			if (p.Number != 0 || n.SwitchInfo.EnhancedPort0) && p.Number != perf.AllPorts {
				readings = append(readings, Reading{ID: PortID{n.GUID, p.Number}, Port: p})
			}
		}
		return readings
	}
	for p := range endpoints(n) {
		id := PortID{n.GUID, p.Number}
		if n.Planarized() {
			id.Number = 1 // the one port of the host's GSI device
		}
		readings = append(readings, Reading{ID: id, Port: p})
	}
	return readings
}

func (sw *sweep) run(jobs []job) {
	for reported := -1; len(jobs) > 0 || sw.batch.Len() > 0; {
		for ; len(jobs) > 0 && sw.batch.Len() < maxQueued; jobs = jobs[1:] {
			jobs[0].start()
		}
		sw.batch.Next()
		if sw.Progress != nil && sw.done != reported {
			reported = sw.done
			sw.Progress(sw.done, sw.total)
		}
	}
}

// finish drops the readings that stayed blank, sums up the switches and puts
// the holes in order.
func (sw *sweep) finish(nodes []NodeReadings) *Result {
	var all []perf.Counters
	for i := range nodes {
		n := &nodes[i]
		planned := len(n.Ports)
		n.Ports = slices.DeleteFunc(n.Ports, func(r Reading) bool { return r.Counters.Time.IsZero() })
		if len(n.Ports) == 0 {
			n.Ports = nil
		} else if n.Node.IsSwitch() && n.Total == nil && len(n.Ports) == planned {
			all = all[:0]
			for _, r := range n.Ports {
				all = append(all, r.Counters)
			}
			n.Total = blankTotal(n.Node)
			n.Total.Counters = perf.Sum(all...)
		}
	}
	slices.SortStableFunc(sw.holes, func(a, b discover.Hole) int { return comparePorts(a.Port, b.Port) })
	return &Result{Nodes: slices.DeleteFunc(nodes, func(n NodeReadings) bool { return n.Ports == nil && n.Total == nil })}
}

func blankTotal(n *discover.Node) *Reading {
	return &Reading{ID: PortID{n.GUID, perf.AllPorts}, Port: n.Port(0)}
}

func comparePorts(a, b *discover.Port) int {
	return cmp.Or(cmp.Compare(a.Node.GUID, b.Node.GUID), cmp.Compare(a.Number, b.Number))
}
