package mlx

import (
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// ExtendedGeneralInfo is [GeneralInfo] with the capabilities of [Class], which
// follow it in the same reply.
//
//mad:attribute class=Class id=0x0017 size=132 offset=32 name=GeneralInfo
type ExtendedGeneralInfo struct {
	GeneralInfo `mad:"0,1024"`
	// Registers is whether a Get of [Class] reads registers.
	Registers bool `mad:"1035,1"`
}

// The modifiers that choose a part of the vendor's general information by SMP.
const (
	SMPHardwareModifier     = 0 // for [SMPHardwareInfo]
	SMPFirmwareModifier     = 1 // for [SMPFirmwareInfo]
	SMPCapabilitiesModifier = 4 // for [SMPCapabilities]
)

// SMPHardwareInfo describes a device's hardware, with [SMPHardwareModifier].
//
//mad:attribute class=mad.ClassSubn id=0xff17 size=64
type SMPHardwareInfo struct {
	reg.Hardware `mad:"0,256"`
}

// SMPFirmwareInfo describes a device's firmware, with [SMPFirmwareModifier].
//
//mad:attribute class=mad.ClassSubn id=0xff17 size=64
type SMPFirmwareInfo struct {
	reg.Firmware `mad:"0,512"`
}

// SMPCapabilities says which vendor's SMPs a device answers, with
// [SMPCapabilitiesModifier].
//
//mad:attribute class=mad.ClassSubn id=0xff17 size=64
type SMPCapabilities struct {
	// Registers is whether an SMP reads registers.
	Registers bool `mad:"21,1"`
	// AdaptiveRouting is whether the device has [ARInfo], and AdaptiveRouting1
	// whether it has revision 1 of it.
	AdaptiveRouting1 bool `mad:"29,1"`
	AdaptiveRouting  bool `mad:"30,1"`
	// PrivateLFT is whether the device has [PrivateLFTInfo].
	PrivateLFT bool `mad:"31,1"`
}

// ARInfo says whether a switch routes adaptively, and so may not send a packet
// where its linear forwarding table says.
//
//mad:attribute class=mad.ClassSubn id=0xff20 size=64
type ARInfo struct {
	// BySL is whether Enabled holds only for the service levels in SLs.
	BySL    bool   `mad:"3,1"`
	Enabled bool   `mad:"31,1"`
	SLs     uint16 `mad:"64,16"`
}

// PrivateLFTInfo says whether a switch has several forwarding tables, of which
// the standard attribute shows one.
//
//mad:attribute class=mad.ClassSubn id=0xff10 size=64
type PrivateLFTInfo struct {
	// ActiveMode is zero while private tables are off.
	ActiveMode uint8 `mad:"24,8"`
}

var _ mad.Attribute = (*ARInfo)(nil)
