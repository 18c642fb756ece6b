package main

import (
	"maps"
	"slices"

	"github.com/go-infiniband/ib/discover/health"
)

// writeFindings counts the findings of each kind at each place. A kind that was looked
// for and not found is 0, with no place. One that was not looked for is absent.
func writeFindings(w *writer, v *view, slow *slowPoll) {
	if v.Fabric == nil {
		return
	}
	e := slow.evidence(v.Fabric)
	e.Managers = v.managers
	e.Coverage[health.TopicManagers] = health.Coverage{Holes: holesOf(v.managersErr)}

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
	count(e.Judge(nil).Findings)
	for kind := range health.Kinds() {
		if !found[kind] && v.reached() && covers(e, kind.Topic()) {
			counts[findingLabels(health.Finding{Kind: kind})] = 0
		}
	}
	w.gauge("findings", "The number of faults of a kind at a place, or 0 with no place if there is none.")
	for _, l := range slices.Sorted(maps.Keys(counts)) {
		w.sample(float64(counts[l]), l)
	}
}

// covers reports whether e holds what a topic is judged by. Counters are left to
// Prometheus, which has their history, and routes are not read.
func covers(e *health.Evidence, topic health.Topic) bool {
	switch topic {
	case health.TopicLinks, health.TopicPlanes, health.TopicCabling, health.TopicAddresses, health.TopicSettings:
		return true
	case health.TopicManagers:
		return len(e.Coverage[topic].Holes) == 0
	case health.TopicPhysical:
		return len(e.Links) > 0
	case health.TopicFirmware, health.TopicSensors:
		return len(e.Chassis) > 0
	}
	return false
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
