package health

import (
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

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

// duplicateNames finds adapters that are described alike, with a host and an adapter.
// A list of ports makes a node of each port, so those differ by their numbers.
func duplicateNames(f *discover.Fabric) []Finding {
	type name struct {
		description string
		port        uint8
	}
	var found []Finding
	owner, index := make(map[name]*discover.Port, f.Len()), map[string]int{}
	for n := range f.Hosts() {
		p := firstEndpoint(n)
		if p == nil || n.AdapterName() == "" {
			continue
		}
		key := name{n.Description, plugOf(p).Number}
		first := owner[key]
		if first == nil {
			owner[key] = p
			continue
		}
		i, ok := index[n.HostName()]
		if !ok {
			i = len(found)
			index[n.HostName()] = i
			found = append(found, at(DuplicateName, first))
			found[i].Detail = fmt.Sprintf("another host is named %q too, at", n.HostName())
		}
		found[i].Others = append(found[i].Others, p)
	}
	return found
}

func firstEndpoint(n *discover.Node) *discover.Port {
	for p := range n.Endpoints() {
		return p
	}
	return nil
}

// planeLIDFaults finds the hosts whose planes do not share one LID. A plane that
// is not active has not been given its LID yet.
func planeLIDFaults(f *discover.Fabric) []Finding {
	var found []Finding
	for a := range f.AggregatePorts() {
		var lids []umad.LID
		for _, p := range a.Planes {
			if p != nil && p.IsUp() && !isStuck(p) && p.Known.Has(discover.KnownLID) && !slices.Contains(lids, p.Info.LID) {
				lids = append(lids, p.Info.LID)
			}
		}
		if len(lids) > 1 {
			found = append(found, Finding{Kind: PlaneLIDsDiffer, Node: a.Node, LIDs: lids})
		}
	}
	return found
}
