package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
)

// SendTrap sends t to the subnet manager in the name of the local port. The
// manager may act on it, as by sweeping the subnet, and report it to subscribers.
//
// The trap is sent once, and its TrapRepress is not awaited. Instead SendTrap
// asks for the manager's SMInfo behind it, and fails if no manager answers.
//
// A pair that needs direct routes sends the trap by one, and it then has no
// source LID. OpenSM logs such a trap and sweeps for a [trap.LocalChange], but
// does not tie it to a port or report it.
func (c *Client) SendTrap(ctx context.Context, t trap.Trap) error {
	if v, ok := t.(mad.Validator); ok {
		if err := v.Validate(); err != nil {
			return err
		}
	}
	sm, err := c.Resolve(ctx, mad.ToSM())
	if err != nil {
		return err
	}
	local := c.pp.Local()
	notice := trap.Notice(t, local.LID, local.NodeType)
	// An SMP has no room for the IssuerGID, which the manager fills in.
	const smpNoticeSize = 64
	spec := notice.Spec()
	data := make([]byte, spec.Size)
	notice.Encode(data)
	spec.Class, spec.Size = mad.ClassSubn, smpNoticeSize
	req := mad.Request{To: sm, Method: mad.MethodTrap, Attr: &mad.Raw{Attr: spec, Data: data[:smpNoticeSize]}}
	if _, err := c.pp.Do(ctx, req); err != nil {
		return err
	}
	if _, err := c.SMInfo(ctx, sm); err != nil {
		return fmt.Errorf("%v was sent, but perhaps to no subnet manager: %w", t.Number(), err)
	}
	return nil
}
