package mad

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// tryAnotherWay sends a failed call once more where the failure shows a way that
// may work, and reports whether it did.
func (b *Batch) tryAnotherWay(c *call) bool {
	again := call{
		Request: c.Request, spec: c.spec, least: c.least, batch: b, done: c.done, keep: c.keep, index: c.index,
		queue: c.queue, unsure: c.unsure, followed: c.followed, withGRH: c.withGRH,
	}
	switch {
	case c.local == nil:
		return false
	case !c.Class.isSMP() && !c.withGRH && errors.Is(c.err, syscall.EINVAL):
		again.withGRH = true // nothing else tells that a port requires one
	case b.smMoved(c) && c.mayRepeat():
		again.To.lid, again.To.sl, again.followed = 0, 0, true
	default:
		return false
	}
	*c = again
	b.send(c)
	return true
}

// smMoved reports whether a failed call was for the subnet manager, and that now
// has another LID.
func (b *Batch) smMoved(c *call) bool {
	if c.followed || c.To.name != nameSM || c.To.route != routeNone {
		return false
	}
	return isUnserved(c.err) && b.pp.refresh(b.ctx, c.local).SMLID != c.To.lid
}

// isUnserved reports whether err is what a request gets from a host on which no
// program takes it: silence, or the kernel's answer that it has no such agent.
func isUnserved(err error) bool {
	return errors.Is(err, ErrTimeout) || errors.Is(err, StatusUnsupportedAttribute)
}

// checkForSM finds out whether a call failed for want of a subnet manager, and
// reports whether c is parked until that is known. One that runs can fail a call
// in the same ways, for its attribute or its key, but it always gives its
// ClassPortInfo to a request without a key.
func (b *Batch) checkForSM(c *call) bool {
	if c.smChecked || c.sent == 0 || c.Class != ClassSA || c.To.name != nameSM || !isUnserved(c.err) {
		return false
	}
	c.smChecked = true
	if c.getsSAInfo() && c.Key == 0 {
		c.err = noSM(c.err)
		return false
	}
	b.share(Request{To: c.To, Class: ClassSA, Attr: new(ClassPortInfo)}, func(err error) {
		switch {
		case errors.Is(err, ErrNoSM):
			c.err, c.followed = noSM(c.err), true // the check has looked for another
		case err == nil && errors.Is(c.err, ErrTimeout):
			c.err = fmt.Errorf("%w, although the subnet administrator answers other requests", c.err)
		}
		b.ready.push(c)
	})
	return true
}

// getsSAInfo reports whether c asks for the ClassPortInfo of the subnet
// administrator. That takes no key from the Config, so that it can tell a wrong
// key from a missing manager.
func (c *call) getsSAInfo() bool {
	return c.Class == ClassSA && c.Method == MethodGet && c.spec.ID == new(ClassPortInfo).Spec().ID
}

func noSM(cause error) error { return fmt.Errorf("%w is running there: %w", ErrNoSM, cause) }

// learn draws from a finished call what later ones should know.
func (b *Batch) learn(c *call) {
	switch {
	case c.local == nil || c.Class.isSMP():
	case errors.Is(c.err, ErrTimeout):
		// The partitions may have changed, at either end.
		b.pp.paths.Delete(c.To.lid)
		if time.Since(c.local.read) > time.Second {
			b.pp.refresh(b.ctx, c.local)
		}
	}
	if c.withGRH && c.sent > 0 && !b.pp.needsGRH.Load() {
		b.pp.needsGRH.Store(true)
	}
}
