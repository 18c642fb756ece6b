package mad

import (
	"cmp"
	"context"
	"fmt"
)

// Resolve returns to with its LID and service level. A GUID or a GID takes one
// PathRecord from the subnet administrator, whose answer is then checked as by
// [PortPair.Confirm]; if only that check fails, the address beside the error has
// the LID. [ToSM] is read from the local port. An address that has a LID or only
// a route comes back as it is.
//
// Requests resolve their address themselves, each time: call Resolve before a
// loop. For SMPs use smp.Client.Resolve, which also finds a direct route.
func (pp *PortPair) Resolve(ctx context.Context, to Addr) (resolved Addr, err error) {
	b := pp.Batch(ctx)
	done := func(a Addr, e error) { resolved, err = a, e }
	if to.lid.IsUnicast() {
		b.lookUp(to, done)
	} else {
		b.Confirm(ClassPerf, to, done) // or any other class that travels by LID
	}
	b.Wait()
	return resolved, err
}

// lookUp calls done, at once or from a callback, with an address that has its LID.
func (b *Batch) lookUp(to Addr, done func(Addr, error)) {
	local := b.pp.local.Load()
	switch {
	case !to.IsValid():
		done(to, badRequest("the address is not valid"))
	case to.name == nameSM:
		done(b.pp.refresh(b.ctx, local).locateSM(to))
	case to.name <= nameLID || to.lid.IsUnicast():
		done(to, nil)
	case to.GUID() == local.GUID:
		to.lid = b.pp.refresh(b.ctx, local).LID
		if !to.lid.IsUnicast() {
			done(to, fmt.Errorf("%w: %s port %d has no LID: is one running, and the link up?", ErrNoSM, local.Device, local.Number))
			return
		}
		done(to, nil)
	default:
		to.lid = 0
		b.askForPath(to, func(path *pathQuery, err error) {
			if err == nil {
				to.lid, to.sl = path.dlid, cmp.Or(to.sl, path.sl)
			}
			done(to, err)
		})
	}
}
