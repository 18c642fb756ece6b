package health

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// readRoutes reads the forwarding tables and, if they have a cycle, the virtual lanes
// of its routes. It keeps the tables only if they go with the cables and LIDs of the fabric.
func (e *Evidence) readRoutes(ctx context.Context, c *smp.Client) {
	f, pp := e.Fabric, c.PortPair()
	var missing Coverage
	e.Tables, missing.Holes = readTables(ctx, c, f)
	e.routing, missing.Unchecked = readRouting(ctx, pp, f, missing.Holes)
	found, open := e.routeFaults(func(loops *loopCheck, flows []flow) { e.lanes.read(ctx, pp, loops, flows, isFresh(f)) })
	if len(e.Tables) > 0 && (!isFresh(f) || len(found) > 0 || len(open.Holes) > 0) {
		if err := stillCabled(ctx, c, f); err != nil {
			clear(e.Tables)
			missing.Holes = append(missing.Holes, discover.Hole{What: "routes", Err: err})
		}
	}
	e.cover(TopicRoutes, missing)
}

// judgeRoutes returns the faults of the tables, and what they leave open.
func judgeRoutes(e *Evidence) ([]Finding, Coverage) { return e.routeFaults(nil) }

// routeFaults runs every check of the tables. readLanes is as for [creditLoops].
func (e *Evidence) routeFaults(readLanes func(*loopCheck, []flow)) ([]Finding, Coverage) {
	m := newRouteMap(e.Fabric, e.Tables)
	broken := brokenRoutes(m)
	loops, open := creditLoops(newTraffic(m, e.routing, broken), &e.lanes, readLanes)
	return slices.Concat(broken, loops, unbalancedUplinks(m, e.routing)), open
}

// stillCabled returns an error unless a new scan finds the links and LIDs of f.
func stillCabled(ctx context.Context, c *smp.Client, f *discover.Fabric) error {
	now, err := discover.Scan(ctx, c, nil)
	switch {
	case now == nil:
		return err
	case now.Stopped != nil:
		return now.Stopped
	}
	for _, change := range discover.Diff(f, now) {
		if change.Kind&(discover.LinkChanged|discover.LIDChanged) != 0 {
			return fmt.Errorf("%w (%v): scan again", discover.ErrChanged, change)
		}
	}
	return nil
}

func readTables(ctx context.Context, c *smp.Client, f *discover.Fabric) (map[umad.GUID]smp.LFT, []discover.Hole) {
	var switches []smp.Switch
	var holes []discover.Hole
	for n := range f.Switches() {
		sw, ok := n.Switch()
		if !ok {
			holes = append(holes, hole(n.Port(0), "forwarding table", errNotScanned))
			continue
		}
		switches = append(switches, sw)
	}
	read, err := c.LFTs(ctx, switches, smp.LIDRange{})
	if incomplete, ok := errors.AsType[*umad.PartialError](err); ok {
		for _, h := range incomplete.Holes {
			holes = append(holes, hole(f.Node(h.Node).Port(0), "forwarding table, "+h.What, h.Err))
		}
	}
	tables := make(map[umad.GUID]smp.LFT, len(read))
	for i, table := range read {
		tables[switches[i].GUID] = table
	}
	return tables, holes
}
