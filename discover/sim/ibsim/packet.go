package ibsim

import (
	"github.com/go-infiniband/ib/umad"
)

const (
	packetSize = 32 + umad.MADSize
	batchSize  = 64
	// statusDropped is Linux's ETIMEDOUT.
	statusDropped = 110
	// maxMessage bounds an RMPP message, well above a 48,000-node table.
	maxMessage = 256 << 20
)

// A packet is one datagram on a data socket.
type packet [packetSize]byte

func (p *packet) destLID() umad.LID   { return umad.LID(be.Uint16(p[0:])) }
func (p *packet) sourceLID() umad.LID { return umad.LID(be.Uint16(p[4:])) }
func (p *packet) destQP() uint32      { return be.Uint32(p[8:]) }
func (p *packet) sourceQP() uint32    { return be.Uint32(p[12:]) }
func (p *packet) dropped() bool       { return be.Uint32(p[16:]) != 0 }
func (p *packet) mad() []byte         { return p[32:] }

// length returns how many bytes of the MAD count. With the extension it can
// exceed one MAD, and the following packets then hold the rest.
func (p *packet) length() uint64 { return be.Uint64(p[24:]) }

func (p *packet) setDropped()     { be.PutUint32(p[16:], statusDropped) }
func (p *packet) setLength(n int) { be.PutUint64(p[24:], uint64(n)) }

// fill overwrites the whole packet with as much of message as fits.
func (p *packet) fill(to, from umad.Address, message []byte) {
	clear(p[:32])
	be.PutUint16(p[0:], uint16(to.LID))
	be.PutUint16(p[4:], uint16(from.LID))
	be.PutUint32(p[8:], to.QP)
	be.PutUint32(p[12:], from.QP)
	n := copy(p.mad(), message)
	clear(p.mad()[n:])
	p.setLength(n)
}

// writeRest sends what follows the first MAD of a long message.
func writeRest(out *batch, message []byte) error {
	for rest := message[umad.MADSize:]; len(rest) > 0; {
		n := 0
		for ; n < batchSize && len(rest) > 0; n++ {
			out.packets[n].fill(umad.Address{}, umad.Address{}, rest)
			rest = rest[min(len(rest), umad.MADSize):]
		}
		if _, err := out.write(n); err != nil {
			return err
		}
	}
	return nil
}

// An assembler finds the messages in a stream of packets.
type assembler struct {
	extended bool
	first    packet
	message  []byte
	missing  int
}

// add returns the first packet of a message that p completes, or nil. If the
// message is longer than one MAD, it returns the whole of it too.
func (a *assembler) add(p *packet) (first *packet, long []byte) {
	if a.missing == 0 {
		length := p.length()
		if !a.extended || length <= umad.MADSize || length > maxMessage {
			return p, nil
		}
		a.first, a.missing = *p, int(length)
	}
	part := p.mad()[:min(a.missing, umad.MADSize)]
	a.message = append(a.message, part...)
	a.missing -= len(part)
	if a.missing > 0 {
		return nil, nil
	}
	long, a.message = a.message, nil
	return &a.first, long
}
