package perf

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (c Counter) Format(f fmt.State, verb rune) { format.Number(f, verb, c, c.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s Set) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints only the type, since the fields lead to keys.
func (b *Batch) Format(f fmt.State, verb rune) { format.Opaque(f, verb, b) }
