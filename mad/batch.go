package mad

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// A Batch keeps many requests in flight from one goroutine.
//
// [Batch.Go] queues a request and returns at once. The request's callback runs
// later, inside [Batch.Next] or [Batch.Wait], so callbacks need no lock to share
// state with each other or with the caller, and may queue more requests. Every
// callback runs exactly once, even after the context ends or the pair closes.
//
// The pair's windows decide what is sent when; requests to one destination
// leave in order, except that a write first waits until its address has been
// confirmed and the writes queued before it for that address have ended. A queued
// request takes about 600 bytes, so bound a large job with [Batch.Load], or use
// package mad/bulk.
//
// A Batch is not safe for concurrent use, but any number can share a pair.
//
//ib:format opaque
type Batch struct {
	pp  *PortPair
	ctx context.Context

	pending     []*call   // all whose callback has not run
	staged      callQueue // queued by callbacks, and submitted together after them
	ready       callQueue // finished, and ours again
	dispatching bool

	writes map[writeTarget]*writeQueue
	shared map[sharedRead][]func([]byte, error)
	sa     saQueue
	// pathless holds the calls that wait for the PathRecord of their LID.
	pathless map[umad.LID][]*call
	// waiters counts the reads that wait in shared and in sa without a call of their own.
	waiters int
	// Once keyChecked, keyRefused tells whether the local port ignores our SMPs.
	keyChecked, keyRefused bool

	slow      atomic.Int32 // calls that have been set aside
	wake      chan struct{}
	delivered callQueue // guarded by the engine's lock
}

// Batch returns an empty batch whose requests end with ctx.
func (pp *PortPair) Batch(ctx context.Context) *Batch {
	return &Batch{pp: pp, ctx: ctx, wake: make(chan struct{}, 1)}
}

// Go queues a request. When done is called, the reply is in req.Attr or the
// error is an [*OpError]. Until then req.Attr must be left alone.
func (b *Batch) Go(req Request, done func(error)) { b.start(b.newCall(req, done)) }

// PortPair returns the pair that b sends through.
func (b *Batch) PortPair() *PortPair { return b.pp }

// Len returns the number of requests whose callback has not run yet.
func (b *Batch) Len() int { return len(b.pending) }

// Load returns the number of requests that may need a slot in a window. That
// leaves out those which have gone unanswered for so long that they have given
// theirs up. A job that paces itself by Load is not held up by dead nodes.
func (b *Batch) Load() int { return len(b.pending) + b.waiters - int(b.slow.Load()) }

// Next waits for a request to finish or to give up its slot, and runs the
// callbacks of all that have finished. It returns false, at once, if the batch is
// empty. A callback must not call it.
func (b *Batch) Next() bool {
	if len(b.pending) == 0 {
		return false
	}
	for load := b.Load(); b.ready.head == nil && b.Load() >= load; {
		select {
		case <-b.wake:
			b.collect(nil)
		case <-b.ctx.Done():
			b.collect(b.ctx.Err())
		}
	}
	b.dispatching = true
	ready := b.ready
	b.ready = callQueue{}
	for c := ready.pop(); c != nil; c = ready.pop() {
		b.finish(c)
	}
	b.dispatching = false
	b.flush()
	return true
}

// Wait runs callbacks until the batch is empty.
func (b *Batch) Wait() {
	for b.Next() {
		continue
	}
}

func (b *Batch) newCall(req Request, done func(error)) *call {
	c, _ := b.pp.engine.calls.Get().(*call)
	c.Request, c.batch, c.done, c.index = req, b, done, len(b.pending)
	b.pending = append(b.pending, c)
	return c
}

// start checks c, and sends it or queues it as a write.
func (b *Batch) start(c *call) {
	switch err := c.describe(&b.pp.cfg); {
	case err != nil:
		b.refuse(c, err)
	case c.writes():
		b.queueWrite(c)
	default:
		b.send(c)
	}
}

// send hands c to the engine, or to its callback if it cannot be sent.
func (b *Batch) send(c *call) {
	err := b.ctx.Err()
	if err == nil {
		err = b.pp.route(c)
	}
	switch {
	case errors.Is(err, errUnresolved):
		b.resolveFirst(c)
		return
	case errors.Is(err, errNoHint):
		b.findPath(c)
		return
	case errors.Is(err, errNoPlane):
		c.park()
		b.withPlane(func() { b.resume(c, c.To) })
		return
	}
	if err == nil {
		err = c.encode()
	}
	if err != nil {
		b.refuse(c, err)
		return
	}
	b.staged.push(c)
	if !b.dispatching {
		b.flush()
	}
}

// resolveFirst parks c until the LID of its GUID is known.
func (b *Batch) resolveFirst(c *call) {
	c.park()
	b.confirm(&c.Request, func(to Addr, err error) {
		if err != nil {
			b.refuse(c, err)
		} else {
			b.resume(c, to)
		}
	})
}

// park marks c as waiting for other calls. It is not the engine's, so collect
// must pass over it.
func (c *call) park() { c.delivered = true }

// resume sends a parked call to the address that it waited for.
func (b *Batch) resume(c *call, to Addr) {
	c.To, c.delivered = to, false
	b.send(c)
}

func (b *Batch) refuse(c *call, err error) {
	c.delivered, c.err = true, err
	if c.sent > 0 {
		c.ended = time.Now()
	}
	b.ready.push(c)
}

func (b *Batch) flush() {
	if b.staged.head != nil {
		b.pp.engine.submit(&b.staged)
	}
}

// collect takes back the calls that the engine has finished. With a cause, it
// gives up the others. Those in flight keep their slots until they are
// answered or time out, since they still load the fabric.
func (b *Batch) collect(cause error) {
	e := b.pp.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	b.ready, b.delivered = b.delivered, callQueue{}
	if cause == nil {
		return
	}
	for i, c := range b.pending {
		if !c.delivered {
			// The engine keeps c, so a copy goes to the callback.
			ours := *c
			ours.unsure = c.unsure || (e.inFlight[c.tid] == c && !c.resting)
			c.abandoned, b.pending[i] = true, &ours
			if c.slow {
				b.slow.Add(-1)
			}
			b.refuse(&ours, cause)
		}
	}
}

// finish runs the callback of a call that is ours again.
func (b *Batch) finish(c *call) {
	var err error
	b.learn(c)
	switch {
	case c.err == nil:
		c.decode()
	case b.tryAnotherWay(c), b.checkForSM(c):
		return
	default:
		err = c.opError(c.err)
	}
	if observe := b.pp.cfg.Observer; observe != nil {
		observe(b.ctx, c.exchange(err))
	}

	last := len(b.pending) - 1
	b.pending[c.index] = b.pending[last]
	b.pending[c.index].index = c.index
	b.pending[last] = nil
	b.pending = b.pending[:last]

	done, queue := c.done, c.queue
	*c = call{}
	b.pp.engine.calls.Put(c)
	done(err)
	if queue != nil {
		b.wrote(queue, err)
	}
}
