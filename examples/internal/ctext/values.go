package ctext

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// Address returns an address as the C tools name it: by its LID if it has one,
// however it is reached, and else by its path.
func Address(a mad.Addr) string { return AddressFrom(a, 0) }

// AddressFrom is like [Address], for a tool that takes combined routes. Their
// text has the LID of the local port.
func AddressFrom(a mad.Addr, local umad.LID) string {
	const permissive = 0xffff
	start, beyond := a.Split()
	path, direct := a.Path()
	switch {
	case beyond.Len() > 0:
		return fmt.Sprintf("%s DR path slid %d; dlid %d; %v", Address(start), uint16(cmp.Or(local, permissive)), permissive, beyond)
	case a.LID() != 0:
		return fmt.Sprintf("Lid %d", uint16(a.LID()))
	case direct:
		return fmt.Sprintf("DR path slid %d; dlid %[1]d; %v", permissive, path)
	}
	return a.String()
}

// NodeType returns libibmad's name for a node type.
func NodeType(t umad.NodeType) string {
	return pick(t, "?(%d)?", "", "Channel Adapter", "Switch", "Router")
}

// PortState returns libibmad's name for a logical state.
func PortState(s umad.PortState) string {
	return pick(s, "?(%d)", "NoChange", "Down", "Initialize", "Armed", "Active")
}

// PhysState returns libibmad's name for a physical state.
func PhysState(s umad.PhysState) string {
	return pick(s, "?(%d)", "NoChange", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp",
		"LinkErrorRecovery", "PhyTest")
}

// LinkWidth returns libibmad's text for an active width, such as "4X".
func LinkWidth(w mad.LinkWidth) string { return oneOf(w, "undefined (0)", widthNames()) }

// LinkSpeed returns libibmad's text for an active base speed, such as "10.0 Gbps".
func LinkSpeed(s mad.LinkSpeed) string { return oneOf(s, "Extended speed", baseNames()) }

// Gbps returns libibmad's text for a lane's speed, such as "212.5 Gbps".
func Gbps(s speed.Speed) string {
	switch {
	case s == speed.FDR10:
		return "10.0 Gbps (FDR10)"
	case s <= speed.QDR:
		return fmt.Sprintf("%.1f Gbps", s.SignalGbps())
	}
	return fmt.Sprint(s.SignalGbps(), " Gbps")
}

func widthNames() []string { return []string{"1X", "4X", "8X", "12X", "2X"} }
func baseNames() []string  { return []string{Gbps(speed.SDR), Gbps(speed.DDR), Gbps(speed.QDR)} }
func extNames() []string {
	return []string{Gbps(speed.FDR), Gbps(speed.EDR), Gbps(speed.HDR), Gbps(speed.NDR)}
}

// LinkWidthEnabled returns libibmad's text for a set of widths, such as "1X or 4X".
func LinkWidthEnabled(w mad.LinkWidth) string { return anyOf(w, widthNames()) }

func linkWidthSupported(w mad.LinkWidth) string {
	standard := []mad.LinkWidth{1, 3, 7, 11, 15}
	if w < 32 && !slices.Contains(standard, w&^mad.LinkWidth2X) {
		return LinkWidthEnabled(w) + " (IBA extension)"
	}
	return LinkWidthEnabled(w)
}

// LinkSpeeds returns libibmad's text for a set of base speeds.
func LinkSpeeds(s mad.LinkSpeed) string {
	if s < 8 && s&mad.LinkSpeedSDR == 0 {
		return anyOf(s, baseNames()) + " (IBA extension)"
	}
	return anyOf(s, baseNames())
}

func extActive(s uint8) string { return oneOf(s, "No Extended Speed", extNames()) }

func extSpeeds(s mad.LinkSpeedExt) string {
	switch s {
	case 0:
		return "0"
	case mad.LinkSpeedExtDisabled:
		return "Extended link speeds disabled"
	}
	return anyOf(s, extNames())
}

func ext2Active(s uint8) string { return oneOf(s, "No Extended Speed 2", []string{Gbps(speed.XDR)}) }

func ext2Speeds(s uint8) string { return pick(s, " undefined (%d)", "0", Gbps(speed.XDR)) }

// pick returns names[v], or v in the fallback format.
func pick[T ~uint8](v T, fallback string, names ...string) string {
	if int(v) < len(names) && names[v] != "" {
		return names[v]
	}
	return fmt.Sprintf(fallback, uint8(v))
}

// oneOf names a mask that should have one bit set.
func oneOf[T ~uint8](mask T, zero string, names []string) string {
	if mask == 0 {
		return zero
	}
	if i := bits.TrailingZeros8(uint8(mask)); mask == 1<<i && i < len(names) {
		return names[i]
	}
	return fmt.Sprintf("undefined (%d)", uint8(mask))
}

// anyOf names every bit of a mask.
func anyOf[T ~uint8](mask T, names []string) string {
	set := named(uint64(mask), names)
	if mask == 0 || mask>>len(names) != 0 {
		set = append(set, fmt.Sprintf("undefined (%d)", uint8(mask)))
	}
	return strings.Join(set, " or ")
}

// named returns the names of the bits of mask that have one.
func named(mask uint64, names []string) []string {
	var set []string
	for i, name := range names {
		if mask>>i&1 != 0 && name != "" {
			set = append(set, name)
		}
	}
	return set
}

// enum makes a Format of a function that names a small value.
func enum[T ~uint8](name func(T) string) Format {
	return func(v Value) string { return name(T(v.Uint())) }
}

// names makes a Format of the names of the values from zero up.
func names(list ...string) Format {
	return enum(func(v uint8) string { return pick(v, "?(%d)", list...) })
}

// flags makes a Format that gives a mask, then a line for each named bit.
func flags(list ...string) Format {
	return func(v Value) string {
		return strings.Join(append([]string{fmt.Sprintf("0x%x", v.Uint())}, named(v.Uint(), list)...), "\n\t\t\t\t")
	}
}
