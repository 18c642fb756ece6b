package health

import (
	"context"
	"errors"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// Reset sets counters to zero on the ports of a result that came from s, once the
// caller has put their values to use. choose gives the counters for each reading.
// For a switch that was screened it is given the total, and all ports are reset.
//
// Each node's GUID is confirmed first. What a port has counted since it was read
// is lost, which [SweepOptions.Reset] keeps shorter. The resets are recorded in
// r, so give it to [Totals.Add] afterwards. The only error is a [*PartialError].
func (s *Sweeper) Reset(ctx context.Context, r *Result, choose func(*NodeReadings, *Reading) perf.Set) error {
	var jobs []bulk.Job
	var parts [][]*Reading
	for i := range r.Nodes {
		node := &r.Nodes[i]
		for _, to := range node.agents {
			var readings []*Reading
			var sets []perf.Set
			for _, reading := range node.readingsAt(to) {
				if which := choose(node, reading); which != 0 {
					readings = append(readings, reading)
					sets = append(sets, which)
				}
			}
			if len(readings) > 0 {
				jobs = append(jobs, resetJob(to, node, readings, sets))
				parts = append(parts, readings)
			}
		}
	}
	_ = bulk.Read(ctx, s.pp, jobs) // the holes below name the ports

	var holes []discover.Hole
	for i, readings := range parts {
		for part, reading := range readings {
			if err := jobs[i].Missed(part); err != nil {
				holes = append(holes, hole(reading.Port, "reset", err))
			}
		}
	}
	return umad.Partial("the reset", holes...)
}

// readingsAt returns the readings that came from one of n's agents.
func (n *NodeReadings) readingsAt(agent mad.Addr) []*Reading {
	if n.Screened > 0 {
		return []*Reading{n.Total}
	}
	var readings []*Reading
	for i := range n.Ports {
		if n.Ports[i].Port.LID() == agent.LID() {
			readings = append(readings, &n.Ports[i])
		}
	}
	return readings
}

// resetJob resets a set of counters for each reading.
func resetJob(to mad.Addr, node *NodeReadings, readings []*Reading, sets []perf.Set) bulk.Job {
	var agent perf.Agent
	return bulk.Job{
		To: to, Class: mad.ClassPerf, Parts: len(readings),
		Trusted: true, // each write is confirmed anyway
		Open: func(b *mad.Batch, _ *bulk.Job, done func(error)) {
			perf.Batch{Batch: b}.Agent(to, func(a perf.Agent, err error) {
				agent = a
				done(err)
			})
		},
		Read: func(b *mad.Batch, _ *bulk.Job, part int, done func(error)) {
			reset(perf.Batch{Batch: b}, agent, node, readings[part], sets[part], done)
		},
	}
}

// reset zeroes counters of r, with the details that were read of them, and
// records that.
func reset(b perf.Batch, agent perf.Agent, node *NodeReadings, r *Reading, which perf.Set, done func(error)) {
	if which == 0 {
		done(nil)
		return
	}
	var errs []error
	details := func(wasRead bool, attr mad.Attribute, mask uint64, then func()) {
		if !wasRead {
			then()
			return
		}
		b.ResetAttribute(agent.Addr, r.ID.Number, attr, mask, func(err error) {
			errs = append(errs, err)
			then()
		})
	}
	b.Reset(agent, r.ID.Number, which, func(err error) {
		if err != nil {
			done(err)
			return
		}
		r.Reset |= which
		node.Reset += max(node.Screened, 1)
		rcv := r.RcvErrorDetails != nil && (which.Has(perf.RcvErrors) || which.Has(perf.RcvSwitchRelayErrors))
		xmit := r.XmitDiscardDetails != nil && which.Has(perf.XmitDiscards)
		details(rcv, new(perf.PortRcvErrorDetails), 1<<6-1, func() {
			details(xmit, new(perf.PortXmitDiscardDetails), 1<<4-1, func() { done(errors.Join(errs...)) })
		})
	})
}
