package umad

import (
	"github.com/go-infiniband/ib/internal/enum"
)

// A NodeType is the kind of a node.
//
//ib:text enum node type
type NodeType uint8

// The node types of the specification. The kernel has more, for devices that
// are not InfiniBand.
const (
	NodeCA     NodeType = 1
	NodeSwitch NodeType = 2
	NodeRouter NodeType = 3
	NodeRNIC   NodeType = 4
)

// String returns the type's name, or "unknown(N)".
func (t NodeType) String() string {
	return enum.Name(t, "", "CA", "Switch", "Router", "RNIC")
}

// A PortState is the logical state of a port's link.
//
//ib:text enum port state
type PortState uint8

// The logical states. Zero means "no change" in a Set.
const (
	StateDown        PortState = 1
	StateInit        PortState = 2
	StateArmed       PortState = 3
	StateActive      PortState = 4
	StateActiveDefer PortState = 5
)

// IsUp reports whether a link in state s carries SMPs, which it does from
// Init on.
func (s PortState) IsUp() bool { return s >= StateInit && s <= StateActiveDefer }

// String returns the state's name, or "unknown(N)".
func (s PortState) String() string {
	return enum.Name(s, "", "Down", "Init", "Armed", "Active", "ActiveDefer")
}

// A PhysState is the physical state of a port's link.
//
//ib:text enum physical state
type PhysState uint8

// The physical states. Zero means "no change" in a Set.
const (
	PhysSleep             PhysState = 1
	PhysPolling           PhysState = 2
	PhysDisabled          PhysState = 3
	PhysTraining          PhysState = 4
	PhysLinkUp            PhysState = 5
	PhysLinkErrorRecovery PhysState = 6
	PhysTest              PhysState = 7
)

// String returns the state's name, or "unknown(N)".
func (s PhysState) String() string {
	return enum.Name(s, "", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp",
		"LinkErrorRecovery", "PhyTest")
}
