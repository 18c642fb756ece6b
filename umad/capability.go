package umad

import (
	"fmt"
)

// A CapabilityMask holds the capability bits of a port. A switch reports them
// on port 0 for all of its ports.
//
//ib:text uint capability mask
type CapabilityMask uint32

// The capability bits, named as in the specification.
const (
	CapIsSM                           CapabilityMask = 1 << 1
	CapNotice                         CapabilityMask = 1 << 2
	CapTrap                           CapabilityMask = 1 << 3
	CapOptionalIPD                    CapabilityMask = 1 << 4
	CapAutomaticMigration             CapabilityMask = 1 << 5
	CapSLMapping                      CapabilityMask = 1 << 6
	CapMKeyNVRAM                      CapabilityMask = 1 << 7
	CapPKeyNVRAM                      CapabilityMask = 1 << 8
	CapLEDInfo                        CapabilityMask = 1 << 9
	CapSMDisabled                     CapabilityMask = 1 << 10
	CapSystemImageGUID                CapabilityMask = 1 << 11
	CapPKeySwitchExternalPortTrap     CapabilityMask = 1 << 12
	CapCableInfo                      CapabilityMask = 1 << 13
	CapExtendedSpeeds                 CapabilityMask = 1 << 14
	CapCapabilityMask2                CapabilityMask = 1 << 15
	CapCommunicationManagement        CapabilityMask = 1 << 16
	CapSNMPTunneling                  CapabilityMask = 1 << 17
	CapReinit                         CapabilityMask = 1 << 18
	CapDeviceManagement               CapabilityMask = 1 << 19
	CapVendorClass                    CapabilityMask = 1 << 20
	CapDRNotice                       CapabilityMask = 1 << 21
	CapCapabilityMaskNotice           CapabilityMask = 1 << 22
	CapBootManagement                 CapabilityMask = 1 << 23
	CapLinkRoundTripLatency           CapabilityMask = 1 << 24
	CapClientReregistration           CapabilityMask = 1 << 25
	CapOtherLocalChangesNotice        CapabilityMask = 1 << 26
	CapLinkSpeedWidthPairsTable       CapabilityMask = 1 << 27
	CapVendorSpecificMADsTable        CapabilityMask = 1 << 28
	CapMulticastPKeyTrapSuppression   CapabilityMask = 1 << 29
	CapMulticastForwardingDatabaseTop CapabilityMask = 1 << 30
	CapHierarchyInfo                  CapabilityMask = 1 << 31
)

// Has reports whether every bit of want is set in m.
func (m CapabilityMask) Has(want CapabilityMask) bool { return m&want == want }

// String returns "0x" and eight hexadecimal digits.
func (m CapabilityMask) String() string { return fmt.Sprintf("0x%08x", uint32(m)) }
