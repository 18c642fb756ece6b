package sim

import (
	"fmt"
	"io/fs"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Wire joins a node to a machine that has a kernel of its own, such as a
// virtual one. The simulator plays the adapter's firmware and the links; the
// machine deals with agents, transaction ids and timeouts.
//
// Directed SMPs have their hop pointer as on a link: 1 in a request that is
// sent and in a response that arrives, the hop count in the other two. An RMPP
// transfer may be given whole or in segments, and arrives as it was given;
// those of simulated agents arrive whole.
//
// On a planarized adapter, the port of an SMP is its plane, and that of any
// other MAD is 1.
//
//ib:format opaque
type Wire struct {
	node    *Node
	handler func(port uint8, from umad.Address, m mad.Message)
	worker  worker
}

// Attach takes over the ports of n. The function receives, in order and on a
// goroutine of its own, every response and every request that the firmware or a
// built-in subnet manager does not answer. It may keep the message, and may
// call the simulator. A node has one Wire at a time.
func (n *Node) Attach(receive func(port uint8, from umad.Address, m mad.Message)) (*Wire, error) {
	n.fab.lock()
	defer n.fab.unlock()
	if n.wire != nil {
		return nil, fmt.Errorf("sim: %q is attached already", n.desc)
	}
	n.wire = &Wire{node: n, handler: receive}
	return n.wire, nil
}

// Close detaches the node. What had arrived before may still be received.
func (w *Wire) Close() error {
	w.node.fab.lock()
	defer w.node.fab.unlock()
	if w.node.wire == w {
		w.node.wire = nil
	}
	return nil
}

// Send puts a copy of a MAD on the link of a port. As on a real link, a MAD
// that is lost is no error.
func (w *Wire) Send(port uint8, to umad.Address, m mad.Message) error {
	f := w.node.fab
	f.lock()
	defer f.unlock()
	p, err := w.check(port, m)
	if err != nil {
		return err
	}
	fr := newFrame(p, to, m, wire.IsRMPP(m))
	if fr.isDirected() && fr.startsDirected() {
		fr.unstep()
	}
	f.send(p, fr)
	return nil
}

// Local gives a request to the firmware of the node itself, as a driver does
// with an SMP of no hops. It returns nil if the firmware does not answer it.
// No rule applies, and the hop pointer stays as it is.
func (w *Wire) Local(port uint8, m mad.Message) (mad.Message, error) {
	f := w.node.fab
	f.lock()
	defer f.unlock()
	p, err := w.check(port, m)
	if err != nil {
		return nil, err
	}
	from := umad.Address{LID: p.end().info.LID}
	fr := newFrame(p, from, m, false)
	if fr.isResponse() {
		return nil, nil
	}
	if fr.isSMP() {
		status, verdict := p.serveSMP(fr)
		if verdict != answered {
			return nil, nil
		}
		fr.setStatus(status)
		return fr.data, nil
	}
	if class := m.Class(); class != mad.ClassSA {
		if h := p.builtin(class); h != nil {
			return mad.Answer(f.ctx, h, mad.NewQuery(class, from, fr.data)), nil
		}
	}
	return nil, nil
}

func (w *Wire) check(port uint8, m mad.Message) (*Port, error) {
	p := w.node.port(port)
	switch {
	case w.node.wire != w || w.node.fab.closed():
		return nil, fmt.Errorf("sim: wire: %w", fs.ErrClosed)
	case p == nil:
		return nil, fmt.Errorf("sim: %q has no port %d", w.node.desc, port)
	case len(m) < mad.HeaderSize || len(m) < headerSize(m[wire.ClassOffset]) || len(m) > umad.MADSize && !wire.IsRMPP(m):
		return nil, fmt.Errorf("sim: a MAD of %d bytes", len(m))
	}
	return p, nil
}

func (w *Wire) receive(at *Port, from umad.Address, fr *frame) {
	port := at.queuePair(fr).number
	if port == 0 && at.node.planarized {
		port = 1
	}
	if fr.isDirected() && fr.dlid == umad.PermissiveLID {
		fr.unstep()
	}
	w.worker.add(w.node.fab, func() { w.handler(port, from, fr.data) })
}

// unstep takes back one step of a directed SMP's hop pointer. The kernel of an
// attached machine takes the first and the last, which are otherwise part of
// [Fabric.followDirected].
func (fr *frame) unstep() {
	if fr.returning() {
		fr.data[wire.HopPtrOffset]++
	} else {
		fr.data[wire.HopPtrOffset]--
	}
}
