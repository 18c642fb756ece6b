package mad

import (
	"errors"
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
// has another LID. A host that no longer runs one is silent, or its kernel
// answers that it has no such agent.
func (b *Batch) smMoved(c *call) bool {
	if c.followed || c.To.name != nameSM || c.To.route != routeNone {
		return false
	}
	gone := errors.Is(c.err, ErrTimeout) || errors.Is(c.err, StatusUnsupportedAttribute)
	return gone && b.pp.refresh(b.ctx, c.local).SMLID != c.To.lid
}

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
