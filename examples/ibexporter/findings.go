package main

import (
	"maps"
	"slices"

	"github.com/go-infiniband/ib/discover/health"
)

// writeFindings counts the findings of each kind at each place. A kind that was looked
// for and not found is 0, with no place. One that was not looked for is absent:
// routes are not read, and counters are left to Prometheus, which has their history.
func writeFindings(w *writer, v *view, slow *slowPoll) {
	if v.Fabric == nil {
		return
	}
	e := slow.evidence(v.Fabric)
	e.Managers = v.managers
	e.Coverage = map[health.Topic]health.Coverage{health.TopicManagers: {Holes: holesOf(v.managersErr)}}

	counts := map[labels]int{}
	found := map[health.Kind]bool{}
	var count func([]health.Finding)
	count = func(findings []health.Finding) {
		for _, f := range findings {
			counts[findingLabels(f)]++
			found[f.Kind] = true
			count(f.Also)
		}
	}
	report := e.Judge(nil)
	count(report.Findings)
	for _, o := range report.Outcomes {
		// While a subnet manager is silent, neither no master nor two can be ruled out.
		checked := v.reached() && o.Status != health.NotChecked && (o.Topic != health.TopicManagers || v.managersErr == nil)
		for kind := range health.Kinds() {
			if checked && kind.Topic() == o.Topic && !found[kind] {
				counts[findingLabels(health.Finding{Kind: kind})] = 0
			}
		}
	}
	w.gauge("findings", "The number of faults of a kind at a place, or 0 with no place if there is none.")
	for _, l := range slices.Sorted(maps.Keys(counts)) {
		w.sample(float64(counts[l]), l)
	}
}

func findingLabels(f health.Finding) labels {
	guid, plane, port := label("guid", ""), label("plane", ""), label("port", "")
	if f.Node != nil {
		guid = nodeLabel(f.Node)
	}
	if f.Plane != 0 {
		plane = numberLabel("plane", f.Plane)
	}
	if f.Port != nil {
		port = numberLabel("port", f.Port.Number)
	}
	return guid + "," + label("kind", f.Kind.String()) + "," + plane + "," + port + "," + label("severity", f.Kind.Severity().String())
}
