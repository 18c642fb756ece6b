package mad

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/go-infiniband/ib/umad"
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
		done(b.pp.refresh(local).locateSM(to))
	case to.name <= nameLID || to.lid.IsUnicast():
		done(to, nil)
	case to.GUID() == local.GUID:
		to.lid = b.pp.refresh(local).LID
		if !to.lid.IsUnicast() {
			done(to, fmt.Errorf("%s port %d has no LID: is a subnet manager running?", local.Device, local.Number))
			return
		}
		done(to, nil)
	default:
		b.askSA(to, done)
	}
}

func (b *Batch) askSA(to Addr, done func(Addr, error)) {
	// The subnet manager sets the prefix, perhaps after the pair was opened.
	local := b.pp.local.Load()
	if !local.SMLID.IsUnicast() {
		local = b.pp.refresh(local)
	}
	prefix := cmp.Or(local.GID.Prefix(), umad.DefaultSubnetPrefix)
	if p := to.gid.Prefix(); to.name == nameGID && p != prefix && p != umad.DefaultSubnetPrefix {
		done(to, fmt.Errorf("GID %v is outside the local subnet, whose prefix is %#016x", to.gid, prefix))
		return
	}
	query := &pathQuery{dgid: umad.NewGID(prefix, to.GUID()), sgid: umad.NewGID(prefix, local.GUID)}
	b.Go(Request{To: ToSM(), Attr: query, ComponentMask: pathQueryMask}, func(err error) {
		if err == nil && !query.dlid.IsUnicast() {
			err = fmt.Errorf("%w: the path leads to LID %v", ErrBadReply, query.dlid)
		}
		if err != nil {
			done(to, fmt.Errorf("look up %v: %w", to, err))
			return
		}
		to.lid, to.sl = query.dlid, cmp.Or(to.sl, query.sl)
		done(to, nil)
	})
}

// locateSM gives an address made by ToSM the LID and SL that the port knows.
func (l *localPort) locateSM(to Addr) (Addr, error) {
	if !l.SMLID.IsUnicast() {
		return to, fmt.Errorf("%s port %d knows no subnet manager: is one running, and the link up?", l.Device, l.Number)
	}
	to.lid, to.sl = l.SMLID, cmp.Or(to.sl, l.SMSL)
	return to, nil
}

// A pathQuery is the part of a PathRecord that resolving needs. Package sa has
// the whole record.
type pathQuery struct {
	dgid, sgid umad.GID
	dlid       umad.LID
	sl         uint8
}

const pathQueryMask = 1<<2 | 1<<3 | 1<<12 // DGID, SGID, NumbPath

func (*pathQuery) Spec() Spec { return Spec{Class: ClassSA, ID: 0x0035, Name: "PathRecord", Size: 64} }

func (q *pathQuery) Encode(b []byte) {
	copy(b[8:], q.dgid[:])
	copy(b[24:], q.sgid[:])
	b[49] = 1 // NumbPath
}

func (q *pathQuery) Decode(b []byte) {
	q.dlid, q.sl = umad.LID(binary.BigEndian.Uint16(b[40:])), b[53]&0xf
}
