package health

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// SweepOptions adjust a sweep. By default it reads every counter of every port
// and changes nothing.
type SweepOptions struct {
	// Counters are the counters to read; zero is all of them. On a node without
	// [perf.CapExtendedErrors], errors and traffic cost one MAD a port each.
	Counters perf.Set
	// Nodes chooses the nodes to read; nil is all of them.
	Nodes func(*discover.Node) bool
	// SwitchPorts chooses among the ports of switches; nil is all of them. A switch
	// of which some are left out is not screened, and has no total.
	SwitchPorts func(*discover.Port) bool
	// Screen, if set, first asks each switch for its total, and leaves its ports
	// unread if that does not exceed the thresholds.
	Screen *Thresholds
	// Details also reads the causes of receive errors and discards, from the
	// ports that have any. A node that cannot give them makes a hole.
	Details bool
	// Reset holds the counters to set to zero on each port once it has been read.
	// That disturbs every other program that polls the fabric. To reset only what
	// has been saved or shown, use [Sweeper.Reset].
	Reset perf.Set
	// SLs gives the service level for each destination, by default 0. See
	// [ServiceLevels].
	SLs map[umad.LID]uint8
	// Progress is called from time to time, on the goroutine that called Sweep.
	Progress func(done, total int)
}

// A Sweeper reads the counters and the physical layer of whole fabrics. It remembers
// what each node supports and what it last counted, which makes later sweeps
// cheaper. It is safe for concurrent use.
type Sweeper struct {
	pp *mad.PortPair

	mu       sync.Mutex
	memories map[PortID]*memory     // by endpoint; replaced, never changed
	links    map[PortID]*linkMemory // by the first port that was read; the same
}

// NewSweeper returns a sweeper that sends through pp.
func NewSweeper(pp *mad.PortPair) *Sweeper { return &Sweeper{pp: pp} }

// isFresh reports whether f has just been scanned, and so vouches for its LIDs.
func isFresh(f *discover.Fabric) bool { return f.Scanned() && time.Since(f.Time) < time.Minute }

// Sweep reads every port of f's switches, linked or not, and every other port
// that is up. opts may be nil.
//
// The result is never nil. If ports are missing from it, the error is a
// [*PartialError] that names them. A node that stops answering is not asked for
// its other ports, and once ctx ends nothing more is sent.
//
// Ports are addressed by the LIDs in f, which may have changed. So a reading
// counts only once its LID is confirmed to lead to its GUID, unless it is dull:
// all zero just after a scan, or since the last sweep with no count that fell,
// no new error, and no more traffic than its links carry. If any LID turns out to
// have moved, or a node falls silent, the dull readings are confirmed too. Unless f
// is a scan of the last minute, they are also confirmed every five minutes, and
// always if nodes are left out. A LID that leads elsewhere is a hole that matches
// [mad.ErrWrongPort]: scan again.
func (s *Sweeper) Sweep(ctx context.Context, f *discover.Fabric, opts *SweepOptions) (*Result, error) {
	sw := &sweep{ctx: ctx, fresh: isFresh(f)}
	if opts != nil {
		sw.SweepOptions = *opts
	}
	sw.Counters = cmp.Or(sw.Counters, perf.AllCounters)
	if sw.Screen != nil {
		sw.Counters |= sw.Screen.Counters()
	}
	s.mu.Lock()
	known := s.memories
	s.mu.Unlock()

	sw.plan(f, known)
	_ = bulk.Read(ctx, s.pp, sw.jobs) // the holes below name the ports
	sw.confirmIfMoved(s.pp)

	memories := make(map[PortID]*memory, len(sw.jobs))
	if sw.Nodes != nil {
		maps.Copy(memories, known)
	}
	for i, e := range sw.endpoints {
		sw.holes = append(sw.holes, e.settle(&sw.jobs[i])...)
		memories[e.id] = e.now
	}
	s.mu.Lock()
	s.memories = memories
	s.mu.Unlock()
	return sw.finish()
}

// A sweep is one call of Sweep.
type sweep struct {
	SweepOptions
	ctx   context.Context
	fresh bool // the fabric has just been scanned
	// narrowed is set if some of the fabric's nodes are left out.
	narrowed bool

	nodes     []NodeReadings
	endpoints []*endpoint
	jobs      []bulk.Job // one for each endpoint
	holes     []discover.Hole

	done, total int             // ports
	scratch     []perf.Counters // for adding up a switch
}

