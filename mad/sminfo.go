package mad

import (
	"github.com/go-infiniband/ib/internal/enum"
	"github.com/go-infiniband/ib/umad"
)

// SMInfo describes a subnet manager. In a Set, the attribute modifier is a
// command from one manager to another.
//
//mad:attribute class=ClassSubn id=0x0020 size=24
type SMInfo struct {
	// GUID is that of the manager's port.
	GUID  umad.GUID `mad:"0,64"`
	SMKey Key       `mad:"64,64"`
	// ActCount rises while the manager works.
	ActCount uint32 `mad:"128,32"`
	// Priority decides which manager becomes master; 15 is the highest.
	Priority uint8   `mad:"160,4"`
	SMState  SMState `mad:"164,4"`
}

// An SMState is the role that a subnet manager has.
//
//ib:text enum SM state
type SMState uint8

// The states of a subnet manager.
const (
	SMNotActive SMState = iota
	SMDiscovering
	SMStandby
	SMMaster
)

// String returns the state's name, or "unknown(N)".
func (s SMState) String() string {
	return enum.Name(s, "NotActive", "Discovering", "Standby", "Master")
}
