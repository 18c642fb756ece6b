package cc

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Log is a node's congestion log. Exactly one of its fields is set.
type Log struct {
	Switch *SwitchLog `json:",omitempty"`
	CA     *CALog     `json:",omitempty"`
}

// Log reads the congestion log of a switch or an adapter. The node then counts
// its events from zero again.
//
// A lost reply takes those counts with it. Log then asks again, and returns what
// is left with a [*umad.PartialError]. If no attempt is answered, the error
// matches [mad.ErrOutcomeUnknown].
func (c *Client) Log(ctx context.Context, to mad.Addr) (Log, error) {
	raw := mad.Raw{Attr: new(SwitchLog).Spec()}
	err := c.getLog(ctx, to, &raw, 0)
	var holes []umad.Hole
	if errors.Is(err, mad.ErrOutcomeUnknown) {
		lost := err
		for sent := 1; sent < c.pp.Attempts() && errors.Is(err, mad.ErrOutcomeUnknown); sent++ {
			err = c.getLog(ctx, to, &raw, 0)
		}
		if err != nil && !errors.Is(err, mad.ErrOutcomeUnknown) {
			err = fmt.Errorf("%w; asking again failed: %w", lost, err)
		}
		holes = append(holes, umad.Hole{Node: to.GUID(), What: "the earlier count and map of events", Err: lost})
	}
	if err != nil {
		return Log{}, err
	}

	var log Log
	switch kind := LogType(raw.Data[0]); kind {
	case LogSwitch:
		log.Switch = new(SwitchLog)
		log.Switch.Decode(raw.Data)
	case LogCA:
		log.CA = new(CALog)
		log.CA.Decode(raw.Data)
	default:
		return log, fmt.Errorf("congestion log of %v: %w: its type is %d", to, mad.ErrBadReply, kind)
	}
	return log, umad.Partial("congestion log", holes...)
}

// getLog treats the Get of a log as the write that it is: it goes only to a
// confirmed address, and only once.
func (c *Client) getLog(ctx context.Context, to mad.Addr, log mad.Attribute, modifier uint32) error {
	to, err := c.pp.Confirm(ctx, mad.ClassCC, to)
	if err != nil {
		return err
	}
	err = c.do(ctx, mad.Request{To: to, Attr: log, Modifier: modifier, Attempts: 1})
	if op, ok := errors.AsType[*mad.OpError](err); ok && op.Attempts > 0 && !errors.As(err, new(mad.Status)) {
		return fmt.Errorf("%w; this read restarts the count of events, and %w", err, mad.ErrOutcomeUnknown)
	}
	return err
}
