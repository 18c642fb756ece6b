package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A Topology is what a fabric is made from.
type Topology interface {
	FatTree | *discover.Fabric | *health.Evidence
}

// Options change how [New] starts a fabric. Nil selects the defaults.
type Options struct {
	// Routes holds saved forwarding tables, by the node GUID of their switch.
	// The other switches get shortest paths. So do the entries that a table lists
	// as Unread, and a request for a block that has one goes unanswered.
	Routes map[umad.GUID]smp.LFT
	// Unconfigured starts the fabric as after power-on: no subnet manager, no
	// LIDs, empty tables, and links in Init. A real subnet manager can then
	// bring it up, and so can [Fabric.MoveSM].
	Unconfigured bool
	// RealTime makes a lost request wait out its timeout, as on hardware.
	RealTime bool
	// AggregateLinks makes the subnet administrator list one LinkRecord each way
	// for the planes of a host or of a prism's cable, and not one for each plane.
	// Which of the two a real one does is not known.
	AggregateLinks bool
}

// A Fabric is a simulated subnet. It has no goroutine of its own: a MAD is
// carried and answered within the call that sends it.
//
//ib:format opaque
type Fabric struct {
	// These do not change after New.
	nodes          []*Node
	switches       []*Node
	origin         *Node
	planarized     bool  // some node is
	planes         uint8 // the most that an adapter has
	prisms         bool  // some switch is one
	aggregateLinks bool
	realTime       bool
	defaultPKeys   [1]umad.PKey
	ctx            context.Context
	cancel         context.CancelFunc

	workers sync.WaitGroup

	// mu guards the rest, and all that changes in nodes, ports and open files.
	// Exported methods take it, and the others expect it to be held.
	mu         sync.Mutex
	deferred   []func()
	routes     *routing // nil while unconfigured
	groups     map[umad.LID][]*Port
	managers   []*manager
	lids       *lidPool
	leases     map[*Port]time.Time // when the M_Key protection of end ports lapses
	vendorKeys map[*Port]mad.Key   // by end port
	flapping   []*Port             // switches with a link trap in deferred
	rules      []*rule
	counts     Counts
	conns      map[*conn]struct{}
	lastAgent  uint32
	lastTID    uint32
	sa         saState
}

// New brings a topology to life. What a [discover.Fabric] gives is kept, faults
// included. What it lacks is filled in as for a healthy fabric: a port without
// a LID gets a free one, and supports the rate at which it runs.
//
// Of [health.Evidence] it also keeps the subnet managers, the firmware versions,
// the temperatures, and the counters, which stand still at their later reading.
func New[T Topology](topology T, opts *Options) (*Fabric, error) {
	if opts == nil {
		opts = new(Options)
	}
	if opts.Unconfigured && len(opts.Routes) > 0 {
		return nil, errors.New("sim: an unconfigured fabric cannot have saved routes")
	}
	source, err := evidenceOf(topology)
	if err != nil {
		return nil, fmt.Errorf("sim: fat tree: %w", err)
	}
	if source == nil || source.Fabric == nil || source.Fabric.Len() == 0 {
		return nil, errors.New("sim: the topology has no nodes")
	}
	f := &Fabric{
		realTime:       opts.RealTime,
		aggregateLinks: opts.AggregateLinks,
		defaultPKeys:   [1]umad.PKey{umad.DefaultPKey},
		groups:         map[umad.LID][]*Port{},
		leases:         map[*Port]time.Time{},
		conns:          map[*conn]struct{}{},
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.lock()
	defer f.unlock()
	made := f.load(source.Fabric)
	made.loadCounters(source.Counters)
	made.loadChassis(source.Chassis)
	if opts.Unconfigured {
		f.unconfigure()
		return f, nil
	}
	if err := f.configure(opts.Routes); err != nil {
		return nil, fmt.Errorf("sim: %w", err)
	}
	f.loadManagers(made, source.Managers)
	return f, nil
}

// Close removes every host's devices, and waits for the handlers that are
// running, which therefore must not call it.
func (f *Fabric) Close() {
	f.lock()
	f.cancel()
	for c := range f.conns {
		c.unplug()
	}
	f.unlock()
	f.workers.Wait()
}

func (f *Fabric) closed() bool { return f.ctx.Err() != nil }

// Nodes yields every node: the switches, then the others, in the order of their
// first GUIDs.
func (f *Fabric) Nodes() iter.Seq[*Node] { return slices.Values(f.nodes) }

// Origin returns the node from which the topology was seen or, if it does not
// say, its first host. The subnet manager starts there unless the topology
// places it.
func (f *Fabric) Origin() *Node { return f.origin }

// endPorts yields the ports that have a GUID and a LID of their own.
func (f *Fabric) endPorts() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for _, n := range f.nodes {
			for end := range n.endPorts() {
				if !yield(end) {
					return
				}
			}
		}
	}
}

func (f *Fabric) lock() { f.mu.Lock() }

func (f *Fabric) unlock() {
	defer f.mu.Unlock()
	f.catchUp()
}

// later runs job once the MAD or the change in hand is complete, and before the
// fabric is unlocked.
func (f *Fabric) later(job func()) { f.deferred = append(f.deferred, job) }

func (f *Fabric) catchUp() {
	for len(f.deferred) > 0 {
		job := f.deferred[0]
		f.deferred = f.deferred[1:]
		job()
	}
}

// after runs job after a while with the fabric locked, unless that has closed.
func (f *Fabric) after(d time.Duration, job func()) *time.Timer {
	return time.AfterFunc(d, func() {
		f.lock()
		defer f.unlock()
		if !f.closed() {
			job()
		}
	})
}
