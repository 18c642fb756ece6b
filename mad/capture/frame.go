package capture

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// The RMPP header.
const (
	rmppStart   = 24
	rmppFlags   = 26
	rmppSegment = 28
	rmppLength  = 32
	rmppEnd     = 36

	rmppActive = 1 << 0
	rmppFirst  = 1 << 1
	rmppLast   = 1 << 2
)

// A frame is a MAD inside the headers that it has on a link, and those of ERF.
const (
	erfSize    = 16
	madStart   = erfSize + 8 + 12 + 8 // after the LRH, BTH and DETH
	crcSize    = 6
	frameSize  = madStart + umad.MADSize + crcSize
	frameStart = 20 // in the body of a packet block
)

// An envelope is all of a message but its data. It goes with the first frame.
type envelope struct {
	conn     uint32
	received bool
	agent    umad.AgentID
	addr     umad.Address
	timeout  time.Duration
	retries  uint32
	size     uint32                    // of the message
	rmpp     [rmppEnd - rmppStart]byte // as it was before the message was split
}

const envelopeSize = 76

func (e *envelope) appendTo(b []byte) []byte {
	a, direction := &e.addr, byte(0)
	if e.received {
		direction = 1
	}
	for _, n := range [...]uint32{e.conn, uint32(e.agent), e.size, e.retries, a.QP, a.QKey, a.GRH.FlowLabel} {
		b = le.AppendUint32(b, n)
	}
	b = le.AppendUint64(b, uint64(e.timeout))
	b = le.AppendUint16(le.AppendUint16(b, uint16(a.LID)), a.PKeyIndex)
	b = append(b, direction, a.SL, a.PathBits, a.GRH.GIDIndex, a.GRH.HopLimit, a.GRH.TrafficClass, 0, 0)
	return append(append(b, a.GRH.GID[:]...), e.rmpp[:]...)
}

func parseEnvelope(b []byte) (envelope, error) {
	if len(b) != envelopeSize {
		return envelope{}, errors.New("a message lacks its envelope")
	}
	return envelope{
		conn: le.Uint32(b), agent: umad.AgentID(le.Uint32(b[4:])), size: le.Uint32(b[8:]), retries: le.Uint32(b[12:]),
		timeout: time.Duration(le.Uint64(b[28:])), received: b[40] == 1, rmpp: [12]byte(b[64:]),
		addr: umad.Address{
			QP: le.Uint32(b[16:]), QKey: le.Uint32(b[20:]), LID: umad.LID(le.Uint16(b[36:])), PKeyIndex: le.Uint16(b[38:]),
			SL: b[41], PathBits: b[42],
			GRH: umad.GRH{FlowLabel: le.Uint32(b[24:]), GIDIndex: b[43], HopLimit: b[44], TrafficClass: b[45], GID: umad.GID(b[48:64])},
		},
	}, nil
}

// segmentHeader returns how many bytes each segment of m repeats.
func segmentHeader(m mad.Message) int { return max(m.Class().DataOffset(), rmppEnd) }

// appendMessage appends a packet block for each MAD that m took on the link.
func appendMessage(b []byte, iface uint32, at time.Time, e envelope, m mad.Message) []byte {
	var stored [envelopeSize]byte
	var segment [umad.MADSize]byte
	e.size = uint32(len(m))
	copy(segment[:], m)
	copy(e.rmpp[:], segment[rmppStart:])
	first := e.appendTo(stored[:0])
	if len(m) <= umad.MADSize {
		return appendFrame(b, iface, at, &e, &segment, first)
	}

	header := segmentHeader(m)
	data, room, overhead := m[header:], umad.MADSize-header, header-rmppEnd
	count := (len(data) + room - 1) / room
	for i := range count {
		clear(segment[header:])
		flags, length := byte(rmppActive), 0
		size := copy(segment[header:], data[i*room:])
		switch i {
		case 0:
			flags, length = flags|rmppFirst, len(data)+count*overhead
		case count - 1:
			flags, length = flags|rmppLast, size+overhead
		}
		segment[rmppFlags] = segment[rmppFlags]&^7 | flags
		binary.BigEndian.PutUint32(segment[rmppSegment:], uint32(i+1))
		binary.BigEndian.PutUint32(segment[rmppLength:], uint32(length))
		b = appendFrame(b, iface, at, &e, &segment, first)
		first = nil
	}
	return b
}

