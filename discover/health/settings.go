package health

import (
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// settingFaults compares the two ends of each link that the subnet manager has set up.
func settingFaults(f *discover.Fabric) (found []Finding) {
	for p, peer := range f.Links() {
		if !isConfigured(p) || !isConfigured(peer) {
			continue
		}
		if !reportsLink(p) {
			p, peer = peer, p
		}
		var differ []string
		if here, there := p.Info.NeighborMTU, peer.Info.NeighborMTU; here != there {
			differ = append(differ, fmt.Sprintf("the MTU is %v here and %v at the peer", here, there))
		}
		if here, there := p.Info.OperationalVLs, peer.Info.OperationalVLs; here != there {
			differ = append(differ, fmt.Sprintf("the virtual lanes are %v here and %v at the peer", here, there))
		}
		if differ != nil {
			finding := at(LinkSettingsDiffer, p)
			finding.Detail = strings.Join(differ, ", and ")
			found = append(found, finding)
		}
	}
	return found
}

func isConfigured(p *discover.Port) bool {
	return hasPortInfo(p) && (p.Info.PortState == umad.StateActive || p.Info.PortState == umad.StateArmed)
}

// keyViolations returns one finding for each kind of key that any port has refused.
func keyViolations(f *discover.Fabric) (found []Finding) {
	names := [...]string{"MKeyViolations", "PKeyViolations", "QKeyViolations"}
	var counts [len(names)][]Count
	for p := range f.Ports() {
		if !hasPortInfo(p) || p.Number != 0 && !p.IsUp() {
			continue
		}
		violations := [...]uint16{p.Info.MKeyViolations, p.Info.PKeyViolations, p.Info.QKeyViolations}
		if !p.IsEndPort() {
			violations[0], violations[2] = 0, 0 // a switch counts these on port 0
		}
		for i, n := range violations {
			last := len(counts[i]) - 1
			switch {
			case n == 0:
			case last >= 0 && sameEndpoint(p, counts[i][last].Port):
				counts[i][last].Count = max(counts[i][last].Count, uint64(n))
			default:
				counts[i] = append(counts[i], Count{p, names[i], uint64(n)})
			}
		}
	}
	for i, ports := range counts {
		if ports != nil {
			found = append(found, Finding{
				Kind: KeyViolations, Counts: sortCounts(ports),
				Detail: fmt.Sprintf("packets with a wrong %c_Key have come to %s:", names[i][0], plural(len(ports), "port")),
			})
		}
	}
	return found
}
