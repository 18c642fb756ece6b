package discover

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (k ChangeKind) Format(f fmt.State, verb rune) { format.Number(f, verb, k, k.String) }

// Format prints only the type, since the fields lead to keys.
func (f *Fabric) Format(s fmt.State, verb rune) { format.Opaque(s, verb, f) }

// Format prints the form of [Node.String] under every verb, since the fields lead
// to keys.
func (n Node) Format(f fmt.State, verb rune) { format.Text(f, verb, n.String()) }

// Format prints the form of [Port.String] under every verb, since the fields lead
// to keys.
func (p *Port) Format(f fmt.State, verb rune) { format.Text(f, verb, p.String()) }
