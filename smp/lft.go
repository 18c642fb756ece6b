package smp

import (
	"bytes"
	"cmp"
	"context"

	"github.com/go-infiniband/ib/internal/lft"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// NoPort is the entry of a LID that a switch does not forward.
const NoPort uint8 = lft.NoPort

// An LFT is a switch's linear forwarding table.
type LFT struct {
	// Ports holds the output port of each LID from 0 to the table's top. Port 0
	// is the switch itself.
	Ports []uint8
	// Unread lists the LIDs that were not asked for or could not be read. Their
	// entries in Ports are NoPort, and say nothing.
	Unread []LIDRange
}

// Top returns the highest LID of the table.
func (t *LFT) Top() umad.LID { return umad.LID(max(len(t.Ports), 1) - 1) }

// Port returns the entry for a LID, which is [NoPort] above the top, and whether
// it is known.
func (t *LFT) Port(lid umad.LID) (port uint8, known bool) {
	if int(lid) >= len(t.Ports) {
		return NoPort, true
	}
	port = t.Ports[lid]
	return port, port != NoPort || !anyContains(t.Unread, lid)
}

// LFT returns a switch's whole linear forwarding table. With a [*PartialError]
// the table is usable, and has holes.
func (c *Client) LFT(ctx context.Context, to mad.Addr) (LFT, error) {
	sw, err := c.Switch(ctx, to)
	if err != nil {
		return LFT{}, err
	}
	tables, err := c.LFTs(ctx, []Switch{sw}, LIDRange{})
	return tables[0], err
}

// LFTs reads a range of the linear forwarding tables of many switches at once,
// and returns one table for each. The zero range is the whole table. The only
// error is a [*PartialError], also when the context ends.
func (c *Client) LFTs(ctx context.Context, switches []Switch, lids LIDRange) ([]LFT, error) {
	tables := make([]LFT, len(switches))
	reads := make([]tableRead, len(switches))
	for i := range switches {
		top := min(switches[i].Info.LinearFDBTop, umad.MaxUnicastLID)
		want := LIDRange{lids.First, min(cmp.Or(lids.Last, top), top)}
		t := &tables[i]
		t.Ports = bytes.Repeat([]byte{NoPort}, int(top)+1)
		if want.First > 0 {
			t.Unread = append(t.Unread, LIDRange{0, min(want.First-1, top)})
		}
		if want.Last < top {
			t.Unread = append(t.Unread, LIDRange{want.Last + 1, top})
		}
		reads[i] = tableRead{
			sw: &switches[i], blocks: want.blocks(lft.BlockSize), unread: &t.Unread,
			block: func(n int) blockRead { return t.read(want.blockOf(n, lft.BlockSize)) },
		}
	}
	return tables, c.readTables(ctx, reads)
}

func (t *LFT) read(lids LIDRange) blockRead {
	block, first := new(mad.LinearForwardingTable), int(lids.First)
	return blockRead{
		attr: block, modifier: uint32(first / lft.BlockSize), lids: lids,
		store: func() { copy(t.Ports[first:int(lids.Last)+1], block.Ports[first%lft.BlockSize:]) },
	}
}
