package ibsim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// maxClients bounds a Server's slots.
const maxClients = 1024

// A Server offers simulated hosts to the clients of ibsim's protocol: a
// [Client], or a C program run with libumad2sim.so in LD_PRELOAD and the
// server's name in IBSIM_SOCKNAME.
//
// A client sees one classic port. On a planarized host that is the first plane
// whose link is up, and the server passes each MAD to the right device. A C
// program can send requests but not serve them, so OpenSM cannot run on a
// Server.
//
// Abstract sockets have no permissions: any process in the same network
// namespace can use the hosts. Serve only simulated ones.
type Server struct {
	name   string
	attach func(node string) (*umad.Host, error)
	ctl    *net.UnixConn

	relays map[uint32]*relay // by slot; only serve touches it
	next   uint32

	cancel context.CancelFunc
	done   chan struct{}
	err    error // of serve, once done
}

// Listen starts a server with the given socket name. For each client it calls
// attach with the node that the client asks for, which is empty by default. An
// error from attach refuses the client.
func Listen(name string, attach func(node string) (*umad.Host, error)) (*Server, error) {
	if err := errors.Join(supported(), checkName(name)); err != nil {
		return nil, err
	}
	ctl, err := net.ListenUnixgram("unixgram", controlAddr(name))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("ibsim %q: another server has that name: %w", name, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, fmt.Errorf("ibsim %q: %w", name, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{name: name, attach: attach, ctl: ctl, relays: make(map[uint32]*relay), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.err = s.serve(ctx)
		for _, r := range s.relays {
			r.close()
		}
	}()
	return s, nil
}

// Close disconnects every client, and returns once their devices are closed.
func (s *Server) Close() error {
	s.cancel()
	_ = s.ctl.Close() // fails only the second time
	<-s.done
	return s.err
}

func (s *Server) serve(ctx context.Context) error {
	for buf := make([]byte, controlSize+1); ; {
		n, from, err := s.ctl.ReadFromUnix(buf)
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return fmt.Errorf("ibsim %q: %w", s.name, err)
		}
		message, ok := parseControl(buf[:n])
		if !ok || from == nil {
			continue
		}
		if err := s.answer(ctx, &message); err != nil {
			message.kind = ctlRefused
		}
		from.Name += "\x00" // which net has dropped
		// A client that has left, or that never reads, must not hold up the others.
		_ = s.ctl.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = s.ctl.WriteToUnix(message.marshal(), from)
	}
}

// answer turns a request into its reply.
func (s *Server) answer(ctx context.Context, c *control) error {
	if c.kind == ctlConnect {
		return s.connect(&c.data)
	}
	r := s.relays[c.slot]
	if r == nil {
		return errRefused
	}
	if c.kind == ctlDisconnect {
		delete(s.relays, c.slot)
		r.close()
		return nil
	}
	var err error
	c.data, err = r.answer(ctx, c.kind, c.data)
	return err
}

func (s *Server) connect(data *payload) error {
	// A client that was killed did not disconnect.
	for slot, r := range s.relays {
		if r.abandoned() {
			delete(s.relays, slot)
			r.close()
		}
	}
	if len(s.relays) == maxClients || native.Uint32(data[connectIsSM:]) != 0 {
		return errRefused
	}
	for s.relays[s.next] != nil {
		s.next = (s.next + 1) % maxClients
	}
	node, _, _ := bytes.Cut(data[connectNode:][:nodeIDSize], []byte{0})
	host, err := s.attach(string(node))
	if err != nil {
		return err
	}
	if host == nil || host.Open == nil {
		return errRefused // that would be this machine's own devices
	}
	extended := native.Uint32(data[connectExtension:]) == extensionOffer
	local, client := socketAddr(s.name, "out", s.next), socketAddr(s.name, "in", native.Uint32(data[connectKey:]))
	r, err := newRelay(host, local, client, extended)
	if err != nil {
		return err
	}
	s.relays[s.next] = r
	native.PutUint32(data[connectKey:], s.next)
	if extended {
		native.PutUint32(data[connectExtension:], extensionAccept)
		be.PutUint64(data[connectPortGUID:], uint64(r.pair.GSI.GUID))
	}
	return nil
}

// answer returns the reply to a control request about the client's port.
func (r *relay) answer(ctx context.Context, kind controlKind, request payload) (reply payload, err error) {
	var node mad.NodeInfo
	var port mad.PortInfo
	get := func(attr mad.Attribute, number uint8) {
		_, err = r.pp.Do(ctx, mad.Request{To: mad.ToPath(mad.Path{}), Attr: attr, Modifier: uint32(number)})
	}
	switch kind {
	case ctlNodeInfo:
		get(&node, 0)
		node.Encode(reply[:])
	case ctlPortInfo:
		get(&port, cmp.Or(request[0], r.smi.Number))
		port.MKey = 0
		port.Encode(reply[:])
	case ctlPort:
		get(&port, r.smi.Number)
		native.PutUint16(reply[:], uint16(port.LID))
		reply[2] = uint8(port.PortState)
	case ctlVendor:
		get(&node, 0)
		native.PutUint32(reply[vendorID:], node.VendorID)
		native.PutUint32(reply[vendorDevice:], uint32(node.DeviceID))
		native.PutUint32(reply[vendorRevision:], node.Revision)
		native.PutUint64(reply[vendorFirmware:], 1)
	case ctlGID:
		copy(reply[:], r.pair.GSI.GID[:])
	case ctlGUID:
		native.PutUint64(reply[:], uint64(r.pair.GSI.NodeGUID))
	case ctlPKeys:
		var table mad.PKeyTable
		get(&table, 0)
		table.Encode(reply[:])
	case ctlSetIsSM:
		if native.Uint32(request[:]) != 0 {
			err = errRefused
		}
	case ctlRegister:
		reply, err = r.register(parseAgent(request))
	case ctlUnregister:
		err = r.unregister(request)
	default:
		err = errRefused
	}
	return reply, err
}
