package health

import "github.com/go-infiniband/ib/internal/enum"

// A Topic is one part of a check, which passes or fails by itself.
//
//ib:text enum topic
type Topic uint8

// The topics, in the order of a report.
const (
	TopicLinks     Topic = iota + 1 // silent nodes, and the states and rates of links
	TopicPlanes                     // the planes of hosts, cables and switches
	TopicCabling                    // the fabric's own symmetry
	TopicPlan                       // the cables beside a [Plan]
	TopicAddresses                  // GUIDs, LIDs and names
	TopicManagers                   // subnet managers
	TopicSettings                   // MTUs, virtual lanes and keys
	TopicFirmware                   // firmware versions
	TopicCounters                   // error counters and congestion
	TopicPhysical                   // bit error rates, modules and links that are down
	TopicSensors                    // temperatures and fans
	TopicRoutes                     // forwarding tables
)

// String returns a name such as "cabling".
func (t Topic) String() string {
	return enum.Name(t, "", "links", "planes", "cabling", "plan", "addresses", "managers", "settings",
		"firmware", "counters", "physical", "sensors", "routes")
}
