package sim

import (
	"context"
	"errors"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// ErrFallThrough is returned by a handler of [Node.Handle] to have the request
// served as if there were no handler, such as by a built-in agent.
var ErrFallThrough = errors.New("sim: the handler passes the request on")

// Handle has h answer the requests of a class that reach any port of n, in
// place of a built-in agent or a [mad.Listener]. A nil h removes the handler.
// To take only some requests, h returns [ErrFallThrough] for the others.
//
// As under a Listener, h gets one request at a time, on a goroutine of its own.
// It may block and may call the simulator. [Fabric.Close] cancels its context
// and waits for it.
func (n *Node) Handle(class mad.Class, h mad.Handler) {
	n.fab.lock()
	defer n.fab.unlock()
	key := class.WithRMPP() // whether a class has RMPP does not show in its MADs
	if h == nil {
		delete(n.mounts, key)
		return
	}
	if n.mounts == nil {
		n.mounts = map[mad.Class]*mount{}
	}
	n.mounts[key] = &mount{class: class, handler: h}
}

type mount struct {
	class   mad.Class
	handler mad.Handler
	worker  worker
}

func (m *mount) enqueue(at *Port, from umad.Address, fr *frame) {
	f := at.node.fab
	m.worker.add(f, func() {
		var failure error
		watched := mad.HandlerFunc(func(ctx context.Context, q *mad.Query) (attr mad.Attribute, err error) {
			attr, failure = m.handler.ServeMAD(ctx, q)
			return attr, failure
		})
		answer := mad.Answer(f.ctx, watched, mad.NewQuery(m.class, from, fr.data))
		f.lock()
		defer f.unlock()
		if errors.Is(failure, ErrFallThrough) {
			f.deliverUnhandled(at, from, fr)
			return
		}
		f.reply(at, from, fr, answer)
	})
}

// A worker runs users' code in order and outside the fabric's lock, which
// guards its fields. It has a goroutine only while there is work.
type worker struct {
	jobs    []func()
	running bool
}

func (w *worker) add(f *Fabric, job func()) {
	if f.closed() {
		return
	}
	w.jobs = append(w.jobs, job)
	if w.running {
		return
	}
	w.running = true
	f.workers.Go(func() {
		for jobs := w.take(f); jobs != nil; jobs = w.take(f) {
			for _, job := range jobs {
				if !f.closed() {
					job()
				}
			}
		}
	})
}

func (w *worker) take(f *Fabric) (jobs []func()) {
	f.lock()
	defer f.unlock()
	jobs, w.jobs = w.jobs, nil
	w.running = jobs != nil
	return jobs
}
