package sim

import (
	"math"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/ping"
	"github.com/go-infiniband/ib/umad"
)

// deliver hands a frame that has arrived at a port to whoever takes it there.
func (f *Fabric) deliver(at *Port, fr *frame) fate {
	from, admitted := fr.source(at)
	if !admitted {
		increment(&at.end().info.PKeyViolations)
		return settled
	}
	if fr.data[0] != wire.BaseVersion || !fr.isFor(at) {
		return settled
	}
	if fr.isResponse() {
		f.deliverResponse(at, from, fr)
		return settled
	}
	at.node.counts.add(fr)
	if len(f.rules) > 0 {
		if drop, status := f.judgeRequest(at.node, fr); drop {
			return settled
		} else if status != 0 {
			return f.respond(at, from, fr, status)
		}
	}
	return f.deliverRequest(at, from, fr)
}

// increment adds one to a counter that stops at its maximum.
func increment(counter *uint16) {
	if *counter < math.MaxUint16 {
		*counter++
	}
}

func (f *Fabric) deliverResponse(at *Port, from umad.Address, fr *frame) {
	port := at.queuePair(fr)
	if fr.tamper != nil {
		fr.tamper(fr.data)
	}
	if fr.tid()&^math.MaxUint32 == builtinTID {
		if fr.class() == mad.ClassSA.ID() && at.end() == f.master() {
			f.saResponse(fr.data)
		}
		return
	}
	if w := at.node.wire; w != nil {
		w.receive(at, from, fr)
		return
	}
	for _, a := range port.agents {
		if a.number == uint32(fr.tid()>>32) {
			a.receiveResponse(from, fr)
			return
		}
	}
}

// queuePair returns the port whose programs receive a frame that arrived at p.
func (p *Port) queuePair(fr *frame) *Port {
	if p.node.planarized && fr.isSMP() {
		return p
	}
	return p.end()
}

// deliverRequest tries, in order: a mounted handler, the subnet management
// agent, a program that has registered, a built-in agent, and the wire.
func (f *Fabric) deliverRequest(at *Port, from umad.Address, fr *frame) fate {
	n := at.node
	class := mad.Message(fr.data).Class()
	if m := n.mounts[class.WithRMPP()]; m != nil {
		m.enqueue(at, from, fr)
		return held
	}
	return f.deliverUnhandled(at, from, fr)
}

// deliverUnhandled delivers a request that no mounted handler has taken.
func (f *Fabric) deliverUnhandled(at *Port, from umad.Address, fr *frame) fate {
	n, class := at.node, mad.Message(fr.data).Class()
	if fr.isSMP() {
		switch status, verdict := at.serveSMP(fr); verdict {
		case answered:
			return f.respond(at, from, fr, status)
		case refused:
			return settled
		case wrongKey:
			if fr.local {
				return rejected
			}
			return settled
		}
	}
	trapped := fr.isSMP() && fr.method() == mad.MethodTrap && !fr.raised && at.end() == f.master()
	if trapped {
		f.receiveTrap(fr)
	}
	for _, a := range at.queuePair(fr).agents {
		if a.wants(class, fr) {
			a.receive(from, fr)
			return held
		}
	}
	if trapped {
		return f.respond(at, from, fr, 0)
	}
	if h := at.builtin(class); h != nil {
		return f.reply(at, from, fr, mad.Answer(f.ctx, h, mad.NewQuery(class, from, fr.data)))
	}
	switch method := fr.method(); {
	case n.wire != nil:
		n.wire.receive(at, from, fr)
		return held
	case fr.local:
		return ignored
	case method == mad.MethodGet || method == mad.MethodSet:
		return f.respond(at, from, fr, mad.StatusUnsupportedAttribute)
	}
	return settled
}

// builtin returns the agent that answers a class at p, or nil. Built-in agents
// run with the fabric locked, and must not block.
func (p *Port) builtin(class mad.Class) mad.Handler {
	switch class {
	case mad.ClassPerf:
		return p.perfAgent()
	case mad.ClassCC:
		return p.ccEnd()
	case mlx.Class:
		return p.withVendorKey((*mlxAgent)(p))
	case mad.ClassSA:
		if sm := p.manager(); sm != nil && sm.info.SMState == mad.SMMaster {
			return p.saAgent()
		}
	}
	// These stand for programs, which an attached machine runs for itself.
	if c := class.WithRMPP(); (c == ping.Class(0).WithRMPP() || c == ping.SysstatClass(0).WithRMPP()) && p.node.wire == nil {
		return p.pingAgent(class)
	}
	return nil
}

// respond sends a request's own data back with a status.
func (f *Fabric) respond(at *Port, from umad.Address, fr *frame, status mad.Status) fate {
	asked := fr.method()
	fr.setStatus(status)
	fr.turn(at, from, asked)
	return f.send(at, fr)
}

// reply sends a handler's answer to a request, if there is one.
func (f *Fabric) reply(at *Port, from umad.Address, fr *frame, answer mad.Message) fate {
	if answer == nil {
		return settled
	}
	fr.turn(at, from, fr.method())
	fr.data, fr.whole = answer, wire.IsRMPP(answer)
	if missing := umad.MADSize - len(answer); missing > 0 && !fr.whole {
		fr.data = append(fr.data, make([]byte, missing)...)
	}
	return f.send(at, fr)
}

// sendFrom sends a request of a built-in agent, such as a Report, from an end
// port once the MAD in hand has been dealt with. It sets and returns the
// transaction id. It is not counted, and not retried.
func (f *Fabric) sendFrom(end *Port, to umad.Address, m mad.Message) (tid uint64) {
	h := m.Header()
	h.TID = f.newTID()
	h.Encode(m)
	fr := newFrame(end, to, m, wire.IsRMPP(m))
	f.later(func() { f.transmit(end, fr) })
	return h.TID
}
