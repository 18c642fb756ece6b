package capture

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A conn is an open file of a [Replay], whose lock guards it.
type conn struct {
	replay *Replay
	file   string
	agents map[umad.AgentID]umad.Agent
	queue  []umad.Packet
	ready  sync.Cond
	err    error // why the file is of no further use
	closed bool
}

func (c *conn) fail(op string, err error) error { return &fs.PathError{Op: op, Path: c.file, Err: err} }

func (c *conn) Register(a umad.Agent) (umad.AgentID, error) {
	r := c.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.err != nil {
		return 0, c.err
	}
	// If the agent is not in the capture, its requests will say what is lacking.
	if _, err := r.outcome(opRegister, registration(c.file, a)); err != nil && !errors.Is(err, ErrNotRecorded) {
		return 0, err
	}
	var id umad.AgentID
	for c.has(id) {
		id++
	}
	a.Methods = slices.Clone(a.Methods)
	c.agents[id] = a
	r.advance()
	return id, nil
}

func (c *conn) has(id umad.AgentID) bool {
	_, ok := c.agents[id]
	return ok
}

func (c *conn) Unregister(id umad.AgentID) error {
	r := c.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case c.err != nil:
		return c.err
	case !c.has(id):
		return c.fail("unregister", syscall.EINVAL)
	}
	delete(c.agents, id)
	r.drop(func(h held) bool { return h.conn == c && h.packet.Agent == id })
	return nil
}

func (c *conn) Send(packets []umad.Packet) (int, error) {
	r := c.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.advance()
	for i := range packets {
		if err := c.send(&packets[i]); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

func (c *conn) send(p *umad.Packet) error {
	const tidLow, tidEnd = 12, 16
	switch {
	case c.err != nil:
		return c.err
	case !c.has(p.Agent):
		return c.fail("write", syscall.EIO)
	case len(p.Data) < mad.HeaderSize:
		return c.fail("write", syscall.EINVAL)
	case mad.Message(p.Data).Header().Method.IsResponse():
		return nil
	}
	req := c.replay.request(c.file, p.Addr, p.Data)
	e, err := c.replay.match(req)
	if e == nil || p.Timeout <= 0 {
		return err
	}
	answer := umad.Packet{Agent: p.Agent, Addr: p.Addr, TimedOut: true, Data: bytes.Clone(p.Data[:mad.HeaderSize])}
	if !e.timedOut {
		// The event's data is left as it is, since the atlas may give it again.
		answer = umad.Packet{Agent: p.Agent, Addr: e.from, Data: bytes.Clone(e.data)}
		copy(answer.Data[tidLow:tidEnd], p.Data[tidLow:])
	}
	c.replay.hold(held{event: e, conn: c, packet: answer, window: req.window()}, p.Timeout)
	return nil
}

func (c *conn) enqueue(p umad.Packet) {
	c.queue = append(c.queue, p)
	c.replay.turn = c
	c.ready.Signal()
}

func (c *conn) Recv(packets []umad.Packet) (int, error) {
	if len(packets) == 0 {
		return 0, c.fail("read", syscall.EINVAL)
	}
	r := c.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(c.queue) == 0 {
		r.endTurn(c)
	}
	for len(c.queue) == 0 && c.err == nil {
		c.ready.Wait()
	}
	n := min(len(packets), len(c.queue))
	if n == 0 {
		r.endTurn(c)
		return 0, c.err
	}
	for i, p := range c.queue[:n] {
		p.Data = append(packets[i].Data[:0], p.Data...)
		packets[i] = p
	}
	c.queue = slices.Delete(c.queue, 0, n)
	return n, nil
}

func (c *conn) Close() error {
	r := c.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.closed {
		return c.err
	}
	c.closed, c.err, c.queue = true, c.fail("use", fs.ErrClosed), nil
	c.ready.Broadcast()
	r.conns = slices.DeleteFunc(r.conns, func(other *conn) bool { return other == c })
	r.drop(func(h held) bool { return h.conn == c })
	r.endTurn(c)
	return nil
}
