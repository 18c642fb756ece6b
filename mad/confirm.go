package mad

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/umad"
)

// Confirm checks that requests of a class, sent to an address now, reach the
// port that it names. It returns the address with all that such requests need: a
// LID, and for SMPs on a pair that needs one, a direct route. If another port
// would answer, the error matches [ErrWrongPort].
//
// An address that has only a LID or only a route names whoever answers, so there
// is nothing to check. For an SMP with both, the route must lead to the LID.
//
// An SMP's way is checked by asking the port for its GUID. The other classes
// cannot ask that, so their LID is followed through the forwarding tables, as by
// [PortPair.Walk]. A pair that cannot send SMPs, or lacks the M_Key of its own
// port, takes the subnet administrator's word.
//
// Every write does this itself. Call it before reading from a stored address.
func (pp *PortPair) Confirm(ctx context.Context, class Class, to Addr) (confirmed Addr, err error) {
	b, direct := pp.Batch(ctx), pp.neighborXDR.Load()
	b.Confirm(class, to, func(a Addr, e error) { confirmed, err = a, e })
	b.Wait()
	if !direct && pp.noticeXDR(ctx, class, to, err) {
		return pp.Confirm(ctx, class, to)
	}
	return confirmed, err
}

// Confirm queues what [PortPair.Confirm] does. It calls done once: from a
// callback, or at once if there is nothing to send.
func (b *Batch) Confirm(class Class, to Addr, done func(Addr, error)) {
	b.confirm(&Request{To: to, Class: class, Method: MethodGet}, done)
}

// confirm is Confirm for the address, class, method and key of a request.
func (b *Batch) confirm(req *Request, done func(Addr, error)) {
	class, key, write := req.Class, req.Key, req.writes()
	if to := req.To; class.isSMP() && to.route == routeVia {
		b.askPort(to, key, func(err error) { done(to, err) })
		return
	}
	b.lookUp(req.To, func(to Addr, err error) {
		named, beyond := to.Split()
		switch {
		case err != nil:
			done(to, err)
		case class.isSMP() && b.pp.smiErr != nil:
			done(to, b.pp.smiErr)
		case class.isSMP() && b.pp.prefersDirect(b.ctx):
			b.walkAnyPlane(named, func(hops []Hop, err error) {
				if err == nil {
					to = hops[len(hops)-1].Addr.Then(beyond)
				}
				done(to, err)
			})
		case to.GUID() == 0:
			done(to, nil)
		case class.isSMP():
			b.askPort(named, key, func(err error) { done(to, err) })
		default:
			b.confirmLID(ToGUID(to.GUID()).WithLID(to.lid), write, func(err error) {
				if err != nil {
					err = fmt.Errorf("cannot confirm that %v has LID %v: %w", to.GUID(), to.lid, err)
				}
				done(to, err)
			})
		}
	})
}

// askPort checks by SMP that the port at to has its GUID, or failing one, the
// LID that its route was made for.
func (b *Batch) askPort(to Addr, key Key, done func(error)) {
	ask := func(attr Attribute, check func() error) {
		b.share(Request{To: to, Key: key, Attr: attr}, func(err error) {
			if err != nil {
				done(err)
			} else if err := check(); err != nil {
				done(fmt.Errorf("%v: %w", to, err))
			} else {
				done(nil)
			}
		})
	}
	switch {
	case to.GUID() != 0:
		var node NodeInfo
		ask(&node, func() error { return checkGUID(&node, to.GUID()) })
	case to.lid.IsUnicast():
		var port PortInfo
		ask(&port, func() error { return checkLID(&port, to.lid) })
	default:
		done(nil)
	}
}

// errOtherGUID means that the port that answers has another GUID.
var errOtherGUID = fmt.Errorf("%w, whose GUID", ErrWrongPort)

// checkGUID returns an error unless node was read from the port with the GUID,
// or that is zero.
func checkGUID(node *NodeInfo, guid umad.GUID) error {
	if guid == 0 || node.HasGUID(guid) {
		return nil
	}
	return fmt.Errorf("%w is %v and not %v", errOtherGUID, node.PortGUID, guid)
}

