package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// Options adjust a [Scan]. The zero value, like nil, scans everything from the
// local port.
type Options struct {
	// From is the node to start at, instead of the local one. A LID or a GUID
	// is located as by [Find] when the forwarding tables do not lead to it.
	// Without a plane or a path, it means all the planes of a host.
	From mad.Addr

	// Hops limits the scan to the nodes within that many links of the start.
	// Those at the limit have only the ports that lead back. Zero is no limit.
	Hops int

	// Progress is called as replies arrive, on the goroutine that called Scan,
	// and last with the final counts. It must return quickly.
	Progress func(Progress)
}

// Progress counts what a scan has done so far.
type Progress struct {
	Nodes    int // found
	Links    int // found
	Requests int // finished; one that had to be sent again counts once
}

// maxScans bounds how often a scan starts over because a cable moved under it.
const maxScans = 3

// Scan explores the subnet by direct routes, through every open plane of c's
// port pair at once. It changes nothing, and needs no subnet manager.
//
// Each attribute is read once. A link between switches is probed from both ends,
// which is what shows two switches with one GUID, and a host's link from one.
// What fails is tried again by another route, and dead nodes time out side by
// side. Where two observations contradict each other, because a link changed or
// two nodes have one GUID, the ports concerned are examined again.
//
// If anything remains unknown, or ctx ends first, Scan returns what it found
// and a [*PartialError]. That includes a local link that is down, which gives
// the local node alone and [ErrLocalLinkDown]. With any other error the fabric
// is nil.
func Scan(ctx context.Context, c *smp.Client, opts *Options) (*Fabric, error) {
	var o Options
	if opts != nil {
		o = *opts
	}
	if o.Hops < 0 {
		return nil, fmt.Errorf("scan: the number of hops is %d, and must not be negative", o.Hops)
	}
	requests := 0
	for scans := 1; ; scans++ {
		s := newScanner(ctx, c, o)
		s.progress.Requests, s.mayRestart = requests, scans < maxScans
		if err := s.start(); err != nil {
			return nil, fmt.Errorf("scan: %w", s.explainStart(err))
		}
		s.run()
		if s.startUnseenPlanes() {
			s.run()
		}
		if !errors.Is(s.stopped, ErrChanged) {
			return s.finish()
		}
		requests = s.progress.Requests
	}
}

// A scanner holds the state of one scan.
//
// The unit of work is the [site]: what one direct route reaches. A scan starts
// with the sites whose routes are given, its roots, and then runs in rounds:
//
//  1. Ask (exchange.go). Each reply queues the requests that follow from it: a
//     PortInfo leads to a probe through the port, and a probe to a new site.
//  2. Settle (links.go). When no request is left, the links are derived from
//     what the probes saw. Ports with contradicting results are forgotten, so
//     that they are asked again.
//  3. Follow up (retry.go). Each site that lacks something gets the best route
//     then known (routes.go), and is queued for the next round.
//
// A watch gives the scanner sites that are known already (seed.go), so that it
// asks only for what they lack.
//
// On a sound fabric the first round finds everything, and the second confirms
// that each switch is still at the end of its route. When a round has nothing
// to ask, or the scan is stopped, finish.go turns what is missing into holes.
//
// A site passes through these states:
//
//	found     its own attributes are queued
//	expanded  its links are followed too, if it forwards SMPs and is within the
//	          hop limit
//	troubled  a request failed, so the next round gives it another route, and
//	          checks its GUID by that route before it asks for more
//	lost      that check failed; a later one may succeed
//	abandoned it was silent in too many rounds, and is not read again
//	cut off   the links to it went down, and it is left out of the result
type scanner struct {
	ctx    context.Context
	client *smp.Client
	opts   Options
	began  time.Time

	// maxQueued bounds the requests handed to the engine, and nodeWindow the
	// reads among them that go to one site. The rest wait in their sites, where
	// they can be dropped if the node falls silent.
	maxQueued, nodeWindow int

	graph  Builder
	origin *Port
	ports  int // of all the nodes in graph

	sites  []*site
	siteOf map[*Port]*site // by end port
	roots  []*site         // those whose routes are given, not derived

	batch *mad.Batch
	ready []*site     // those that may have something to send
	idle  []*exchange // for reuse

	failures map[job]failure
	lossy    bool          // a request that had failed was answered after all
	distrust map[*Port]int // by port, how many failed routes used its link

	// disturbed is set by the first failure or contradiction. Until then the
	// links and routes are right as they were found, and need no second look.
	disturbed bool

	disputes []sighting     // those that contradict the links, as last settled
	audited  map[claim]bool // the disputes whose ports have been asked again
	audits   int            // rounds in which any were

	progress   Progress
	holes      []Hole // those that the state of the graph does not show
	mayRestart bool   // a moved cable stops this scan with ErrChanged, for another to begin
	stopped    error  // once it is set, nothing more is sent
}

