package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A tap is an open file whose traffic is recorded.
type tap struct {
	umad.Conn
	rec    *Recorder
	name   string
	number uint32
	iface  uint32
}

// A sending is a call of Send that has not returned. Only then is it known
// which packets were sent, but a reply may come sooner and must follow its request.
type sending struct {
	tap     *tap
	began   time.Time
	packets []umad.Packet
	added   int // how many of them are in the capture
}

// registration is the name under which an agent's registration is noted.
func registration(file string, a umad.Agent) string {
	return fmt.Sprintf("%s qp=%d class=%#02x version=%d oui=%#x methods=%x", file, a.QP, a.Class, a.ClassVersion, a.OUI, a.Methods)
}

// shortTID returns the half of a transaction id that the kernel leaves alone.
func shortTID(m mad.Message) uint32 { return uint32(m.Header().TID) }

func (t *tap) Register(a umad.Agent) (umad.AgentID, error) {
	id, err := t.Conn.Register(a)
	if !errors.Is(err, fs.ErrClosed) {
		t.rec.note(note{Op: opRegister, Name: registration(t.name, a), Err: storeError(err)})
	}
	return id, err
}

func (t *tap) Send(packets []umad.Packet) (int, error) {
	r, s := t.rec, &sending{tap: t, began: time.Now(), packets: packets}
	r.mu.Lock()
	r.sending = append(r.sending, s)
	r.mu.Unlock()

	n, err := t.Conn.Send(packets)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.sending = slices.DeleteFunc(r.sending, func(other *sending) bool { return other == s })
	r.addSent(s, n)
	if err != nil && n < len(packets) && !errors.Is(err, fs.ErrClosed) {
		p := &packets[n]
		r.addNote(note{Op: opRefused, Envelope: t.envelope(p, false).appendTo(nil), Data: r.blanked(p.Data), Err: storeError(err)})
	}
	return n, err
}

func (t *tap) Recv(packets []umad.Packet) (int, error) {
	n, err := t.Conn.Recv(packets)
	r, now := t.rec, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range packets[:n] {
		p := &packets[i]
		t.addRequestOf(p)
		if p.TimedOut {
			r.addNote(note{Op: opTimeout, Envelope: t.envelope(p, true).appendTo(nil), Data: p.Data[:min(len(p.Data), mad.HeaderSize)]})
		} else {
			t.addMessage(p, true, now)
		}
	}
	if err != nil && len(packets) > 0 && !errors.Is(err, fs.ErrClosed) {
		r.addNote(note{Op: opFailed, Conn: t.number, Err: storeError(err)})
	}
	return n, err
}

func (t *tap) envelope(p *umad.Packet, received bool) *envelope {
	return &envelope{conn: t.number, received: received, agent: p.Agent, addr: p.Addr, timeout: p.Timeout, retries: uint32(p.Retries)}
}

// The remaining methods need the Recorder's lock.

// addRequestOf records the request that p answers, and those sent before it, if
// their Send has not returned yet.
func (t *tap) addRequestOf(p *umad.Packet) {
	tid := shortTID(p.Data)
	for _, s := range t.rec.sending {
		if s.tap != t {
			continue
		}
		i := slices.IndexFunc(s.packets[s.added:], func(q umad.Packet) bool { return q.Agent == p.Agent && shortTID(q.Data) == tid })
		t.rec.addSent(s, s.added+i+1)
	}
}

// addSent makes sure that the first n packets of s are in the capture.
func (r *Recorder) addSent(s *sending, n int) {
	for ; s.added < n; s.added++ {
		s.tap.addMessage(&s.packets[s.added], false, s.began)
	}
}

func (t *tap) addMessage(p *umad.Packet, received bool, at time.Time) {
	t.rec.add(func(b []byte) []byte {
		return appendMessage(b, t.iface, at, *t.envelope(p, received), t.rec.blanked(p.Data))
	})
}
