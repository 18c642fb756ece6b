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
			b.get(agent, port, attr, done)
		})
	})
}

// get is Get for a node whose kind is known.
func (b Batch) get(agent Agent, port uint8, attr mad.Attribute, done func(error)) {
	b.Go(mad.Request{To: agent.Addr, Attr: &selection{Attribute: attr, port: port, agent: &agent}}, done)
}

// Read queues what [Client.Read] does. Where it takes two MADs, the second
// follows the reply to the first, so that a silent node is asked only once.
func (b Batch) Read(agent Agent, port uint8, want Set, done func(Counters, error)) {
	if err := agent.check(port); err != nil {
		done(Counters{}, err)
		return
	}
	caps := agent.Capabilities
	r := &read{batch: b, agent: agent, port: port, done: done}
	r.extended = want & caps.Extended()
	r.narrow = want & caps.narrow() &^ r.extended
	if !agent.Switch {
		r.narrow |= r.extended & twoForms
	}
	r.next()
}

// A read is a Read in progress.
type read struct {
	batch            Batch
	agent            Agent
	port             uint8
	narrow, extended Set // what remains to be read from each attribute
	counters         Counters
	done             func(Counters, error)
}

func (r *read) next() {
	switch {
	case r.narrow != 0:
		attr := new(PortCounters)
		r.batch.get(r.agent, r.port, attr, func(err error) {
			r.counters.takeNarrow(attr, r.narrow)
			r.narrow = 0
			r.answered(err)
		})
	case r.extended != 0:
		attr := new(PortCountersExtended)
		r.batch.get(r.agent, r.port, attr, func(err error) {
			r.counters.takeExtended(attr, r.extended)
			r.extended = 0
			r.answered(err)
		})
	default:
		r.counters.Time = time.Now()
		r.done(r.counters, nil)
	}
}

func (r *read) answered(err error) {
	if err != nil {
		r.done(Counters{}, err)
		return
	}
	r.next()
}

func (a Agent) check(port uint8) error {
	if port == AllPorts && !a.Capabilities.Has(CapAllPortSelect) {
		return fmt.Errorf("%v: %w", a.Addr, ErrNoAllPorts)
	}
	return nil
}
