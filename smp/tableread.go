package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/umad"
)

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
	return bulk.Job{
		To: pinned(sw.Addr, sw.GUID), Class: mad.ClassSubn, Parts: t.plan(&sw),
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
