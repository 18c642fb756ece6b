package health

import (
	"iter"
	"slices"

	"github.com/go-infiniband/ib/internal/enum"
)

// A Kind is a kind of fault. The comment on each names the fields of [Finding]
// that it fills in beside the place.
//
//ib:text enum kind of finding
type Kind uint8

// The kinds of fault. A new one goes last, so that the others keep their numbers.
// Findings are not ordered by these, but with likely causes before their effects.
const (
	// NoMasterSM: no subnet manager answers as the master. It has no place.
	// Others holds those that answer in another state.
	NoMasterSM Kind = iota + 1
	// SeveralMasterSMs: the managers at Port and at Others are all masters.
	SeveralMasterSMs
	// DuplicateGUID: the GUID belongs to Others too, or, if Port is nil, to the
	// node behind Peer.
	DuplicateGUID
	// DuplicateLID: LIDs belong to Others too.
	DuplicateLID
	// PlaneDown: the link of a plane is down. Port is nil if only the switch's
	// end was seen. Peer is where its siblings' cabling puts it. Node is nil too
	// if the whole plane is down, which is then the one finding for all its links.
	PlaneDown
	// PlaneMiscabled: a plane leads into another plane, or to another switch or
	// port than its siblings, whose peers are then in Others.
	PlaneMiscabled
	// PlaneSlow: a plane runs at Rate and a sibling at Best.
	PlaneSlow
	// LinkDegraded: a link runs at Rate, and both its ends support Best.
	LinkDegraded
	// PortNotActive: a port has a link, but is in state Init or Armed.
	PortNotActive
	// RoutingLoop: packets for LIDs leave by Port, then by Others, and come back.
	RoutingLoop
	// RoutingDeadEnd: a switch sends LIDs to a port that is down, or to an end
	// port that does not own them. Port is nil if the switch has no such port.
	// Others holds further such ports, or port 0 for one that a switch does not have.
	// All the links that are down are one finding, with the LIDs sent to any of them.
	RoutingDeadEnd
	// UnreachableLID: a switch has no route to LIDs. It has no Port. Others holds
	// port 0 of the other switches that lack them.
	UnreachableLID
	// CounterOverThreshold: see Excess. It has no Port on a planarized host,
	// whose counters cover all planes.
	CounterOverThreshold
	// LocalLinkDown: the port from which the fabric was scanned has no link, so
	// nothing else was seen. It has no place if the local node was not read.
	LocalLinkDown
	// PeerSilent: the link at Port is up, and nothing answers behind it. Others
	// holds further such ports that are known to lead to the same device.
	PeerSilent
	// PlaneUnreachable: every link of a plane was followed, and none leads to
	// this host. Its own link on that plane may be up. It has no Port.
	PlaneUnreachable

	// UplinksMissing: a switch has Have cables upwards, and its peers have Want.
	// Others holds the ports that are down where its peers have such cables.
	UplinksMissing
	// OffRail: an adapter is on a leaf of another rail than its own. Others holds
	// the leaves' ports of further such adapters of its host.
	OffRail
	// AdaptersMissing: the host of Node has Have adapters, and hosts with like names
	// have Want. Others holds the ports that are down where its rails would put the rest.
	AdaptersMissing
	// LinkSlow: a link runs at Rate, and the links that do the same job at Best.
	LinkSlow
	// RingBroken: a link of the ring that joins the planes of a switch is down.
	RingBroken
	// LoopbackCable: a cable joins two ports of one switch.
	LoopbackCable
	// PortDisabled: someone has disabled Port, and Others of the same switch.
	PortDisabled
	// DuplicateName: the adapters at Port and at Others have one description.
	DuplicateName

	// NodeMissing: the Planned host or switch is not in the fabric. It has no place.
	// Others holds the ports that should lead to it, and Also the nodes behind it.
	NodeMissing
	// LinkMissing: Port is down, and should lead to Planned.
	LinkMissing
	// LinkMiscabled: Port leads to Peer, and should lead to Planned. Others holds the
	// ports of the cables that it is mixed up with. For two nodes that have all of
	// each other's cables there is no Port, and Also has each swap.
	LinkMiscabled
	// LinkUnexpected: the plan lists cables of this kind, but not this one.
	LinkUnexpected

	// LinkSettingsDiffer: the ends of a link have unequal MTUs or virtual lanes.
	LinkSettingsDiffer
	// WrongSM: Port and Others name the one of LIDs as their subnet manager, which
	// is not the master.
	WrongSM
	// KeyViolations: ports have refused packets with a wrong key; see Counts.
	KeyViolations
	// PlaneLIDsDiffer: the planes of a host have the unequal LIDs.
	PlaneLIDsDiffer
	// FirmwareDiffers: devices of one model and PSID run the unequal Firmware.
	FirmwareDiffers

	// CounterRising: a link has counted errors within Elapsed; Counts has the increases.
	CounterRising
	// LinkFlapping: a link went down or trained again within Elapsed; see Counts.
	LinkFlapping
	// CounterSaturated: the symbol error counter of Port has stopped at its maximum.
	CounterSaturated
	// CounterInvalid: the Counts of Port are below zero, which hides any errors.
	CounterInvalid
	// OldCounts: one counter is above zero on the ports in Counts, and does not rise.
	OldCounts
	// Congestion: the ports in Counts had to wait to send within Elapsed.
	Congestion

	// HighBER: a link has a bit error rate above its limit; see Alarms.
	HighBER
	// FECUncorrectable: a link has received blocks that it could not correct; see Counts.
	FECUncorrectable
	// ModuleAlarm: the module in Port has values outside its own limits; see Alarms.
	ModuleAlarm
	// LinkDown: a port has a cable and no link. Diagnosis is the firmware's.
	LinkDown
	// LinkDiagnosis: a link is up, and the firmware's Diagnosis names a fault.
	LinkDiagnosis
	// TooHot: a device is above its own limit of temperature; see Alarms.
	TooHot
	// FanFault: a device has fans outside their limits; see Alarms.
	FanFault

	// CreditLoop: the routes that leave by Port and then by Others can deadlock, on
	// the virtual lane VL at Port. LIDs has the destination of one such route for each.
	CreditLoop
	// UplinksUnbalanced: a switch sends far more LIDs up one link than up the others:
	// Have, where an even share is Want. Others holds such links of other switches.
	UplinksUnbalanced
)

