package mad

import (
	"fmt"
	"strings"
)

// maskNames joins the names of the bits of v, lowest first, and the value of
// those that have none.
func maskNames[T ~uint8](v T, names ...string) string {
	if v == 0 {
		return "none"
	}
	var parts []string
	for i, name := range names {
		if v&(1<<i) != 0 {
			parts = append(parts, name)
		}
	}
	if rest := uint8(v) >> len(names) << len(names); rest != 0 {
		parts = append(parts, fmt.Sprintf("unknown(%#x)", rest))
	}
	return strings.Join(parts, "|")
}
