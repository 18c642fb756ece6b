package topofile

import (
	"cmp"
	"math/bits"
	"regexp"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A file written for ibsim names its nodes freely, and may leave out GUIDs and
// rates. This file fills them in as ibsim does.

var (
	// ibsimCommand matches the lines by which ibsim builds more than the file shows.
	ibsimCommand = regexp.MustCompile(`^(include\s*"|module\s*=|do\s+[A-Z]\w+\s+"|@\[\d|(switchguid|caguid|hcaguids|rtguid)\s*\+)`)
	// ibsimSetting matches "width=3" on a line of its own, and "w=3" on that of a port.
	ibsimSetting = regexp.MustCompile(`\b(w|s|width|speed)\s*=\s*(\w+)`)
)

// enabledRates holds the masks of widths and of speeds that a port offers. Zero is the default.
type enabledRates struct{ widths, speeds uint8 }

// ibsimState is what earlier lines mean for the next record.
type ibsimState struct {
	nextGUID [umad.NodeRouter + 1]umad.GUID
	enabled  enabledRates
}

// set applies the settings in s.
func (e enabledRates) set(s string) enabledRates {
	if !strings.Contains(s, "=") {
		return e
	}
	for _, m := range ibsimSetting.FindAllStringSubmatch(s, -1) {
		mask, _ := text.ParseUint[uint8](m[2])
		if m[1][0] == 'w' {
			e.widths = mask
		} else {
			e.speeds = mask
		}
	}
	return e
}

// takeGUID returns the GUID of a named node. That is the one given, or else the next
// after the last node of its type, for which an adapter's ports count too.
func (s *ibsimState) takeGUID(h heading, given umad.GUID) umad.GUID {
	// ibsim starts routers at zero, which is no GUID.
	first := [...]umad.GUID{umad.NodeCA: 0x100000, umad.NodeSwitch: 0x200000, umad.NodeRouter: 0x300000}
	guid := cmp.Or(given, s.nextGUID[h.typ], first[h.typ])
	s.nextGUID[h.typ] = guid + 1
	if h.typ != umad.NodeSwitch {
		s.nextGUID[h.typ] += umad.GUID(h.numPorts)
	}
	return guid
}

// ibsimLine reads a line that only ibsim's files have, and reports whether it is one.
func (t *textReader) ibsimLine(line string) bool {
	switch {
	case ibsimCommand.MatchString(line):
		t.add(t.lines.Number, "%s is a command of ibsim that is not carried out", excerpt(line))
	case strings.HasPrefix(line, "width") || strings.HasPrefix(line, "speed"):
		t.ibsim.enabled = t.ibsim.enabled.set(line)
	default:
		return false
	}
	return true
}

// trainLinks gives the links between named nodes the best rate that both ends
// offer, which is 4xSDR by default. It leaves a file alone that states any rate.
func (d *draft) trainLinks() {
	for _, c := range d.claims {
		if c.from.rate != (speed.Rate{}) || c.from.node.id.name == "" {
			return
		}
	}
	const x4, sdr = 2, 1
	best := func(mask uint8) uint8 { return uint8(1 << bits.Len8(mask) >> 1) }
	for _, c := range d.claims {
		a, b := c.from.enabled, c.to.enabled
		if c.to.line == 0 {
			b = a
		}
		active := mad.PortInfo{
			LinkWidthActive: mad.LinkWidth(best(cmp.Or(a.widths, x4) & cmp.Or(b.widths, x4))),
			LinkSpeedActive: mad.LinkSpeed(best(cmp.Or(a.speeds, sdr) & cmp.Or(b.speeds, sdr))),
		}
		if rate := (speed.Port{Info: &active}).Last(); rate.IsValid() {
			c.from.rate = rate
		} else {
			d.add(c.line, "the ends of the link share no width or no speed; it is kept without a rate")
		}
	}
}
