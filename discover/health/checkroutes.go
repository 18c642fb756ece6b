package health

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// readRoutes reads the forwarding tables, and keeps them only if they go with the
// cables and LIDs of the fabric.
func (e *Evidence) readRoutes(ctx context.Context, c *smp.Client) {
	f := e.Fabric
	var missing Coverage
	e.Tables, missing.Holes = readTables(ctx, c, f)
	checkMultipath(ctx, c.PortPair(), f, missing.Holes, func(h discover.Hole) { missing.Unchecked = append(missing.Unchecked, h) })
	if len(e.Tables) > 0 && (!isFresh(f) || len(InspectRoutes(f, e.Tables)) > 0) {
		if err := stillCabled(ctx, c, f); err != nil {
			clear(e.Tables)
			missing.Holes = append(missing.Holes, discover.Hole{What: "routes", Err: err})
		}
	}
	e.cover(TopicRoutes, missing)
}

// judgeRoutes returns the faults of the tables, and what they leave open.
func judgeRoutes(e *Evidence) ([]Finding, Coverage) {
	return InspectRoutes(e.Fabric, e.Tables), Coverage{}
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
