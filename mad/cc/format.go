package cc

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the bytes.
func (m PortMask) Format(f fmt.State, verb rune) { format.Bytes(f, verb, m, m[:]) }

// Format prints the fields, and under no verb a key.
func (a *CongestionKeyInfo) Format(f fmt.State, verb rune) { format.Pointer(f, verb, a) }
