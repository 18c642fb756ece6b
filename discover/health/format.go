package health

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (k Kind) Format(f fmt.State, verb rune) { format.Number(f, verb, k, k.String) }
