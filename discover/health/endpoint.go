package health

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/perf"
)

// An endpoint is one performance agent in a sweep: that of a switch, or of one
// port of another node. Its job has a part for each of its readings.
type endpoint struct {
	*sweep
	node     *NodeReadings
	id       PortID
	readings []Reading // a part of node.Ports

	before *memory // from the last sweep, or nil
	now    *memory
	left   int             // readings not yet finished
	extras []discover.Hole // about details and resets
}

// A memory is what a sweeper keeps of an endpoint. It does not change once its
// sweep has ended.
type memory struct {
	agent perf.Agent // zero if the node is to be asked again
	// sum is the total of the endpoint's ports. It has no Time if some were not read.
	sum perf.Counters
	// doubted is set if the endpoint's last readings could not be confirmed.
	doubted bool
	// checked is when its LID was last confirmed, or vouched for by a scan.
	checked time.Time
}

// trustFor bounds how long dull readings go unconfirmed, since two busy nodes can
// swap LIDs without a sign.
const trustFor = 5 * time.Minute

// job returns the job that reads e. It starts out trusted, and is trusted again
// at its end only if it may have been and the readings give no cause for doubt.
func (e *endpoint) job(to mad.Addr) bulk.Job {
	e.left = len(e.readings)
	return bulk.Job{To: to, Class: mad.ClassPerf, Parts: len(e.readings), Trusted: e.Reset == 0, Open: e.open, Read: e.read}
}

// open learns what the agent supports, and screens a switch.
func (e *endpoint) open(b *mad.Batch, j *bulk.Job, done func(error)) {
	j.Trusted = false
	greeted := func(agent perf.Agent, err error) {
		agent.Switch = e.node.Node.IsSwitch()
		e.now.agent = agent
		if err == nil && e.Screen != nil && agent.Switch && !e.node.thinned && agent.Capabilities.Has(perf.CapAllPortSelect) {
			e.screen(perf.Batch{Batch: b}, j, done)
		} else {
			done(err)
		}
	}
	if e.before != nil && e.before.agent.Addr == j.To {
		greeted(e.before.agent, nil)
	} else {
		perf.Batch{Batch: b}.Agent(j.To, greeted)
	}
}

// screen reads the total of a switch, and leaves out its ports if that is clean.
// A switch that does not give its total may still give its ports.
func (e *endpoint) screen(b perf.Batch, j *bulk.Job, done func(error)) {
	b.Read(e.now.agent, perf.AllPorts, e.Counters, func(counters perf.Counters, err error) {
		if err != nil {
			done(nil)
			return
		}
		total := e.setTotal(counters)
		if e.Screen.Exceeded(&counters) != 0 || counters.Invalid() != 0 {
			e.readDetails(b, total, func() { done(nil) })
			return
		}
		e.node.Screened, j.Parts = j.Parts, 0
		e.done += e.node.Screened
		e.judge(j, counters)
		e.resetRead(b, total, func() { done(nil) })
	})
}

func (e *endpoint) read(batch *mad.Batch, j *bulk.Job, part int, done func(error)) {
	b, r := perf.Batch{Batch: batch}, &e.readings[part]
	b.Read(e.now.agent, r.ID.Number, e.Counters, func(counters perf.Counters, err error) {
		e.advance()
		if err != nil {
			done(err)
			return
		}
		r.Counters = counters
		e.left--
		if e.left == 0 {
			e.judge(j, e.sum())
		}
		if invalid := counters.Invalid(); invalid != 0 {
			e.extras = append(e.extras, hole(r.Port, invalid.String(), ErrInvalidCount))
		}
		if !e.Details && e.Reset == 0 {
			done(nil)
			return
		}
		e.readDetails(b, r, func() { e.resetRead(b, r, func() { done(nil) }) })
	})
}

// sum adds up the readings, which are all in, and gives a switch its total.
func (e *endpoint) sum() perf.Counters {
	if !e.node.Node.IsSwitch() {
		return e.readings[0].Counters
	}
	if e.node.Total == nil {
		e.scratch = e.scratch[:0]
		for i := range e.readings {
			e.scratch = append(e.scratch, e.readings[i].Counters)
		}
		e.setTotal(perf.Sum(e.scratch...))
	}
	return e.node.Total.Counters
}

func (e *endpoint) setTotal(counters perf.Counters) *Reading {
	n := e.node.Node
	e.node.Total = &Reading{ID: PortID{Node: n.GUID, Number: perf.AllPorts}, Port: n.Port(0), Counters: counters}
	return e.node.Total
}

