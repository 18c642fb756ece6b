package sim

import (
	"math"
	"testing"

	"github.com/go-infiniband/ib/sa"
)

func TestRateAtMost(t *testing.T) {
	for limit, want := range map[float64]sa.Rate{0: 0, 2.5: sa.Rate2_5, 56.25: sa.Rate56, 800: sa.Rate800, math.Inf(1): sa.Rate1200} {
		if got := rateAtMost(limit); got != want {
			t.Errorf("rateAtMost(%v) = %v, want %v", limit, got, want)
		}
	}
}
