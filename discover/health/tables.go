package health

import (
	"context"
	"errors"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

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
