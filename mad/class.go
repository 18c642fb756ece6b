package mad

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/wire"
)

// A Class is a management class: its number, its version and, for the vendor
// classes that have one, the vendor's OUI. The zero Class is invalid.
type Class uint64

const (
	versionShift = 8
	ouiShift     = 16
	rmppFlag     = 1 << 40
	wideOUIFlag  = 1 << 41 // VendorClass was given more than 24 bits
)

// The classes that this module speaks.
const (
	// ClassSubn is subnet management. The address of a request decides whether
	// it travels as a LID-routed or a directed-route SMP.
	ClassSubn Class = wire.ClassSubn | 1<<versionShift
	// ClassSA is subnet administration.
	ClassSA Class = wire.ClassSA | 2<<versionShift | rmppFlag
	// ClassPerf is performance management.
	ClassPerf Class = wire.ClassPerf | 1<<versionShift
	// ClassCC is congestion control.
	ClassCC Class = wire.ClassCC | 2<<versionShift
)

// NewClass returns the class with the given number and version. For numbers
// 0x30 to 0x4f use [VendorClass].
func NewClass(id, version uint8) Class {
	if id == wire.ClassDirected {
		id = wire.ClassSubn
	}
	c := Class(id) | Class(version)<<versionShift
	if wire.HasRMPP(id) && !wire.HasOUI(id) {
		c |= rmppFlag
	}
	return c
}

// VendorClass returns a vendor's class with a number from 0x30 to 0x4f, whose
// MADs carry the vendor's 24-bit OUI. With a larger OUI the class is invalid, and
// using it is an [ErrBadRequest].
func VendorClass(id, version uint8, oui uint32) Class {
	if oui > 0xffffff {
		return NewClass(id, version) | wideOUIFlag
	}
	return NewClass(id, version) | Class(oui)<<ouiShift
}

// WithRMPP returns c for a vendor class whose messages may be longer than one
// MAD. Both ends must agree. Only the numbers 0x30 to 0x4f allow it; the
// standard classes that have RMPP have it already.
func (c Class) WithRMPP() Class { return c | rmppFlag }

// ID returns the class number.
func (c Class) ID() uint8 { return uint8(c) }

// Version returns the class version.
func (c Class) Version() uint8 { return uint8(c >> versionShift) }

// OUI returns the vendor's OUI, or zero.
func (c Class) OUI() uint32 { return uint32(c>>ouiShift) & 0xffffff }

// HasRMPP reports whether the messages of c may be longer than one MAD.
func (c Class) HasRMPP() bool { return c&rmppFlag != 0 }

func (c Class) isSMP() bool  { return c.ID() == wire.ClassSubn }
func (c Class) hasOUI() bool { return wire.HasOUI(c.ID()) }

// check refuses a class that the kernel would refuse without saying why, or
// whose OUI would not travel.
func (c Class) check() error {
	switch id := c.ID(); {
	case c&wideOUIFlag != 0:
		return badRequest("the OUI of class %#02x has more than 24 bits", id)
	case c.hasOUI() && c.OUI() == 0:
		return badRequest("class %#02x needs a vendor's OUI: use VendorClass", id)
	case !c.hasOUI() && c.OUI() != 0:
		return badRequest("class %#02x has no room for an OUI: only 0x30 to 0x4f have", id)
	case !c.hasOUI() && c.HasRMPP() && !NewClass(id, 0).HasRMPP():
		return badRequest("class %#02x cannot have RMPP: of the vendor classes, only 0x30 to 0x4f can", id)
	}
	return nil
}

// DataOffset returns where the attribute starts in a MAD of this class.
func (c Class) DataOffset() int {
	switch c.ID() {
	case wire.ClassSubn, wire.ClassPerf, wire.ClassBM, wire.ClassDevMgt, wire.ClassDevAdm, wire.ClassBIS, wire.ClassCC:
		return 64
	case wire.ClassSA:
		return 56
	}
	if c.hasOUI() {
		return 40
	}
	return HeaderSize
}

// keyOffset returns where the class's key lies in a MAD, or 0 if it has none.
func (c Class) keyOffset() int {
	switch c.ID() {
	case wire.ClassSubn, wire.ClassPerf, wire.ClassBM, wire.ClassMlx, wire.ClassCC:
		return HeaderSize
	case wire.ClassSA:
		return wire.SAKeyOffset
	}
	return 0
}

// String returns the name that the specification puts before a method, such as
// "Subn" or "Perf".
func (c Class) String() string {
	switch c.ID() {
	case wire.ClassSubn:
		return "Subn"
	case wire.ClassSA:
		return "SubnAdm"
	case wire.ClassPerf:
		return "Perf"
	case wire.ClassCC:
		return "CC"
	}
	return fmt.Sprintf("Class(0x%02x)", c.ID())
}