func newScanner(ctx context.Context, c *smp.Client, opts Options) *scanner {
	windows := c.PortPair().Windows()
	return &scanner{
		ctx: ctx, client: c, opts: opts, began: time.Now(), batch: c.PortPair().Batch(ctx),
		maxQueued:  3 * windows.SMP, // enough to keep the window full while some nodes are slow
		nodeWindow: windows.Node,
		siteOf:     make(map[*Port]*site),
		failures:   make(map[job]failure),
		distrust:   make(map[*Port]int),
		audited:    make(map[claim]bool),
	}
}

// start adds the first nodes, and queues their requests.
func (s *scanner) start() error {
	from := s.opts.From
	if !from.IsValid() {
		return s.startAt(mad.ToPath(mad.Path{}))
	}
	to, err := route(s.ctx, s.client, from)
	if err != nil {
		return err
	}
	if err := s.startAt(to); err != nil {
		return err
	}
	if _, routed := from.Path(); !routed && from.Plane() == 0 && to.LID().IsUnicast() {
		s.startOtherPlanes(to)
	}
	return nil
}

// explainStart returns [ErrLocalLinkDown] in place of err if that is why a
// remote start could not be reached.
func (s *scanner) explainStart(err error) error {
	if !s.opts.From.IsValid() || s.ctx.Err() != nil {
		return err
	}
	planes, probeErr := s.client.PortPair().ProbePlanes(s.ctx)
	mayBeUp := func(p mad.PlaneState) bool { return p.Plane == 0 || p.Err != nil || p.IsUp() }
	if probeErr != nil || slices.ContainsFunc(planes, mayBeUp) {
		return err
	}
	return fmt.Errorf("cannot reach %v: %w", s.opts.From, ErrLocalLinkDown)
}

// startOtherPlanes adds the other ports of a remote host that may be
// planarized. Planes need not meet, so each takes a walk of its own.
func (s *scanner) startOtherPlanes(first mad.Addr) {
	n := s.origin.Node
	path, _ := first.Path()
	if n.IsSwitch() || n.Info.NumPorts < 2 || path.Len() == 0 {
		return
	}
	for _, plane := range s.client.PortPair().Planes() {
		if plane == path.Hop(0) || plane > n.Info.NumPorts {
			continue
		}
		to, err := s.client.Route(s.ctx, mad.ToLID(first.LID()).OnPlane(plane))
		if err == nil {
			err = s.startAt(to)
		}
		if err != nil {
			s.holes = append(s.holes, Hole{Node: n, What: fmt.Sprintf("plane %d", plane), Err: err})
		}
	}
}

// startUnseenPlanes adds the planes of the starting host that lie beyond the hop limit
// from those that the walks arrived by, and reports whether there are any. A classic
// port has only one walk, and a prism can lead all walks into one plane. The routes
// to the others then take a whole scan.
func (s *scanner) startUnseenPlanes() (started bool) {
	from, n, pp := s.opts.From, s.origin.Node, s.client.PortPair()
	_, routed := from.Path()
	onePlane := from.Plane() != 0 || pp.Pair().Planarized() && len(pp.Planes()) == 1
	if s.stopped != nil || len(s.holes) > 0 || s.opts.Hops == 0 || !from.IsValid() || routed || onePlane ||
		!n.Planarized() || !slices.Contains(n.ports[1:], nil) {
		return false
	}
	whole, err := scanToEnd(s.ctx, s.client)
	if err != nil || whole.Node(n.GUID) == nil {
		s.holes = append(s.holes, Hole{Node: n, What: "other planes", Err: cmp.Or(err, ErrChanged)})
		return false
	}
	for p := range whole.Node(n.GUID).Ports() {
		path, ok := p.Path()
		if !ok || path.Len() == 0 || n.Port(p.Number) != nil {
			continue
		}
		started = true
		if err := s.startAt(mad.ToPath(path)); err != nil {
			s.holes = append(s.holes, Hole{Node: n, What: fmt.Sprintf("plane %d", p.Number), Err: err})
		}
	}
	return started
}

