package mad

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/enum"
)

// An MTU is the code for a largest packet payload.
//
//ib:text enum MTU
type MTU uint8

// The MTUs, named for their bytes.
const (
	MTU256 MTU = 1 + iota
	MTU512
	MTU1024
	MTU2048
	MTU4096
)

// Bytes returns the payload's length, or 0 if m is unknown.
func (m MTU) Bytes() int {
	if m < MTU256 || m > MTU4096 {
		return 0
	}
	return 128 << m
}

// String returns the number of bytes, or "unknown(N)".
func (m MTU) String() string { return enum.Name(m, "", "256", "512", "1024", "2048", "4096") }

// VLs is the code for a number of data virtual lanes.
//
//ib:text enum virtual lanes
type VLs uint8

// The codes, named for how many lanes they stand for.
const (
	VLs1 VLs = 1 + iota
	VLs2
	VLs4
	VLs8
	VLs15
)

// Count returns the number of lanes, or 0 if v is unknown.
func (v VLs) Count() int {
	if v < VLs1 || v > VLs15 {
		return 0
	}
	return min(1<<(v-1), 15)
}

// String returns a range such as "VL0-3", or "unknown(N)".
func (v VLs) String() string { return enum.Name(v, "", "VL0", "VL0-1", "VL0-3", "VL0-7", "VL0-14") }

// A FECMode is a kind of forward error correction.
type FECMode uint16

// The kinds of forward error correction.
const (
	FECNone FECMode = iota
	FECFireCode
	FECReedSolomon
	FECLowLatencyReedSolomon
	FECReedSolomon544
)

// String returns the mode's name, or "unknown(N)".
func (m FECMode) String() string {
	return enum.Name(m, "none", "FireCode", "RS", "LowLatencyRS", "RS544")
}

// CapabilityMask2 continues a port's capability mask.
//
//ib:text uint capability mask
type CapabilityMask2 uint16

// The capabilities of the second mask.
const (
	Cap2SetNodeDescription CapabilityMask2 = 1 << iota
	Cap2PortInfoExtended
	Cap2Virtualization
	Cap2SwitchPortStateTable
	Cap2LinkWidth2X
	Cap2LinkSpeedHDR
	Cap2MKeyProtectBitsExt
	Cap2EnhancedTrap128
	Cap2PartitionTop
	Cap2EnhancedQoSArbiter
	Cap2LinkSpeedNDR
	Cap2ExtendedSpeeds2
	Cap2LinkSpeedXDR
)

// Has reports whether m has every capability of c.
func (m CapabilityMask2) Has(c CapabilityMask2) bool { return m&c == c }

// String returns the mask in hexadecimal.
func (m CapabilityMask2) String() string { return fmt.Sprintf("0x%04x", uint16(m)) }
