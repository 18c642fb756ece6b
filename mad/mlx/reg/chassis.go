package reg

// MGIR describes the hardware and the firmware.
//
//mad:register id=0x9020 size=160
type MGIR struct {
	Hardware `mad:"0,256"`
	Firmware `mad:"256,512"`
}

// Hardware is the first part of [MGIR].
//
//mad:layout size=32
type Hardware struct {
	Revision uint16 `mad:"0,16"`
	DeviceID uint16 `mad:"16,16"`
	// HardwareID names the chip, such as 0x257 for a Quantum-2.
	HardwareID uint16 `mad:"80,16"`
	// Uptime counts seconds.
	Uptime uint32 `mad:"224,32"`
}

// Firmware is the second part of [MGIR].
//
//mad:layout size=64
type Firmware struct {
	// ShortVersion is zero on recent devices, and Version on old ones.
	ShortVersion [3]uint8 `mad:"8,8,3"`
	// The date of the build has one decimal digit in every four bits.
	Month   uint8     `mad:"64,8"`
	Day     uint8     `mad:"72,8"`
	Year    uint16    `mad:"80,16"`
	PSID    [16]byte  `mad:"128,128"`
	Version [3]uint32 `mad:"288,32,3"`
}

// MSGI identifies the system that holds the device. Its texts are ASCII, padded
// with spaces or NULs.
//
//mad:register id=0x9021 size=128
type MSGI struct {
	Serial   [24]byte `mad:"0,192"`
	Part     [20]byte `mad:"256,160"`
	Revision [4]byte  `mad:"448,32"`
	Product  [64]byte `mad:"512,512"`
}

// MTCAP lists the temperature sensors, less those of modules.
//
//mad:register id=0x9009 size=16
type MTCAP struct {
	Count uint8 `mad:"25,7"`
	// Sensors has bit n set if [MTMP] has sensor n.
	Sensors uint64 `mad:"64,64"`
}

// MTMP is a temperature sensor. Its values count 1/8 °C.
//
//mad:register id=0x900a size=32
type MTMP struct {
	// Sensor is 0 for the chip, 1 to 62 for the air in an unmanaged switch, and
	// 64 plus the number of a module.
	Sensor uint16 `mad:"20,12"`

	Temperature int16 `mad:"48,16"`
	Peak        int16 `mad:"80,16"`
	// The device warns above High, until the temperature is below Low.
	High int16   `mad:"112,16"`
	Low  int16   `mad:"144,16"`
	Name [8]byte `mad:"192,64"`
}

// MFCR lists the fans of a switch.
//
//mad:register id=0x9001 size=8
type MFCR struct {
	// Fans has bit n set if tachometer n is active.
	Fans uint16 `mad:"32,16"`
}

// MFSM is the speed of a fan.
//
//mad:register id=0x9003 size=8
type MFSM struct {
	Fan uint8 `mad:"4,4"`

	RPM uint16 `mad:"48,16"`
}

// MFSL has the limits of a fan's speed.
//
//mad:register id=0x9004 size=12
type MFSL struct {
	Fan uint8 `mad:"4,4"`

	MinRPM uint16 `mad:"48,16"`
	MaxRPM uint16 `mad:"80,16"`
}

// FORE marks the fans that are outside their limits, with the bits of [MFCR].
//
//mad:register id=0x9007 size=12
type FORE struct {
	TooSlow uint16 `mad:"0,16"`
	TooFast uint16 `mad:"32,16"`
}
