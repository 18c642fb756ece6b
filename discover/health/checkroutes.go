package health

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// checkRoutes reads the forwarding tables and inspects them.
func checkRoutes(ctx context.Context, c *smp.Client, f *discover.Fabric, unchecked func(discover.Hole)) ([]Finding, []discover.Hole) {
	tables, holes := readTables(ctx, c, f)
	if unchecked != nil {
		checkMultipath(ctx, c.PortPair(), f, holes, unchecked)
	}
	found := InspectRoutes(f, tables)
	if len(tables) == 0 || len(found) == 0 && isFresh(f) {
		return found, holes
	}
	if err := stillCabled(ctx, c, f); err != nil {
		return nil, append(holes, discover.Hole{What: "routes", Err: err})
	}
	return found, holes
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
