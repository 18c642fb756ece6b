package sa

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (r Rate) Format(f fmt.State, verb rune) { format.Number(f, verb, r, r.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s Selector) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the fields, and under no verb a key.
func (o *Options) Format(f fmt.State, verb rune) { format.Pointer(f, verb, o) }

// Format prints the fields, and under no verb a key.
func (a *PortInfoRecord) Format(f fmt.State, verb rune) { format.Pointer(f, verb, a) }

// Format prints the fields, and under no verb a key.
func (a *SMInfoRecord) Format(f fmt.State, verb rune) { format.Pointer(f, verb, a) }

// Format prints the fields, and under no verb a key.
func (a *ServiceRecord) Format(f fmt.State, verb rune) { format.Pointer(f, verb, a) }

// Format prints only the type, since the fields lead to keys.
func (s *Subscription) Format(f fmt.State, verb rune) { format.Opaque(f, verb, s) }
