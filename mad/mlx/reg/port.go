package reg

// PAOS is the state of a port.
//
//mad:register id=0x5006 size=16
type PAOS struct {
	Port  uint8 `mad:"8,8"`
	Plane uint8 `mad:"24,4"`

	// Admin is 1 if the port is enabled, and 2 if not.
	Admin uint8 `mad:"20,4"`
	// Operational is 1 up, 2 down or 4 failed.
	Operational uint8 `mad:"28,4"`
}

// PLIB gives the IB number of a switch's local port.
//
//mad:register id=0x500a size=16
type PLIB struct {
	Port uint8 `mad:"8,8"`

	IBPort uint16 `mad:"22,10"`
}

// PLLP says where a switch's local port is on the front panel.
//
//mad:register id=0x504a size=24
type PLLP struct {
	Port uint8 `mad:"8,8"`

	Cage uint16 `mad:"22,10"`
	// The cage has 1<<LogCagePorts ports, each split into 1<<LogSplit.
	LogCagePorts uint8 `mad:"36,4"`
	LogSplit     uint8 `mad:"44,4"`
	// CagePort counts from 1, and is 0 if the port has the cage to itself.
	CagePort uint8 `mad:"52,4"`
	// Split counts from 0.
	Split uint8 `mad:"60,4"`
	// Management marks a port that is built for management (FNM), and
	// AsManagement an ordinary one that is used so.
	AsManagement bool `mad:"110,1"`
	Management   bool `mad:"111,1"`
	// Wiring is 1 for none, 2 the front panel, 3 a switch, 4 a GPU or 5 an adapter.
	Wiring uint8 `mad:"125,3"`
}

// PPCR says which plane a local port is.
//
//mad:register id=0x504c size=16
type PPCR struct {
	Port uint8 `mad:"8,8"`

	// Plane and Aggregate, the number of the port that the planes form, are zero if
	// there is none, and on an adapter.
	Plane     uint8 `mad:"77,3"`
	Aggregate uint8 `mad:"88,8"`
	// Planes is zero if the port is not planarized.
	Planes uint8 `mad:"120,8"`
}

// PMLP says which lanes of which module a local port uses.
//
//mad:register id=0x5002 size=64
type PMLP struct {
	Port  uint8 `mad:"8,8"`
	Plane uint8 `mad:"20,4"`

	// Width is how many of Lanes count.
	Width uint8   `mad:"24,8"`
	Lanes [8]Lane `mad:"32,32,8"`
}

// A Lane is the place of one lane of a port in a module. All count from zero.
//
//mad:layout size=4
type Lane struct {
	Rx     uint8 `mad:"4,4"`
	Tx     uint8 `mad:"12,4"`
	Slot   uint8 `mad:"20,4"`
	Module uint8 `mad:"24,8"`
}
