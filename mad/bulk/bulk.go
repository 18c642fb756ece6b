// Package bulk reads from many nodes at once: forwarding tables, counters, or a
// vendor's own attributes.
//
// A [Job] says what to read from one node. [Read] runs any number of them, and
// takes care of four things:
//
//   - Identity. If a job's address has a GUID, that is confirmed before the first
//     part and after the last, so a moved cable or LID cannot pass off one node's
//     data as another's.
//   - Windows. It keeps the pair's window full, in bounded memory.
//   - Patience. Dead nodes time out side by side, and a node that has fallen
//     silent is not asked for its other parts.
//   - Holes. Each part is either read or named as missing.
package bulk

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Job is what to read from one node, in numbered parts such as ports or blocks.
//
// Its functions queue requests on the batch, and call done once, when those
// have finished. All run on the goroutine that called [Read], so they need no lock.
type Job struct {
	// To is the node. Read adds the LID or the route that it lacks. If a route
	// has gone stale, Read replaces it by one that leads to the LID and the GUID.
	To mad.Addr
	// Class is that of the requests, which decides how To is confirmed; see
	// [mad.PortPair.Confirm].
	Class mad.Class
	// Parts is the number of parts. With none, the job only confirms To.
	Parts int
	// Trusted spares the job its confirmations, for an address that a scan has
	// just given. Open or Read may clear it on seeing something odd. The GUID is
	// then confirmed after the last part, and no part counts unless that succeeds.
	Trusted bool

	// Open, if set, runs before the first part. It can ask what the node has,
	// and change j.Parts. If it fails, no part is read.
	Open func(b *mad.Batch, j *Job, done func(error))
	// Read reads one part.
	Read func(b *mad.Batch, j *Job, part int, done func(error))

	err    error         // why no part counts
	missed map[int]error // the parts that failed
	asked  int           // the parts below it were started
	rest   error         // why the others were not
}

// Get returns a job whose parts are the requests. Their addresses are ignored,
// and they must all be of one class.
func Get(to mad.Addr, requests ...mad.Request) Job {
	j := Job{To: to, Parts: len(requests)}
	if len(requests) > 0 {
		j.Class = requests[0].Class
		if j.Class == 0 && requests[0].Attr != nil {
			j.Class = requests[0].Attr.Spec().Class
		}
	}
	j.Read = func(b *mad.Batch, j *Job, part int, done func(error)) {
		req := requests[part]
		req.To = j.To
		b.Go(req, done)
	}
	return j
}

// Err returns why nothing of the job counts: the node could not be confirmed, or
// Open failed. Otherwise it returns nil, even if some parts are missing.
func (j *Job) Err() error { return j.err }

// Missed returns why a part is missing, or nil if it was read. Whatever a missed
// part has stored must not be used, since it may come from another node.
func (j *Job) Missed(part int) error {
	switch {
	case j.err != nil:
		return j.err
	case part >= j.asked:
		return j.rest
	}
	return j.missed[part]
}

// Read runs the jobs, and returns when all have ended. Once ctx ends, nothing
// more is sent. The only error is a [*umad.PartialError] with a hole for each job
// that lacks anything; [Job.Missed] tells the parts.
func Read(ctx context.Context, pp *mad.PortPair, jobs []Job) error {
	windows := pp.Windows()
	r := &reader{ctx: ctx, batch: pp.Batch(ctx), atOnce: max(4, 2*windows.Node)}
	// Several windowfuls wait in the batch, so that a free slot never waits for a callback.
	queued := 8 * max(windows.SMP, windows.GMP)
	for i := range jobs {
		for r.batch.Load() >= queued && r.batch.Next() {
			continue
		}
		r.start(&jobs[i])
	}
	r.batch.Wait()

	var holes []umad.Hole
	for i := range jobs {
		if hole, ok := jobs[i].hole(); ok {
			holes = append(holes, hole)
		}
	}
	return umad.Partial("the read", holes...)
}

