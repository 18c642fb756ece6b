package planes

import (
	"testing"

	"github.com/go-infiniband/ib/speed"
)

func TestEvidence(t *testing.T) {
	for _, tt := range []struct {
		addresses       []int
		rate            speed.Rate
		likely, certain bool
	}{
		{[]int{5, 5}, speed.Rate{Width: speed.X1, Speed: speed.NDR}, true, true},
		{[]int{9, 5, 5, 5}, speed.Rate{}, true, true},
		{[]int{5, 9, 5}, speed.Rate{}, true, true},
		{[]int{5, 0, 0, 0}, speed.Rate{Width: speed.X1, Speed: speed.XDR}, true, false},
		{[]int{5, 6}, speed.Rate{Width: speed.X2, Speed: speed.XDR}, false, false},
		{[]int{5}, speed.Rate{Width: speed.X4, Speed: speed.XDR}, false, false},
		{[]int{0, 0}, speed.Rate{Speed: speed.XDR}, false, false},
	} {
		var e Evidence[int]
		for _, address := range tt.addresses {
			e.Add(address, tt.rate)
		}
		if e.Likely() != tt.likely || e.Certain() != tt.certain {
			t.Errorf("%+v: likely %v, certain %v", tt, e.Likely(), e.Certain())
		}
	}
}
