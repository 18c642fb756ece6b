package health

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/speed"
)

// A place is a switch's port as a plan gives it. What its numbers mean can depend on the model.
type place struct {
	blade, unit string // such as "l06" and "u2"; empty if not given
	// Either parts holds the numbers between slashes, or seat is set.
	parts []int
	seat  seat
}

// A seat is a cage, a port in it and a part of that port. Each counts from 1, and the
// last two are 0 where there is only one.
type seat struct{ cage, port, split int }

func (p place) isNumber() bool { return len(p.parts) == 1 }

var (
	plainPlace = regexp.MustCompile(`^(?:port|ib port|p|ib(?: |(\d+/)))? ?(\d{1,3}(?:/\d{1,3}){0,3})(?:\.0)?$`)
	xdrPlace   = regexp.MustCompile(`^(?:port )?sw([a-d])?(\d{1,3})p(\d)(?:s(\d))?(?:pl\d)?$`)
	bladePlace = regexp.MustCompile(`^blade ?(\d{1,3})[_ ]+port ?(\d)/(\d{1,3})(?:/(\d))?$`)
)

// parsePlace reads a port in lower case.
func parsePlace(s string) (p place, ok bool) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // 0 for a part that is left out
		return n
	}
	if m := plainPlace.FindStringSubmatch(s); m != nil {
		for part := range strings.SplitSeq(m[1]+m[2], "/") {
			p.parts = append(p.parts, number(part))
		}
		return p, true
	}
	if m := xdrPlace.FindStringSubmatch(s); m != nil {
		if m[1] != "" {
			p.unit = fmt.Sprint("u", m[1][0]-'a'+1)
		}
		p.seat = seat{number(m[2]), number(m[3]), number(m[4])}
		return p, true
	}
	if m := bladePlace.FindStringSubmatch(s); m != nil {
		return place{blade: fmt.Sprintf("l%02d", number(m[1])), unit: "u" + m[2], seat: seat{cage: number(m[3]), split: number(m[4])}}, true
	}
	return p, false
}

// A panel says how a switch numbers the ports on its front.
type panel struct {
	twin  bool // a cage has two ports, as from NDR on
	split bool // each port has two numbers, for its halves
	span  int  // the numbers that one cable takes on a switch that carries several planes, or 1
}

func (d *directory) panelOf(n *discover.Node) panel {
	if p, ok := d.panels[n]; ok {
		return p
	}
	const quantum2, quantum3 = 0xd2f2, 0xd2f4
	p := panel{twin: n.Info.DeviceID == quantum2 || n.Info.DeviceID == quantum3, span: 1}
	for port := range n.Ports() {
		p.twin = p.twin || port.Rate().Speed >= speed.NDR
		if n.Plane() == 0 {
			p.span = max(p.span, len(port.Siblings()))
		}
	}
	whole := 40
	if p.twin {
		whole = 64
	}
	// One or two more ports lead to what is inside the switch.
	extra := int(n.Info.NumPorts) - 2*whole
	p.split = p.span == 1 && n.Plane() == 0 && 0 <= extra && extra <= 2
	d.panels[n] = p
	return p
}

var errNoSuchPlace = errors.New("the switch has no such label")

// seatOf returns the seat that two or more numbers mean.
func (p panel) seatOf(parts []int) (seat, error) {
	a, b := parts[0], parts[1]
	switch n := len(parts); {
	case n == 2 && p.twin && b <= 2:
		return seat{cage: a, port: b}, nil
	case n == 2 && p.twin && a == 1:
		return seat{cage: (b + 1) / 2, port: 2 - b%2}, nil // as 1/1 and 1/2 are ports 1 and 2
	case n == 2 && p.split && a == 1 && b == 2:
		return seat{}, errors.New("on a switch with split ports it may be 1/1/2 or 1/2/1; write one of these")
	case n == 2 && a == 1:
		return seat{cage: b}, nil
	case n == 2 && p.split:
		return seat{cage: a, split: b}, nil
	case n == 3 && a == 1 && p.twin:
		return seat{cage: b, port: parts[2]}, nil
	case n == 3 && a == 1 && p.split:
		return seat{cage: b, split: parts[2]}, nil
	case n == 4 && a == 1 && p.twin:
		return seat{b, parts[2], parts[3]}, nil
	}
	return seat{}, errNoSuchPlace
}

// number returns the port in a seat.
func (p panel) number(s seat) (int, error) {
	if s.cage == 0 || s.port > 2 || s.port > 1 && !p.twin || s.port == 0 && p.twin || s.split > 2 {
		return 0, errNoSuchPlace
	}
	index := s.cage - 1
	if p.twin {
		index = 2*index + s.port - 1
	}
	switch {
	case p.split:
		return 2*index + max(s.split, 1), nil
	case s.split != 0:
		return 0, errors.New("the switch does not show such a split port; give the port's number")
	}
	return index*p.span + 1, nil
}

// label returns the form of [mlx.Port.Label].
func (s seat) label() string {
	label := fmt.Sprint(s.cage)
	for _, part := range [...]int{s.port, s.split} {
		if part != 0 {
			label += fmt.Sprint("/", part)
		}
	}
	return label
}

// portNumber returns the port of n at a place. The switch's own labels come before
// what its model suggests.
func (d *directory) portNumber(n *discover.Node, at place) (number int, err error) {
	panel, seat := d.panelOf(n), at.seat
	if len(at.parts) > 1 {
		seat, err = panel.seatOf(at.parts)
	}
	switch stated := cmp.Or(d.labels[n][seat.label()], d.labels[n][seat.label()+"/1"]); {
	case err != nil:
		return 0, err
	case at.isNumber():
		number = at.parts[0]
	case stated != 0:
		number = stated
	default:
		number, err = panel.number(seat)
	}
	if err == nil && (number == 0 || number > int(n.Info.NumPorts)) {
		err = fmt.Errorf("the switch has ports 1 to %d", n.Info.NumPorts)
	}
	return number, err
}
