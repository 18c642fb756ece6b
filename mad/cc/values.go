package cc

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// A PortMask is a set of a switch's ports: a big-endian number of 256 bits, in
// which bit n stands for port n.
//
//ib:format bytes
//ib:text parse
type PortMask [32]byte

// ParsePortMask parses up to 64 hexadecimal digits, with or without 0x.
func ParsePortMask(s string) (PortMask, error) {
	var m PortMask
	digits := strings.TrimPrefix(strings.ToLower(s), "0x")
	if pad := 2*len(m) - len(digits); digits != "" && pad >= 0 {
		if _, err := hex.Decode(m[:], []byte(strings.Repeat("0", pad)+digits)); err == nil {
			return m, nil
		}
	}
	return PortMask{}, fmt.Errorf("invalid port mask %q: want 1 to 64 hexadecimal digits", s)
}

// Has reports whether the port is in m.
func (m PortMask) Has(port uint8) bool { return m[31-port/8]&(1<<(port%8)) != 0 }

// With returns m with the ports added.
func (m PortMask) With(ports ...uint8) PortMask {
	for _, port := range ports {
		m[31-port/8] |= 1 << (port % 8)
	}
	return m
}

// String returns all 64 hexadecimal digits.
func (m PortMask) String() string { return hex.EncodeToString(m[:]) }

const (
	maxShift      = 1<<2 - 1
	maxMultiplier = 1<<14 - 1
)

// ParseDelay parses "shift:multiplier". Each is decimal, or hexadecimal after 0x.
func ParseDelay(s string) (Delay, error) {
	first, second, _ := strings.Cut(s, ":")
	shift, shiftOK := text.ParseUint[uint8](first)
	multiplier, multiplierOK := text.ParseUint[uint16](second)
	if !shiftOK || !multiplierOK || shift > maxShift || multiplier > maxMultiplier {
		return Delay{}, fmt.Errorf("invalid delay %q: want shift:multiplier, up to %d:%d", s, maxShift, maxMultiplier)
	}
	return Delay{Shift: shift, Multiplier: multiplier}, nil
}

// String returns the form that [ParseDelay] reads.
func (d Delay) String() string { return fmt.Sprintf("%d:%d", d.Shift, d.Multiplier) }

// Bits returns d as it travels, which is the form of
// [SwitchCongestionSetting.CSReturnDelay]. Its error is that of [Delay.Validate].
func (d Delay) Bits() (uint16, error) {
	if err := d.Validate(); err != nil {
		return 0, err
	}
	return uint16(d.Shift)<<14 | d.Multiplier, nil
}
