package umad

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A Selector narrows the choice of a [Pair]. The zero Selector allows any.
type Selector struct {
	// Device is the name of the pair's GSI device or of its SMI device.
	Device string
	// Port is a port's number, or 0 for any. On an SMI device it is a plane,
	// and so it is on a planarized pair when Device is empty.
	Port uint8
	// NeedSMI allows only pairs that can send subnet management packets.
	NeedSMI bool
}

// Plane returns the plane of p that s names, or 0 if it names none.
func (s Selector) Plane(p Pair) uint8 {
	if p.Planarized() && slices.ContainsFunc(p.SMI, s.matches) {
		return s.Port
	}
	return 0
}

func (s Selector) matches(p Port) bool {
	return (s.Device == "" || s.Device == p.Device) && (s.Port == 0 || s.Port == p.Number)
}

// Pair returns the best pair that s allows: the first of [Host.Candidates]
// whose GSI port this process can open, or else the first. To find out, it
// opens and closes umad devices, which has no effect on the fabric.
func (h *Host) Pair(s Selector) (Pair, error) {
	pairs, err := h.Candidates(s)
	if len(pairs) == 0 {
		return Pair{}, err
	}
	if len(pairs) > 1 {
		for _, p := range pairs {
			if c, err := h.OpenPort(p.GSI); err == nil {
				return p, c.Close()
			}
		}
	}
	return pairs[0], nil
}

// Candidates returns the pairs that s allows, best first, or an error that says
// why there is none. Active ports come before those that are only up, and ports
// that are down come last; then pairs with an SMI come first, then natural
// order decides. A device that manages NVLink is allowed only by name.
//
// When s names a device, only that device and its partner are queried.
//
// Another adapter may lead to another fabric, so no pair takes the place of a
// port that could not be read: the list ends where such a port might belong, and
// comes with a [*PartialError]. If that leaves no pair, the error is not partial.
func (h *Host) Candidates(s Selector) ([]Pair, error) {
	if err := h.checkSelector(s); err != nil {
		return nil, err
	}
	c, err := h.census()
	if err != nil {
		return nil, err
	}
	ports, rejected := c.ports, c.rejected
	if s.Device != "" {
		wanted := map[GUID]bool{}
		for _, p := range ports {
			wanted[p.GUID] = wanted[p.GUID] || s.matches(p)
		}
		ports = slices.DeleteFunc(ports, func(p Port) bool { return !wanted[p.GUID] })
	}

	var pairs []Pair
	for _, p := range h.pair(ports) {
		switch {
		case !s.matches(p.GSI) && !slices.ContainsFunc(p.SMI, s.matches):
		case s.Device == "" && h.ManagesNVLink(p.GSI.Device):
			rejected = append(rejected, rejection{p.GSI, "manages NVLink switches and is used only by name"})
		default:
			pairs = append(pairs, p)
		}
	}
	if s.Device == "" {
		c.unread = slices.DeleteFunc(c.unread, func(u unread) bool { return h.ManagesNVLink(u.id.device) })
	}
	holes := slices.Concat(c.holes(s, pairs), pairHoles(pairs))
	if len(pairs) == 0 && len(holes) == 0 {
		return nil, s.explain(ports, rejected)
	}
	slices.SortStableFunc(pairs, func(a, b Pair) int {
		return cmp.Or(
			compareBool(a.GSI.UMAD == "", b.GSI.UMAD == ""),
			compareBool(a.GSI.State != StateActive, b.GSI.State != StateActive),
			compareBool(!a.GSI.State.IsUp(), !b.GSI.State.IsUp()),
			compareBool(len(a.SMI) == 0, len(b.SMI) == 0),
		)
	})
	sure := c.sure(s, pairs)
	if len(sure) == 0 {
		return nil, cannotChoose(holes)
	}
	if s.NeedSMI {
		err := sure[0].CheckSMI()
		sure = slices.DeleteFunc(sure, func(p Pair) bool { return len(p.SMI) == 0 })
		switch {
		case len(sure) > 0:
		case len(holes) > 0:
			return nil, errors.Join(cannotChoose(holes), err)
		default:
			return nil, err
		}
	}
	return sure, Partial("list of pairs", holes...)
}

func cannotChoose(holes []Hole) error {
	return fmt.Errorf("the port to use may be one that cannot be read (%w); repair that, or name another device", holes[0])
}

func (h *Host) checkSelector(s Selector) error {
	switch {
	case s.Device == "":
		return nil
	case s.Port == 0:
		return h.checkDevice(s.Device)
	}
	return h.checkPort(portID{s.Device, s.Port})
}

// explain says why s allows no pair among the ports.
func (s Selector) explain(ports []Port, rejected []rejection) error {
	var reasons []string
	for _, r := range rejected {
		if s.matches(r.port) {
			reasons = append(reasons, fmt.Sprintf("%v %s", r.port, r.reason))
		}
	}
	i := slices.IndexFunc(ports, s.matches)
	switch {
	case len(reasons) > 0 && s.Device != "":
		return fmt.Errorf("%w to use: %s", ErrNoPort, brief(reasons, "; "))
	case i < 0 && len(ports) > 0:
		return fmt.Errorf("%w %d on any device", ErrNoPort, s.Port)
	case len(reasons) > 0:
		return fmt.Errorf("%w to use: %s", ErrNoDevice, brief(reasons, "; "))
	case i >= 0:
		return fmt.Errorf("%w to use: %s is an SMI device whose parent is not visible", ErrNoDevice, ports[i].Device)
	case len(rejected) > 0:
		return fmt.Errorf("%w has a port %d", ErrNoDevice, s.Port)
	}
	return fmt.Errorf("%w: %s", ErrNoDevice, noDevices)
}
