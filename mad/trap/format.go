package trap

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (n Number) Format(f fmt.State, verb rune) { format.Number(f, verb, n, n.String) }

// Format prints the fields, and under no verb a key.
func (b *BadMKey) Format(f fmt.State, verb rune) { format.Pointer(f, verb, b) }

// Format prints the fields, and under no verb a key.
func (t *Other) Format(f fmt.State, verb rune) { format.Pointer(f, verb, t) }
