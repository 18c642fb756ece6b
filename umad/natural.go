package umad

import (
	"cmp"
	"strings"
)

// compareNatural orders runs of digits by value, so mlx5_2 precedes mlx5_10.
func compareNatural(a, b string) int {
	const digits = "0123456789"
	for x, y := a, b; x != "" && y != ""; {
		restX, restY := strings.TrimLeft(x, digits), strings.TrimLeft(y, digits)
		var c int
		if restX == x || restY == y {
			c, restX, restY = cmp.Compare(x[0], y[0]), x[1:], y[1:]
		} else {
			m := strings.TrimLeft(x[:len(x)-len(restX)], "0")
			n := strings.TrimLeft(y[:len(y)-len(restY)], "0")
			c = cmp.Or(cmp.Compare(len(m), len(n)), cmp.Compare(m, n))
		}
		c = cmp.Or(c, compareBool(restX != "", restY != ""))
		if c != 0 {
			return c
		}
		x, y = restX, restY
	}
	return cmp.Compare(a, b)
}

// compareBool orders false before true.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
