package mad

import "github.com/go-infiniband/ib/umad"

// minWindow is how far loss can shrink a window.
const minWindow = 4

// A window bounds the requests in flight, in all and to each destination, and
// serves the destinations in turn so that a slow one holds up no other.
//
// It halves when a request is lost and its retry is answered, which is how a
// congested fabric looks, and grows back by one for each windowful of replies.
// A dead node answers no retry, and so leaves it alone.
//
// A request that has long gone unanswered is lost or waits at its node, and no
// longer loads the links. It is set aside: it gives up its slot, but still counts
// against its destination.
type window struct {
	max, perDest int
	maxAside     int

	limit    int
	inFlight int
	aside    int
	answered int    // since limit last changed
	epoch    uint32 // counts the halvings, so that one burst of loss causes one

	dests      map[destKey]*destination
	head, tail *destination // those that have a call waiting and room for it
	spare      *destination
}

// A destKey is a GUID where the address tells one, and otherwise the way there.
type destKey struct {
	guid  umad.GUID
	path  string
	lid   umad.LID
	plane uint8
}

type destination struct {
	key      destKey
	waiting  callQueue
	inFlight int
	ready    bool
	next     *destination
}

func newWindow(size, perDest, maxAside int) *window {
	return &window{maxAside: maxAside, max: size, limit: size, perDest: perDest, dests: make(map[destKey]*destination)}
}

// add queues c behind the other calls to its destination.
func (w *window) add(c *call) {
	key := destKey{lid: c.remote.LID}
	if guid := c.To.GUID(); guid != 0 && c.Class.isSMP() && c.To.route != routeThen {
		key = destKey{guid: guid}
	} else if c.isDirected() {
		key.path, key.plane = c.To.path.hops, c.lane.port.Number
	}
	d := w.dests[key]
	if d == nil {
		d = w.spare
		if d != nil {
			w.spare = d.next
		} else {
			d = new(destination)
		}
		*d = destination{key: key}
		w.dests[key] = d
	}
	c.dest = d
	d.waiting.push(c)
	w.update(d)
}

// canTake reports whether take would return a call.
func (w *window) canTake() bool { return w.head != nil && w.inFlight < w.limit }

// take returns the next call that may be sent, or nil. The call holds a slot
// until it is released.
func (w *window) take() *call {
	if !w.canTake() {
		return nil
	}
	d := w.head
	w.head, d.ready = d.next, false
	c := d.waiting.pop()
	w.inFlight++
	d.inFlight++
	w.update(d)
	return c
}

func (w *window) release(c *call) {
	d := c.dest
	c.dest = nil
	if c.slow {
		c.slow = false
		w.aside--
		c.countSlow(-1)
	} else {
		w.inFlight--
	}
	d.inFlight--
	w.update(d)
}

// setAside takes c's slot away, and reports whether there was room for that.
func (w *window) setAside(c *call) bool {
	if w.aside == w.maxAside {
		return false
	}
	c.slow = true
	w.inFlight--
	w.aside++
	c.countSlow(1)
	return true
}

func (c *call) countSlow(change int32) {
	if !c.abandoned {
		c.batch.slow.Add(change)
	}
}

// update gives d a turn if it can use one, and forgets it once it is idle.
func (w *window) update(d *destination) {
	switch {
	case d.waiting.head == nil && d.inFlight == 0:
		delete(w.dests, d.key)
		d.next, w.spare = w.spare, d
	case d.waiting.head != nil && d.inFlight < w.perDest && !d.ready:
		d.ready, d.next = true, nil
		if w.head == nil {
			w.head = d
		} else {
			w.tail.next = d
		}
		w.tail = d
	}
}

// observe adapts the limit to a call that was answered.
func (w *window) observe(c *call) {
	switch {
	case c.lost && c.epoch == w.epoch:
		w.epoch++
		w.limit, w.answered = max(w.limit/2, min(minWindow, w.max)), 0
	case w.limit < w.max:
		w.answered++
		if w.answered >= w.limit {
			w.limit, w.answered = w.limit+1, 0
		}
	}
}

// drain removes every waiting call and passes it to f. None may be in flight.
func (w *window) drain(f func(*call)) {
	w.head = nil
	for _, d := range w.dests {
		for c := d.waiting.pop(); c != nil; c = d.waiting.pop() {
			f(c)
		}
	}
	clear(w.dests)
}
