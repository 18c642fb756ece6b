package mad

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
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

// fill ends the attempts that have run out of time, moves the calls that may be
// sent into out, and returns the next deadline.
func (e *engine) fill(out *outbox) time.Time {
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.earliest.IsZero() && !now.Before(e.earliest) {
		e.expire(now)
	}
	out.n = 0
	for out.n < ioBatch && e.retries.head != nil {
		e.begin(e.retries.pop(), now, out)
	}
	for _, w := range e.windows() {
		for out.n < ioBatch && w.canTake() {
			c := w.take()
			c.slowAt = now.Add(e.slowAfter)
			e.begin(c, now, out)
		}
	}
	return e.earliest
}

// begin starts an attempt of a call that has its place in a window.
func (e *engine) begin(c *call, now time.Time, out *outbox) {
	if err := c.obstacle(); err != nil {
		c.window.release(c)
		e.deliver(c, err)
		return
	}
	if !c.sameTID {
		e.lastTID++
		c.tid = e.lastTID
	}
	c.sameTID, c.resting = false, false
	binary.BigEndian.PutUint64(c.msg[wire.TIDOffset:], uint64(c.tid))
	c.sent++
	if c.sent == 1 {
		c.epoch, c.began = c.window.epoch, now
	}
	e.inFlight[c.tid] = c
	// The kernel reports most timeouts itself. This deadline, a little later,
	// is for the requests that it drops in silence.
	wait := c.wait()
	c.deadline = now.Add(wait + wait/8 + 20*time.Millisecond)
	e.watch(c)

	p := &out.packets[out.n]
	*p = umad.Packet{Agent: c.agent, Addr: c.remote, Data: append(p.Data[:0], c.msg...)}
	if !c.Method.isOneWay() {
		p.Timeout = wait
	}
	out.about[out.n] = outgoing{c.lane, c.tid, c.To.takenBy(c.Class)}
	out.n++
}

// obstacle returns why c must not be sent, or nil.
func (c *call) obstacle() error {
	if err := c.batch.ctx.Err(); err != nil {
		return err
	}
	return c.lane.err
}

// watch makes sure that the sender wakes when c next needs it, and reports
// whether the sender's timer has to be moved up for that.
func (e *engine) watch(c *call) bool {
	t := c.deadline
	if !c.slowAt.IsZero() && c.slowAt.Before(t) {
		t = c.slowAt
	}
	sooner := e.earliest.IsZero() || t.Before(e.earliest)
	if sooner {
		e.earliest = t
	}
	return sooner
}

// expire handles the calls whose time has come. There are never more in flight
// than the windows allow, so it looks at all.
func (e *engine) expire(now time.Time) {
	e.earliest = time.Time{}
	for _, c := range e.inFlight {
		if !c.slowAt.IsZero() && !now.Before(c.slowAt) {
			c.slowAt = now.Add(e.slowAfter) // in case it has to keep its slot for now
			if !c.resting && c.window.setAside(c) {
				c.slowAt = time.Time{}
				signal(c.batch.wake)
			}
		}
		switch {
		case now.Before(c.deadline):
			e.watch(c)
		case c.resting:
			e.retire(c)
			c.window.add(c)
		default:
			e.retry(c, ErrTimeout)
		}
	}
}

// write sends the packets of out, each run for one lane in one call.
func (e *engine) write(out *outbox) {
	for i := 0; i < out.n; {
		l, end := out.about[i].lane, i+1
		if l.local != nil {
			l.handOver(&out.packets[i], out.about[i])
			i++
			continue
		}
		for end < out.n && out.about[end].lane == l {
			end++
		}
		i += e.writeTo(l, out.packets[i:end], out.about[i:end])
	}
}

// writeTo sends some of the packets, and returns how many it has dealt with.
func (e *engine) writeTo(l *lane, packets []umad.Packet, about []outgoing) int {
	n, err := l.conn.Send(packets)
	for i := range packets[:n] {
		e.logPacket("sent", &packets[i], about[i].to)
		if packets[i].Timeout == 0 {
			e.written(about[i].tid, nil)
		}
	}
	if err == nil || n == len(packets) {
		return n
	}
	if l.local != nil && errors.Is(err, syscall.EINVAL) {
		err = fmt.Errorf("%w (%w)", ErrLocalRefusal, err)
	}
	e.written(about[n].tid, err)
	return n + 1
}

// A localPacket is an SMP for the local adapter, on its way to [engine.localLoop].
type localPacket struct {
	packet umad.Packet
	about  outgoing
}

// handOver passes a packet to the lane's own sender. If that has fallen so far
// behind, the packet is dropped, and its call times out.
func (l *lane) handOver(p *umad.Packet, about outgoing) {
	select {
	case l.local <- localPacket{*p, about}:
		p.Data = nil
	default:
	}
}

// localLoop writes the SMPs of no hops. The kernel runs those in the firmware
// inside the write, so one may block for a minute.
func (e *engine) localLoop(l *lane) {
	for {
		select {
		case <-e.stop:
			return
		case p := <-l.local:
			e.mu.Lock()
			c := e.inFlight[p.about.tid]
			wanted := c != nil && !c.abandoned
			e.mu.Unlock()
			if wanted {
				e.writeTo(l, []umad.Packet{p.packet}, []outgoing{p.about})
			}
		}
	}
}

// written ends a call that the kernel refused, or that expects no reply.
func (e *engine) written(tid uint32, err error) {
	e.mu.Lock()
	defer e.unlock()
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
	if status := h.Status &^ wire.DirectionBit; status != 0 {
		attrs = append(attrs, slog.String("status", status.Error()))
	}
	e.log.LogAttrs(context.Background(), slog.LevelDebug, what, attrs...)
}
