package ibsim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// controlTimeout bounds the wait for a control reply. ibsim has one thread,
// so it can be slow while it serves other clients.
const controlTimeout = 10 * time.Second

// lingerTime bounds the wait for the server to read a closing client's last MADs.
const lingerTime = 2 * time.Second

var errRefused = errors.New("request refused")

// A session holds one of the server's client slots.
type session struct {
	data     *net.UnixConn
	raw      syscall.RawConn // of data
	extended bool            // the server is a Server
	portGUID umad.GUID       // if extended

	mu   sync.Mutex // one control exchange at a time
	ctl  *net.UnixConn
	slot uint32
}

// connect takes a slot on the named node, or on the first if node is empty.
func connect(name, node string) (_ *session, err error) {
	// The C preload uses its process id, which stays below this range.
	key := 1<<30 + rand.Uint32N(1<<30)
	s := new(session)
	s.ctl, err = net.DialUnix("unixgram", socketAddr(name, "ctl", key), controlAddr(name))
	if err != nil {
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil, fmt.Errorf("no ibsim or fabricsim is running under that name: %w", syscall.ECONNREFUSED)
		}
		return nil, err
	}
	// ibsim aborts if the data socket does not exist when it is asked for a slot.
	s.data, err = net.ListenUnixgram("unixgram", socketAddr(name, "in", key))
	if err != nil {
		return nil, errors.Join(err, s.ctl.Close())
	}
	s.raw, _ = s.data.SyscallConn() // fails only for a nil socket

	var request payload
	native.PutUint32(request[connectKey:], key)
	copy(request[connectNode:][:nodeIDSize], node)
	native.PutUint32(request[connectExtension:], extensionOffer)
	reply, err := s.ask(ctlConnect, request)
	if errors.Is(err, errRefused) {
		err = errors.New("all of the server's client slots are taken")
		if node != "" {
			err = fmt.Errorf("there is no node %q, or %w", node, err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.ctl.Close(), s.data.Close())
	}
	s.slot = native.Uint32(reply[connectKey:])
	s.extended = native.Uint32(reply[connectExtension:]) == extensionAccept
	if s.extended {
		s.portGUID = umad.GUID(be.Uint64(reply[connectPortGUID:]))
	}
	if err := connectBound(s.raw, socketAddr(name, "out", s.slot)); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// ask makes one control exchange.
func (s *session) ask(kind controlKind, data payload) (payload, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctl.SetDeadline(time.Now().Add(controlTimeout)); err != nil {
		return payload{}, socketError(err)
	}
	request := control{slot: s.slot, kind: kind, data: data}
	if _, err := s.ctl.Write(request.marshal()); err != nil {
		return payload{}, socketError(err)
	}
	for buf := make([]byte, controlSize+1); ; {
		n, err := s.ctl.Read(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return payload{}, fmt.Errorf("the server does not answer: %w", os.ErrDeadlineExceeded)
		} else if err != nil {
			return payload{}, socketError(err)
		}
		// Anything else is the late reply to an exchange that timed out.
		switch reply, ok := parseControl(buf[:n]); {
		case ok && reply.kind == kind:
			return reply.data, nil
		case ok && reply.kind == ctlRefused:
			return payload{}, errRefused
		}
	}
}

// close gives the slot back, which ibsim would otherwise keep for good.
func (s *session) close() error {
	// The request takes another socket, and would overtake a last trap or reply.
	for limit := time.Now().Add(lingerTime); unread(s.raw) && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	_, err := s.ask(ctlDisconnect, payload{})
	if errors.Is(err, umad.ErrDeviceGone) || errors.Is(err, errRefused) {
		err = nil // the slot is gone already
	}
	return errors.Join(err, s.ctl.Close(), s.data.Close())
}

// socketError gives a socket's error the meaning that umad.Conn promises.
func socketError(err error) error {
	switch {
	case errors.Is(err, net.ErrClosed):
		return os.ErrClosed
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTCONN),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return fmt.Errorf("ibsim has stopped: %w", umad.ErrDeviceGone)
	}
	return err
}
