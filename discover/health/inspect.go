package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// Inspect returns the faults that show in the graph alone, the worst first: those of
// links, planes, addresses and settings, breaks in the fabric's symmetry, and the holes
// that are faults themselves. It gives each at its own place, where [Evidence.Judge]
// folds those that have one cause.
//
// It judges only what the fabric's source gave. A topology file, for one, does
// not say what a port supports. No findings means healthy only if
// [discover.Fabric.Err] is nil.
func Inspect(f *discover.Fabric) []Finding { return inspect(f, newTiers(f)) }

func inspect(f *discover.Fabric, tiers *tiers) []Finding {
	return sortFindings(slices.Concat(
		holeFaults(f), duplicateGUIDs(f), duplicateLIDs(f), duplicateNames(f), planeLIDFaults(f),
		planeFaults(f), ringFaults(f), linkFaults(f), disabledPorts(f), slowLinks(f, tiers),
		tiers.missingUplinks(), missingAdapters(f), railFaults(f), settingFaults(f), keyViolations(f),
	))
}