func checkLID(port *PortInfo, lid umad.LID) error {
	if port.LID.Covers(lid, port.LMC) {
		return nil
	}
	return fmt.Errorf("%w, whose LID is %v", ErrWrongPort, port.LID)
}

// confirmLID checks that what is sent to the LID of to reaches its GUID.
func (b *Batch) confirmLID(to Addr, write bool, done func(error)) {
	if local := b.pp.local.Load(); to.GUID() == local.GUID && b.pp.refresh(b.ctx, local).LID == to.lid {
		done(nil) // it never leaves the port
		return
	}
	b.withSMPs(func(usable bool) {
		switch {
		case !usable:
			b.askSAForOwner(to, done)
		case b.pp.cfg.Routing == RoutingLID:
			b.askPort(to, 0, done)
		default:
			b.walkPlanes(to, write, func(err error) {
				if errors.Is(err, ErrTimeout) && !b.pp.isDirect(b.ctx) {
					b.askPort(to, 0, done) // a switch can forward although it does not answer
				} else {
					done(err)
				}
			})
		}
	})
}

// withSMPs tells done whether the pair's SMPs can be expected to be answered.
// It asks the local port, once for the batch: an SMP without the right M_Key
// makes its receiver count a violation and raise a trap, which should not happen
// all over the fabric.
func (b *Batch) withSMPs(done func(usable bool)) {
	if b.pp.smiErr != nil || b.keyChecked {
		done(b.pp.smiErr == nil && !b.keyRefused)
		return
	}
	local := ToPath(Path{}).OnPlane(b.pp.Plane())
	b.share(Request{To: local, Attr: new(NodeInfo), Attempts: 1, Timeout: b.pp.cfg.patience()}, func(err error) {
		b.keyChecked, b.keyRefused = true, errors.Is(err, ErrTimeout) || errors.Is(err, ErrLocalRefusal)
		done(!b.keyRefused)
	})
}

// walkPlanes checks where the planes take the LID of to. For a read, the first
// plane that delivers it decides. The adapter may send a write by any plane, so
// each must deliver it to the GUID, or be seen to deliver it to no one.
func (b *Batch) walkPlanes(to Addr, write bool, done func(error)) {
	var reached bool
	var first error
	purpose := forRead
	if write {
		purpose = forWrite
	}
	var try func(planes []uint8)
	try = func(planes []uint8) {
		b.walk(b.localStart(planes[0]), to, purpose, func(_ []Hop, err error) {
			reached = reached || err == nil
			first = cmp.Or(first, err)
			_, unanswered := errors.AsType[*OpError](err)
			switch {
			case errors.Is(err, errOtherGUID), unanswered && write:
				done(err)
			case len(planes) > 1 && (write || !reached):
				try(planes[1:])
			case reached:
				done(nil)
			default:
				done(first)
			}
		})
	}
	b.withPlane(func() { try(b.pp.planesInTurn()) })
}

// askSAForOwner checks that the subnet administrator knows no port with the LID
// of to but the one with its GUID.
// It is a Get, since a hardened one drops queries for tables.
func (b *Batch) askSAForOwner(to Addr, done func(error)) {
	const lidMask, nodeInfoOffset = 1 << 0, 4
	const tooManyRecords Status = 0x0400
	record := &Raw{
		Attr: Spec{Class: ClassSA, ID: 0x0011, Name: "NodeRecord", Size: 108},
		Data: []byte{byte(to.lid >> 8), byte(to.lid)},
	}
	b.askSA(Request{Attr: record, ComponentMask: lidMask}, func(err error) {
		switch {
		case errors.Is(err, tooManyRecords):
			done(fmt.Errorf("several ports have the LID, so it may be that %w", ErrWrongPort))
		case err != nil:
			done(err)
		default:
			var node NodeInfo
			node.Decode(record.Data[nodeInfoOffset:])
			done(checkGUID(&node, to.GUID()))
		}
	})
}
