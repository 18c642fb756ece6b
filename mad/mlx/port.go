package mlx

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A Port says where a port is, and how registers name it.
type Port struct {
	// Number is the port's InfiniBand number. For a planarized adapter it is the plane,
	// or 0 for the whole port.
	Number uint8
	// Label is the place on a switch's front panel: the cage, then any port within
	// the cage and any part of a split port, as in "7" or "7/2".
	Label string `json:",omitempty"`
	// Plane is the plane that the device states, from 1, or zero for none.
	Plane uint8 `json:",omitzero"`
	// Planes is the number of planes of a planarized adapter, and otherwise zero.
	Planes uint8 `json:",omitzero"`
	// Management marks a port of the management network, which is in no plane.
	Management bool `json:",omitzero"`
	// Local is the chip's own number for the port, which is 1 on an adapter. If it is
	// zero, registers are asked by Number.
	Local uint8
}

// index returns the fields by which registers name p.
func (p Port) index() (port uint8, numbering reg.Numbering, plane uint8) {
	switch {
	case p.Local == 0:
		return p.Number, reg.IBNumber, 0
	case p.Planes > 0:
		return p.Local, reg.LocalNumber, p.Plane
	}
	return p.Local, reg.LocalNumber, 0
}

// Ports looks up ports by their InfiniBand numbers, and returns those that the node
// has, in ascending order. An adapter has port 1, or if it is planarized, one port
// for each plane and port 0 for the whole.
//
// A switch is searched, at two or three MADs a port. Looking for a port that it
// lacks takes up to 254.
func (c *Client) Ports(ctx context.Context, a Agent, numbers ...uint8) ([]Port, error) {
	return await(ctx, c, a.Addr, func(b Batch, done func([]Port, error)) { b.Ports(a, numbers, done) })
}

// Ports queues what [Client.Ports] does.
func (b Batch) Ports(a Agent, numbers []uint8, done func([]Port, error)) {
	whole := slices.Contains(numbers, 0)
	numbers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(numbers))), func(n uint8) bool { return n == 0 || n == 255 })
	s := &portSearch{sequence: sequence{b: b, agent: a, width: 4}, chip: chipOf(a.deviceID), ports: make([]Port, len(numbers))}
	s.whole = whole && !s.chip.isSwitch
	for i, n := range numbers {
		s.ports[i].Number = n
	}
	switch {
	case s.chip.adapter, len(numbers) == 0 && s.whole:
		s.askAdapter()
	case len(numbers) > 0:
		s.begin()
	}
	s.run(func(err error) {
		if err != nil {
			done(nil, err)
			return
		}
		done(slices.DeleteFunc(s.ports, func(p Port) bool { return p.Local == 0 && !s.byNumber }), nil)
	})
}

// A chip is what a device id tells about ports. An unknown one is neither an adapter
// nor a switch.
type chip struct {
	adapter, isSwitch bool
	// noPlanes is set for the switches that are too old to have any.
	noPlanes bool
	// Local ports end at last. Those that are not split lie stride apart.
	last, stride int
}

func chipOf(deviceID uint16) chip {
	switch id := deviceID; {
	case id >= 0x1000 && id < 0x1b00, id>>8 == 0xa2:
		return chip{adapter: true}
	case id == 0xcb20, id == 0xcf08: // Switch-IB
		return chip{isSwitch: true, noPlanes: true, last: 36, stride: 1}
	case id == 0xd2f0: // Quantum
		return chip{isSwitch: true, noPlanes: true, last: 82, stride: 2}
	case id == 0xd2f2: // Quantum-2
		return chip{isSwitch: true, noPlanes: true, last: 130, stride: 2}
	case id == 0xd2f4: // Quantum-3
		return chip{isSwitch: true, last: 148, stride: 1}
	}
	return chip{isSwitch: deviceID >= 0xc000, last: 254, stride: 1}
}

