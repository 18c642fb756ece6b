package ibsim

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

const (
	maxAgents = 32 // the kernel's limit for one file
	// tidMask covers the bits of a transaction id that ibsim leaves alone.
	tidMask = 1<<48 - 1
)

// A conn is a umad.Conn on one slot. It does the part of the kernel's work that
// ibsim leaves out: agents, matching replies to requests, retries and timeouts.
type conn struct {
	session *session
	onClose func(*conn)

	sendMu sync.Mutex
	out    *batch

	// Only Recv's caller touches these.
	in        *batch
	assembler assembler

	mu      sync.Mutex
	agents  [maxAgents]*agent
	serial  uint16
	waiting map[uint64]request // by masked transaction id
	alarm   time.Time          // the socket's read deadline; no request is due earlier
	isSM    bool
	closed  bool
}

type agent struct {
	umad.Agent
	serial uint16  // bits 47 to 32 of its requests' transaction ids
	remote payload // what the server calls it, if it was told of it
}

// A request waits for its reply.
type request struct {
	agent   umad.AgentID
	addr    umad.Address
	header  [mad.HeaderSize]byte
	timeout time.Duration
	due     time.Time
	retries int
	again   *packet // what a retry sends; nil without retries
}

func newConn(s *session, onClose func(*conn)) *conn {
	return &conn{
		session: s, onClose: onClose,
		out: newBatch(s.raw), in: newBatch(s.raw), assembler: assembler{extended: s.extended},
		waiting: make(map[uint64]request),
	}
}

func (c *conn) Register(a umad.Agent) (umad.AgentID, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := slices.Index(c.agents[:], nil)
	switch {
	case c.closed:
		return 0, fs.ErrClosed
	case a.QP > 1, a.Class != 0 && wire.IsSMP(a.Class) != (a.QP == 0), wire.HasOUI(a.Class) && a.OUI == 0:
		return 0, fmt.Errorf("ibsim: no agent can have class %#x and OUI %#x on QP %d: %w", a.Class, a.OUI, a.QP, syscall.EINVAL)
	case id < 0:
		return 0, fmt.Errorf("ibsim: more than %d agents: %w", maxAgents, syscall.ENOMEM)
	}
	for _, method := range a.Methods {
		if _, taken := c.server(a.Class, a.ClassVersion, a.OUI, method); taken {
			return 0, fmt.Errorf("ibsim: method %#x of class %#x has an agent already: %w", method, a.Class, syscall.EINVAL)
		}
	}
	remote, err := c.announce(a)
	if err != nil {
		return 0, err
	}
	a.Methods = slices.Clone(a.Methods)
	c.serial++
	c.agents[id] = &agent{Agent: a, serial: c.serial, remote: remote}
	return umad.AgentID(id), nil
}

// announce has the server deliver the requests that a wants. It needs c.mu.
func (c *conn) announce(a umad.Agent) (remote payload, err error) {
	switch {
	case len(a.Methods) == 0 || c.isSM:
	case c.session.extended:
		remote, err = c.session.ask(ctlRegister, marshalAgent(a))
		if errors.Is(err, errRefused) {
			err = fmt.Errorf("ibsim: the server refuses an agent of class %#x: %w", a.Class, syscall.EINVAL)
		}
	default:
		var on payload
		native.PutUint32(on[:], 1)
		_, err = c.session.ask(ctlSetIsSM, on)
		if errors.Is(err, errRefused) {
			err = fmt.Errorf("ibsim delivers requests to one client of a port, and a subnet manager counts as one: %w", syscall.EBUSY)
		}
		c.isSM = err == nil
	}
	return remote, err
}

// server finds the agent that receives a kind of request. It needs c.mu.
func (c *conn) server(class, version uint8, oui uint32, method uint8) (umad.AgentID, bool) {
	for id, a := range c.agents {
		if a != nil && a.Class == class && a.ClassVersion == version && a.OUI == oui && slices.Contains(a.Methods, method) {
			return umad.AgentID(id), true
		}
	}
	return 0, false
}

