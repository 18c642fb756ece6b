package mad_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fakeHost is a machine whose fabric is a function. Unlike the simulator it
// can break every rule, and it shares no code with the engine.
type fakeHost struct {
	// answer is called for each packet sent; by default it replies at once.
	answer func(*exchange)
	// refuse, if set, gives the error with which a packet is not sent.
	refuse func(*exchange) error
	// hung, if set, holds up every read of sysfs until it is closed.
	hung atomic.Pointer[chan struct{}]

	mu        sync.Mutex
	files     fstest.MapFS
	umads     int
	conns     map[string]*fakeConn
	opens     map[string]int
	sent      []*exchange
	forbidden map[string]bool
}

const (
	localGUID = 0x0002c90300000001
	localLID  = 5
	smLID     = 1
)

func classicHost() *fakeHost {
	h := new(fakeHost)
	h.addPort("mlx5_0", 1, localGUID, "400 Gb/sec (4X NDR)", 0xa651e848)
	return h
}

// planarizedHost has umad0 for its GSI port and umad1 to umad4 for its planes.
func planarizedHost() *fakeHost {
	h := new(fakeHost)
	h.addPort("mlx5_0", 1, localGUID, "800 Gb/sec (4X XDR)", 0xa751ec48)
	for plane := 1; plane <= 4; plane++ {
		h.addPort("smi0", plane, localGUID, "200 Gb/sec (1X XDR)", 0xa750e848)
	}
	return h
}

func (h *fakeHost) addPort(device string, port int, guid uint64, rate string, caps uint32) {
	colons := fmt.Sprintf("%04x:%04x:%04x:%04x", guid>>48, guid>>32&0xffff, guid>>16&0xffff, guid&0xffff)
	h.write("infiniband/"+device+"/node_type", "1: CA")
	h.write("infiniband/"+device+"/node_guid", colons)
	for name, value := range map[string]string{
		"state": "4: ACTIVE", "phys_state": "5: LinkUp", "lid": fmt.Sprintf("%#x", localLID), "lid_mask_count": "0",
		"sm_lid": fmt.Sprintf("%#x", smLID), "sm_sl": "0", "rate": rate, "cap_mask": fmt.Sprintf("0x%08x", caps),
		"link_layer": "InfiniBand", "gids/0": "fec0:0000:0000:0007:" + colons,
		"pkeys/0": "0x8003", "pkeys/1": "0xffff", "pkeys/2": "0x0000",
	} {
		h.write(fmt.Sprintf("infiniband/%s/ports/%d/%s", device, port, name), value)
	}
	h.write("infiniband_mad/abi_version", "5")
	h.write(fmt.Sprintf("infiniband_mad/umad%d/ibdev", h.umads), device)
	h.write(fmt.Sprintf("infiniband_mad/umad%d/port", h.umads), fmt.Sprint(port))
	h.umads++
}

func (h *fakeHost) write(name, value string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.files == nil {
		h.files, h.conns, h.opens = fstest.MapFS{}, map[string]*fakeConn{}, map[string]int{}
	}
	h.files["class/"+name] = &fstest.MapFile{Data: []byte(value + "\n")}
}

// Open makes h its own sysfs.
func (h *fakeHost) Open(name string) (fs.File, error) {
	if hung := h.hung.Load(); hung != nil {
		<-*hung
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.files.Open(name)
}

func (h *fakeHost) host() *umad.Host {
	return &umad.Host{Sysfs: h, Open: func(name string) (umad.Conn, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.forbidden[name] {
			return nil, fs.ErrPermission
		}
		c := &fakeConn{host: h, name: name, in: make(chan umad.Packet, 1024), dead: make(chan struct{})}
		h.opens[name]++
		if h.opens[name] != 2 || name == "umad0" && h.umads > 1 { // a port's second file is for SMPs of no hops
			h.conns[name] = c
		}
		return c, nil
	}}
}

func (h *fakeHost) open(t testing.TB, cfg mad.Config) *mad.PortPair {
	t.Helper()
	cfg.Host = h.host()
	pp, err := mad.Open(&cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pp.Close(); err != nil {
			t.Error(err)
		}
	})
	return pp
}

// take returns what was sent since the last call.
func (h *fakeHost) take() []*exchange {
	h.mu.Lock()
	defer h.mu.Unlock()
	sent := h.sent
	h.sent = nil
	return sent
}

type fakeConn struct {
	host   *fakeHost
	name   string
	in     chan umad.Packet
	agents []umad.Agent
	refuse error // returned by Send

	once sync.Once
	dead chan struct{}
	err  error
}

func (c *fakeConn) Register(a umad.Agent) (umad.AgentID, error) {
	c.host.mu.Lock()
	defer c.host.mu.Unlock()
	c.agents = append(c.agents, a)
	return umad.AgentID(len(c.agents) - 1), nil
}

func (c *fakeConn) Unregister(umad.AgentID) error { return nil }

func (c *fakeConn) Send(packets []umad.Packet) (int, error) {
	if c.refuse != nil {
		return 0, c.refuse
	}
	for i, p := range packets {
		p.Data = slices.Clone(p.Data)
		c.host.mu.Lock()
		x := &exchange{Packet: p, conn: c, agent: c.agents[p.Agent]}
		if c.host.refuse != nil && c.host.refuse(x) != nil {
			c.host.mu.Unlock()
			return i, c.host.refuse(x)
		}
		c.host.sent = append(c.host.sent, x)
		c.host.mu.Unlock()
		if c.host.answer == nil {
			x.reply(nil)
		} else {
			c.host.answer(x)
		}
	}
	return len(packets), nil
}

func (c *fakeConn) Recv(packets []umad.Packet) (int, error) {
	select {
	case packets[0] = <-c.in:
		return 1, nil
	case <-c.dead:
		return 0, c.err
	}
}

func (c *fakeConn) kill(err error) {
	c.once.Do(func() {
		c.err = err
		close(c.dead)
	})
}

func (c *fakeConn) Close() error {
	c.kill(fs.ErrClosed)
	return nil
}

// An exchange is one packet that the engine sent.
type exchange struct {
	umad.Packet
	conn  *fakeConn
	agent umad.Agent
}

func (x *exchange) attr() uint16 { return binary.BigEndian.Uint16(x.Data[16:]) }
func (x *exchange) path() string { return fmt.Sprintf("%d", x.Data[129:129+int(x.Data[7])]) }

// reply echoes the request as a successful response, after edit if there is one.
func (x *exchange) reply(edit func(m []byte) []byte) {
	m := slices.Clone(x.Data)
	if m[3] == 0x02 {
		m[3] = 0x01
	}
	m[3] |= 0x80
	if m[1] == 0x81 {
		m[4] = 0x80
	}
	if edit != nil {
		m = edit(m)
	}
	x.conn.in <- umad.Packet{Agent: x.Agent, Addr: x.Addr, Data: m}
}

func (x *exchange) fail(status uint16) {
	x.reply(func(m []byte) []byte {
		m[4] |= byte(status >> 8)
		m[5] = byte(status)
		return m
	})
}

// timeOut reports the request as lost, when the kernel would.
func (x *exchange) timeOut() {
	time.AfterFunc(x.Timeout, func() { x.conn.in <- umad.Packet{Agent: x.Agent, TimedOut: true, Data: x.Data[:24]} })
}

func counters() *mad.Raw {
	return &mad.Raw{Attr: mad.Spec{Class: mad.ClassPerf, ID: 0x12, Name: "PortCounters", Size: 44}}
}

func via(ports ...uint8) mad.Addr { return mad.ToPath(mad.NewPath(ports...)) }