// judge decides from the sum of the readings whether the LID must be confirmed.
func (e *endpoint) judge(j *bulk.Job, sum perf.Counters) {
	e.now.sum = sum
	switch {
	case e.Reset != 0 || e.before != nil && e.before.doubted:
	case e.before != nil && !e.before.sum.Time.IsZero():
		// A swap may show only at the other node, which must be read too.
		recent := !e.narrowed && time.Since(e.before.checked) < trustFor
		j.Trusted = (e.fresh || recent) && follows(&sum, &e.before.sum, e.capacity())
	default:
		j.Trusted = e.fresh && follows(&sum, new(perf.Counters), 0)
	}
	if j.Trusted && !e.fresh {
		e.now.checked = e.before.checked
	} else {
		e.now.checked = time.Now() // a failed confirmation wipes the memory
	}
}

// capacity returns the bytes a second that e's links can carry.
func (e *endpoint) capacity() float64 {
	var gbps float64
	for i := range e.readings {
		gbps += e.readings[i].DataGbps
	}
	return gbps * 1e9 / 8
}

// follows reports whether a reading is the dull sequel of an earlier one: nothing
// fell, no error was counted, and traffic grew by no more than the links carry.
// When two nodes swap LIDs, one of their readings fails this, unless their counts
// differ by less than each has counted since.
func follows(now, before *perf.Counters, bytesPerSecond float64) bool {
	delta := now.Since(*before)
	if delta.Reset != 0 {
		return false
	}
	limit := bytesPerSecond * max(delta.Elapsed, time.Millisecond).Seconds()
	for c := range perf.AllCounters.All() {
		increase := delta.Increase(c)
		if !increase.Present {
			increase = now.Get(c)
		}
		isError := perf.ErrorCounters.Has(c) && c != perf.XmitWait
		if increase.Count > 0 && (isError || float64(increase.Count) > limit) {
			return false
		}
	}
	return true
}

// readDetails reads the causes of the errors that r has, if they were asked for.
func (e *endpoint) readDetails(b perf.Batch, r *Reading, then func()) {
	get := func(attr mad.Attribute, events uint64, keep, then func()) {
		if !e.Details || events == 0 {
			then()
			return
		}
		b.Get(e.now.agent.Addr, r.ID.Number, attr, func(err error) {
			if err == nil {
				keep()
			} else {
				e.extras = append(e.extras, hole(r.Port, attr.Spec().Name, err))
			}
			then()
		})
	}
	rcv, xmit := new(perf.PortRcvErrorDetails), new(perf.PortXmitDiscardDetails)
	get(rcv, r.Counters.Get(perf.RcvErrors).Count|r.Counters.Get(perf.RcvSwitchRelayErrors).Count,
		func() { r.RcvErrorDetails = rcv },
		func() {
			get(xmit, r.Counters.Get(perf.XmitDiscards).Count, func() { r.XmitDiscardDetails = xmit }, then)
		})
}

// resetRead carries out the Reset option on r.
func (e *endpoint) resetRead(b perf.Batch, r *Reading, then func()) {
	reset(b, e.now.agent, e.node, r, e.Reset, func(err error) {
		if err != nil {
			e.extras = append(e.extras, hole(r.Port, "reset", err))
		}
		then()
	})
}

// settle takes in the outcome of e's job. It blanks the readings that do not
// count, and returns the holes.
func (e *endpoint) settle(j *bulk.Job) []discover.Hole {
	if err := j.Err(); err != nil {
		if errors.Is(err, mad.ErrWrongPort) {
			err = fmt.Errorf("%w; scan again", err)
		}
		*e.now = memory{doubted: true}
		return e.discard(err)
	}
	var holes []discover.Hole
	for part := range j.Parts {
		if err := j.Missed(part); err != nil {
			holes = append(holes, hole(e.readings[part].Port, "counters", err))
		}
	}
	if len(holes) == len(e.readings) {
		e.node.Total = nil // with no port read, the LID has not been confirmed
	}
	if len(holes) > 0 && e.ctx.Err() == nil {
		e.now.agent = perf.Agent{} // the node may have restarted with new firmware
	}
	return append(holes, e.extras...)
}

// discard makes a hole of each of e's readings.
func (e *endpoint) discard(err error) []discover.Hole {
	holes := make([]discover.Hole, len(e.readings))
	for i := range e.readings {
		e.readings[i].Counters = perf.Counters{}
		holes[i] = hole(e.readings[i].Port, "counters", err)
	}
	e.node.Total, e.node.Screened = nil, 0
	return holes
}
