package smp

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/umad"
)

// A Switch is what reading a switch's forwarding tables takes. It comes from
// [Client.Switch] or from a scan.
type Switch struct {
	// Addr is a hint, which a read confirms against GUID.
	Addr     mad.Addr
	GUID     umad.GUID
	NumPorts uint8
	Info     mad.SwitchInfo
}

// Switch identifies the switch at an address. It fails for any other node.
func (c *Client) Switch(ctx context.Context, to mad.Addr) (Switch, error) {
	to, node, err := c.identify(ctx, to, 0)
	if err != nil {
		return Switch{}, err
	}
	if node.NodeType != umad.NodeSwitch {
		return Switch{}, fmt.Errorf("the node at %v is not a switch but a %v", to, node.NodeType)
	}
	info, err := c.SwitchInfo(ctx, to)
	if err != nil {
		return Switch{}, err
	}
	return Switch{Addr: to, GUID: node.NodeGUID, NumPorts: node.NumPorts, Info: info}, nil
}

// A LIDRange is the LIDs from First to Last, both included. As the argument of
// a read, a zero Last means the top of the table.
type LIDRange struct {
	First, Last umad.LID
}

// Contains reports whether lid lies in r.
func (r LIDRange) Contains(lid umad.LID) bool { return r.First <= lid && lid <= r.Last }

// String returns the range in hexadecimal, as the tables are printed.
func (r LIDRange) String() string { return fmt.Sprintf("%#x-%#x", uint16(r.First), uint16(r.Last)) }

func anyContains(ranges []LIDRange, lid umad.LID) bool {
	return slices.ContainsFunc(ranges, func(r LIDRange) bool { return r.Contains(lid) })
}

// A table is a forwarding table that is read in blocks.
type table interface {
	// plan empties the table for a switch, and returns its number of blocks.
	plan(sw *Switch) int
	// block returns the request for a block, the LIDs that it covers, and a
	// function that stores the reply.
	block(i int) (req mad.Request, lids LIDRange, store func())
	// forget marks LIDs as unread.
	forget(lids LIDRange)
}

// readTables fills a table for each switch, and reports their holes.
func (c *Client) readTables(ctx context.Context, switches []Switch, tableOf func(i int) table) error {
	jobs := make([]bulk.Job, len(switches))
	tables := make([]table, len(switches))
	for i, sw := range switches {
		tables[i] = tableOf(i)
		jobs[i] = tableJob(sw, tables[i])
	}
	_ = bulk.Read(ctx, c.pp, jobs) // the holes below name the LIDs

	var holes []umad.Hole
	for i, t := range tables {
		job := &jobs[i]
		gaps := missedRanges(job, t)
		for _, gap := range gaps {
			t.forget(gap.lids)
			holes = append(holes, umad.Hole{Node: switches[i].GUID, What: fmt.Sprint("LIDs ", gap.lids), Err: gap.err})
		}
		if len(gaps) == 0 && job.Err() != nil {
			holes = append(holes, umad.Hole{Node: switches[i].GUID, What: "the table's size", Err: job.Err()})
		}
	}
	return umad.Partial("the read of the forwarding tables", holes...)
}

// tableJob reads SwitchInfo again before the blocks, since the table may have grown.
func tableJob(sw Switch, t table) bulk.Job {
	to := sw.Addr
	if _, beyond := to.Split(); beyond.Len() == 0 && to.GUID() == 0 && sw.GUID != 0 {
		to = to.WithGUID(sw.GUID)
	}
	return bulk.Job{
		To: to, Class: mad.ClassSubn, Parts: t.plan(&sw),
		Open: func(b *mad.Batch, j *bulk.Job, done func(error)) {
			sw.Info = mad.SwitchInfo{}
			b.Go(mad.Request{To: j.To, Attr: &sw.Info}, func(err error) {
				if err == nil {
					j.Parts = t.plan(&sw)
				}
				done(err)
			})
		},
		Read: func(b *mad.Batch, j *bulk.Job, part int, done func(error)) {
			req, _, store := t.block(part)
			req.To = j.To
			b.Go(req, func(err error) {
				if err == nil {
					store()
				}
				done(err)
			})
		},
	}
}

// A gap is a run of blocks that could not be read, with the first one's cause.
type gap struct {
	lids LIDRange
	err  error
}

func missedRanges(job *bulk.Job, t table) []gap {
	var gaps []gap
	for part := range job.Parts {
		err := job.Missed(part)
		if err == nil {
			continue
		}
		_, lids, _ := t.block(part)
		if n := len(gaps); n > 0 && lids.First <= gaps[n-1].lids.Last+1 {
			gaps[n-1].lids.Last = lids.Last
		} else {
			gaps = append(gaps, gap{lids, err})
		}
	}
	return gaps
}

// blockOf returns the part of r that lies in the block of the given size that
// comes i blocks after the first.
func (r LIDRange) blockOf(i, size int) LIDRange {
	start := (int(r.First)/size + i) * size
	return LIDRange{umad.LID(max(start, int(r.First))), umad.LID(min(start+size-1, int(r.Last)))}
}

// blocks returns how many blocks of the given size r touches.
func (r LIDRange) blocks(size int) int {
	if r.First > r.Last {
		return 0
	}
	return int(r.Last)/size - int(r.First)/size + 1
}
