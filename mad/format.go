package mad

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (m CapabilityMask2) Format(f fmt.State, verb rune) { format.Number(f, verb, m, m.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (c Class) Format(f fmt.State, verb rune) { format.Number(f, verb, c, c.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (m FECMode) Format(f fmt.State, verb rune) { format.Number(f, verb, m, m.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s LinkSpeed) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s LinkSpeedExt) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s LinkSpeedExt2) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (w LinkWidth) Format(f fmt.State, verb rune) { format.Number(f, verb, w, w.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (m MTU) Format(f fmt.State, verb rune) { format.Number(f, verb, m, m.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (m Method) Format(f fmt.State, verb rune) { format.Number(f, verb, m, m.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s MlnxLinkSpeed) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (t NoticeType) Format(f fmt.State, verb rune) { format.Number(f, verb, t, t.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (r Routing) Format(f fmt.State, verb rune) { format.Number(f, verb, r, r.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s SMState) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s Status) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.Error) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (v VLs) Format(f fmt.State, verb rune) { format.Number(f, verb, v, v.String) }

// Format prints the fields, and under no verb a key.
func (c *Config) Format(f fmt.State, verb rune) { format.Pointer(f, verb, c) }

// Format prints the fields, and under no verb a key.
func (s *PlaneState) Format(f fmt.State, verb rune) { format.Pointer(f, verb, s) }

// Format prints the fields, and under no verb a key.
func (p *PortInfo) Format(f fmt.State, verb rune) { format.Pointer(f, verb, p) }

// Format prints the fields, and under no verb a key.
func (r *Request) Format(f fmt.State, verb rune) { format.Pointer(f, verb, r) }

// Format prints the fields, and under no verb a key.
func (a *SMInfo) Format(f fmt.State, verb rune) { format.Pointer(f, verb, a) }

// Format prints only the type, since the fields lead to keys.
func (pp *PortPair) Format(f fmt.State, verb rune) { format.Opaque(f, verb, pp) }

// Format prints only the type, since the fields lead to keys.
func (b *Batch) Format(f fmt.State, verb rune) { format.Opaque(f, verb, b) }

// Format prints the fields, and under no verb a key.
func (t *KeyTable) Format(f fmt.State, verb rune) { format.Pointer(f, verb, t) }
