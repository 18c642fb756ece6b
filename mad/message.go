package mad

import (
	"encoding/binary"
	"fmt"

	"github.com/go-infiniband/ib/internal/wire"
)

// A Message is a MAD as it travels, or a whole RMPP transfer: one set of
// headers, then all the data. Its methods accept a Message of any length, and
// read what is missing as zeros.
//
//ib:format summary String
type Message []byte

// uint returns the big-endian number of n bytes at offset off.
func (m Message) uint(off, n int) uint64 {
	if off+n > len(m) {
		return 0
	}
	var v uint64
	for _, b := range m[off : off+n] {
		v = v<<8 | uint64(b)
	}
	return v
}

// Header returns the common header.
func (m Message) Header() Header {
	var h Header
	if len(m) >= HeaderSize {
		h.Decode(m)
	}
	return h
}

// Class returns the class of m, without the mark of [Class.WithRMPP], which
// does not travel.
func (m Message) Class() Class {
	c := NewClass(uint8(m.uint(wire.ClassOffset, 1)), uint8(m.uint(wire.VersionOffset, 1)))
	if c.hasOUI() {
		return VendorClass(c.ID(), c.Version(), uint32(m.uint(wire.OUIOffset+1, 3)))
	}
	return c
}

// Key returns the key in the class's header, or zero if the class has none.
func (m Message) Key() Key {
	if off := m.Class().keyOffset(); off != 0 {
		return Key(m.uint(off, 8))
	}
	return 0
}

// Data returns what follows the class's headers, without copying it.
func (m Message) Data() []byte { return m.data(m.Class(), 0) }

// data is like Data for an attribute with the given Spec.Offset.
func (m Message) data(c Class, offset int) []byte {
	if offset == 0 {
		offset = c.DataOffset()
	}
	b := m[min(offset, len(m)):]
	if c.isSMP() {
		return b[:min(wire.SMPDataSize, len(b))]
	}
	return b
}

// RMPPVersion returns the version in the RMPP header of a class that has one.
// It is 1 in a transfer that the kernel put together.
func (m Message) RMPPVersion() uint8 { return uint8(m.uint(wire.RMPPVersionOffset, 1)) }

// ComponentMask returns the fields that a request of [ClassSA] matches on.
func (m Message) ComponentMask() uint64 { return m.uint(wire.SAMaskOffset, 8) }

// RecordSize returns the distance in bytes between the records in a message of
// [ClassSA].
func (m Message) RecordSize() int { return 8 * int(m.uint(wire.SARecordSizeOffset, 2)) }

// String describes m by its header. It shows no key and no data.
func (m Message) String() string {
	h := m.Header()
	return fmt.Sprintf("%v%v(%#04x, %#x), %d bytes", m.Class(), h.Method, uint16(h.AttrID), h.Modifier, len(m))
}

// setRecordSize gives the distance between SA records, in whole 8-byte words.
func (m Message) setRecordSize(size int) {
	binary.BigEndian.PutUint16(m[wire.SARecordSizeOffset:], uint16((size+7)/8))
}
