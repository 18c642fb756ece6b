// Package samask knows which bits of an SA record each bit of a component mask
// selects. The client and the simulated SA share it.
package samask

import (
	"slices"

	"github.com/go-infiniband/ib/mad"
)

// Components lists the widths of a record's components in bits. They follow one
// another from the start of the record, and component i has mask bit i. A
// negative width is a reserved stretch, which takes a mask bit all the same.
type Components []int

// The attribute ids of the records.
const (
	Node       mad.AttrID = 0x11
	PortInfo   mad.AttrID = 0x12
	SLToVL     mad.AttrID = 0x13
	SwitchInfo mad.AttrID = 0x14
	LFT        mad.AttrID = 0x15
	MFT        mad.AttrID = 0x17
	SMInfo     mad.AttrID = 0x18
	Link       mad.AttrID = 0x20
	GUIDInfo   mad.AttrID = 0x30
	Service    mad.AttrID = 0x31
	PKey       mad.AttrID = 0x33
	Path       mad.AttrID = 0x35
	VLArb      mad.AttrID = 0x36
	MCMember   mad.AttrID = 0x38
	InformInfo mad.AttrID = 0xf3
)

// Mask bits of the components that are not simply compared for equality. The
// selector of an MTU, a rate or a lifetime has the bit below its value's.
const (
	LID = 1 << 0 // in every record that starts with one

	PortCapabilities  = 1 << 7
	PortCapabilities2 = 1 << 53

	LinkToLID = 1 << 3

	PathDGID     = 1 << 2
	PathSGID     = 1 << 3
	PathDLID     = 1 << 4
	PathSLID     = 1 << 5
	PathNumbPath = 1 << 12
	PathPKey     = 1 << 13
	PathMTU      = 1 << 17
	PathRate     = 1 << 19
	PathLifeTime = 1 << 21

	MemberPortGID   = 1 << 1
	MemberQKey      = 1 << 2
	MemberMTU       = 1 << 5
	MemberTClass    = 1 << 6
	MemberPKey      = 1 << 7
	MemberRate      = 1 << 9
	MemberLifeTime  = 1 << 11
	MemberSL        = 1 << 12
	MemberFlowLabel = 1 << 13
	MemberJoinState = 1 << 16
)

// Attribute modifiers of a PortInfoRecord query, which ask for the ports that
// have at least the given capabilities rather than exactly those.
const (
	SubsetCapabilities  = 1 << 31
	SubsetCapabilities2 = 1 << 30
)

// Of returns the components of the record with the given id.
func Of(id mad.AttrID) Components {
	switch id {
	case Node:
		return Components{16, -16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512}
	case PortInfo:
		return Components{
			16, 8, 8,
			64, 64, 16, 16, 32, 16, 16, 8, 8, 8, 8, // M_Key to LinkWidthActive
			4, 4, 4, 4, 2, -3, 3, 4, 4, // LinkSpeedSupported to LinkSpeedEnabled
			4, 4, 4, 4, 8, 8, 8, 4, 4, 3, 5, // NeighborMTU to HOQLife
			4, 1, 1, 1, 1, 16, 16, 16, 8, 1, -2, 5, // OperationalVLs to SubnetTimeOut
			-3, 5, 4, 4, 16, -8, 24, 16, 4, 4, -3, 5, // RespTimeValue to LinkSpeedExtEnabled
		}
	case SLToVL, VLArb:
		return Components{16, 8, 8}
	case SwitchInfo:
		return Components{16}
	case LFT:
		return Components{16, 16}
	case MFT:
		return Components{16, 4, -3, 9}
	case SMInfo:
		return Components{16, -16, 64, 64, 32, 4, 4}
	case Link:
		return Components{16, 8, 8, 16}
	case GUIDInfo:
		return slices.Concat(Components{16, 8, -8, -32}, array(8, 64))
	case Service:
		return slices.Concat(Components{64, 128, 16, -16, 32, 128, 512},
			array(16, 8), array(8, 16), array(4, 32), array(2, 64))
	case PKey:
		return Components{16, 16, 8}
	case Path:
		return Components{8, 56, 128, 128, 16, 16, 1, -3, 20, 8, 8, 1, 7, 16, 12, 4, 2, 6, 2, 6, 2, 6}
	case MCMember:
		return Components{128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 8}
	case InformInfo:
		return Components{128, 16, -48, 128, 16, 16, -16, 8, 8, 16, 16, 24, -3, 5, -8, 24}
	}
	return nil
}

func array(count, width int) Components { return slices.Repeat(Components{width}, count) }

// Selected returns the mask bits of the values that have a selector.
func Selected(id mad.AttrID) uint64 {
	switch id {
	case Path:
		return PathMTU | PathRate | PathLifeTime
	case MCMember:
		return MemberMTU | MemberRate | MemberLifeTime
	}
	return 0
}

// Offset returns the bit of the record at which component i starts.
func (c Components) Offset(i int) int {
	offset := 0
	for _, width := range c[:i] {
		offset += max(width, -width)
	}
	return offset
}

// At returns the number of the component that holds the given bit of the
// record, or -1 if a query cannot name that bit.
func (c Components) At(bit int) int {
	for i, width := range c {
		bit -= max(width, -width)
		if bit < 0 {
			if width < 0 {
				break
			}
			return i
		}
	}
	return -1
}

// Bits returns a record of size bytes in which the bits of the components in
// mask are set.
func (c Components) Bits(mask uint64, size int) []byte {
	b := make([]byte, size)
	for i, width := range c {
		if mask&(1<<i) == 0 {
			continue
		}
		for bit := c.Offset(i); width > 0; bit, width = bit+1, width-1 {
			b[bit/8] |= 0x80 >> (bit % 8)
		}
	}
	return b
}

// Equal reports whether two records agree in the bits that [Components.Bits] gave.
func Equal(a, b, bits []byte) bool {
	for i, compared := range bits {
		if (a[i]^b[i])&compared != 0 {
			return false
		}
	}
	return true
}
