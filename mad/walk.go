package mad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Walk follows the forwarding tables from one node to the port that to names by
// LID or GUID, and checks that the last port has them. It returns the nodes on
// the way, even beside a [*RouteError]. After a success, the address of the last
// is to with its LID and a direct route.
//
// from is a direct route. The zero Addr stands for the local port: the plane of
// to, or else each plane in turn until one leads there.
//
// On a switch that carries several planes, the table names one plane of a cable
// for all. The walk follows that one, but enters a host by the plane it started on.
//
// A walk sends at most three SMPs for each switch and three more, or five if it
// has to look for that plane, all by direct route.
// Packages smp and dr have simpler ways to use it.
func (pp *PortPair) Walk(ctx context.Context, from, to Addr) (hops []Hop, err error) {
	if pp.smiErr != nil {
		return nil, pp.smiErr
	}
	if from.IsValid() && from.route != routeVia {
		return nil, badRequest("a walk starts at a direct route, not at %v", from)
	}
	b := pp.Batch(ctx)
	done := func(walked []Hop, walkErr error) { hops, err = walked, walkErr }
	b.lookUp(to, func(to Addr, err error) {
		switch {
		case err != nil:
			done(nil, err)
		case from.IsValid():
			b.walk(from, to, forRoute, done)
		default:
			b.walkAnyPlane(to, done)
		}
	})
	b.Wait()
	return hops, err
}

// walkAnyPlane walks from the local port, on one plane after another until one
// leads to the port. If none does, the first plane's walk says why.
func (b *Batch) walkAnyPlane(to Addr, done func([]Hop, error)) {
	var firstHops []Hop
	var firstErr error
	var try func(planes []uint8)
	try = func(planes []uint8) {
		b.walk(b.localStart(planes[0]), to, forRoute, func(hops []Hop, err error) {
			if len(firstHops) == 1 && errors.Is(firstErr, ErrLinkDown) && len(hops) > 1 {
				b.pp.plane.Store(uint32(planes[0])) // the default plane is dead, and this one is not
			}
			if firstErr == nil {
				firstHops, firstErr = hops, err
			}
			switch {
			case err == nil || b.ctx.Err() != nil:
				done(hops, err)
			case len(planes) == 1:
				done(firstHops, firstErr)
			default:
				try(planes[1:])
			}
		})
	}
	if to.plane != 0 {
		try([]uint8{to.plane})
	} else {
		b.withPlane(func() { try(b.pp.planesInTurn()) })
	}
}

// planesInTurn returns the pair's planes, with the default one first.
func (pp *PortPair) planesInTurn() []uint8 {
	usual := pp.Plane()
	others := slices.DeleteFunc(pp.Planes(), func(p uint8) bool { return p == usual })
	return append([]uint8{usual}, others...)
}

// localStart returns the start of a walk on a plane. Its LID spares a walk to
// the local port the way to the switch and back.
func (b *Batch) localStart(plane uint8) Addr {
	return ToLID(b.pp.local.Load().LID).Via(Path{}).OnPlane(plane)
}

// A walk is the state of one walk on one plane. Each step queues its reads, and
// names the step that follows them.
type walk struct {
	b       *Batch
	to      Addr // it has a LID
	purpose walkPurpose
	hops    []Hop
	done    func([]Hop, error)
}

type walkPurpose uint8

const (
	// forRoute wants a direct route, or the way that the tables give.
	forRoute walkPurpose = iota
	// forRead wants to know who gets what is sent to the LID. It first asks the
	// start, since a port keeps what it sends to a LID of its own.
	forRead
	// forWrite also reads the state of each link before crossing it. That costs an
	// SMP, and saves a timeout where the link is down.
	forWrite
)

func (b *Batch) walk(from, to Addr, purpose walkPurpose, done func([]Hop, error)) {
	w := &walk{b: b, to: to, purpose: purpose, done: done}
	first := &Hop{Addr: from}
	if !to.lid.IsUnicast() {
		done(nil, first.Fail(to.lid, 0, errors.New("it is not a unicast LID")))
		return
	}
	w.read(from, &first.Node, 0, func(err error) {
		if err != nil {
			done(nil, first.Fail(to.lid, 0, err))
			return
		}
		w.hops = []Hop{*first}
		if purpose == forRoute && from.lid != to.lid {
			w.leave()
			return
		}
		w.arriveOr(first, func(err error) {
			if purpose == forRoute || errors.Is(err, ErrWrongPort) {
				w.leave()
			} else {
				done(w.hops, first.Fail(to.lid, 0, err))
			}
		})
	})
}

func (w *walk) read(to Addr, attr Attribute, modifier uint32, done func(error)) {
	w.b.share(Request{To: to, Attr: attr, Modifier: modifier}, done)
}

// ask reads from a node that has told who it is, and so shares that node's window.
func (w *walk) ask(h *Hop, attr Attribute, modifier uint32, done func(error)) {
	w.read(h.Addr.WithGUID(h.Node.PortGUID), attr, modifier, done)
}

func (w *walk) last() *Hop { return &w.hops[len(w.hops)-1] }

// leave finds the port by which the route leaves the last node, if it does.
func (w *walk) leave() {
	h := w.last()
	switch {
	case h.IsSwitch():
		w.lookUp(h)
	case len(w.hops) == 1:
		w.cross(h, h.Node.LocalPortNum)
	default:
		w.keepPlane(func() { w.end(w.last()) })
	}
}

