package smp

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the fields, and under no verb a key.
func (k *PortKeys) Format(f fmt.State, verb rune) { format.Pointer(f, verb, k) }
