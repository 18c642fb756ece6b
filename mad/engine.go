package mad

import (
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	gmpNodeWindow = 4
	// Newer kernels hold back an agent's SA requests beyond 16, with no timer running.
	saWindow = 16
	// ioBatch is the most packets in one call to a Conn.
	ioBatch = 64
	// maxAside is the most unanswered requests that a window sets aside. With the
	// default window they fit the kernel's 512 receive buffers, should all be answered at once.
	maxAside = 448
	// closePatience is how long Close waits for an SMP that the firmware holds.
	closePatience = 250 * time.Millisecond
)

// The engine moves calls between batches and lanes. One goroutine sends and
// keeps the deadlines, and one for each lane receives; so callers never block
// in the kernel, and a reply makes room for the next request at once. A lane for
// SMPs of no hops has its own sender too.
//
// A call is in one place at a time: waiting in its window, in inFlight, in
// retries, or delivered. In the middle two it has a place in its window.
type engine struct {
	log          *slog.Logger
	lanes        []*lane
	smp, gmp, sa *window
	calls        sync.Pool
	slowAfter    time.Duration // when an unanswered request is set aside
	timed        bool          // an observer wants to know when calls end

	wake chan struct{} // the sender has work
	stop chan struct{}
	wg   sync.WaitGroup
	// localWG counts the goroutines that hung firmware can block.
	localWG sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	inFlight map[uint32]*call // by the low half of the transaction id
	retries  callQueue        // to be sent again at once
	lastTID  uint32
	earliest time.Time // no deadline lies before it; zero if there is none
}

func startEngine(cfg *Config, lanes []*lane) *engine {
	e := &engine{
		log:       cfg.Logger,
		lanes:     lanes,
		smp:       newWindow(cfg.SMPWindow, cfg.NodeWindow, maxAside),
		gmp:       newWindow(cfg.GMPWindow, gmpNodeWindow, maxAside),
		sa:        newWindow(saWindow, saWindow, 0),
		slowAfter: max(cfg.Timeout/8, 50*time.Millisecond),
		timed:     cfg.Observer != nil,
		calls:     sync.Pool{New: func() any { return new(call) }},
		wake:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
		inFlight:  make(map[uint32]*call),
		// The kernel swallows the answer to an RMPP query whose id it saw in
		// the last ten seconds, perhaps from an earlier run of the program.
		lastTID: rand.Uint32(),
	}
	e.wg.Go(e.sendLoop)
	for _, l := range lanes {
		if l.local == nil {
			e.wg.Go(func() { e.receiveLoop(l) })
			continue
		}
		e.localWG.Go(func() { e.receiveLoop(l) })
		e.localWG.Go(func() { e.localLoop(l) })
	}
	return e
}

func (e *engine) windows() [3]*window { return [...]*window{e.smp, e.gmp, e.sa} }

// submit takes over the calls of q.
func (e *engine) submit(q *callQueue) {
	e.mu.Lock()
	defer e.unlock()
	for c := q.pop(); c != nil; c = q.pop() {
		if e.closed {
			e.deliver(c, fs.ErrClosed)
		} else {
			c.window.add(c)
		}
	}
}

// unlock releases the lock, and wakes the sender if there is something to send.
func (e *engine) unlock() {
	work := e.retries.head != nil || e.smp.canTake() || e.gmp.canTake() || e.sa.canTake()
	e.mu.Unlock()
	if work {
		signal(e.wake)
	}
}

// signal leaves a token in a channel of capacity one.
func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// retire ends the attempt in flight, and frees its slot.
func (e *engine) retire(c *call) {
	delete(e.inFlight, c.tid)
	c.window.release(c)
}

// retry ends an attempt that got no usable reply. It has the call sent again, or
// fails it if that was the last.
func (e *engine) retry(c *call, cause error) {
	c.failures++
	c.unsure = true
	c.lost = c.lost || errors.Is(cause, ErrTimeout)
	if c.failures >= c.Attempts {
		e.retire(c)
		e.deliver(c, cause)
		return
	}
	delete(e.inFlight, c.tid)
	e.retries.push(c)
}

// deliver returns a call that holds no slot to its batch.
func (e *engine) deliver(c *call, err error) {
	if c.abandoned {
		return
	}
	c.delivered, c.err = true, err
	if e.timed {
		c.ended = time.Now()
	}
	c.batch.delivered.push(c)
	signal(c.batch.wake)
}

// fail ends the attempt in flight with an error that is not the receiver's.
func (e *engine) fail(c *call, err error) {
	e.retire(c)
	c.unsure = c.unsure || !c.resting
	e.deliver(c, err)
}

// close fails every call, closes the lanes and waits for the goroutines.
func (e *engine) close() error {
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return nil
	}
	e.closed = true
	for _, c := range e.inFlight {
		e.fail(c, fs.ErrClosed)
	}
	for c := e.retries.pop(); c != nil; c = e.retries.pop() {
		e.fail(c, fs.ErrClosed)
	}
	for _, w := range e.windows() {
		w.drain(func(c *call) { e.deliver(c, fs.ErrClosed) })
	}
	e.mu.Unlock()

	close(e.stop)
	isLocal := func(l *lane) bool { return l.local != nil }
	err := closeLanes(slices.DeleteFunc(slices.Clone(e.lanes), isLocal))
	e.wg.Wait()

	closed := make(chan error, 1)
	go func() {
		err := closeLanes(slices.DeleteFunc(slices.Clone(e.lanes), func(l *lane) bool { return !isLocal(l) }))
		e.localWG.Wait()
		closed <- err
	}()
	patience := time.NewTimer(closePatience)
	defer patience.Stop()
	select {
	case localErr := <-closed:
		return errors.Join(err, localErr)
	case <-patience.C:
		return err // those goroutines end when the firmware lets them
	}
}

func closeLanes(lanes []*lane) error {
	var errs []error
	for _, l := range lanes {
		errs = append(errs, l.conn.Close())
	}
	return errors.Join(errs...)
}