// keepPlane moves the last hop to the plane that the walk started on, if the same
// switch leads to that plane of the adapter too. The planes are then a run of its ports.
func (w *walk) keepPlane(then func()) {
	host, sw := w.last(), &w.hops[len(w.hops)-2]
	if !w.b.pp.pair.Planarized() || w.hops[0].Addr.path.Len() > 0 || !sw.IsSwitch() || host.Node.NumPorts < 2 {
		then()
		return
	}
	plane := (w.hops[0].Out-1)%host.Node.NumPorts + 1
	out := int(sw.Out) + int(plane) - int(host.In)
	if plane == host.In || out < 1 || out > int(sw.Node.NumPorts) {
		then()
		return
	}
	beside := *sw
	beside.Out = uint8(out)
	next := beside.Next()
	var port PortInfo
	w.ask(sw, &port, uint32(out), func(err error) {
		if err != nil || !port.PortState.IsUp() {
			then()
			return
		}
		w.read(next.Addr, &next.Node, 0, func(err error) {
			if err == nil && next.Node.PortGUID == host.Node.PortGUID && next.Node.LocalPortNum == plane {
				next.In = plane
				*sw, *host = beside, next
			}
			then()
		})
	})
}

// lookUp follows a switch's entry for the LID.
func (w *walk) lookUp(h *Hop) {
	var (
		info              SwitchInfo
		block             LinearForwardingTable
		infoErr, blockErr error
	)
	lid, waiting := w.to.lid, 2
	noEntry := func(port uint8, err error) {
		// An SMP by direct route needs no entry for the switch itself.
		w.arriveOr(h, func(error) { w.fail(h, port, err) })
	}
	answered := func() {
		waiting--
		switch out := block.Ports[int(lid)%len(block.Ports)]; {
		case waiting > 0:
		case infoErr != nil:
			w.fail(h, 0, infoErr)
		case lid > info.LinearFDBTop:
			noEntry(0, fmt.Errorf("%w: its top is LID %v", ErrNoEntry, info.LinearFDBTop))
		case blockErr != nil:
			w.fail(h, 0, blockErr)
		case out == NoPort:
			noEntry(out, ErrNoEntry)
		case out > h.Node.NumPorts:
			noEntry(out, fmt.Errorf("%w: the switch has %d ports", ErrNoEntry, h.Node.NumPorts))
		case out == 0:
			w.end(h)
		default:
			w.cross(h, out)
		}
	}
	w.ask(h, &info, 0, func(err error) {
		infoErr = err
		answered()
	})
	w.ask(h, &block, uint32(int(lid)/len(block.Ports)), func(err error) {
		blockErr = err
		answered()
	})
}

// cross adds the node behind a port of h, and goes on from there.
func (w *walk) cross(h *Hop, out uint8) {
	h.Out = out
	next := h.Next()
	if next.Addr.path.Len() > MaxHops {
		w.fail(h, out, ErrTooLong)
		return
	}
	probe := func() {
		w.read(next.Addr, &next.Node, 0, func(err error) {
			seen := func(earlier Hop) bool { return earlier.Node.NodeGUID == next.Node.NodeGUID }
			switch {
			case err != nil:
				w.unlessDown(h, func() { w.fail(h, out, err) })
			case next.IsSwitch() && slices.ContainsFunc(w.hops, seen):
				w.fail(h, out, fmt.Errorf("%w back to switch %v", ErrLoop, next.Node.NodeGUID))
			default:
				next.In = cmp.Or(next.In, next.Node.LocalPortNum)
				w.hops = append(w.hops, next)
				w.leave()
			}
		})
	}
	if w.purpose == forWrite {
		w.unlessDown(h, probe)
	} else {
		probe()
	}
}

// unlessDown fails the walk if the link of h.Out is down, and else calls then.
func (w *walk) unlessDown(h *Hop, then func()) {
	var port PortInfo
	w.ask(h, &port, uint32(h.Out), func(err error) {
		if err == nil && !port.PortState.IsUp() {
			w.fail(h, h.Out, ErrLinkDown)
		} else {
			then()
		}
	})
}

// end handles the node at which the tables end.
func (w *walk) end(h *Hop) {
	w.arriveOr(h, func(err error) { w.fail(h, 0, err) })
}

// arriveOr ends the walk at h if its port has the LID, and else calls otherwise.
func (w *walk) arriveOr(h *Hop, otherwise func(error)) {
	var port PortInfo
	w.ask(h, &port, uint32(h.EndPort()), func(err error) {
		if err == nil {
			err = checkLID(&port, w.to.lid)
		}
		if err != nil {
			otherwise(err)
		} else {
			w.arrive(h)
		}
	})
}

// arrive ends the walk at h, which has the LID.
func (w *walk) arrive(h *Hop) {
	if first := &w.hops[0]; h.Node.NodeGUID == first.Node.NodeGUID && h.Node.PortGUID == first.Node.PortGUID {
		w.hops = w.hops[:1] // the route has come back to its start
	}
	h = w.last()
	h.Out = 0
	if err := checkGUID(&h.Node, w.to.GUID()); err != nil {
		w.done(w.hops, h.Fail(w.to.lid, 0, err))
		return
	}
	arrived := w.to.Via(h.Addr.path)
	if h.Addr.path.Len() == 0 && h.Addr.plane != w.b.pp.Plane() {
		arrived = arrived.OnPlane(h.Addr.plane)
	}
	h.Addr = arrived
	w.done(w.hops, nil)
}

// fail ends the walk at h, unless the start has the LID itself. A route would
// then come back to it, if its link and its switch were in order.
func (w *walk) fail(h *Hop, port uint8, err error) {
	failed := func(error) { w.done(w.hops, h.Fail(w.to.lid, port, err)) }
	if errors.Is(err, ErrLoop) {
		failed(nil)
		return
	}
	w.arriveOr(&w.hops[0], failed)
}
