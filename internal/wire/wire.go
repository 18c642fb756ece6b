// Package wire says where the fields of a MAD's headers lie, and what a class
// number implies. It is for code that handles MADs without decoding them.
package wire

import "encoding/binary"

// The common header. Offsets are in bytes from the start of a MAD.
const (
	ClassOffset    = 1
	VersionOffset  = 2
	MethodOffset   = 3
	StatusOffset   = 4
	TIDOffset      = 8
	AttrOffset     = 16
	ModifierOffset = 20

	BaseVersion       = 1
	ResponseBit       = 0x80 // of the method
	MethodTrapRepress = 0x07 // a response that lacks that bit
)

// An SMP. All but the key and the data belong to a direct route.
const (
	HopPtrOffset     = 6
	HopCountOffset   = 7
	MKeyOffset       = 24
	DrSLIDOffset     = 32
	DrDLIDOffset     = 34
	SMPDataOffset    = 64
	SMPDataSize      = 64
	PathOffset       = 128 // of hop 0, which is not used
	ReturnPathOffset = 192

	DirectionBit = 0x8000 // of the status: the SMP is on its way back
)

// The RMPP header.
const (
	RMPPVersionOffset = 24
	RMPPTypeOffset    = 25
	RMPPFlagsOffset   = 26
	RMPPSegmentOffset = 28
	RMPPLengthOffset  = 32 // in an acknowledgement, the last segment of the window
	RMPPEnd           = 36 // also the least that the kernel sends

	RMPPVersion = 1

	RMPPData = 1 // types
	RMPPAck  = 2

	RMPPActive = 1 << 0 // flags
	RMPPFirst  = 1 << 1
	RMPPLast   = 1 << 2
)

// What follows the RMPP header.
const (
	OUIOffset          = 36 // a reserved byte, then the OUI
	SAKeyOffset        = 36
	SARecordSizeOffset = 44
	SAMaskOffset       = 48
)

// The class numbers that select a header format.
const (
	ClassSubn     = 0x01
	ClassSA       = 0x03
	ClassPerf     = 0x04
	ClassBM       = 0x05
	ClassDevMgt   = 0x06
	ClassMlx      = 0x0a
	ClassDevAdm   = 0x10
	ClassBIS      = 0x12
	ClassCC       = 0x21
	ClassDirected = 0x81
)

// GSIQKey is the Q_Key of queue pair 1.
const GSIQKey = 0x80010000

// IsSMP reports whether a class is subnet management, however it is routed.
func IsSMP(class uint8) bool { return class == ClassSubn || class == ClassDirected }

// QP returns the queue pair that carries a class.
func QP(class uint8) uint32 {
	if IsSMP(class) {
		return 0
	}
	return 1
}

// HasOUI reports whether the MADs of a class name their vendor.
func HasOUI(class uint8) bool { return class >= 0x30 && class <= 0x4f }

// HasRMPP reports whether the MADs of a class have an RMPP header.
func HasRMPP(class uint8) bool {
	return class == ClassSA || class == ClassDevMgt || class == ClassDevAdm || class == ClassBIS || HasOUI(class)
}

// IsRMPP reports whether m is marked as part of an RMPP transfer.
func IsRMPP(m []byte) bool {
	return len(m) >= RMPPEnd && HasRMPP(m[ClassOffset]) && m[RMPPFlagsOffset]&RMPPActive != 0
}

// IsResponse reports whether the kernel takes m, which has a whole header, for a
// response. Baseboard management marks one in the modifier.
func IsResponse(m []byte) bool {
	method := m[MethodOffset]
	return method&ResponseBit != 0 || method == MethodTrapRepress || m[ClassOffset] == ClassBM && m[ModifierOffset+3]&1 != 0
}

// MarkRMPP makes m a data segment of an RMPP transfer, with the given flags
// beside [RMPPActive].
func MarkRMPP(m []byte, flags uint8, segment, length int) {
	m[RMPPVersionOffset], m[RMPPTypeOffset], m[RMPPFlagsOffset] = RMPPVersion, RMPPData, RMPPActive|flags
	binary.BigEndian.PutUint32(m[RMPPSegmentOffset:], uint32(segment))
	binary.BigEndian.PutUint32(m[RMPPLengthOffset:], uint32(length))
}
