package mad

import (
	"context"
	"encoding/binary"
	"log/slog"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// An outbox holds copies of the requests being written, since a call's own
// buffer can be overwritten by its reply before the write returns.
type outbox struct {
	n       int
	packets [ioBatch]umad.Packet
	about   [ioBatch]outgoing
}

type outgoing struct {
	lane *lane
	tid  uint32
	to   Addr
}

func (e *engine) sendLoop() {
	out := new(outbox)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var armed time.Time
	for {
		earliest := e.fill(out)
		if out.n > 0 {
			e.write(out)
			continue
		}
		if !earliest.IsZero() && !earliest.Equal(armed) {
			armed = earliest
			timer.Reset(time.Until(armed))
		}
		select {
		case <-e.wake:
		case <-timer.C:
			armed = time.Time{}
		case <-e.stop:
			return
		}
	}
}

// fill ends the attempts that are overdue, moves the calls that may be sent
// into out, and returns the next deadline.
func (e *engine) fill(out *outbox) time.Time {
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.earliest.IsZero() && !now.Before(e.earliest) {
		e.expire(now)
	}
	out.n = 0
	for _, w := range e.windows() {
		for out.n < ioBatch && w.canTake() {
			c := w.take()
			if err := c.obstacle(); err != nil {
				w.release(c)
				e.deliver(c, err)
				continue
			}
			e.begin(c, now)
			out.add(c)
		}
	}
	return e.earliest
}

// obstacle returns why c must not be sent, or nil.
func (c *call) obstacle() error {
	if err := c.batch.ctx.Err(); err != nil {
		return err
	}
	return c.lane.err
}

// begin starts an attempt. Each has an id of its own, because the kernel may
// still remember the last.
func (e *engine) begin(c *call, now time.Time) {
	e.lastTID++
	c.tid, c.resting = e.lastTID, false
	binary.BigEndian.PutUint64(c.msg[tidOffset:], uint64(c.tid))
	c.sent++
	if c.sent == 1 {
		c.epoch = c.window.epoch
	}
	e.inFlight[c.tid] = c
	// The kernel reports most timeouts itself. This deadline, a little later,
	// is for the requests that it drops in silence.
	e.setDeadline(c, now.Add(c.Timeout+c.Timeout/8+20*time.Millisecond))
}

// setDeadline reports whether the sender's timer has to be moved up.
func (e *engine) setDeadline(c *call, t time.Time) bool {
	c.deadline = t
	sooner := e.earliest.IsZero() || t.Before(e.earliest)
	if sooner {
		e.earliest = t
	}
	return sooner
}

// expire retries the calls whose deadline has passed. There are never more in
// flight than the windows allow, so it looks at all.
func (e *engine) expire(now time.Time) {
	e.earliest = time.Time{}
	for _, c := range e.inFlight {
		switch {
		case now.Before(c.deadline):
			e.setDeadline(c, c.deadline)
		case c.resting:
			e.retire(c)
			c.window.add(c)
		default:
			e.retire(c)
			e.retry(c, ErrTimeout)
		}
	}
}

func (out *outbox) add(c *call) {
	p := &out.packets[out.n]
	*p = umad.Packet{Agent: c.agent, Addr: c.remote, Data: append(p.Data[:0], c.msg...)}
	if !c.Method.isOneWay() {
		p.Timeout = c.Timeout
	}
	out.about[out.n] = outgoing{c.lane, c.tid, c.To}
	out.n++
}

// write sends the packets of out, each run for one lane in one call.
func (e *engine) write(out *outbox) {
	for i := 0; i < out.n; {
		l, end := out.about[i].lane, i+1
		for end < out.n && out.about[end].lane == l {
			end++
		}
		n, err := l.conn.Send(out.packets[i:end])
		for end = i + n; i < end; i++ {
			e.logPacket("sent", &out.packets[i], out.about[i].to)
			if out.packets[i].Timeout == 0 {
				e.written(out.about[i].tid, nil)
			}
		}
		if err != nil && i < out.n {
			e.written(out.about[i].tid, err)
			i++
		}
	}
}

// written ends a call that the kernel refused, or that expects no reply.
func (e *engine) written(tid uint32, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.inFlight[tid]; c != nil {
		if err != nil {
			c.sent--
		}
		e.retire(c)
		e.deliver(c, err)
	}
}

// logPacket records a packet by its header alone, which holds no key.
func (e *engine) logPacket(what string, p *umad.Packet, to Addr) {
	if e.log == nil || !e.log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	m := Message(p.Data)
	h := m.Header()
	attrs := []slog.Attr{slog.String("mad", m.String()), slog.Uint64("tid", uint64(uint32(h.TID)))}
	if to.IsValid() {
		attrs = append(attrs, slog.String("to", to.String()))
	}
	if status := h.Status &^ directionBit; status != 0 {
		attrs = append(attrs, slog.String("status", status.Error()))
	}
	e.log.LogAttrs(context.Background(), slog.LevelDebug, what, attrs...)
}