// agent needs c.mu.
func (c *conn) agent(id umad.AgentID) (*agent, error) {
	if c.closed {
		return nil, fs.ErrClosed
	}
	if id >= maxAgents || c.agents[id] == nil {
		return nil, fmt.Errorf("ibsim: agent %d is not registered: %w", id, syscall.EINVAL)
	}
	return c.agents[id], nil
}

func (c *conn) Unregister(id umad.AgentID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, err := c.agent(id)
	if err != nil {
		return err
	}
	c.agents[id] = nil
	maps.DeleteFunc(c.waiting, func(_ uint64, r request) bool { return r.agent == id })
	if c.session.extended && len(a.Methods) > 0 {
		_, err = c.session.ask(ctlUnregister, a.remote)
	}
	return err
}

func (c *conn) Send(packets []umad.Packet) (int, error) {
	c.sendMu.Lock()
	defer c.sendMu.Unlock()
	sent := 0
	for sent < len(packets) {
		staged, refusal := c.stage(packets[sent:min(len(packets), sent+batchSize)])
		n, err := c.out.write(staged)
		if err == nil && n > 0 && len(packets[sent+n-1].Data) > umad.MADSize {
			if err = writeRest(c.out, packets[sent+n-1].Data); err != nil {
				n--
			}
		}
		sent += n
		if err != nil {
			return sent, socketError(err) // the slot is of no further use
		}
		if refusal != nil {
			return sent, refusal
		}
	}
	return sent, nil
}

// stage puts packets in c.out and returns how many. It stops before one that the
// kernel would refuse, and after the first MAD of a long one.
func (c *conn) stage(packets []umad.Packet) (int, error) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range packets {
		if err := c.prepare(&c.out.packets[i], &packets[i], now); err != nil {
			return i, err
		}
		if len(packets[i].Data) > umad.MADSize {
			return i + 1, nil
		}
	}
	return len(packets), nil
}

// prepare encodes p and starts its timer. It needs c.mu.
func (c *conn) prepare(datagram *packet, p *umad.Packet, now time.Time) error {
	a, err := c.agent(p.Agent)
	if err != nil {
		return err
	}
	limit := umad.MADSize
	if a.RMPP && c.session.extended {
		limit = maxMessage
	}
	if len(p.Data) < wire.RMPPEnd || len(p.Data) > limit {
		return fmt.Errorf("ibsim cannot carry a message of %d bytes: %w", len(p.Data), syscall.EINVAL)
	}
	from := umad.Address{QP: a.QP} // ibsim fills in the LID
	if p.Addr.LID == umad.PermissiveLID {
		from.LID = umad.PermissiveLID
	}
	datagram.fill(p.Addr, from, p.Data)
	datagram.setLength(len(p.Data))
	m := datagram.mad()
	if wire.IsResponse(m) {
		return nil
	}
	be.PutUint32(m[wire.TIDOffset:], uint32(a.serial))
	tid := be.Uint64(m[wire.TIDOffset:])
	if _, duplicate := c.waiting[tid]; duplicate {
		return fmt.Errorf("ibsim: transaction id %#x is in use: %w", uint32(tid), syscall.EINVAL)
	}
	if p.Timeout <= 0 {
		return nil
	}
	r := request{agent: p.Agent, addr: p.Addr, header: [mad.HeaderSize]byte(m), timeout: p.Timeout, due: now.Add(p.Timeout)}
	if p.Retries > 0 && len(p.Data) <= umad.MADSize {
		r.retries, r.again = p.Retries, new(*datagram)
	}
	c.waiting[tid] = r
	if c.alarm.IsZero() || r.due.Before(c.alarm) {
		c.setAlarm(r.due)
	}
	return nil
}

