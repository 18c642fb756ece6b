package umad

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-infiniband/ib/internal/format"
)

// Format prints the text under %v, %s and %q, and otherwise the number.
func (m CapabilityMask) Format(f fmt.State, verb rune) { format.Number(f, verb, m, m.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (g GUID) Format(f fmt.State, verb rune) { format.Number(f, verb, g, g.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (l LID) Format(f fmt.State, verb rune) { format.Number(f, verb, l, l.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (t NodeType) Format(f fmt.State, verb rune) { format.Number(f, verb, t, t.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (k PKey) Format(f fmt.State, verb rune) { format.Number(f, verb, k, k.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s PhysState) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the number.
func (s PortState) Format(f fmt.State, verb rune) { format.Number(f, verb, s, s.String) }

// Format prints the text under %v, %s and %q, and otherwise the bytes.
func (g GID) Format(f fmt.State, verb rune) { format.Bytes(f, verb, g, g[:]) }

// Format prints the same summary under every verb. It leaves out Data, which may
// hold a key.
func (p Packet) Format(f fmt.State, verb rune) { format.Text(f, verb, p.summary()) }

// LogValue returns what [Packet.Format] prints.
func (p Packet) LogValue() slog.Value { return slog.StringValue(p.summary()) }

// MarshalJSON refuses, since Data may hold a key.
func (Packet) MarshalJSON() ([]byte, error) {
	return nil, errors.New("the bytes of a MAD may hold a key: marshal them as a []byte to include them")
}

func (p Packet) summary() string {
	return fmt.Sprintf("{Agent:%d Addr:%+v Timeout:%v Retries:%d TimedOut:%t Data:%d bytes}",
		p.Agent, p.Addr, p.Timeout, p.Retries, p.TimedOut, len(p.Data))
}
