package health

import (
	"slices"
	"testing"
)

func TestEveryKindIsDescribedOnceAndTheWorstComeFirst(t *testing.T) {
	all := slices.Collect(Kinds())
	if !slices.IsSortedFunc(all, func(a, b Kind) int { return int(b.Severity()) - int(a.Severity()) }) {
		t.Errorf("not by severity: %v", all)
	}
	for kind := Kind(1); int(kind) <= len(all); kind++ {
		var back Kind
		err := back.UnmarshalText([]byte(kind.String()))
		if err != nil || back != kind || kind.Severity() == 0 || kind.Topic() == 0 {
			t.Errorf("kind %d, %v, comes back as %d, %v", kind, kind, back, err)
		}
	}
}