// setAlarm needs c.mu.
func (c *conn) setAlarm(t time.Time) {
	c.alarm = t
	_ = c.session.data.SetReadDeadline(t) // fails only after Close, as Recv then does
}

func (c *conn) Recv(packets []umad.Packet) (int, error) {
	if len(packets) == 0 {
		return 0, fmt.Errorf("ibsim: no room for a packet: %w", syscall.EINVAL)
	}
	for {
		n, err := c.in.read(len(packets))
		switch {
		case err == nil:
			n = c.deliver(c.in.packets[:n], packets)
		case errors.Is(err, os.ErrDeadlineExceeded):
			n = c.expire(packets)
		default:
			return 0, socketError(err)
		}
		if n > 0 {
			return n, nil
		}
	}
}

// deliver stores in dst, which is long enough, the arrivals that an agent wants.
func (c *conn) deliver(arrivals []packet, dst []umad.Packet) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range arrivals {
		if datagram, long := c.assembler.add(&arrivals[i]); datagram != nil && c.accept(datagram, &dst[n]) {
			if long != nil {
				dst[n].Data = long
			}
			n++
		}
	}
	return n
}

// accept stores an arrival in p if an agent wants it. It needs c.mu.
func (c *conn) accept(datagram *packet, p *umad.Packet) bool {
	m := datagram.mad()
	var id umad.AgentID
	if datagram.dropped() || wire.IsResponse(m) {
		tid := be.Uint64(m[wire.TIDOffset:]) & tidMask
		r, ok := c.waiting[tid]
		if !ok || r.header[wire.ClassOffset] != m[wire.ClassOffset] {
			return false
		}
		if datagram.dropped() {
			return c.lose(tid, r, p)
		}
		delete(c.waiting, tid)
		id = r.agent
	} else {
		var ok bool
		id, ok = c.server(m[wire.ClassOffset], m[wire.VersionOffset], mad.Message(m).Class().OUI(), m[wire.MethodOffset])
		if !ok {
			return false
		}
	}

	// ibsim passes on whatever lay beyond a short message in its sender's memory.
	length := int(min(max(datagram.length(), wire.RMPPEnd), umad.MADSize))
	clear(m[length:])
	if c.agents[id].RMPP && wire.IsRMPP(m) {
		m = m[:length]
	}
	*p = umad.Packet{Agent: id, Addr: umad.Address{LID: datagram.sourceLID(), QP: datagram.sourceQP()}, Data: append(p.Data[:0], m...)}
	if p.Addr.QP != 0 {
		p.Addr.QKey = wire.GSIQKey
	}
	return true
}

// lose handles a request that got no reply. It sends it again if it has retries
// left, and otherwise stores a timeout notice in p. It needs c.mu.
func (c *conn) lose(tid uint64, r request, p *umad.Packet) (stored bool) {
	if r.retries > 0 {
		r.retries--
		r.due = time.Now().Add(r.timeout)
		c.waiting[tid] = r
		offer(c.session.raw, r.again) // waiting here could deadlock with ibsim, which waits for us to read
		return false
	}
	delete(c.waiting, tid)
	*p = umad.Packet{Agent: r.agent, Addr: r.addr, TimedOut: true, Data: append(p.Data[:0], r.header[:]...)}
	return true
}

// expire stores the notices of overdue requests in dst and sets the next alarm.
func (c *conn) expire(dst []umad.Packet) (n int) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	var next time.Time
	for tid, r := range c.waiting {
		if !r.due.After(now) && n < len(dst) {
			if c.lose(tid, r, &dst[n]) {
				n++
				continue
			}
			r = c.waiting[tid]
		}
		if next.IsZero() || r.due.Before(next) {
			next = r.due
		}
	}
	c.setAlarm(next)
	return n
}

func (c *conn) Close() error {
	c.mu.Lock()
	closed := c.closed
	c.closed = true
	c.mu.Unlock()
	if closed {
		return fs.ErrClosed
	}
	c.onClose(c)
	return c.session.close()
}
