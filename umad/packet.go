package umad

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-infiniband/ib/internal/format"
)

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
