package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
)

// A Rule picks out exchanges of MADs and says what goes wrong with them. A
// field that is zero picks any, or does nothing.
type Rule struct {
	// Node is the node that is asked. Only a rule that names it touches the
	// SMPs that a host sends to itself.
	Node   *Node
	Class  mad.Class
	Method mad.Method // of the request
	Attr   mad.AttrID
	// Match sees the response if the rule acts on that, and otherwise the
	// request, so a rule with no effect can watch the requests that arrive. It
	// must not keep the message or call the simulator.
	Match func(mad.Message) bool
	// Rate is the chance, up to 1, that an exchange is hit; zero hits all. The
	// same Seed hits the same ones of a sequence.
	Rate float64
	Seed uint64
	// Skip lets the first exchanges pass, and Limit ends the rule after so many hits.
	Skip, Limit int

	// Drop loses the request. With Transit, Node also loses what it forwards.
	Drop, Transit bool
	// Status answers the request with an error, such as [mad.StatusBusy].
	Status mad.Status

	// DropReply loses the response, after a Set has taken effect.
	DropReply bool
	// Delay holds the response back. One that misses its timeout is lost.
	Delay time.Duration
	// Duplicate sends the response twice. The kernel hides the second.
	Duplicate bool
	// Corrupt changes random bytes of the response's attribute or header.
	Corrupt bool
	// Edit changes the response. It must not keep it or call the simulator.
	Edit func(mad.Message)
}

type rule struct {
	Rule
	rand *rand.Rand
	hits int
}

// Inject applies a rule, beside any others, until the returned function is
// called. It panics on a rule that has an effect which could never happen.
func (f *Fabric) Inject(r Rule) (remove func()) {
	switch {
	case !(r.Rate >= 0 && r.Rate <= 1) || r.Skip < 0 || r.Limit < 0 || r.Delay < 0:
		panic("sim: a rule's Rate must be from 0 to 1, and its Skip, Limit and Delay not negative")
	case r.Transit && !r.Drop:
		panic("sim: a rule's Transit needs Drop")
	case r.Drop && r.Status != 0, (r.Drop || r.Status != 0) && r.onResponse():
		panic("sim: Drop and Status each need a rule of their own")
	}
	f.lock()
	defer f.unlock()
	active := &rule{Rule: r, rand: rand.New(rand.NewPCG(r.Seed, 0))}
	f.rules = append(f.rules, active)
	return func() {
		f.lock()
		defer f.unlock()
		f.rules = slices.DeleteFunc(f.rules, func(r *rule) bool { return r == active })
	}
}

// onResponse reports whether r acts after the request is served.
func (r *Rule) onResponse() bool {
	return r.DropReply || r.Delay != 0 || r.Duplicate || r.Corrupt || r.Edit != nil
}

func (r *rule) strikes(n *Node, fr *frame) bool {
	m := mad.Message(fr.data)
	switch {
	case r.Node != n && (r.Node != nil || fr.local),
		r.Class != 0 && r.Class.WithRMPP() != m.Class().WithRMPP(),
		r.Method != 0 && r.Method != fr.asked,
		r.Attr != 0 && r.Attr != m.Header().AttrID,
		r.Limit != 0 && r.hits >= r.Limit,
		r.Match != nil && !r.Match(m):
		return false
	case r.Skip > 0:
		r.Skip--
		return false
	case r.Rate != 0 && r.rand.Float64() >= r.Rate:
		return false
	}
	r.hits++
	return true
}

func (f *Fabric) judgeRequest(n *Node, fr *frame) (drop bool, status mad.Status) {
	for _, r := range f.rules {
		if !r.onResponse() && r.strikes(n, fr) && (r.Drop || r.Status != 0) {
			return r.Drop, r.Status
		}
	}
	return false, 0
}

func (f *Fabric) dropsInTransit(n *Node, fr *frame) bool {
	for _, r := range f.rules {
		if r.Drop && r.Transit && r.strikes(n, fr) {
			fr.dropped = true
			return true
		}
	}
	return false
}

// sendFaulty sends a response as the rules have it.
func (f *Fabric) sendFaulty(from *Port, fr *frame) fate {
	var (
		delay  time.Duration
		twice  bool
		damage []*rule
	)
	for _, r := range f.rules {
		if !r.onResponse() || !r.strikes(from.node, fr) {
			continue
		}
		if r.DropReply {
			return settled
		}
		delay, twice = delay+r.Delay, twice || r.Duplicate
		if r.Corrupt || r.Edit != nil {
			damage = append(damage, r)
		}
	}
	if damage != nil {
		fr.tamper = func(m mad.Message) {
			for _, r := range damage {
				r.damage(m)
			}
		}
	}
	transmit := func() {
		if twice {
			f.transmit(from, fr.clone())
		}
		f.transmit(from, fr)
	}
	if delay > 0 {
		f.after(delay, transmit)
		return held
	}
	transmit()
	return settled
}

func (r *rule) damage(m mad.Message) {
	if r.Corrupt {
		target := m.Data()
		if len(target) == 0 || r.rand.IntN(8) == 0 {
			target = m[wire.AttrOffset:mad.HeaderSize]
		}
		for range 1 + r.rand.IntN(8) {
			target[r.rand.IntN(len(target))] ^= uint8(1 + r.rand.IntN(255))
		}
	}
	if r.Edit != nil {
		r.Edit(m)
	}
}
