package mad

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-infiniband/ib/internal/text"
)

// A Key is a management key: an M_Key, SM_Key, CC_Key or the like.
//
// A Key never shows its value by accident: every fmt verb, log/slog and text
// marshalling give "hidden". Convert it to uint64 to reveal it. The exceptions are
// where fmt calls no method: an unexported field of a struct, and the verbs %p
// and %w. A struct of your own should hold a Key in an exported field or by
// pointer.
type Key uint64

const hidden = "hidden"

// ParseKey parses a hexadecimal number after "0x", or a decimal one. Its error
// does not repeat s.
func ParseKey(s string) (Key, error) {
	v, ok := text.ParseUint[Key](s)
	if !ok {
		return 0, errors.New("invalid key: want a 64-bit number, in decimal or after 0x")
	}
	return v, nil
}

// String returns "hidden".
func (Key) String() string { return hidden }

// Format writes "hidden" for every verb.
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText returns "hidden".
func (Key) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// UnmarshalText accepts what [ParseKey] does, and reads "hidden" as zero.
func (k *Key) UnmarshalText(text []byte) error {
	if string(text) == hidden {
		*k = 0
		return nil
	}
	v, err := ParseKey(string(text))
	if err == nil {
		*k = v
	}
	return err
}
