package mad

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-infiniband/ib/internal/format"
)

// The bytes of a MAD can hold a key anywhere, so the types that carry them give
// only a summary to fmt and log/slog, and nothing to encoding/json.

var errBytesInJSON = errors.New("the bytes of a MAD may hold a key: marshal them as a []byte to include them")

// Format prints the form of [Message.String] under every verb. Convert m to
// []byte to see its bytes.
func (m Message) Format(f fmt.State, verb rune) { format.Text(f, verb, m.String()) }

// MarshalJSON refuses, since m may hold a key.
func (Message) MarshalJSON() ([]byte, error) { return nil, errBytesInJSON }

// Format prints the attribute's name and length under every verb, and not its
// Data, which may hold a key.
func (r Raw) Format(f fmt.State, verb rune) { format.Text(f, verb, r.summary()) }

// LogValue returns what [Raw.Format] prints.
func (r Raw) LogValue() slog.Value { return slog.StringValue(r.summary()) }

// MarshalJSON refuses, since r may hold a key.
func (Raw) MarshalJSON() ([]byte, error) { return nil, errBytesInJSON }

func (r Raw) summary() string {
	return fmt.Sprintf("%s(%#04x), %d bytes", r.Attr.Name, uint16(r.Attr.ID), len(r.Data))
}

// LogValue returns the sender and the form of [Message.String].
func (q Query) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("from", q.From), slog.Any("message", q.Message))
}
