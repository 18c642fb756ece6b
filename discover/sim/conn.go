package sim

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// The kernel's limits for one open file.
const (
	maxAgents = 32
	maxQueued = 200_001
)

// A conn is an open umad file of a simulated host. The fabric's lock guards it.
type conn struct {
	fab    *Fabric
	name   string
	port   *Port
	agents [maxAgents]*agent
	queue  []umad.Packet
	head   int // the first of queue that has not been read
	ready  sync.Cond
	held   bool  // a write is in hung firmware, and has the file's lock
	err    error // why the file is of no more use
}

func (f *Fabric) openConn(name string, p *Port) *conn {
	c := &conn{fab: f, name: name, port: p}
	c.ready.L = &f.mu
	f.conns[c] = struct{}{}
	return c
}

func (c *conn) fail(op string, err error) error {
	return &fs.PathError{Op: op, Path: c.name, Err: err}
}

// lock locks the fabric, once no write holds the file.
func (c *conn) lock() {
	c.fab.lock()
	for c.held && c.err == nil {
		c.ready.Wait()
	}
}

// awaitFirmware holds the file, but not the fabric, while the firmware hangs.
func (c *conn) awaitFirmware() {
	f, wait := c.fab, time.Until(c.port.node.firmwareBack)
	if wait <= 0 {
		return
	}
	c.held = true
	f.unlock()
	select {
	case <-time.After(wait):
	case <-f.ctx.Done():
	}
	f.lock()
	c.held = false
	c.ready.Broadcast()
}

func (c *conn) Register(spec umad.Agent) (umad.AgentID, error) {
	c.lock()
	defer c.fab.unlock()
	if c.err != nil {
		return 0, c.fail("register", c.err)
	}
	id := slices.Index(c.agents[:], nil)
	if id < 0 {
		return 0, c.fail("register", syscall.ENOMEM)
	}
	if err := c.port.admit(spec); err != nil {
		return 0, c.fail("register", err)
	}
	spec.Methods = slices.Clone(spec.Methods)
	c.fab.lastAgent = c.fab.lastAgent%(1<<24-1) + 1
	a := &agent{Agent: spec, conn: c, id: umad.AgentID(id), number: c.fab.lastAgent, waiting: map[sendKey]*request{}}
	c.agents[id] = a
	c.port.agents = append(c.port.agents, a)
	return a.id, nil
}

func (c *conn) Unregister(id umad.AgentID) error {
	c.lock()
	defer c.fab.unlock()
	switch {
	case c.err != nil:
		return c.fail("unregister", c.err)
	case id >= maxAgents || c.agents[id] == nil:
		return c.fail("unregister", syscall.EINVAL)
	}
	c.agents[id].unregister()
	return nil
}

func (c *conn) Send(packets []umad.Packet) (int, error) {
	c.lock()
	defer c.fab.unlock()
	for i := range packets {
		var err error
		switch p := &packets[i]; {
		case c.err != nil:
			err = c.err
		case p.Agent >= maxAgents:
			err = syscall.EINVAL
		case c.agents[p.Agent] == nil:
			err = syscall.EIO
		default:
			err = c.agents[p.Agent].send(p)
		}
		if err != nil {
			return i, c.fail("write", err)
		}
		c.fab.catchUp()
	}
	return len(packets), nil
}

func (c *conn) Recv(packets []umad.Packet) (int, error) {
	if len(packets) == 0 {
		return 0, c.fail("read", syscall.EINVAL)
	}
	c.fab.lock()
	defer c.fab.unlock()
	for c.err == nil && (c.held || c.head == len(c.queue)) {
		c.ready.Wait()
	}
	if c.err != nil {
		return 0, c.fail("read", c.err)
	}
	queued := c.queue[c.head:]
	n := min(len(packets), len(queued))
	for i, p := range queued[:n] {
		p.Data = append(packets[i].Data[:0], p.Data...)
		packets[i] = p
	}
	clear(queued[:n])
	c.head += n
	if 2*c.head >= len(c.queue) {
		c.queue, c.head = slices.Delete(c.queue, 0, c.head), 0
	}
	return n, nil
}

func (c *conn) enqueue(p umad.Packet) {
	if p.TimedOut || len(c.queue)-c.head < maxQueued {
		c.queue = append(c.queue, p)
		c.ready.Broadcast()
	}
}

func (c *conn) Close() error {
	c.fab.lock()
	defer c.fab.unlock()
	if c.err == fs.ErrClosed { //nolint:errorlint // It is stored as it is.
		return c.fail("close", c.err)
	}
	c.end(fs.ErrClosed)
	return nil
}

// unplug ends the file as the removal of its device does.
func (c *conn) unplug() { c.end(fmt.Errorf("%w: %w", umad.ErrDeviceGone, syscall.EIO)) }

func (c *conn) end(why error) {
	for _, a := range c.agents {
		if a != nil {
			a.unregister()
		}
	}
	c.err, c.queue, c.head = why, nil, 0
	delete(c.fab.conns, c)
	c.ready.Broadcast()
}
