package health

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
)

// Coverage says what a sweep or a check did not see.
type Coverage struct {
	// Holes lists what should have been read and was not, as the error beside it does.
	Holes []discover.Hole `json:",omitempty"`
	// Unchecked lists what was passed over, which is no fault. In a sweep of registers
	// that is other vendors' nodes, SHARP nodes, registers that a device lacks, and nodes
	// that give mlx.ErrUnanswered, and each cause matches [errors.ErrUnsupported].
	Unchecked []discover.Hole `json:",omitempty"`
}

func (c Coverage) join(more Coverage) Coverage {
	return Coverage{slices.Concat(c.Holes, more.Holes), slices.Concat(c.Unchecked, more.Unchecked)}
}

// pass records that something was passed over in the whole fabric.
func (c *Coverage) pass(what string, why error) {
	c.Unchecked = append(c.Unchecked, discover.Hole{What: what, Err: why})
}

// A passedOver is a reason for asking a node nothing.
type passedOver string

func (p passedOver) Error() string      { return string(p) }
func (passedOver) Is(target error) bool { return target == errors.ErrUnsupported }

// miss records that something of a node, or of its port p, was not read.
func (c *Coverage) miss(n *discover.Node, p *discover.Port, what string, err error) {
	h := discover.Hole{Node: n, Port: p, What: what, Err: err}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		c.Unchecked = append(c.Unchecked, h)
		return
	case errors.Is(err, mad.ErrWrongPort):
		h.Err = fmt.Errorf("%w; scan again", err)
	}
	c.Holes = append(c.Holes, h)
}