// startAt adds the node at the end of a direct route.
func (s *scanner) startAt(to mad.Addr) error {
	path, _ := to.Path()
	first, err := s.identify(to)
	if err != nil {
		return err
	}
	t := s.visit(first, path, 0)
	if s.origin == nil {
		s.origin = t.end
	}
	switch {
	case first.Node.IsSwitch():
		s.addRoot(t)
	case path.Len() == 0:
		for _, plane := range s.client.PortPair().Planes() {
			if first.Node.hasPort(plane) && (to.Plane() == 0 || to.Plane() == plane) {
				p := first.Node.port(plane)
				p.GUID = first.GUID
				s.addRoot(s.visit(p, path, 0))
			}
		}
	default:
		return s.startBehind(t)
	}
	return nil
}

// startBehind adds the neighbor of a remote adapter. An adapter passes no SMP
// on, so that is the node one hop back, and the link leaves it by the last hop.
func (s *scanner) startBehind(t *site) error {
	last := t.path.Len() - 1
	path, number := t.path.Prefix(last), t.path.Hop(last)
	to := mad.ToPath(path)
	if s.client.PortPair().Pair().Planarized() {
		to = to.OnPlane(t.path.Hop(0))
	}
	p, err := s.identify(to)
	if err != nil {
		return err
	}
	if !p.Node.hasPort(number) {
		return fmt.Errorf("%v: %w: the node has no port %d", to, mad.ErrBadReply, number)
	}
	s.addRoot(s.visit(p, path, 1))
	t.entry = p.Node.port(number)
	s.visit(t.entry, path, 1)
	s.sight(t.entry, t.end)
	return nil
}

// identify adds the node at to, and returns the port by which it was reached.
func (s *scanner) identify(to mad.Addr) (*Port, error) {
	s.progress.Requests++
	info, err := s.client.NodeInfo(s.ctx, to)
	path, _ := to.Path()
	if errors.Is(err, mad.ErrTimeout) && path.Len() > 0 {
		return nil, fmt.Errorf("%w; is the node protected by an M_Key that was not given?", err)
	} else if err != nil {
		return nil, err
	}
	if err := checkArrival(&info, path); err != nil {
		return nil, err
	}
	p, err := s.portFor(&info)
	if err == nil && p.Node.isStandIn() {
		err = fmt.Errorf("%v: %w %v", to, ErrDuplicateGUID, info.NodeGUID)
	}
	return p, err
}

// checkArrival returns an error unless info is a possible answer to a request
// that took the given path.
func checkArrival(info *mad.NodeInfo, path mad.Path) error {
	if err := checkNodeInfo(info); err != nil {
		return fmt.Errorf("%w: %w", mad.ErrBadReply, err)
	}
	inside := path.Len() == 0 && info.NodeType == umad.NodeSwitch
	if info.LocalPortNum > info.NumPorts || info.LocalPortNum == 0 && !inside {
		return fmt.Errorf("%w: node %v, with %d ports, was entered by port %d",
			mad.ErrBadReply, info.NodeGUID, info.NumPorts, info.LocalPortNum)
	}
	return nil
}

// run sends requests until nothing more is worth asking.
func (s *scanner) run() {
	for s.stopped == nil {
		s.pump()
		for s.batch.Next() {
			s.pump() // requests to dead nodes may have made room
			s.report()
		}
		if s.stopped != nil {
			return
		}
		s.settleLinks()
		s.audit()
		if !s.followUp() {
			return
		}
	}
}

func (s *scanner) report() {
	if s.opts.Progress != nil {
		s.progress.Nodes = len(s.graph.nodes)
		s.opts.Progress(s.progress)
	}
}
