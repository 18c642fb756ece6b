package umad

import (
	"cmp"
	"slices"
)

// A census sorts the ports of a machine by what the kernel keeps in memory,
// without a query to any driver.
type census struct {
	ports    []Port // those that can carry InfiniBand MADs
	rejected []rejection
	unread   []unread
	// umadHoles is not empty if a port without a umad device may have one.
	umadHoles []Hole
}

// A rejection says why a port is in no pair.
type rejection struct {
	port   Port
	reason string
}

// An unread is a port that could not be identified, so it may belong to any
// pair. Port 0 also stands for all ports of a device that lists none.
type unread struct {
	id    portID
	holes []Hole
}

func (u unread) allowedBy(s Selector) bool {
	return s.matches(Port{Device: u.id.device, Number: cmp.Or(u.id.number, s.Port)})
}

func (u unread) isPlaneOf(p Pair) bool {
	return p.Planarized() && len(p.SMI) > 0 && p.SMI[0].Device == u.id.device
}

func (h *Host) census() (c census, err error) {
	names, err := h.DeviceNames()
	if err != nil {
		return census{}, err
	}
	var umads map[portID]string
	umads, c.umadHoles = h.umads()
	for _, name := range names {
		ids, err := h.portIDs(name)
		if err != nil {
			c.unread = append(c.unread, unread{portID{device: name}, []Hole{{What: "ports of " + name, Err: err}}})
		}
		for _, id := range ids {
			p := h.identify(id, umads[id])
			switch reason, holes := h.unfit(p), p.holes(); {
			case reason != "":
				c.rejected = append(c.rejected, rejection{p, reason})
			case len(holes) > 0:
				c.unread = append(c.unread, unread{id, holes})
			default:
				c.ports = append(c.ports, p)
			}
		}
	}
	return c, nil
}

// holes returns what could not be read, as far as it concerns s and its pairs.
func (c *census) holes(s Selector, pairs []Pair) (holes []Hole) {
	unexplained := len(pairs) == 0 && !slices.ContainsFunc(c.rejected, func(r rejection) bool { return s.matches(r.port) })
	for _, u := range c.unread {
		mayBelong := func(p Pair) bool { return len(p.SMI) == 0 || u.isPlaneOf(p) }
		if u.allowedBy(s) || unexplained || slices.ContainsFunc(pairs, mayBelong) {
			holes = append(holes, u.holes...)
		}
	}
	if s.Device == "" || slices.ContainsFunc(pairs, func(p Pair) bool { return p.GSI.UMAD == "" }) {
		holes = append(holes, c.umadHoles...)
	}
	return holes
}

// sure returns the ranked pairs up to the first that lacks a plane, or that
// another port might outrank if all could be read.
func (c *census) sure(s Selector, ranked []Pair) []Pair {
	var doubtful []portID
	for _, u := range c.unread {
		if u.allowedBy(s) {
			doubtful = append(doubtful, u.id)
		}
	}
	for _, p := range ranked {
		if p.GSI.Absent[FileState] != nil || len(p.SMI) == 0 && len(c.unread) > 0 || p.GSI.UMAD == "" && len(c.umadHoles) > 0 {
			doubtful = append(doubtful, p.GSI.id())
		}
	}
	for i, p := range ranked {
		// Only natural order can put a port before one that has everything.
		hasAll := p.GSI.UMAD != "" && p.GSI.State == StateActive && len(p.SMI) > 0
		mayOutrank := func(id portID) bool {
			order := cmp.Or(compareNatural(id.device, p.GSI.Device), cmp.Compare(id.number, p.GSI.Number))
			return order < 0 || order > 0 && !hasAll
		}
		if slices.ContainsFunc(doubtful, mayOutrank) || slices.ContainsFunc(c.unread, func(u unread) bool { return u.isPlaneOf(p) }) {
			return ranked[:i]
		}
	}
	return ranked
}
