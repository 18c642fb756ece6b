package sa

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/umad"
)

// A marker is a subscription to one of two traps that nothing raises. An SA
// refuses to remove a subscription that it does not have. So replacing one marker
// by the other tells whether it has forgotten the port's, without a table.
const (
	firstMarker  trap.Number = 0xfffc
	secondMarker trap.Number = 0xfffd
)

// renewUntil keeps the subscription alive. It marks a gap when that fails, and
// again when events flow once more, which is the time for the reader to look at
// the subnet afresh.
func (s *Subscription) renewUntil(ctx context.Context) {
	ticker := time.NewTicker(s.c.renewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.listener.Done():
			return
		case <-ticker.C:
		}
		failing := s.Err() != nil
		renewed, err := s.renew(ctx, failing)
		s.setErr(err)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, fs.ErrClosed):
			_ = s.listener.Close() // Next returns its error
		case failing && errors.Is(err, mad.ErrNoSM): // nor are there events to miss
		case err != nil:
			s.push(queued{gap: fmt.Errorf("%w: %w", ErrEventsMissed, err)})
		case renewed:
			s.push(queued{gap: fmt.Errorf("%w: the subscription was interrupted, and is in place again", ErrEventsMissed)})
		}
	}
}

// renew makes the subscription again, unless it is known to have been in place
// since the last time.
func (s *Subscription) renew(ctx context.Context, interrupted bool) (renewed bool, err error) {
	// The SA reports to the LID that subscribed, which its records do not show.
	local := s.c.pp.Local()
	moved := local.LID != s.madeOn.LID || local.SMLID != s.madeOn.SMLID
	kept, err := s.isKept(ctx, local.GID)
	if err != nil || kept && !moved && !interrupted {
		return false, err
	}
	s.forget()
	for _, n := range s.numbers {
		if err := s.change(ctx, n, true); err != nil {
			return false, fmt.Errorf("subscribe to %v: %w", n, err)
		}
	}
	s.madeOn = local
	return true, nil
}

// isKept reports whether the SA is known to have the whole subscription. It reads
// the port's records or, once an SA has withheld those, replaces the marker.
func (s *Subscription) isKept(ctx context.Context, port umad.GID) (bool, error) {
	if s.marker == 0 {
		records, err := s.records(ctx, port)
		lacks := func(n trap.Number) bool {
			return !slices.ContainsFunc(records, func(r InformInfoRecord) bool {
				return r.InformInfo.IsGeneric && r.InformInfo.TrapNumber == uint16(n)
			})
		}
		kept := !slices.ContainsFunc(s.numbers, lacks)
		if kept || err == nil || errors.Is(err, StatusNoRecords) {
			return kept, nil
		}
		if errors.Is(err, mad.ErrNoSM) || ctx.Err() != nil {
			return false, err
		}
	}
	// The new marker comes first, so that no restart can fall between the two.
	old, next := s.marker, firstMarker
	if old == firstMarker {
		next = secondMarker
	}
	if err := s.change(ctx, next, true); err != nil {
		return false, err
	}
	s.marker = next
	if old == 0 {
		return false, nil
	}
	// Close removes only the new one, so this must not be left out.
	err := s.inform(context.WithoutCancel(ctx), old, false)
	if errors.Is(err, StatusInvalidRequest) {
		return false, nil
	}
	return err == nil, err
}

// records reads the port's subscriptions. They are few, so the request does not
// wait as for a long transfer.
func (s *Subscription) records(ctx context.Context, port umad.GID) ([]InformInfoRecord, error) {
	req, err := newRequest(mad.MethodGetTable, []func(*InformInfoRecord){func(r *InformInfoRecord) { r.SubscriberGID = port }})
	if err != nil {
		return nil, err
	}
	reply, err := s.c.do(ctx, req)
	if err != nil {
		return nil, err
	}
	return decodeTable[InformInfoRecord](reply)
}

// change is inform for a renewal. Close waits for a request that has begun, or
// its removal could reach the SA first.
func (s *Subscription) change(ctx context.Context, n trap.Number, subscribe bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.inform(context.WithoutCancel(ctx), n, subscribe)
}
