package mad

// A LinkWidth is a set of link widths, as [PortInfo] encodes them.
//
//ib:text enum link width
type LinkWidth uint8

// The link widths.
const (
	LinkWidth1X LinkWidth = 1 << iota
	LinkWidth4X
	LinkWidth8X
	LinkWidth12X
	LinkWidth2X

	// LinkWidthAll, in a Set, enables every supported width.
	LinkWidthAll LinkWidth = 255
)

// String returns a list such as "1X|4X".
func (w LinkWidth) String() string { return maskNames(w, "1X", "4X", "8X", "12X", "2X") }

// A LinkSpeed is a set of the speeds up to QDR, as [PortInfo] encodes them.
//
//ib:text enum link speed
type LinkSpeed uint8

// The base speeds.
const (
	LinkSpeedSDR LinkSpeed = 1 << iota
	LinkSpeedDDR
	LinkSpeedQDR

	// LinkSpeedAll, in a Set, enables every supported base speed.
	LinkSpeedAll LinkSpeed = 15
)

// String returns a list such as "SDR|DDR".
func (s LinkSpeed) String() string { return maskNames(s, "SDR", "DDR", "QDR") }

// A LinkSpeedExt is a set of the speeds from FDR to NDR, as [PortInfo] encodes them.
//
//ib:text enum extended link speed
type LinkSpeedExt uint8

// The extended speeds.
const (
	LinkSpeedFDR LinkSpeedExt = 1 << iota
	LinkSpeedEDR
	LinkSpeedHDR
	LinkSpeedNDR

	// LinkSpeedExtDisabled is not a set: as LinkSpeedExtEnabled it says that no
	// extended speed is enabled.
	LinkSpeedExtDisabled LinkSpeedExt = 30
	// LinkSpeedExtAll, in a Set, enables every supported extended speed.
	LinkSpeedExtAll LinkSpeedExt = 31
)

// String returns a list such as "HDR|NDR", or "disabled".
func (s LinkSpeedExt) String() string {
	if s == LinkSpeedExtDisabled {
		return "disabled"
	}
	return maskNames(s, "FDR", "EDR", "HDR", "NDR")
}

// A LinkSpeedExt2 is a set of the speeds from XDR on, as [PortInfo] encodes them.
//
//ib:text enum extended link speed
type LinkSpeedExt2 uint8

// LinkSpeedXDR is the one speed of the second extended group.
const LinkSpeedXDR LinkSpeedExt2 = 1

// String returns a list such as "XDR".
func (s LinkSpeedExt2) String() string { return maskNames(s, "XDR") }

// A MlnxLinkSpeed is a set of speeds, as [MlnxExtPortInfo] encodes them.
//
//ib:text enum Mellanox link speed
type MlnxLinkSpeed uint8

// LinkSpeedFDR10 is the one speed that only Mellanox defines.
const LinkSpeedFDR10 MlnxLinkSpeed = 1

// String returns a list such as "FDR10".
func (s MlnxLinkSpeed) String() string { return maskNames(s, "FDR10") }
