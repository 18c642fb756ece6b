package health

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEveryKindSortsCausesFirst(t *testing.T) {
	var found []Finding
	for kind := range Kind(len(kindNames) - 1) {
		found = append(found, Finding{Kind: kind + 1})
	}
	var got []string
	for _, f := range sortFindings(found) {
		got = append(got, f.Kind.String())
	}
	want := []string{
		"local-link-down", "peer-silent", "no-master-sm", "several-master-sms", "duplicate-guid", "duplicate-lid",
		"plane-down", "plane-unreachable", "plane-miscabled", "plane-slow", "link-degraded", "port-not-active",
		"routing-loop", "routing-dead-end", "unreachable-lid", "counter-over-threshold",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
