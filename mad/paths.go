package mad

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// A pathQuery is the part of a PathRecord that sending needs. Package sa has
// the whole record.
type pathQuery struct {
	dgid, sgid umad.GID
	dlid       umad.LID
	pkey       umad.PKey
	sl         uint8
}

func (*pathQuery) Spec() Spec { return Spec{Class: ClassSA, ID: 0x0035, Name: "PathRecord", Size: 64} }

func (q *pathQuery) Encode(b []byte) {
	copy(b[8:], q.dgid[:])
	copy(b[24:], q.sgid[:])
	binary.BigEndian.PutUint16(b[40:], uint16(q.dlid))
	b[49] = 1 // NumbPath
	binary.BigEndian.PutUint16(b[50:], uint16(q.pkey))
}

func (q *pathQuery) Decode(b []byte) {
	q.dgid = umad.GID(b[8:])
	q.dlid = umad.LID(binary.BigEndian.Uint16(b[40:]))
	q.pkey = umad.PKey(binary.BigEndian.Uint16(b[50:]))
	q.sl = b[53] & 0xf
}

// askForPath asks the subnet administrator for the path to the LID of to, or if
// it has none, to its GUID.
func (b *Batch) askForPath(to Addr, done func(*pathQuery, error)) {
	const dgid, sgid, dlid, numbPath = 1 << 2, 1 << 3, 1 << 4, 1 << 12
	const noRecords Status = 0x0300
	// The subnet manager sets the prefix, perhaps after the pair was opened.
	local := b.pp.local.Load()
	if !local.SMLID.IsUnicast() {
		local = b.pp.refresh(b.ctx, local)
	}
	query := &pathQuery{sgid: local.gid(local.GUID), dlid: to.lid}
	mask := uint64(sgid | numbPath | dlid)
	if to.lid == 0 {
		query.dgid, mask = local.gid(to.GUID()), sgid|numbPath|dgid
	}
	if p := to.gid.Prefix(); to.name == nameGID && p != query.sgid.Prefix() && p != umad.DefaultSubnetPrefix {
		done(nil, fmt.Errorf("GID %v is outside the local subnet, whose prefix is %#016x", to.gid, query.sgid.Prefix()))
		return
	}
	b.askSA(Request{Attr: query, ComponentMask: mask}, func(err error) {
		switch {
		case errors.Is(err, noRecords):
			err = fmt.Errorf("%w: %w", ErrNoPath, err)
		case err == nil && !query.dlid.IsUnicast():
			err = fmt.Errorf("%w: the path leads to LID %v", ErrBadReply, query.dlid)
		}
		if err != nil {
			done(nil, fmt.Errorf("look up %v: %w", to, err))
			return
		}
		b.pp.paths.Store(query.dlid, pathHint{guid: query.dgid.GUID(), pkey: query.pkey})
		done(query, nil)
	})
}

// A pathHint is what the subnet administrator said of a LID. A pair keeps it
// until a request to the LID goes unanswered, which is all that a wrong one can cause.
type pathHint struct {
	guid umad.GUID
	pkey umad.PKey
}

type pathHints struct{ sync.Map } // of pathHint, by umad.LID

func (p *pathHints) get(lid umad.LID) (pathHint, bool) {
	v, ok := p.Load(lid)
	hint, _ := v.(pathHint)
	return hint, ok
}

// findPath parks c until the path to its LID is known. If the subnet
// administrator cannot say, the default partition is worth a try.
func (b *Batch) findPath(c *call) {
	c.park()
	lid := c.To.lid
	if b.pathless == nil {
		b.pathless = make(map[umad.LID][]*call)
	}
	b.pathless[lid] = append(b.pathless[lid], c)
	if len(b.pathless[lid]) > 1 {
		return
	}
	b.askForPath(ToLID(lid), func(_ *pathQuery, err error) {
		waiting := b.pathless[lid]
		delete(b.pathless, lid)
		for _, c := range waiting {
			if err != nil && (c.needsGUID || errors.Is(err, ErrNoPath) || b.ctx.Err() != nil) {
				b.refuse(c, err)
				continue
			}
			if err != nil {
				b.pp.paths.Store(lid, pathHint{})
			}
			c.askedPath = true
			b.resume(c, c.To)
		}
	})
}

// An saQueue holds the queries that a batch makes for its own ends. It keeps them
// from the engine beyond one windowful, so that a silent subnet administrator
// costs the batch one timeout and not one for each.
type saQueue struct {
	waiting []saQuery
	busy    int
	// Until then, queries fail at once with silence.
	until   time.Time
	silence error
}

type saQuery struct {
	req  Request
	done func(error)
}

func (b *Batch) askSA(req Request, done func(error)) {
	req.To = ToSM()
	b.sa.waiting = append(b.sa.waiting, saQuery{req, done})
	b.waiters++
	b.nextSAQueries()
}

func (b *Batch) nextSAQueries() {
	const silentFor = 30 * time.Second
	for q := &b.sa; len(q.waiting) > 0 && q.busy < saWindow; {
		query := q.waiting[0]
		q.waiting = q.waiting[1:]
		b.waiters--
		if time.Now().Before(q.until) {
			query.done(q.silence)
			continue
		}
		q.busy++
		b.Go(query.req, func(err error) {
			q.busy--
			if errors.Is(err, ErrTimeout) || errors.Is(err, ErrNoSM) {
				q.until, q.silence = time.Now().Add(silentFor), err
			}
			query.done(err)
			b.nextSAQueries()
		})
	}
}
