package perf

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/mad"
)

// ErrNoAllPorts is the error for reading or resetting [AllPorts] of a node
// without [CapAllPortSelect]. Read its ports one by one and use [Sum].
var ErrNoAllPorts = errors.New("the node does not support AllPortSelect")

// A Batch is a [mad.Batch] with the operations of a [Client], which here queue
// their requests and return. Each calls done exactly once, on the caller's
// goroutine: inside Next or Wait, or at once if there is nothing to send.
//
//ib:format opaque
type Batch struct {
	*mad.Batch
}

// Batch returns an empty batch whose requests end when ctx does.
func (c *Client) Batch(ctx context.Context) Batch { return Batch{c.pp.Batch(ctx)} }

// Agent queues what [Client.Agent] does, for an address that has a LID.
func (b Batch) Agent(to mad.Addr, done func(Agent, error)) {
	info := new(mad.ClassPortInfo)
	b.Go(mad.Request{To: to, Method: mad.MethodGet, Attr: info, Class: mad.ClassPerf}, func(err error) {
		if err != nil {
			done(Agent{}, err)
			return
		}
		done(Agent{Addr: to, Capabilities: capabilitiesOf(info)}, nil)
	})
}

// Get queues what [Client.Get] does.
func (b Batch) Get(to mad.Addr, port uint8, attr mad.Attribute, done func(error)) {
	if spec := attr.Spec(); spec.Class != mad.ClassPerf {
		done(fmt.Errorf("%w: %s is not an attribute of a port's counters", mad.ErrBadRequest, spec.Name))
		return
	}
	b.Go(mad.Request{To: to, Attr: &selection{Attribute: attr, port: port}}, func(err error) {
		other, ok := errors.AsType[*otherPortError](err)
		if !ok || other.asked != 0 && other.answered != 0 {
			done(err)
			return
		}
		// Port 0 has a second meaning on an adapter, so ask what the node is.
		b.Agent(to, func(agent Agent, agentErr error) {
			if agentErr != nil || !agent.mayAnswer(other.asked, other.answered) {
				done(err)
				return
			}
			b.Go(mad.Request{To: to, Attr: &selection{Attribute: attr, port: port, agent: &agent}}, done)
		})
	})
}

// Read queues what [Client.Read] does. Where it takes two MADs, the second
// follows the reply to the first, so that a silent node is asked only once.
func (b Batch) Read(agent Agent, port uint8, want Set, done func(Counters, error)) {
	if err := agent.check(port); err != nil {
		done(Counters{}, err)
		return
	}
	caps := agent.Capabilities
	r := &read{batch: b, agent: agent, done: done}
	r.fromExtended = want & caps.Extended()
	r.fromNarrow = want & caps.narrow() &^ r.fromExtended
	if !agent.Switch {
		r.fromNarrow |= r.fromExtended & twoForms
	}
	r.unasked = r.requests[:0]
	if r.fromNarrow != 0 {
		r.unasked = append(r.unasked, selection{Attribute: &r.narrow, port: port, agent: &r.agent})
	}
	if r.fromExtended != 0 {
		r.unasked = append(r.unasked, selection{Attribute: &r.extended, port: port, agent: &r.agent})
	}
	r.next(nil)
}

// A read is a Read in progress. It holds its requests and their replies, so that
// they cost a sweep no allocations of their own.
type read struct {
	batch Batch
	agent Agent
	done  func(Counters, error)

	requests [2]selection
	unasked  []selection // a part of requests

	narrow                   PortCounters
	extended                 PortCountersExtended
	fromNarrow, fromExtended Set // the counters to take from each
}

// next goes on after a request that ended with err.
func (r *read) next(err error) {
	switch {
	case err != nil:
		r.done(Counters{}, err)
	case len(r.unasked) > 0:
		attr := &r.unasked[0]
		r.unasked = r.unasked[1:]
		r.batch.Go(mad.Request{To: r.agent.Addr, Attr: attr}, r.next)
	default:
		counters := Counters{Time: time.Now()}
		counters.takeNarrow(&r.narrow, r.fromNarrow)
		counters.takeExtended(&r.extended, r.fromExtended)
		r.done(counters, nil)
	}
}

func (a Agent) check(port uint8) error {
	if port == AllPorts && !a.Capabilities.Has(CapAllPortSelect) {
		return fmt.Errorf("%v: %w", a.Addr, ErrNoAllPorts)
	}
	return nil
}
