package mad

import (
	"encoding/binary"

	"github.com/go-infiniband/ib/internal/wire"
)

// A Header is the part that every MAD starts with.
type Header struct {
	BaseVersion  uint8
	ClassID      uint8 // 0x81 in a directed-route SMP
	ClassVersion uint8
	Method       Method
	// Status has the direction bit on top in a directed-route SMP.
	Status Status
	// ClassSpecific holds the hop pointer and the hop count in a directed-route SMP.
	ClassSpecific uint16
	TID           uint64
	AttrID        AttrID
	Modifier      uint32
}

// Encode writes h into the first [HeaderSize] bytes of b.
func (h *Header) Encode(b []byte) {
	_ = b[HeaderSize-1]
	b[0], b[1], b[2], b[3] = h.BaseVersion, h.ClassID, h.ClassVersion, byte(h.Method)
	binary.BigEndian.PutUint16(b[4:], uint16(h.Status))
	binary.BigEndian.PutUint16(b[6:], h.ClassSpecific)
	binary.BigEndian.PutUint64(b[wire.TIDOffset:], h.TID)
	binary.BigEndian.PutUint16(b[16:], uint16(h.AttrID))
	binary.BigEndian.PutUint32(b[20:], h.Modifier)
}

// Decode reads h from the first [HeaderSize] bytes of b.
func (h *Header) Decode(b []byte) {
	_ = b[HeaderSize-1]
	*h = Header{
		BaseVersion:   b[0],
		ClassID:       b[1],
		ClassVersion:  b[2],
		Method:        Method(b[3]),
		Status:        Status(binary.BigEndian.Uint16(b[4:])),
		ClassSpecific: binary.BigEndian.Uint16(b[6:]),
		TID:           binary.BigEndian.Uint64(b[wire.TIDOffset:]),
		AttrID:        AttrID(binary.BigEndian.Uint16(b[16:])),
		Modifier:      binary.BigEndian.Uint32(b[20:]),
	}
}
