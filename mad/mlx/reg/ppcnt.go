package reg

// PPCNT is the index of the register of port counters, which each of its groups
// embeds.
//
//mad:layout size=8
type PPCNT struct {
	Port      uint8     `mad:"8,8"`
	Numbering Numbering `mad:"16,2"`
	// Plane is 1 to 4 for one plane of an adapter, and 0 for the whole port.
	Plane uint8 `mad:"52,4"`
}

// A BER is a bit error rate of Coefficient × 10^−Exponent. A Coefficient of 15
// with an Exponent of 255 means that there were no errors.
//
//mad:layout size=2
type BER struct {
	Exponent    uint8 `mad:"0,8"`
	Coefficient uint8 `mad:"12,4"`
}

// PPCNTStatistics is the group of [PPCNT] with the bit error rates.
//
//mad:register id=0x5008 size=256 page=26,6,0x16
type PPCNTStatistics struct {
	PPCNT `mad:"0,64"`
	// Milliseconds is the time since the counters were cleared.
	Milliseconds uint64 `mad:"64,64"`
	ReceivedBits uint64 `mad:"128,64"`
	// SymbolErrors are those left after FEC and retransmission.
	SymbolErrors  uint64 `mad:"192,64"`
	CorrectedBits uint64 `mad:"256,64"`
	// LaneErrors counts the raw errors of each lane.
	LaneErrors [8]uint64 `mad:"320,64,8"`
	// RawBER is the rate before FEC, EffectiveBER after it, and SymbolBER after
	// retransmission too.
	RawBER          BER    `mad:"848,16"`
	EffectiveBER    BER    `mad:"880,16"`
	SymbolBER       BER    `mad:"912,16"`
	LaneBER         [8]BER `mad:"928,16,8"`
	EffectiveErrors uint64 `mad:"1056,64"`
}

// PPCNTPhysical is the group of [PPCNT] with the RS-FEC blocks and link events.
//
//mad:register id=0x5008 size=256 page=26,6,0x12
type PPCNTPhysical struct {
	PPCNT `mad:"0,64"`
	// Milliseconds is the time since the counters were cleared.
	Milliseconds        uint64 `mad:"64,64"`
	SymbolErrors        uint64 `mad:"128,64"`
	CorrectedBlocks     uint64 `mad:"1024,64"`
	UncorrectableBlocks uint64 `mad:"1088,64"`
	CleanBlocks         uint64 `mad:"1152,64"`
	CorrectedSymbols    uint64 `mad:"1280,64"`
	LinkDowns           uint32 `mad:"1600,32"`
	Recoveries          uint32 `mad:"1632,32"`
}

// PPCNTRetransmission is the group of [PPCNT] that counts the codewords of
// physical layer retransmission (PLR).
//
//mad:register id=0x5008 size=256 page=26,6,0x22
type PPCNTRetransmission struct {
	PPCNT         `mad:"0,64"`
	Received      uint64 `mad:"64,64"`
	Rejected      uint64 `mad:"128,64"`
	Uncorrectable uint64 `mad:"192,64"`
	Sent          uint64 `mad:"256,64"`
	Resent        uint64 `mad:"320,64"`
	RetryEvents   uint64 `mad:"384,64"`
	SyncEvents    uint64 `mad:"448,64"`
	// Loss is the share of the bandwidth that retransmission took, times 10^10.
	Loss            uint64 `mad:"512,64"`
	PeakRetryEvents uint64 `mad:"576,64"`
}

// PPCNTHistogram is the group of [PPCNT] that counts FEC codewords by their
// number of symbol errors. [PPHCR] describes the bins.
//
//mad:register id=0x5008 size=256 page=26,6,0x23
type PPCNTHistogram struct {
	PPCNT `mad:"0,64"`
	Bins  [21]uint64 `mad:"64,64,21"`
}

// PPCNTCounters is the group of [PPCNT] with the standard port counters. Unlike
// performance management, it can give those of one plane. Data is in bytes.
//
//mad:register id=0x5008 size=256 page=26,6,0x21
type PPCNTCounters struct {
	PPCNT                        `mad:"0,64"`
	SymbolErrors                 uint64 `mad:"64,64"`
	LinkErrorRecoveries          uint64 `mad:"128,64"`
	LinkDowned                   uint64 `mad:"192,64"`
	RcvErrors                    uint64 `mad:"256,64"`
	RcvRemotePhysicalErrors      uint64 `mad:"320,64"`
	RcvSwitchRelayErrors         uint64 `mad:"384,64"`
	XmitDiscards                 uint64 `mad:"448,64"`
	XmitConstraintErrors         uint64 `mad:"512,64"`
	RcvConstraintErrors          uint64 `mad:"576,64"`
	LocalLinkIntegrityErrors     uint64 `mad:"640,64"`
	ExcessiveBufferOverrunErrors uint64 `mad:"704,64"`
	VL15Dropped                  uint64 `mad:"768,64"`
	XmitBytes                    uint64 `mad:"832,64"`
	RcvBytes                     uint64 `mad:"896,64"`
	XmitPackets                  uint64 `mad:"960,64"`
	RcvPackets                   uint64 `mad:"1024,64"`
	XmitWait                     uint64 `mad:"1088,64"`
	QP1Dropped                   uint64 `mad:"1152,64"`
	UnicastXmitPackets           uint64 `mad:"1216,64"`
	MulticastXmitPackets         uint64 `mad:"1280,64"`
	UnicastRcvPackets            uint64 `mad:"1344,64"`
	MulticastRcvPackets          uint64 `mad:"1408,64"`
}

// PPHCR describes the bins of [PPCNTHistogram].
//
//mad:register id=0x503e size=92
type PPHCR struct {
	Port      uint8     `mad:"8,8"`
	Numbering Numbering `mad:"16,2"`
	Plane     uint8     `mad:"24,4"`

	// Type is 0 if there is no histogram, 1 for RS(544,514), 2 for low-latency RS,
	// 3 for RS(528,514) and 4 for PRBS.
	Type uint8 `mad:"0,4"`
	// Count is how many bins are in use.
	Count uint8   `mad:"40,8"`
	Bins  [16]Bin `mad:"128,32,16"`
}

// A Bin holds the codewords that have from Low to High symbol errors.
//
//mad:layout size=4
type Bin struct {
	High uint8 `mad:"10,6"`
	Low  uint8 `mad:"26,6"`
}
