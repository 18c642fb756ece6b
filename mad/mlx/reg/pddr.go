package reg

// PDDR is the index of the register of port diagnostics, which each of its pages
// embeds.
//
//mad:layout size=3
type PDDR struct {
	Port      uint8     `mad:"8,8"`
	Numbering Numbering `mad:"16,2"`
	// Plane is 1 to 4 for one plane of an adapter, and 0 for the whole port.
	Plane uint8 `mad:"20,4"`
}

// Rates are sets of widths and speeds. Their bits are not those of PortInfo.
//
//mad:layout size=4
type Rates struct {
	// Widths has, from bit 0: 1x, 2x and 4x.
	Widths uint16 `mad:"0,16"`
	// Speeds has, from bit 0: SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR and XDR.
	Speeds uint16 `mad:"16,16"`
}

// PDDROperation is the page of [PDDR] with the state of the link.
//
//mad:register id=0x5031 size=256 page=56,8,0
type PDDROperation struct {
	PDDR `mad:"0,24"`
	// Protocol is 1 for InfiniBand.
	Protocol uint8 `mad:"72,4"`
	// ManagerState is 0 disabled, 2 polling, 3 active, 5 physically up or 6 asleep,
	// among others.
	ManagerState uint8 `mad:"96,8"`
	// IBState is 0 disabled, 7 up or 8 polling, among others.
	IBState uint8 `mad:"112,8"`
	Enabled Rates `mad:"128,32"`
	Cable   Rates `mad:"192,32"`
	Active  Rates `mad:"224,32"`
	// FEC is 0 for none, 1 fire code, 2 RS(528,514), 3 RS(271,257), and 4, 6 and 7
	// for forms of RS(544,514). 5, 8 and 11 to 18 are with retransmission.
	FEC uint16 `mad:"288,16"`
}

// PDDRDiagnosis is the page of [PDDR] with the firmware's view of what is wrong.
//
//mad:register id=0x5031 size=256 page=56,8,1
type PDDRDiagnosis struct {
	PDDR `mad:"0,24"`
	// Code is 0 if nothing is wrong, and 1023 if the firmware cannot tell.
	Code uint16 `mad:"112,16"`
	// Message ends at a NUL. It is the first 200 of 236 bytes, which one MAD holds.
	Message [200]byte `mad:"160,1600"`
}

// PDDRModule is the page of [PDDR] that describes a cable or a transceiver. Its
// texts are ASCII, padded with spaces or NULs.
//
//mad:register id=0x5031 size=256 page=56,8,3
type PDDRModule struct {
	PDDR `mad:"0,24"`
	// PowerUnit asks for powers in whole dBm (0), which are signed, or in µW (1).
	// Old firmware ignores it and gives dBm.
	PowerUnit uint8 `mad:"33,2"`

	// Technology is byte 147 of SFF-8636, or byte 212 of CMIS.
	Technology uint8 `mad:"64,8"`
	// Type is 1 for an active cable, 2 a transceiver, 3 copper, 4 if nothing is
	// plugged in, and 6 to 8 for co-packaged optics.
	Type uint8 `mad:"96,4"`
	// Length is in metres. Under CMIS it is the low six bits, times 0.1, 1, 10 or
	// 100 by the top two.
	Length uint8 `mad:"104,8"`
	// Form is 0 QSFP28, 1 QSFP+, 2 SFP, 3 an adapter, 4 a backplane, 5 SFP-DD,
	// 6 QSFP-DD, 7 QSFP with CMIS, 8 OSFP or 10 DSFP. From 5 on they follow CMIS.
	Form uint8 `mad:"112,8"`
	// MaxPower counts 0.25 W.
	MaxPower uint8    `mad:"128,8"`
	Vendor   [16]byte `mad:"224,128"`
	Part     [16]byte `mad:"352,128"`
	Revision [4]byte  `mad:"480,32"`
	// Firmware has three parts, of 8, 8 and 16 bits. It is zero if unknown.
	Firmware uint32   `mad:"512,32"`
	Serial   [16]byte `mad:"544,128"`

	// Temperature counts 1/256 °C, and Voltage 100 µV.
	Temperature int16  `mad:"672,16"`
	Voltage     uint16 `mad:"688,16"`
	// RxPower and TxPower are in the PowerUnit, by lane.
	RxPower [8]uint16 `mad:"704,16,8"`
	TxPower [8]uint16 `mad:"832,16,8"`
	// Bias counts 2 µA << BiasScale, by lane.
	Bias [8]uint16 `mad:"960,16,8"`

	// The module's alarm limits are in the units of their values.
	TemperatureHigh int16  `mad:"1088,16"`
	TemperatureLow  int16  `mad:"1104,16"`
	VoltageHigh     uint16 `mad:"1120,16"`
	VoltageLow      uint16 `mad:"1136,16"`
	RxPowerHigh     uint16 `mad:"1152,16"`
	RxPowerLow      uint16 `mad:"1168,16"`
	TxPowerHigh     uint16 `mad:"1184,16"`
	TxPowerLow      uint16 `mad:"1200,16"`
	BiasHigh        uint16 `mad:"1216,16"`
	BiasLow         uint16 `mad:"1232,16"`

	// State is that of CMIS: 1 low power, 3 ready or 5 fault, among others.
	State uint8 `mad:"1248,3"`
	// Wavelength is in nm.
	Wavelength uint16 `mad:"1264,16"`
	BiasScale  uint8  `mad:"1300,2"`
	// Speeds has the bits of [Rates].
	Speeds uint16 `mad:"1302,10"`
	// Monitors says which values are measured, from bit 0: Temperature, Voltage,
	// TxPower, RxPower and Bias.
	Monitors uint8 `mad:"1328,8"`
	// Date is YYMMDD and a lot.
	Date [8]byte `mad:"1472,64"`
}

// PDDRLinkDown is the page of [PDDR] that says why the link last went down.
//
//mad:register id=0x5031 size=256 page=56,8,6
type PDDRLinkDown struct {
	PDDR `mad:"0,24"`
	// Intent is 1 if it was intended, 2 if not, and 0 if that is unknown.
	Intent uint8 `mad:"88,4"`
	// Blame is 1 for the receiver of this end, 2 for the other's, and 0 if unknown.
	Blame uint8 `mad:"92,4"`
	// The reasons are 0 if there is none.
	LocalReason  uint8 `mad:"120,8"`
	RemoteReason uint8 `mad:"152,8"`
}
