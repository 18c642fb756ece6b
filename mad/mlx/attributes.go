package mlx

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
)

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen

// Class is the vendor's management class: id 0x0a, version 1. Its attributes
// start after eight reserved bytes.
const Class mad.Class = 0x0a | 1<<8

// GeneralInfo describes a device's hardware and firmware.
//
//mad:attribute class=Class id=0x0017 size=128 offset=32
type GeneralInfo struct {
	HardwareRevision uint16 `mad:"0,16"`
	DeviceID         uint16 `mad:"16,16"`
	// Uptime counts seconds.
	Uptime uint32 `mad:"224,32"`

	// ShortFirmware and LongFirmware are the two forms of a version, of which
	// [GeneralInfo.Firmware] picks the valid one.
	ShortFirmware [3]uint8  `mad:"264,8,3"`
	LongFirmware  [3]uint32 `mad:"544,32,3"`
	// LongSoftware is valid beside LongFirmware; see [GeneralInfo.Software].
	LongSoftware [3]uint8 `mad:"776,8,3"`

	BuildID uint32 `mad:"288,32"`
	// The time of the firmware's build has one decimal digit in every four
	// bits: 0x2024 is the year 2024, and Hour 0x1830 is half past six.
	Month uint8  `mad:"320,8"`
	Day   uint8  `mad:"328,8"`
	Year  uint16 `mad:"336,16"`
	Hour  uint16 `mad:"368,16"`

	PSID       PSID   `mad:"384,128"`
	INIVersion uint32 `mad:"512,32"`
}

// A PSID names the board and its firmware's configuration, such as
// "MT_0000000008".
//
//ib:text escaped PSID
type PSID [16]byte

// String returns the text before the first NUL. It is safe to print: each byte
// that is not part of a visible character or a space is written as \xNN.
func (p PSID) String() string {
	before, _, _ := bytes.Cut(p[:], []byte{0})
	return text.Escape(string(before))
}

// A Version is that of a firmware or software release.
type Version struct{ Major, Minor, SubMinor uint32 }

// String returns a form such as "28.39.1002".
func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.SubMinor) }

// UnmarshalText accepts the form of [Version.String].
func (v *Version) UnmarshalText(s []byte) error {
	var in Version
	_, err := fmt.Sscanf(string(s), "%d.%d.%d", &in.Major, &in.Minor, &in.SubMinor)
	if err != nil || in.String() != string(s) {
		return fmt.Errorf("invalid version %q: want a form such as 28.39.1002", s)
	}
	*v = in
	return nil
}

func version[T uint8 | uint32](parts [3]T) Version {
	return Version{uint32(parts[0]), uint32(parts[1]), uint32(parts[2])}
}

// Firmware returns the firmware's version.
func (g *GeneralInfo) Firmware() Version {
	if g.isLong() {
		return version(g.LongFirmware)
	}
	return version(g.ShortFirmware)
}

// Software returns the version of the software that manages the device, which
// is zero on most.
func (g *GeneralInfo) Software() Version {
	if g.isLong() {
		return version(g.LongSoftware)
	}
	word := g.LongFirmware[0] // the older layout has it here
	return version([3]uint8{uint8(word >> 16), uint8(word >> 8), uint8(word)})
}

// isLong reports whether g has the newer layout. No firmware has version zero,
// which tells for the devices that are too recent to be listed.
func (g *GeneralInfo) isLong() bool {
	return g.ShortFirmware == [3]uint8{} || slices.ContainsFunc(longDevices[:], func(ids [2]uint16) bool {
		return ids[0] <= g.DeviceID && g.DeviceID <= ids[1]
	})
}

// longDevices holds the ranges of device ids known to have the newer layout.
var longDevices = [...][2]uint16{
	// InfiniScale IV to Quantum.
	{0x01b3, 0x01b3}, {0x0245, 0x0245}, {0xc738, 0xc73b}, {0xcb20, 0xcb20}, {0xcf08, 0xcf08}, {0xd2f0, 0xd2f0},
	// ConnectX-3 to ConnectX-6, and BlueField.
	{0x1003, 0x101b}, {0xa2d2, 0xa2d2},
	// The same under Bull's ids.
	{0x1b02, 0x1b02}, {0x1b33, 0x1b33}, {0x1b40, 0x1b41}, {0x1b50, 0x1b50}, {0x1b60, 0x1b61}, {0x1b73, 0x1b73},
	{0x1b83, 0x1b83}, {0x1b93, 0x1b94}, {0x1ba0, 0x1ba0}, {0x1bb4, 0x1bb5}, {0x1bc4, 0x1bc6}, {0x1bd0, 0x1bd5},
	{0x1bf0, 0x1bf0},
}

// ConfigSpaceAccess reads or writes words of a device's configuration space.
// Its modifier is that of [ConfigSpaceModifier].
//
//mad:attribute class=Class id=0x0050 size=216 offset=32
type ConfigSpaceAccess struct {
	Records [18]Record `mad:"0,96,18"`
}

const recordsPerMAD = len(ConfigSpaceAccess{}.Records)

// A Record is one word of configuration space. Only the bits in Mask count.
//
//mad:layout size=12
type Record struct {
	Address uint32 `mad:"0,32"`
	Data    uint32 `mad:"32,32"`
	Mask    uint32 `mad:"64,32"`
}

// ConfigSpaceModifier returns the modifier of a [ConfigSpaceAccess] whose first
// n records count. It is a [mad.ErrBadRequest] if a MAD has no room for n.
func ConfigSpaceModifier(n int) (uint32, error) {
	if n < 0 || n > recordsPerMAD {
		return 0, fmt.Errorf("%w: a ConfigSpaceAccess holds 0 to %d records, not %d", mad.ErrBadRequest, recordsPerMAD, n)
	}
	const byAddressAndMask = 2 << 22
	return byAddressAndMask | uint32(n)<<16, nil
}

// CounterGroupInfo describes the counter groups of the port that its modifier
// names.
//
//mad:attribute class=Class id=0x0090 size=12 offset=32
type CounterGroupInfo struct {
	// Groups is how many groups the port has.
	Groups uint8     `mad:"24,8"`
	Masks  [2]uint32 `mad:"32,32,2"`
}

// ConfigCounterGroup chooses what the counter groups of the port that its
// modifier names count.
//
//mad:attribute class=Class id=0x0091 size=12 offset=32
type ConfigCounterGroup struct {
	// Group0 takes [XmitDataSL0To7], [XmitDataSL8To15] or [RcvDataSL0To7].
	Group0 Counters `mad:"56,8"`
	// Group1 takes [XmitDataSL8To15], [RcvDataSL0To7] or [RcvDataSL8To15].
	Group1 Counters `mad:"88,8"`
}

// Counters is what a counter group counts.
type Counters uint8

// The data counters for eight service levels, in one direction.
const (
	XmitDataSL0To7  Counters = 0
	XmitDataSL8To15 Counters = 1
	RcvDataSL0To7   Counters = 2
	RcvDataSL8To15  Counters = 8
)
