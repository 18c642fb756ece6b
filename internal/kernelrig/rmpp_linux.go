package kernelrig

import (
	"encoding/binary"
	"sync"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// transfers is the sending side of RMPP, for the simulated agents. The rig loses
// no packet, so nothing is sent twice.
type transfers struct {
	mu    sync.Mutex
	byTID map[uint64]*transfer
}

type transfer struct {
	template frame // with the headers
	headers  int
	data     []byte
	sent     int
	segments int
}

// start sends the first segment of m, which is all that the first window allows.
func (ts *transfers) start(template frame, m mad.Message, send func(frame)) {
	headers := m.Class().DataOffset()
	t := &transfer{template: template, headers: headers, data: m[headers:]}
	room := umad.MADSize - headers
	t.segments = max(1, (len(t.data)+room-1)/room)

	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byTID == nil {
		ts.byTID = map[uint64]*transfer{}
	}
	ts.byTID[m.Header().TID] = t
	send(t.next())
}

// acknowledge takes the receiver's answer, and sends the window that it opens.
func (ts *transfers) acknowledge(f *frame, send func(frame)) {
	tid := mad.Message(f.data[:]).Header().TID
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byTID[tid]
	if t == nil {
		return
	}
	acked, window := int(binary.BigEndian.Uint32(f.data[wire.RMPPSegmentOffset:])), int(binary.BigEndian.Uint32(f.data[wire.RMPPLengthOffset:]))
	if f.data[wire.RMPPTypeOffset] != wire.RMPPAck || acked == t.segments {
		delete(ts.byTID, tid)
		return
	}
	for t.sent < min(window, t.segments) {
		send(t.next())
	}
}

// next returns the next segment. A payload length counts the class's own header
// once in each segment: the first gives the whole transfer's, the last its own.
func (t *transfer) next() frame {
	f, classHeader := t.template, t.headers-wire.RMPPEnd
	clear(f.data[t.headers:])
	n := copy(f.data[t.headers:], t.data[t.sent*(umad.MADSize-t.headers):])
	t.sent++

	flags, length := uint8(0), 0
	if t.sent == 1 {
		flags, length = flags|wire.RMPPFirst, len(t.data)+t.segments*classHeader
	}
	if t.sent == t.segments {
		flags, length = flags|wire.RMPPLast, n+classHeader
	}
	wire.MarkRMPP(f.data[:], flags, t.sent, length)
	return f
}