// plan makes a blank reading for each port, and a job for each endpoint that
// has an address.
func (sw *sweep) plan(f *discover.Fabric, known map[PortID]*memory) {
	lids := mapLIDs(f)
	add := func(node *NodeReadings, id PortID, end *discover.Port, readings []Reading) {
		e := &endpoint{sweep: sw, node: node, id: id, readings: readings, before: known[id], now: new(memory)}
		to, err := address(end, lids)
		if err != nil {
			sw.holes = append(sw.holes, e.discard(err)...)
			return
		}
		to = to.WithSL(sw.SLs[to.LID()])
		node.agents = append(node.agents, to)
		sw.endpoints = append(sw.endpoints, e)
		sw.jobs = append(sw.jobs, e.job(to))
	}
	sw.jobs = make([]bulk.Job, 0, f.Len())
	sw.nodes = make([]NodeReadings, 0, f.Len()) // never moves, so endpoints can point into it
	for n := range f.Nodes() {
		if sw.Nodes != nil && !sw.Nodes(n) {
			sw.narrowed = true
			continue
		}
		readings, thinned := sw.choose(n)
		if thinned && len(readings) == 0 {
			sw.narrowed = true
			continue
		}
		sw.nodes = append(sw.nodes, NodeReadings{Node: n, Ports: readings, thinned: thinned})
		node := &sw.nodes[len(sw.nodes)-1]
		sw.total += len(node.Ports)
		if n.IsSwitch() {
			add(node, n.Port(0).ID(), n.Port(0), node.Ports)
			continue
		}
		for i, r := range node.Ports {
			add(node, r.ID, r.Port, node.Ports[i:i+1])
		}
	}
}

// choose returns the blank readings of n, and whether SwitchPorts has left some out.
func (sw *sweep) choose(n *discover.Node) (readings []Reading, thinned bool) {
	all := blankReadings(n)
	if sw.SwitchPorts == nil || !n.IsSwitch() {
		return all, false
	}
	readings = slices.DeleteFunc(all, func(r Reading) bool { return !sw.SwitchPorts(r.Port) })
	if len(readings) == len(all) {
		return all, false
	}
	return slices.Clone(readings), true // frees the rest
}

// address returns the address of an end port whose counters can be asked for.
// It has no route, which the requests do not take and the next scan may change.
func address(end *discover.Port, lids lidMap) (mad.Addr, error) {
	to := end.Addr()
	switch {
	case !end.Known.Has(discover.KnownLID) || to.GUID() == 0:
		return to, errNotScanned
	case to.LID() == 0:
		return to, ErrNoLID
	case lids.isShared(to.LID()):
		return to, ErrDuplicateLID
	}
	return mad.ToGUID(to.GUID()).WithLID(to.LID()), nil
}

// advance counts a port as done.
func (sw *sweep) advance() {
	const every = 64
	sw.done++
	if sw.Progress != nil && sw.done%every == 0 {
		sw.Progress(sw.done, sw.total)
	}
}

// confirmIfMoved confirms the readings that were taken on trust, if there is a
// sign that LIDs have moved. The job of one that fails is replaced by that failure.
func (sw *sweep) confirmIfMoved(pp *mad.PortPair) {
	moved := false
	for i, e := range sw.endpoints {
		err := sw.jobs[i].Missed(0)
		wasHeard := e.before == nil || !e.before.sum.Time.IsZero()
		moved = moved || errors.Is(err, mad.ErrWrongPort) || wasHeard && errors.Is(err, mad.ErrTimeout)
	}
	if !moved {
		return
	}
	var checks []bulk.Job
	var checked []*bulk.Job
	for i := range sw.jobs {
		if j := &sw.jobs[i]; j.Trusted && j.Err() == nil {
			checks = append(checks, bulk.Job{To: j.To, Class: mad.ClassPerf})
			checked = append(checked, j)
		}
	}
	_ = bulk.Read(sw.ctx, pp, checks) // each job holds its outcome
	for i, j := range checked {
		if checks[i].Err() != nil {
			*j = checks[i]
		}
	}
}

func blankReadings(n *discover.Node) []Reading {
	var readings []Reading
	if n.IsSwitch() {
		readings = make([]Reading, 0, int(n.Info.NumPorts)+1)
		for p := range n.Ports() {
			if (p.Number != 0 || n.SwitchInfo.EnhancedPort0) && p.Number != perf.AllPorts {
				readings = append(readings, Reading{ID: p.ID(), Port: p, DataGbps: p.Rate().DataGbps()})
			}
		}
		return readings
	}
	for p := range n.Endpoints() {
		r := Reading{ID: p.ID(), Port: p, DataGbps: p.Rate().DataGbps()}
		if whole, ok := p.Aggregate(); ok {
			r.ID.Number = 1 // the one port of the host's GSI device
			r.DataGbps = whole.DataGbps()
		}
		readings = append(readings, r)
	}
	return readings
}

// finish drops the readings that stayed blank, and puts the holes in order.
func (sw *sweep) finish() (*Result, error) {
	for i := range sw.nodes {
		n := &sw.nodes[i]
		n.Ports = slices.DeleteFunc(n.Ports, func(r Reading) bool { return r.Counters.Time.IsZero() })
		if len(n.Ports) == 0 {
			n.Ports = nil
		}
		if n.thinned {
			n.Total = nil
		}
	}
	if sw.Progress != nil {
		sw.Progress(sw.total, sw.total)
	}
	slices.SortStableFunc(sw.holes, func(a, b discover.Hole) int { return a.Port.Compare(b.Port) })
	nodes := slices.DeleteFunc(sw.nodes, func(n NodeReadings) bool { return n.Ports == nil && n.Total == nil })
	return &Result{Nodes: nodes, Holes: sw.holes}, umad.Partial("the sweep", sw.holes...)
}
