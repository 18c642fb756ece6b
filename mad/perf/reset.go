package perf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
)

// Reset queues what [Client.Reset] does.
func (b Batch) Reset(agent Agent, port uint8, which Set, done func(error)) {
	if err := agent.check(port); err != nil {
		done(err)
		return
	}
	resets := []*selection{
		{Attribute: new(PortCounters), port: port, agent: &agent, mask: narrowMask(which & agent.Capabilities.narrow())},
		{Attribute: new(PortCountersExtended), port: port, agent: &agent, mask: extendedMask(which & agent.Capabilities.Extended())},
	}
	resets = slices.DeleteFunc(resets, func(s *selection) bool { return s.mask == 0 })
	if len(resets) == 0 {
		done(nil)
		return
	}
	errs, left := make([]error, len(resets)), len(resets)
	for i, s := range resets {
		b.reset(agent.Addr, s, func(err error) {
			errs[i] = err
			left--
			if left == 0 {
				done(resetError(errs))
			}
		})
	}
}

// resetError returns the one error that says most about a port's resets.
func resetError(errs []error) error {
	for _, err := range errs {
		if errors.Is(err, mad.ErrOutcomeUnknown) {
			return err
		}
	}
	err := cmp.Or(errs...)
	if err != nil && slices.Contains(errs, nil) {
		return fmt.Errorf("only one form of the counters was reset: %w", err)
	}
	return err
}

// ResetAttribute queues what [Client.ResetAttribute] does.
func (b Batch) ResetAttribute(to mad.Addr, port uint8, attr mad.Attribute, mask uint64, done func(error)) {
	spec := attr.Spec()
	switch width := selectWidth(spec); {
	case width == 0:
		done(fmt.Errorf("%w: %s has no counters to reset", mad.ErrBadRequest, spec.Name))
	case mask == 0:
		done(fmt.Errorf("%w: the reset mask selects no counter of %s", mad.ErrBadRequest, spec.Name))
	case width < 64 && mask>>width != 0:
		done(fmt.Errorf("%w: the reset mask %#x is wider than the %d select bits of %s", mad.ErrBadRequest, mask, width, spec.Name))
	default:
		b.reset(to, &selection{Attribute: attr, port: port, mask: mask}, done)
	}
}

// reset sends one Set, and reads the attribute back if the reply is lost.
func (b Batch) reset(to mad.Addr, s *selection, done func(error)) {
	spec := s.Spec()
	before, after := &mad.Raw{Attr: spec}, &mad.Raw{Attr: spec}
	if spec.ID == idCounters || spec.ID == idCountersExtended {
		// Traffic never reads back as zero, so only a fall can show its reset.
		// The Set does not wait for this reading, nor depend on it.
		b.Get(to, s.port, before, func(error) {})
	}
	b.Go(mad.Request{To: to, Method: mad.MethodSet, Attr: s}, func(err error) {
		if !errors.Is(err, mad.ErrOutcomeUnknown) {
			done(err)
			return
		}
		b.Get(to, s.port, after, func(readErr error) {
			if readErr != nil || !s.tookEffect(before.Data, after.Data) {
				done(err)
				return
			}
			s.Decode(after.Data)
			done(nil)
		})
	})
}

// tookEffect reports whether the attribute's bytes show the reset: a selected
// counter fell, or all of them are zero. before is nil if it was not read.
func (s *selection) tookEffect(before, after []byte) bool {
	spec := s.Spec()
	if spec.ID != idCounters && spec.ID != idCountersExtended {
		const header = 4 // up to the first counter; a Get leaves wider select bits zero
		counters := after[min(header, len(after)):]
		if spec.Size > header {
			counters = after[header:spec.Size]
		}
		return !slices.ContainsFunc(counters, func(b byte) bool { return b != 0 })
	}
	was, is := s.selected(before), s.selected(after)
	for c := range AllCounters.All() {
		if is[c] < was[c] && was[c] < belowZero {
			return true
		}
	}
	return is == [numCounters]uint64{}
}

// selected returns the counters that s resets, from the bytes of PortCounters or
// PortCountersExtended. The others are zero, as all are for nil.
func (s *selection) selected(data []byte) (values [numCounters]uint64) {
	maskOf := narrowMask
	switch {
	case data == nil:
	case s.Spec().ID == idCounters:
		var p PortCounters
		p.Decode(data)
		values = p.values()
	default:
		var p PortCountersExtended
		p.Decode(data)
		for c, field := range p.fields() {
			values[c] = *field
		}
		maskOf = extendedMask
	}
	for c := range AllCounters.All() {
		if maskOf(SetOf(c))&s.mask == 0 {
			values[c] = 0
		}
	}
	return values
}