// hole sums up what j lacks.
func (j *Job) hole() (umad.Hole, bool) {
	hole := umad.Hole{Node: j.To.GUID(), What: "all parts", Err: j.err}
	if j.err == nil && (j.missed != nil || j.rest != nil) {
		count := 0
		for part := j.Parts - 1; part >= 0; part-- {
			if err := j.Missed(part); err != nil {
				hole.Err = err
				count++
			}
		}
		hole.What = fmt.Sprintf("%d of %d parts", count, j.Parts)
	}
	return hole, hole.Err != nil
}

// silentAfter is how many parts in a row must time out before a node is given
// up. One alone may be bad luck on a lossy link.
const silentAfter = 2

// A reader is one call of Read.
type reader struct {
	ctx    context.Context
	batch  *mad.Batch
	atOnce int // parts of one job
}

// A run is a job in progress. Its steps are start, open, fill and finish.
type run struct {
	*reader
	job       *Job
	busy      int   // parts in progress
	timeouts  int   // since the last reply
	timeout   error // the last of them
	confirmed bool  // before the first part
	filling   bool  // fill is on the stack, below a part that ended at once
}

func (r *reader) start(j *Job) {
	j.err, j.missed, j.asked, j.rest = r.ctx.Err(), nil, 0, nil
	if j.err != nil {
		return
	}
	n := &run{reader: r, job: j}
	_, routed := j.To.Path()
	if j.Trusted || routed && j.To.GUID() == 0 {
		n.open(j.To, nil)
		return
	}
	n.confirmed = true
	r.batch.Confirm(j.Class, j.To, func(to mad.Addr, err error) {
		if err == nil || !routed || j.Class != mad.ClassSubn || !j.To.LID().IsUnicast() {
			n.open(to, err)
			return
		}
		byLID := mad.ToGUID(j.To.GUID()).WithLID(j.To.LID())
		r.batch.Confirm(j.Class, byLID, func(to mad.Addr, lidErr error) {
			if lidErr == nil {
				n.open(to, nil)
			} else {
				n.open(j.To, err)
			}
		})
	})
}

func (n *run) open(to mad.Addr, err error) {
	j := n.job
	opened := func(err error) {
		j.err = err
		if err == nil {
			n.fill()
		}
	}
	if err != nil {
		j.err = err
		return
	}
	j.To = to
	if j.Open == nil {
		opened(nil)
	} else {
		j.Open(n.batch, j, opened)
	}
}

// fill starts as many parts as the node should be asked for at once.
func (n *run) fill() {
	if n.filling {
		return
	}
	j := n.job
	n.filling = true
	for j.asked < j.Parts && n.busy+n.timeouts < n.atOnce && n.timeouts < silentAfter && n.ctx.Err() == nil {
		n.read(j.asked)
	}
	n.filling = false
	if n.busy == 0 {
		n.finish()
	}
}

func (n *run) read(part int) {
	j := n.job
	j.asked++
	n.busy++
	j.Read(n.batch, j, part, func(err error) {
		n.busy--
		if errors.Is(err, mad.ErrTimeout) {
			n.timeouts++
			n.timeout = err
		} else {
			n.timeouts = 0
		}
		if err != nil {
			if j.missed == nil {
				j.missed = make(map[int]error)
			}
			j.missed[part] = err
		}
		n.fill()
	})
}

// finish says why parts were left out, and checks that the node is still the
// same. If it was confirmed before and cannot be asked now, what it said is kept.
func (n *run) finish() {
	j := n.job
	switch {
	case j.asked < j.Parts && n.ctx.Err() != nil:
		j.rest = n.ctx.Err()
	case j.asked < j.Parts:
		j.rest = fmt.Errorf("not asked, as the node is silent: %w", n.timeout)
	}
	gotAny := j.asked > len(j.missed) || j.Parts == 0 && j.Open != nil
	if j.Trusted || j.To.GUID() == 0 || !gotAny || n.confirmed && j.rest != nil {
		return
	}
	n.batch.Confirm(j.Class, j.To, func(_ mad.Addr, err error) {
		if !n.confirmed || errors.Is(err, mad.ErrWrongPort) {
			j.err = err
		}
	})
}
