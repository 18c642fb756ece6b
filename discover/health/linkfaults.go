package health

import (
	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/vote"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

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
		if near && p.Peer != nil && p.Peer.Node == p.Node {
			found = append(found, at(LoopbackCable, p))
		}
	}
	return found
}

func isStuck(p *discover.Port) bool {
	if !p.Known.Has(discover.KnownState) || p.Number == 0 && !p.Node.SwitchInfo.EnhancedPort0 {
		return false // a base port 0 has no state of its own
	}
	return p.Info.PortState == umad.StateInit || p.Info.PortState == umad.StateArmed
}

// disabledPorts returns one finding for each node that has any.
func disabledPorts(f *discover.Fabric) []Finding {
	var found []Finding
	for p := range f.Ports() {
		if p.Number == 0 || !p.Known.Has(discover.KnownState) || p.Info.PortPhysicalState != umad.PhysDisabled {
			continue
		}
		if last := len(found) - 1; last >= 0 && found[last].Node == p.Node {
			found[last].Others = append(found[last].Others, p)
		} else {
			found = append(found, at(PortDisabled, p))
		}
	}
	return found
}

// slowLinks compares the links that do one job: those between the same two switches,
// the uplinks of a switch to one model of switch, and those of a host's like adapters.
// The hosts on one switch may differ by design.
func slowLinks(f *discover.Fabric, tiers *tiers) []Finding {
	var found []Finding
	reported := map[*discover.Port]bool{}
	hold := func(ports []*discover.Port, usual speed.Rate) {
		for _, p := range ports {
			// A link that is slower than both its ends allow has a finding that says more.
			if rate := p.Rate(); rate.IsValid() && rate.DataGbps() < usual.DataGbps() && !reported[p] && !rate.Below(p.BestRate()) {
				reported[p], reported[p.Peer] = true, true
				slow := atLink(LinkSlow, p)
				slow.Rate, slow.Best = rate, usual
				found = append(found, slow)
			}
		}
	}
	for n := range f.Switches() {
		var trunks, uplinks []*discover.Port
		for p := range n.Ports() {
			if p.Peer == nil || !p.Peer.Node.IsSwitch() || isRing(p) {
				continue
			}
			trunks = append(trunks, p)
			if tiers.isUplink(p) {
				uplinks = append(uplinks, p)
			}
		}
		type bundle struct {
			far        *discover.Node
			planarized bool
		}
		for _, parallel := range group.By(trunks, func(p *discover.Port) bundle { return bundle{p.Peer.Node, p.Plane() != 0} }) {
			hold(parallel, fastest(parallel))
		}
		for _, like := range group.By(uplinks, func(p *discover.Port) model { return modelOf(p.Peer.Node) }) {
			hold(like, usualRate(like))
		}
	}
	for _, m := range f.Machines() {
		var links []*discover.Port
		for _, n := range m.Adapters {
			if p := firstEndpoint(n); p != nil && p.Peer != nil && n.Known.Has(discover.KnownIDs) {
				links = append(links, p)
			}
		}
		for _, like := range group.By(links, func(p *discover.Port) [2]model { return [2]model{modelOf(p.Node), modelOf(p.Peer.Node)} }) {
			hold(like, usualRate(like))
		}
	}
	return found
}

// fastest returns the highest rate of the ports, some of which may be nil.
func fastest(ports []*discover.Port) (best speed.Rate) {
	for _, p := range ports {
		if p != nil && p.Rate().DataGbps() > best.DataGbps() {
			best = p.Rate()
		}
	}
	return best
}

// usualRate returns the rate of most of the ports, or zero.
func usualRate(ports []*discover.Port) speed.Rate {
	rates := make([]speed.Rate, len(ports))
	for i, p := range ports {
		rates[i] = p.Rate()
	}
	return vote.Majority(rates)
}
