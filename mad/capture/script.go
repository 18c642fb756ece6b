package capture

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

var errNoAnswer = fmt.Errorf("the answer is %w", ErrNotRecorded)

// A script is a capture, arranged for a replay.
type script struct {
	noFirmware bool
	blanker    blanker

	// exchanges holds, for each request, those not yet replayed, earliest first.
	exchanges map[request][]*exchange
	// events lists all that was received, in order.
	events []*event
	// outcomes holds those not yet replayed, earliest first. The last one stays.
	outcomes map[subject][]outcome
	// peak is the most requests that were ever unanswered: SMPs, then all others.
	peak [2]int
	// withoutGRH is how a file refused a GMP, if one with a GRH was then sent.
	withoutGRH map[string]error
	atlas      *atlas
}

// A request is what is left of one without its transaction id and its keys.
type request struct {
	file string
	to   umad.Address
	data string // without the zeros at its end
}

func (s *script) request(file string, to umad.Address, data []byte) request {
	const tidStart, tidEnd = 8, 16
	var buf [umad.MADSize]byte
	data = append(buf[:0], data...)
	s.blanker.blank(data)
	zero(data, tidStart, tidEnd)
	return request{file, to, string(bytes.TrimRight(data, "\x00"))}
}

// window returns the index of r in script.peak.
func (r request) window() int { return int(min(r.to.QP, 1)) }

// An exchange is a recorded request and what came of it: a refusal, an answer, or
// nothing if none was expected.
type exchange struct {
	request
	refusal error
	answer  *event

	sent       int64         // the time
	timeout    time.Duration // of all the kernel's tries
	eventsThen int           // how many came before it was sent
}

// An event is a reply, a timeout, another node's request or the failure of a file.
type event struct {
	index    int // in script.events, or unordered
	from     umad.Address
	data     mad.Message
	timedOut bool

	// file is set if no request of ours caused the event, and err for a failure.
	file string
	err  error

	// after is an event that must be replayed first; see [atlas.orderDiscoveries].
	after    *event
	replayed bool
}

// unordered is the index of an event that may be replayed at any time.
const unordered = -1

// A subject is a file of sysfs, a device or an agent, and what was done with it.
type subject struct {
	op   op
	name string
}

type outcome struct {
	note
	eventsThen int
}

// A loader makes a script.
type loader struct {
	*script
	files   map[uint32]string // by the number of the open file
	failed  map[uint32]error  // likewise
	all     []*exchange
	open    map[transaction]*exchange
	waiting [2]int  // counts open, like script.peak
	joining message // its first segments
	latest  int64   // the last time in the file
	ended   bool
}

type transaction struct {
	conn  uint32
	agent umad.AgentID
	tid   uint32
}

func (m *message) transaction() transaction { return transaction{m.conn, m.agent, shortTID(m.data)} }

func newLoader(start note) *loader {
	return &loader{
		script: &script{
			noFirmware: start.NoFirmware, blanker: newBlanker(start.Secrets),
			exchanges: make(map[request][]*exchange), outcomes: make(map[subject][]outcome), withoutGRH: make(map[string]error),
		},
		files: make(map[uint32]string), failed: make(map[uint32]error), open: make(map[transaction]*exchange),
	}
}

func (l *loader) addOutcome(n *note) {
	s := subject{n.Op, n.Name}
	l.outcomes[s] = append(l.outcomes[s], outcome{*n, len(l.events)})
}

func (l *loader) addEvent(e *event) *event {
	e.index = len(l.events)
	l.events = append(l.events, e)
	return e
}

func (l *loader) addMessage(m *message, refusal error) error {
	file, ok := l.files[m.conn]
	if !ok {
		return fmt.Errorf("a message is on file %d, which was never opened", m.conn)
	}
	l.latest = max(l.latest, m.time)
	isResponse := m.data.Header().Method.IsResponse()
	switch {
	case m.received && isResponse:
		l.addAnswer(m, false)
	case m.received:
		l.addEvent(&event{file: file, from: m.addr, data: m.data})
	case !isResponse:
		x := &exchange{
			request: l.request(file, m.addr, m.data), refusal: refusal,
			sent: m.time, timeout: m.timeout * time.Duration(m.retries+1), eventsThen: len(l.events),
		}
		l.all = append(l.all, x)
		if refusal == nil && x.timeout > 0 {
			l.take(m.transaction())
			l.open[m.transaction()] = x
			w := x.window()
			l.waiting[w]++
			l.peak[w] = max(l.peak[w], l.waiting[w])
		}
	}
	return nil
}

// take returns the exchange that waited for an answer, or nil.
func (l *loader) take(t transaction) *exchange {
	x := l.open[t]
	if x != nil {
		delete(l.open, t)
		l.waiting[x.window()]--
	}
	return x
}

func (l *loader) addAnswer(m *message, timedOut bool) {
	if x := l.take(m.transaction()); x != nil {
		// Hung firmware can answer long after the program has given up.
		late := time.Duration(m.time-x.sent) > 2*x.timeout+time.Second
		x.answer = l.addEvent(&event{from: m.addr, data: m.data, timedOut: timedOut || late})
	}
}

func (l *loader) addFailure(conn uint32, err error) {
	if file, ok := l.files[conn]; ok {
		l.failed[conn] = err
		l.addEvent(&event{file: file, err: err})
	}
}

// finish settles the requests that have no answer, and returns the script.
func (l *loader) finish() *script {
	for t, x := range l.open {
		x.refusal = l.failed[t.conn]
	}
	refusals := make(map[string]error)
	for _, x := range l.all {
		switch {
		case x.refusal != nil || x.answer != nil || x.timeout <= 0:
		case time.Duration(l.latest-x.sent) > x.timeout:
			x.answer = &event{index: unordered, timedOut: true} // the kernel dropped it in silence
		default:
			x.refusal = errNoAnswer
		}
		l.exchanges[x.request] = append(l.exchanges[x.request], x)

		switch {
		case x.to.QP == 0:
		case x.to.GRH == umad.GRH{} && errors.Is(x.refusal, syscall.EINVAL):
			refusals[x.file] = x.refusal
		case x.to.GRH != umad.GRH{} && x.refusal == nil:
			l.withoutGRH[x.file] = refusals[x.file]
		}
	}
	l.atlas = newAtlas(l.all)
	return l.script
}
