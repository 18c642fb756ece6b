package health

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/sa"
)

// dropVL is the lane by which an SL-to-VL table says that packets are discarded.
const dropVL = 15

// lanes is what has been read about the virtual lanes of flows. The zero value knows nothing.
type lanes struct {
	levels map[flow]uint8
	tables map[[2]PortID]mad.SLToVLTable
	err    error // the first read that failed
}

// A crossing is a way through a switch, which has an SL-to-VL table for each.
type crossing struct{ in, out *discover.Port }

func (x crossing) id() [2]PortID { return [2]PortID{x.in.ID(), x.out.ID()} }

// hasOneLane reports whether there is nothing to read, since the way out has only lane 0.
func (x crossing) hasOneLane() bool {
	return x.out.Known.Has(discover.KnownPortInfo) && x.out.Info.OperationalVLs == mad.VLs1
}

// of returns the lane on which a flow leaves a switch, if that is known.
func (l *lanes) of(f flow, x crossing) (vl uint8, known bool) {
	if x.hasOneLane() {
		return 0, true
	}
	level, hasLevel := l.levels[f]
	table, hasTable := l.tables[x.id()]
	return table.VLs[level], hasLevel && hasTable
}

// read adds what is missing to tell the lanes of flows at their open turns.
func (l *lanes) read(ctx context.Context, pp *mad.PortPair, c *loopCheck, flows []flow, trusted bool) {
	if l.levels == nil {
		l.levels, l.tables = map[flow]uint8{}, map[[2]PortID]mad.SLToVLTable{}
	}
	unknown := func(f flow) (crossings []crossing) {
		c.eachOpenTurn(f, func(_ turn, from, to crossing) {
			for _, x := range [...]crossing{from, to} {
				if _, known := l.of(f, x); !known {
					crossings = append(crossings, x)
				}
			}
		})
		return crossings
	}
	var unasked []flow
	for _, f := range flows {
		if _, ok := l.levels[f]; !ok && len(unknown(f)) > 0 {
			unasked = append(unasked, f)
		}
	}
	l.readLevels(ctx, pp, unasked)

	bySwitch := make([][]crossing, len(c.hops))
	listed := map[crossing]bool{}
	for _, f := range flows {
		if _, ok := l.levels[f]; !ok {
			continue
		}
		for _, x := range unknown(f) {
			if i := c.index[x.in.Node]; !listed[x] {
				listed[x] = true
				bySwitch[i] = append(bySwitch[i], x)
			}
		}
	}
	l.readTables(ctx, pp, bySwitch, trusted)
}

// readLevels asks the subnet administrator for the path of each flow.
func (l *lanes) readLevels(ctx context.Context, pp *mad.PortPair, flows []flow) {
	levels := make([]uint8, len(flows))
	jobs := []bulk.Job{{To: mad.ToSM(), Class: mad.ClassSA, Parts: len(flows), Trusted: true}}
	jobs[0].Read = func(b *mad.Batch, j *bulk.Job, i int, done func(error)) {
		path := &sa.PathRecord{SLID: flows[i].from, DLID: flows[i].to}
		b.Go(mad.Request{To: j.To, Attr: path, ComponentMask: samask.PathSLID | samask.PathDLID}, func(err error) {
			levels[i] = path.SL
			done(err)
		})
	}
	_ = bulk.Read(ctx, pp, jobs) // the job holds its outcome
	for i, f := range flows {
		if err := jobs[0].Missed(i); err == nil {
			l.levels[f] = levels[i]
		} else if l.err == nil {
			l.err = fmt.Errorf("reading the service level from LID %v to LID %v: %w", f.from, f.to, err)
		}
	}
}

// readTables reads the SL-to-VL table of each crossing.
func (l *lanes) readTables(ctx context.Context, pp *mad.PortPair, bySwitch [][]crossing, trusted bool) {
	var jobs []bulk.Job
	var crossings [][]crossing
	var tables [][]mad.SLToVLTable
	for _, xs := range bySwitch {
		if len(xs) == 0 {
			continue
		}
		read := make([]mad.SLToVLTable, len(xs))
		job := bulk.Job{To: xs[0].in.Addr(), Class: mad.ClassSubn, Parts: len(xs), Trusted: trusted}
		job.Read = func(b *mad.Batch, j *bulk.Job, i int, done func(error)) {
			b.Go(mad.Request{To: j.To, Attr: &read[i], Modifier: uint32(xs[i].in.Number)<<8 | uint32(xs[i].out.Number)}, done)
		}
		jobs, crossings, tables = append(jobs, job), append(crossings, xs), append(tables, read)
	}
	_ = bulk.Read(ctx, pp, jobs) // each job holds its outcome
	for j := range jobs {
		for i, x := range crossings[j] {
			err := jobs[j].Missed(i)
			if err == nil {
				l.tables[x.id()] = tables[j][i]
			}
			l.err = cmp.Or(l.err, err)
		}
	}
}