// kinds describes each Kind, in the order of findings: the most severe first, and
// among those the likely causes before their effects.
var kinds = [...]kindInfo{
	{LocalLinkDown, "local-link-down", Error, TopicLinks},
	{PeerSilent, "peer-silent", Error, TopicLinks},
	{NoMasterSM, "no-master-sm", Error, TopicManagers},
	{SeveralMasterSMs, "several-master-sms", Error, TopicManagers},
	{DuplicateGUID, "duplicate-guid", Error, TopicAddresses},
	{DuplicateLID, "duplicate-lid", Error, TopicAddresses},
	{PlaneLIDsDiffer, "plane-lids-differ", Error, TopicAddresses},
	{TooHot, "too-hot", Error, TopicSensors},
	{NodeMissing, "node-missing", Error, TopicPlan},
	{LinkMissing, "link-missing", Error, TopicPlan},
	{LinkMiscabled, "link-miscabled", Error, TopicPlan},
	{PlaneDown, "plane-down", Error, TopicPlanes},
	{PlaneUnreachable, "plane-unreachable", Error, TopicPlanes},
	{PlaneMiscabled, "plane-miscabled", Error, TopicPlanes},
	{PortNotActive, "port-not-active", Error, TopicLinks},
	{LinkSettingsDiffer, "link-settings-differ", Error, TopicSettings},
	{RoutingLoop, "routing-loop", Error, TopicRoutes},
	{RoutingDeadEnd, "routing-dead-end", Error, TopicRoutes},
	{UnreachableLID, "unreachable-lid", Error, TopicRoutes},
	{CreditLoop, "credit-loop", Error, TopicRoutes},
	{LinkFlapping, "link-flapping", Error, TopicCounters},
	{HighBER, "high-ber", Error, TopicPhysical},
	{CounterRising, "counter-rising", Error, TopicCounters},

	{PortDisabled, "port-disabled", Warning, TopicLinks},
	{UplinksMissing, "uplinks-missing", Warning, TopicCabling},
	{AdaptersMissing, "adapters-missing", Warning, TopicCabling},
	{OffRail, "off-rail", Warning, TopicCabling},
	{RingBroken, "ring-broken", Warning, TopicPlanes},
	{LinkDown, "link-down", Warning, TopicPhysical},
	{LoopbackCable, "loopback-cable", Warning, TopicCabling},
	{LinkUnexpected, "link-unexpected", Warning, TopicPlan},
	{PlaneSlow, "plane-slow", Warning, TopicPlanes},
	{LinkDegraded, "link-degraded", Warning, TopicLinks},
	{LinkSlow, "link-slow", Warning, TopicLinks},
	{DuplicateName, "duplicate-name", Warning, TopicAddresses},
	{WrongSM, "wrong-sm", Warning, TopicManagers},
	{KeyViolations, "key-violations", Warning, TopicSettings},
	{FirmwareDiffers, "firmware-differs", Warning, TopicFirmware},
	{FanFault, "fan-fault", Warning, TopicSensors},
	{LinkDiagnosis, "link-diagnosis", Warning, TopicPhysical},
	{ModuleAlarm, "module-alarm", Warning, TopicPhysical},
	{FECUncorrectable, "fec-uncorrectable", Warning, TopicPhysical},
	{UplinksUnbalanced, "uplinks-unbalanced", Warning, TopicRoutes},
	{CounterOverThreshold, "counter-over-threshold", Warning, TopicCounters},
	{CounterSaturated, "counter-saturated", Warning, TopicCounters},
	{CounterInvalid, "counter-invalid", Warning, TopicCounters},

	{OldCounts, "old-counts", Note, TopicCounters},
	{Congestion, "congestion", Note, TopicCounters},
}

type kindInfo struct {
	kind     Kind
	name     string
	severity Severity
	topic    Topic
}

// Kinds yields every kind, in the order of findings.
func Kinds() iter.Seq[Kind] {
	return func(yield func(Kind) bool) {
		for _, info := range kinds {
			if !yield(info.kind) {
				return
			}
		}
	}
}

// rank returns k's place in kinds, or -1.
func (k Kind) rank() int {
	return slices.IndexFunc(kinds[:], func(info kindInfo) bool { return info.kind == k })
}

func (k Kind) info() kindInfo {
	if i := k.rank(); i >= 0 {
		return kinds[i]
	}
	return kindInfo{name: enum.Name(k)}
}

// String returns a name such as "plane-down".
func (k Kind) String() string { return k.info().name }

// Severity returns how much findings of this kind matter.
func (k Kind) Severity() Severity { return k.info().severity }

// Topic returns the part of the check that gives findings of this kind.
func (k Kind) Topic() Topic { return k.info().topic }

// A Severity says how much a finding matters. A greater one matters more.
//
//ib:text enum severity
type Severity uint8

// The severities. Warnings and errors are faults.
const (
	Note    Severity = iota + 1 // worth knowing, and no fault
	Warning                     // the fabric works, with less speed or margin than it should have
	Error                       // traffic is lost, or goes where it should not
)

// String returns "note", "warning" or "error".
func (s Severity) String() string { return enum.Name(s, "", "note", "warning", "error") }
