package capture

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/go-infiniband/ib/umad"
)

// A Replay stands in for the host and the fabric of a capture, for one run of a
// program. It holds nothing that needs closing.
//
// A request is matched by its device, its address and its content, apart from
// transaction id and keys. If it was recorded several times, each gets what came
// of it in turn: a reply, a timeout or a refusal. Replies come in their recorded
// order as far as the program's requests allow, and without the recorded delays.
//
// A Get by a direct route that is not in the capture, or is used up, gets the last
// answer of the node that the recorded links lead to. Anything else that the
// capture lacks fails with [ErrNotRecorded].
//
//ib:format opaque
type Replay struct {
	mu sync.Mutex // guards the script, the pacer and the open files
	*script
	pacer
	conns []*conn
}

func newReplay(s *script) *Replay {
	return &Replay{script: s, pacer: pacer{patience: firstPatience}}
}

// Host returns the recorded host.
func (r *Replay) Host() *umad.Host {
	return &umad.Host{Sysfs: sysfs(r.readSysfs), Open: r.open, NoFirmware: r.noFirmware}
}

// outcome returns the next outcome of a subject. The recorded program may have
// read a file more often, as time passed, so it leaves out those that a later
// one had replaced by this point of the traffic.
func (r *Replay) outcome(what op, name string) (note, error) {
	s := subject{what, name}
	list := r.outcomes[s]
	if len(list) == 0 {
		return note{}, &fs.PathError{Op: string(what), Path: name, Err: ErrNotRecorded}
	}
	next := 0
	for i := 1; i < len(list) && list[i].eventsThen <= r.reached; i++ {
		if list[i].eventsThen > list[next].eventsThen {
			next = i
		}
	}
	r.outcomes[s] = list[min(next+1, len(list)-1):]
	return list[next].note, list[next].Err.asError()
}

func (r *Replay) readSysfs(what op, name string) (note, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outcome(what, name)
}

func (r *Replay) open(name string) (umad.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.outcome(opOpen, name); err != nil {
		return nil, err
	}
	c := &conn{replay: r, file: name, agents: make(map[umad.AgentID]umad.Agent)}
	c.ready.L = &r.mu
	r.conns = append(r.conns, c)
	return c, nil
}

// match uses up the next exchange of a request. It returns the answer, if one is
// due, or why the request is refused.
func (r *Replay) match(req request) (*event, error) {
	if list := r.exchanges[req]; len(list) > 0 {
		r.exchanges[req] = list[1:]
		return list[0].answer, list[0].refusal
	}
	if e := r.atlas.answer(req); e != nil {
		return e, nil
	}
	// How many GMPs leave before the first is refused is a race.
	if err := r.withoutGRH[req.file]; err != nil && req.to.QP != 0 && req.to.GRH == (umad.GRH{}) {
		return nil, err
	}
	if _, recorded := r.exchanges[req]; recorded {
		return nil, fmt.Errorf("the request is %w as often as it is sent", ErrNotRecorded)
	}
	return nil, fmt.Errorf("the request is %w", ErrNotRecorded)
}

// announce replays an event that no request caused. It reports false for another
// node's request that no agent listens for yet.
func (r *Replay) announce(e *event) bool {
	class, method := e.data.Class(), e.data.Header().Method
	for _, c := range r.conns {
		if c.file != e.file || c.err != nil {
			continue
		}
		if e.err != nil {
			c.err = e.err
			c.ready.Broadcast()
			continue
		}
		for id, a := range c.agents {
			if a.Class == e.data.Header().ClassID && a.OUI == class.OUI() && slices.Contains(a.Methods, uint8(method)) {
				c.enqueue(umad.Packet{Agent: id, Addr: e.from, Data: e.data})
				return true
			}
		}
	}
	return e.err != nil
}