// appendFrame appends one packet block. The kernel does not show a MAD's link
// headers, so they are made up from its address. The local LID is given as 0.
func appendFrame(b []byte, iface uint32, at time.Time, e *envelope, m *[umad.MADSize]byte, stored []byte) []byte {
	const (
		erfInfiniBand, erfVariable = 21, 4
		nextIsBTH, sendOnly        = 2, 0x64
		inbound, outbound          = 1, 2
	)
	be := binary.BigEndian
	dlid, slid, side, direction := e.addr.LID, umad.LID(0), byte(0), byte(outbound)
	if m[1] == classDirected {
		slid = umad.PermissiveLID
	}
	lane, localQP, qkey := byte(0), uint32(1), uint32(0x80010000)
	if mad.Message(m[:]).Class().ID() == classSubn {
		lane, localQP, qkey = 15, 0, 0
	}
	toQP, fromQP := e.addr.QP, localQP
	if e.received {
		dlid, slid, toQP, fromQP, side, direction = slid, dlid, fromQP, toQP, 1, inbound
	}

	start, nanos := len(b), uint64(at.UnixNano())
	b = beginBlock(b, blockPacket)
	for _, n := range [...]uint32{iface, uint32(nanos >> 32), uint32(nanos), frameSize, frameSize} {
		b = le.AppendUint32(b, n)
	}
	b = le.AppendUint64(b, uint64(at.Unix())<<32|uint64(at.Nanosecond())<<32/1e9)
	b = be.AppendUint16(append(b, erfInfiniBand, erfVariable|side), frameSize)
	b = be.AppendUint32(b, frameSize-erfSize)

	b = be.AppendUint16(append(b, lane<<4, e.addr.SL<<4|nextIsBTH), uint16(dlid))
	b = be.AppendUint16(be.AppendUint16(b, (frameSize-erfSize)/4), uint16(slid))
	b = be.AppendUint16(append(b, sendOnly, 0), uint16(umad.DefaultPKey))
	b = be.AppendUint32(be.AppendUint32(b, toQP), 0)
	b = be.AppendUint32(be.AppendUint32(b, qkey), fromQP)
	b = pad(append(append(b, m[:]...), make([]byte, crcSize)...), frameSize)

	b = appendOption(b, optionFlags, []byte{direction, 0, 0, 0})
	if stored != nil {
		b = appendOption(b, optionEnvelope, stored)
	}
	return endBlock(appendOption(b, 0, nil), start)
}

// A message is one that has been read from a capture.
type message struct {
	envelope
	time int64
	data mad.Message
}

// join adds the frame in a packet block to m, and reports whether m is then
// whole. The zero message takes a first frame.
func (m *message) join(body []byte) (whole bool, err error) {
	const optionsStart = (frameStart + frameSize + 3) &^ 3
	if len(body) < optionsStart || le.Uint32(body[12:]) != frameSize {
		return false, errors.New("a packet is no MAD")
	}
	segment := body[frameStart+madStart:][:umad.MADSize]
	stored := findOption(body[optionsStart:], optionEnvelope)
	switch {
	case m.data == nil:
		m.envelope, err = parseEnvelope(stored)
		if err != nil {
			return false, err
		}
		m.time = int64(le.Uint32(body[4:]))<<32 | int64(le.Uint32(body[8:]))
		m.data = append(m.data, segment...)
		copy(m.data[rmppStart:], m.rmpp[:])
	case stored != nil:
		return false, errors.New("a message lacks its last segments")
	default:
		m.data = append(m.data, segment[segmentHeader(m.data):]...)
	}
	if uint64(len(m.data)) < uint64(m.size) {
		return false, nil
	}
	m.data = m.data[:m.size]
	return true, nil
}
