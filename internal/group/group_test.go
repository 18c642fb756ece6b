package group_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/internal/group"
)

func TestByKeepsTheOrder(t *testing.T) {
	got := group.By([]int{5, 9, 2, 4, 3, 8}, func(n int) int { return n % 3 })
	if diff := cmp.Diff([][]int{{5, 2, 8}, {9, 3}, {4}}, got); diff != "" {
		t.Error(diff)
	}
}
