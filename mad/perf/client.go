package perf

import (
	"context"

	"github.com/go-infiniband/ib/mad"
)

// AllPorts is the port number that selects the sum over all ports of a node
// that has [CapAllPortSelect].
const AllPorts uint8 = 0xff

// A Client talks to the performance agents of a fabric. It holds no state of
// its own and is safe for concurrent use.
//
// Its addresses are LIDs, GUIDs or GIDs. This class has no directed routes.
type Client struct {
	pp *mad.PortPair
}

// New returns a client that sends through pp.
func New(pp *mad.PortPair) *Client { return &Client{pp: pp} }

// An Agent is the performance agent of one node, as a poller remembers it.
type Agent struct {
	// Addr is the agent's address, resolved to a LID.
	Addr         mad.Addr
	Capabilities Capabilities
	// Switch says that the node is known to be a switch, whose 64-bit error
	// counters can be trusted. [Client.Agent] cannot tell, and leaves it false.
	// Other nodes are asked for their narrow error counters too: a ConnectX-7
	// counts symbol errors in that form alone.
	Switch bool
}

// Agent resolves an address and asks the node there what it supports.
func (c *Client) Agent(ctx context.Context, to mad.Addr) (Agent, error) {
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return Agent{}, err
	}
	var agent Agent
	err = c.run(ctx, func(b Batch, done func(error)) {
		b.Agent(to, func(a Agent, err error) {
			agent = a
			done(err)
		})
	})
	return agent, err
}

// Counters returns the best values that a port has. To read a port again and
// again, call [Client.Agent] once and then [Client.Read].
func (c *Client) Counters(ctx context.Context, to mad.Addr, port uint8) (Counters, error) {
	agent, err := c.Agent(ctx, to)
	if err != nil {
		return Counters{}, err
	}
	return c.Read(ctx, agent, port, AllCounters)
}

// Read returns the best values of the counters in want. It sends one MAD for the
// narrow counters and one for the 64-bit ones, where it needs them. Unless
// [Agent.Switch] is set, it reads each error counter but XmitWait in both forms
// and takes the larger.
func (c *Client) Read(ctx context.Context, agent Agent, port uint8, want Set) (counters Counters, err error) {
	err = c.run(ctx, func(b Batch, done func(error)) {
		b.Read(agent, port, want, func(r Counters, err error) {
			counters = r
			done(err)
		})
	})
	return counters, err
}

// Get reads one attribute of a port, as it is on the wire, into attr. A reply
// for another port counts as lost, and in the end matches [mad.ErrBadReply].
func (c *Client) Get(ctx context.Context, to mad.Addr, port uint8, attr mad.Attribute) error {
	return c.run(ctx, func(b Batch, done func(error)) { b.Get(to, port, attr, done) })
}

// Reset sets counters of a port to zero, for every program that reads them. It
// resets both the narrow and the 64-bit form, and skips what the node lacks.
//
// Each form is read, and then reset once. If the reply to a reset is lost, the
// form is read again: Reset succeeds if the counters fell or are zero, and
// otherwise its error matches [mad.ErrOutcomeUnknown].
func (c *Client) Reset(ctx context.Context, agent Agent, port uint8, which Set) error {
	return c.run(ctx, func(b Batch, done func(error)) { b.Reset(agent, port, which, done) })
}

// ResetAttribute sets fields of one attribute to zero, and reads the node's
// reply into attr. The bits of mask are those of the attribute's CounterSelect
// field, followed from bit 16 by those of CounterSelect2 where it has one.
//
// A lost reply is treated as in [Client.Reset], except that an attribute other
// than [PortCounters] and [PortCountersExtended] must read back as all zero.
func (c *Client) ResetAttribute(ctx context.Context, to mad.Addr, port uint8, attr mad.Attribute, mask uint64) error {
	return c.run(ctx, func(b Batch, done func(error)) { b.ResetAttribute(to, port, attr, mask, done) })
}

// run performs one operation in a batch of its own.
func (c *Client) run(ctx context.Context, start func(b Batch, done func(error))) error {
	var result error
	b := c.Batch(ctx)
	start(b, func(err error) { result = err })
	b.Wait()
	return result
}
