package mad

import (
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/umad"
)

// OpenAll opens every pair of a machine as [Open] does, in the natural order of
// their devices. It leaves out the devices that manage NVLink. The config may be
// nil, and must name no device or port. The caller closes each pair.
//
// A pair that cannot be opened as cfg asks, or a port that cannot be read, is a
// hole in the [*umad.PartialError] that comes with the others. If no pair opens, the
// error is not partial.
//
// Each pair has windows of its own, so several pairs on one subnet can load it
// several times as much. Package discover tells which share a subnet.
func OpenAll(cfg *Config) ([]*PortPair, error) {
	c, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	if c.Device != "" || c.Port != 0 {
		return nil, errors.New("to open all pairs, the Config must name no Device and no Port")
	}
	pairs, err := c.Host.Pairs()
	var holes []umad.Hole
	if partial, ok := errors.AsType[*umad.PartialError](err); ok {
		holes = partial.Holes
	} else if err != nil {
		return nil, err
	}
	var opened []*PortPair
	for _, pair := range pairs {
		if c.Host.ManagesNVLink(pair.GSI.Device) {
			continue
		}
		// By name, Open refuses a pair that may lack a plane.
		c.Device, c.Port = pair.GSI.Device, pair.GSI.Number
		pp, err := Open(&c)
		if err != nil {
			holes = append(holes, umad.Hole{What: pair.GSI.String(), Err: err})
			continue
		}
		opened = append(opened, pp)
	}
	if len(opened) == 0 {
		return nil, whyNoPair(c.Host, holes)
	}
	return opened, umad.Partial("list of open pairs", holes...)
}

func whyNoPair(host *umad.Host, holes []umad.Hole) error {
	if len(holes) > 0 {
		return fmt.Errorf("no pair can be opened: %w", holes[0])
	}
	if _, err := host.Candidates(umad.Selector{}); err != nil {
		return err // it says why each port is unfit
	}
	return umad.ErrNoDevice // one has appeared only since
}
