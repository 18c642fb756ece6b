package mad

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/umad"
)

const (
	maxRedirects = 3
	// A busy node is asked again after 2 ms, then twice as long each time, up
	// to the request's timeout.
	firstBusyWait = 2 * time.Millisecond
	maxBusy       = 10
)

func (e *engine) receiveLoop(l *lane) {
	packets := make([]umad.Packet, ioBatch)
	for {
		n, err := l.conn.Recv(packets)
		for i := range packets[:n] {
			if packets[i].TimedOut {
				e.logPacket("timed out", &packets[i], Addr{})
			} else {
				e.logPacket("received", &packets[i], Addr{})
			}
		}
		e.mu.Lock()
		for i := range packets[:n] {
			e.receive(l, &packets[i])
		}
		if err != nil {
			e.failLane(l, err)
		}
		e.unlock()
		if err != nil {
			return
		}
	}
}

func (e *engine) failLane(l *lane, err error) {
	l.err = fmt.Errorf("%s port %d: %w", l.port.Device, l.port.Number, err)
	for _, c := range e.inFlight {
		if c.lane == l {
			e.fail(c, l.err)
		}
	}
}

// receive matches a packet with its call. Duplicate replies match none.
func (e *engine) receive(l *lane, p *umad.Packet) {
	reply := Message(p.Data)
	h := reply.Header()
	c := e.inFlight[uint32(h.TID)]
	if c == nil || c.lane != l || c.resting || len(reply) < HeaderSize {
		return
	}
	if p.TimedOut {
		// The kernel has forgotten the id, and takes a late reply to any attempt
		// that has it again.
		c.sameTID = !c.mayGetRMPP()
		e.retry(c, ErrTimeout)
		return
	}
	if !h.Method.IsResponse() {
		return
	}

	status, err := c.check(reply)
	if status&StatusBusy != 0 && c.busy < maxBusy {
		// The call keeps its slot, so that nothing else presses the node.
		c.resting = true
		c.deadline = time.Now().Add(min(firstBusyWait<<c.busy, c.Timeout))
		if e.watch(c) {
			signal(e.wake)
		}
		c.busy++
		return
	}
	if err != nil {
		e.retry(c, err)
		return
	}
	e.retire(c)
	switch {
	case status&StatusRedirect != 0 && !c.Class.isSMP():
		if err := c.redirect(reply); err != nil {
			e.deliver(c, err)
		} else {
			c.window.add(c)
		}
	case status != 0:
		c.window.observe(c)
		e.deliver(c, status)
	default:
		c.window.observe(c)
		if len(reply) > len(c.buf) {
			c.msg, p.Data = reply, nil
		} else {
			c.msg = append(c.buf[:0], reply...)
		}
		e.deliver(c, nil)
	}
}

// redirect points c at the address that a reply's ClassPortInfo gives.
func (c *call) redirect(reply Message) error {
	c.redirects++
	if c.redirects > maxRedirects {
		return fmt.Errorf("%w more than %d times", StatusRedirect, maxRedirects)
	}
	var info ClassPortInfo
	data := reply.Data()
	if len(data) < info.Spec().Size {
		return fmt.Errorf("%w: a redirection of only %d bytes", ErrBadReply, len(reply))
	}
	info.Decode(data)
	if !info.RedirectLID.IsUnicast() {
		return fmt.Errorf("%w to a GID or an invalid LID, which is not supported", StatusRedirect)
	}
	to := umad.Address{LID: info.RedirectLID, QP: info.RedirectQP, QKey: info.RedirectQKey, SL: info.RedirectSL}
	if to.QP == 0 {
		to.QP = gsiQP
	}
	if c.withGRH {
		to.GRH.GID = cmp.Or(info.RedirectGID, c.remote.GRH.GID)
	}
	var err error
	to.PKeyIndex, _, err = c.local.pkeyIndex(c.batch.ctx, info.RedirectPKey) // routing has read the table
	if err != nil {
		return fmt.Errorf("%w: %w", StatusRedirect, err)
	}
	c.remote = to
	return nil
}
