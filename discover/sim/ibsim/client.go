// Package ibsim speaks the socket protocol of ibsim, the fabric simulator that
// rdma-core's and OpenSM's developers use.
//
// A [Client] presents a running ibsim as a [umad.Host], so that any program
// written with this module runs against it. A [Server] does the reverse: it
// offers simulated hosts to ibsim's clients, which include the unmodified C
// tools under libumad2sim.
//
// The protocol runs over abstract Unix sockets, so it needs Linux. It carries
// no service level, P_Key or global route header, and cuts every message off
// after one MAD, except between a Client and a Server.
package ibsim

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/go-infiniband/ib/umad"
)

// A Client is attached to one port of a running ibsim or [Server]. It is safe
// for concurrent use.
//
// ibsim has ten client slots. A Client holds one for each open [umad.Conn], and
// at most one while it has none.
type Client struct {
	name, node string
	host       umad.Host

	mu     sync.Mutex
	spare  *session // serves sysfs until Open takes it
	conns  []*conn
	closed bool
}

// Dial attaches to the ibsim whose IBSIM_SOCKNAME is name; ibsim's default is
// "sim". The node is an id or a description from its topology, or empty for the
// first node. The client gets an adapter's first port, or a switch's port 0.
func Dial(name, node string) (*Client, error) {
	if err := errors.Join(supported(), checkName(name)); err != nil {
		return nil, err
	}
	if len(node) >= nodeIDSize {
		return nil, fmt.Errorf("ibsim: node name %q is longer than the protocol's %d bytes", node, nodeIDSize-1)
	}
	c := &Client{name: name, node: node}
	sysfs, err := newSysfs(c)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("ibsim %q: %w", name, err), c.Close())
	}
	c.host = umad.Host{NoFirmware: true, Sysfs: sysfs, Open: c.open}
	return c, nil
}

// Host returns a host with one device, ibsim0, which has one port. Its sysfs
// shows the port's present state, and reading it sends no MAD.
//
// ibsim reports a lost request at once, so the host's timeouts can come early.
// Unlike a [Server], it delivers requests only to subnet managers, so there an
// agent that has methods sets the port's IsSM bit until its Conn is closed.
func (c *Client) Host() *umad.Host { return &c.host }

// Close closes every open Conn and gives the client's slots back.
func (c *Client) Close() error {
	c.mu.Lock()
	spare, conns := c.spare, c.conns
	c.spare, c.conns, c.closed = nil, nil, true
	c.mu.Unlock()

	var errs []error
	if spare != nil {
		errs = append(errs, spare.close())
	}
	for _, conn := range conns {
		if err := conn.Close(); !errors.Is(err, fs.ErrClosed) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// ensureSpare needs c.mu.
func (c *Client) ensureSpare() (err error) {
	if c.closed {
		return fs.ErrClosed
	}
	if c.spare == nil {
		c.spare, err = connect(c.name, c.node)
	}
	return err
}

// ask makes a control request on any of the client's slots.
func (c *Client) ask(kind controlKind) (payload, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.conns) > 0 {
		return c.conns[0].session.ask(kind, payload{})
	}
	if err := c.ensureSpare(); err != nil {
		return payload{}, err
	}
	return c.spare.ask(kind, payload{})
}

func (c *Client) open(name string) (umad.Conn, error) {
	if name != umadName {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ensureSpare(); err != nil {
		return nil, fmt.Errorf("ibsim %q: %w", c.name, err)
	}
	conn := newConn(c.spare, c.forget)
	c.spare, c.conns = nil, append(c.conns, conn)
	return conn, nil
}

func (c *Client) forget(closing *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = slices.DeleteFunc(c.conns, func(open *conn) bool { return open == closing })
}