// A portSearch is a call of Ports in progress.
//
// Registers of links can be asked by InfiniBand number, but no open program does
// so, and a firmware that ignored the choice would answer for another port. Labels
// and planes need the local number anyway, so the other is only a last resort.
type portSearch struct {
	sequence
	chip     chip
	ports    []Port // Local is zero until a port is found
	guesses  []int  // local ports, the likeliest first
	asked    [256]bool
	whole    bool // port 0 of a planarized adapter is wanted
	byNumber bool // the switch cannot translate its ports
}

// begin starts with the places that the ports have if the chip numbers them in order.
func (s *portSearch) begin() {
	for _, p := range s.ports {
		s.guesses = append(s.guesses, 1+(int(p.Number)-1)*s.chip.stride)
	}
	s.probe(min(s.width, len(s.ports)))
}

// next returns the local port to ask for: the first guess, or else the lowest, that
// has not been asked for. It returns 0 if there is none.
func (s *portSearch) next() uint8 {
	for len(s.guesses) > 0 {
		local := s.guesses[0]
		s.guesses = s.guesses[1:]
		if local >= 1 && local <= s.chip.last && !s.asked[local] {
			return uint8(local)
		}
	}
	return uint8(slices.Index(s.asked[1:s.chip.last+1], false) + 1)
}

// missing returns the first port that has not been found, or nil.
func (s *portSearch) missing() *Port {
	if i := slices.IndexFunc(s.ports, func(p Port) bool { return p.Local == 0 }); i >= 0 {
		return &s.ports[i]
	}
	return nil
}

// probe asks for the next local port, if any is still missing, and then goes on
// with so many probes side by side.
func (s *portSearch) probe(width int) {
	local := s.next()
	if local == 0 || s.missing() == nil {
		return
	}
	s.asked[local] = true
	r := &reg.PLIB{Port: local}
	s.try(r, func(refusal error) {
		i := slices.IndexFunc(s.ports, func(p Port) bool { return uint16(p.Number) == r.IBPort })
		switch {
		case errors.Is(refusal, errNoRegister) && s.chip.isSwitch:
			s.byNumber = true
			return
		case errors.Is(refusal, errNoRegister):
			s.askAdapter()
			return
		case errors.Is(refusal, errors.ErrUnsupported):
			s.err = refusal
		case refusal == nil && i >= 0 && s.ports[i].Local == 0:
			s.ports[i].Local = local
			s.describe(&s.ports[i])
		case s.missing() == nil:
		case refusal != nil:
			s.guesses = []int{int(s.missing().Number)} // the chip has fewer ports than was thought
		case r.IBPort != 0:
			// Neighbors on the chip tend to be neighbors by number.
			s.guesses = slices.Insert(s.guesses, 0, int(local)+int(s.missing().Number)-int(r.IBPort))
		}
		for range width {
			s.probe(1)
		}
	})
}

// describe reads the label and the plane of a switch's port, where it has them.
func (s *portSearch) describe(p *Port) {
	place := &reg.PLLP{Port: p.Local}
	s.read("label", place, func() {
		p.Label, p.Management = label(place), place.Management || place.AsManagement
		if s.chip.noPlanes || p.Management {
			return
		}
		plane := &reg.PPCR{Port: p.Local}
		s.read("plane", plane, func() { p.Plane = plane.Plane })
	})
}

func label(r *reg.PLLP) string {
	if r.Cage == 0 {
		return ""
	}
	text := fmt.Sprint(r.Cage)
	if r.LogCagePorts > 0 {
		text += fmt.Sprint("/", r.CagePort)
	}
	if r.LogSplit > 0 {
		text += fmt.Sprint("/", r.Split+1)
	}
	return text
}

func (s *portSearch) askAdapter() {
	r := &reg.PPCR{Port: 1}
	s.try(r, func(error) {
		const mostPlanes = 15 // that an index can name
		planes := min(r.Planes, mostPlanes)
		for i := range s.ports {
			switch p := &s.ports[i]; {
			case planes > 1 && p.Number <= planes:
				p.Local, p.Plane, p.Planes = 1, p.Number, planes
			case p.Number == 1:
				p.Local = 1
			}
		}
		if s.whole && planes > 1 && r.Plane == 0 {
			s.ports = slices.Insert(s.ports, 0, Port{Local: 1, Planes: planes})
		}
	})
}
