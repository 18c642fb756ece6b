package umad

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/text"
)

// A PKey is a partition key: 15 bits that name a partition, below a bit that
// marks full membership. Unlike a management key it is no secret.
//
//ib:text parse
type PKey uint16

// The two memberships of the default partition, which carries management
// traffic.
const (
	DefaultPKey        PKey = 0xffff
	DefaultPKeyLimited PKey = 0x7fff
)

// ParsePKey parses a hexadecimal number after "0x", or a decimal one.
func ParsePKey(s string) (PKey, error) {
	v, ok := text.ParseUint[PKey](s)
	if !ok {
		return 0, fmt.Errorf("invalid P_Key %q: want a number from 0 to 0xffff", s)
	}
	return v, nil
}

// Partition returns k without its membership bit. Zero marks an empty slot.
func (k PKey) Partition() PKey { return k & 0x7fff }

// IsFull reports whether k is a full membership. Two limited members of a
// partition cannot talk to each other.
func (k PKey) IsFull() bool { return k&0x8000 != 0 }

// String returns "0x" and four hexadecimal digits.
func (k PKey) String() string { return fmt.Sprintf("0x%04x", uint16(k)) }
