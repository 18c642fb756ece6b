package cc

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/internal/readback"
	"github.com/go-infiniband/ib/mad"
)

// Set writes an attribute, and leaves in it what the node then holds. A value
// that does not fit its field is [mad.ErrBadRequest], and nothing is sent.
//
// If a setting or a block of the table goes unanswered, Set reads it back, and
// sends it again only if the node does not hold it. Any other attribute is sent
// once: reading back a [CongestionKeyInfo] with the wrong one of the two keys
// would start the lease that ends the node's protection. What stays in doubt
// matches [mad.ErrOutcomeUnknown].
func (c *Client) Set(ctx context.Context, to mad.Addr, attr mad.Attribute, modifier uint32) error {
	req := mad.Request{To: to, Method: mad.MethodSet, Attr: attr, Modifier: modifier}
	switch want := attr.(type) {
	case *SwitchCongestionSetting:
		if want.ControlMap > ControlAll {
			return fmt.Errorf("%w: ControlMap is %d, and at most %d", mad.ErrBadRequest, want.ControlMap, ControlAll)
		}
		return setState(ctx, c, req, want, SwitchCongestionSetting{}, want.heldBy)
	case *CACongestionSetting:
		if want.PortControl > 1 {
			return fmt.Errorf("%w: PortControl is %d, and at most 1", mad.ErrBadRequest, want.PortControl)
		}
		return setState(ctx, c, req, want, CACongestionSetting{}, want.heldBy)
	case *SwitchPortCongestionSetting:
		return setState(ctx, c, req, want, SwitchPortCongestionSetting{}, equal(want))
	case *CongestionControlTable:
		return setState(ctx, c, req, want, CongestionControlTable{}, equal(want))
	}
	return c.do(ctx, req)
}

// setState sends req, the Set of want. If that goes unanswered, it reads the
// attribute into a copy of blank, and asks held whether the change shows in it.
func setState[T any, P interface {
	*T
	mad.Attribute
}](ctx context.Context, c *Client, req mad.Request, want P, blank T, held func(*T) bool) error {
	send := func() error { return c.do(ctx, req) }
	return readback.Write(c.pp.Attempts(), send, func() (bool, error) {
		have := blank
		if err := c.Get(ctx, req.To, P(&have), req.Modifier); err != nil || !held(&have) {
			return false, err
		}
		*want = have
		return true, nil
	})
}

func equal[T comparable](want *T) func(*T) bool {
	return func(have *T) bool { return *have == *want }
}

// heldBy reports whether have agrees with s in the parts that s changes.
func (s *SwitchCongestionSetting) heldBy(have *SwitchCongestionSetting) bool {
	agrees := func(part SwitchControl, same bool) bool {
		return s.ControlMap&part == 0 || have.ControlMap&part != 0 && same
	}
	return agrees(ControlVictimMask, have.VictimMask == s.VictimMask) &&
		agrees(ControlCreditMask, have.CreditMask == s.CreditMask) &&
		agrees(ControlThreshold, have.Threshold == s.Threshold && have.PacketSize == s.PacketSize) &&
		agrees(ControlStarvation, have.CSThreshold == s.CSThreshold && have.CSReturnDelay == s.CSReturnDelay) &&
		agrees(ControlMarkingRate, have.MarkingRate == s.MarkingRate)
}

// heldBy reports whether have agrees with s in the entries that s changes.
func (s *CACongestionSetting) heldBy(have *CACongestionSetting) bool {
	for sl, entry := range s.Entries {
		if s.ControlMap&(1<<sl) != 0 && have.Entries[sl] != entry {
			return false
		}
	}
	return have.PortControl == s.PortControl && have.ControlMap&s.ControlMap == s.ControlMap
}
