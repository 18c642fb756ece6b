package speed

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s Speed) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (set Speeds) Format(f fmt.State, verb rune) { format.Number(f, verb, set, set.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (w Width) Format(f fmt.State, verb rune) { format.Number(f, verb, w, w.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (set Widths) Format(f fmt.State, verb rune) { format.Number(f, verb, set, set.String) }
