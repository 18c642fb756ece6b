package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// Inspect returns the faults that show in the graph alone, ordered by kind:
// those of addresses, planes and links, and the holes that are faults themselves.
// It judges only what the fabric's source gave. A topology file, for one, does
// not say what a port supports. No findings means healthy only if
// [discover.Fabric.Err] is nil.
func Inspect(f *discover.Fabric) []Finding {
	return sortFindings(slices.Concat(holeFaults(f), duplicateGUIDs(f), duplicateLIDs(f), planeFaults(f), linkFaults(f)))
}

func linkFaults(f *discover.Fabric) []Finding {
	var found []Finding
	for p := range f.Ports() {
		// A link is reported once: from its host if it has one.
		near := p.Peer == nil || reportsLink(p)
		if isStuck(p) && (near || !isStuck(p.Peer)) {
			found = append(found, at(PortNotActive, p))
		}
		if rate, best := p.Rate(), p.BestRate(); near && rate.Below(best) {
			finding := at(LinkDegraded, p)
			finding.Rate, finding.Best = rate, best
			found = append(found, finding)
		}
	}
	return found
}

func reportsLink(p *discover.Port) bool {
	if p.Node.IsSwitch() != p.Peer.Node.IsSwitch() {
		return !p.Node.IsSwitch()
	}
	return p.Compare(p.Peer) < 0
}

func isStuck(p *discover.Port) bool {
	if !p.Known.Has(discover.KnownState) || p.Number == 0 && !p.Node.SwitchInfo.EnhancedPort0 {
		return false // a base port 0 has no state of its own
	}
	return p.Info.PortState == umad.StateInit || p.Info.PortState == umad.StateArmed
}

func duplicateLIDs(f *discover.Fabric) []Finding {
	var found []Finding
	m := mapLIDs(f)
	for i, owner := range m.owner {
		lid := umad.LID(i)
		if !m.isShared(lid) {
			continue
		}
		if n := len(found) - 1; n >= 0 && found[n].Port == owner && slices.Equal(found[n].Others, m.rivals[lid]) {
			found[n].LIDs = append(found[n].LIDs, lid)
			continue
		}
		finding := at(DuplicateLID, owner)
		finding.LIDs, finding.Others = []umad.LID{lid}, m.rivals[lid]
		found = append(found, finding)
	}
	return found
}

func duplicateGUIDs(f *discover.Fabric) []Finding {
	var found []Finding
	for _, d := range f.Duplicates {
		found = append(found, Finding{Kind: DuplicateGUID, Node: f.Node(d.GUID), Peer: d.Behind, Plane: d.Behind.Plane(), GUID: d.GUID})
	}
	owner := make(map[umad.GUID]*discover.Port, f.Len())
	index := map[umad.GUID]int{}
	for n := range f.Nodes() {
		for p := range n.Endpoints() {
			first := owner[p.GUID]
			if first == nil || p.GUID == 0 {
				owner[p.GUID] = p
				continue
			}
			i, ok := index[p.GUID]
			if !ok {
				i = len(found)
				index[p.GUID] = i
				found = append(found, at(DuplicateGUID, first))
			}
			found[i].GUID = p.GUID
			found[i].Others = append(found[i].Others, p)
		}
	}
	return found
}
