package smp

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// NoPort is the entry of a LID that a switch does not forward.
const NoPort uint8 = mad.NoPort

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
// it is known. Of a table that is wholly unread, not even the top is.
func (t *LFT) Port(lid umad.LID) (port uint8, known bool) {
	if int(lid) >= len(t.Ports) {
		return NoPort, !slices.Contains(t.Unread, LIDRange{0, t.Top()})
	}
	port = t.Ports[lid]
	return port, port != NoPort || !anyContains(t.Unread, lid)
}

// LFT returns a switch's whole linear forwarding table. With a [*umad.PartialError]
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
// error is a [*umad.PartialError], also when the context ends.
//
// Each switch's GUID is confirmed before and after its table is read. Where a
// route has gone stale, the switch is looked for by its LID, if its address has one.
func (c *Client) LFTs(ctx context.Context, switches []Switch, lids LIDRange) ([]LFT, error) {
	tables := make([]LFT, len(switches))
	err := c.readTables(ctx, switches, func(i int) table { return &lftRead{LFT: &tables[i], asked: lids} })
	return tables, err
}

// lftBlockSize is the number of LIDs in one block of a linear table.
const lftBlockSize = len(mad.LinearForwardingTable{}.Ports)

// An lftRead is an LFT that is being read.
type lftRead struct {
	*LFT
	asked LIDRange
	lids  LIDRange // as far as the switch has them
}

func (t *lftRead) plan(sw *Switch) int {
	top := min(sw.Info.LinearFDBTop, umad.MaxUnicastLID)
	t.lids = LIDRange{t.asked.First, min(cmp.Or(t.asked.Last, top), top)}
	if len(t.Ports) != int(top)+1 {
		t.Ports = bytes.Repeat([]byte{NoPort}, int(top)+1)
	}
	t.Unread = nil
	if t.lids.First > 0 {
		t.Unread = append(t.Unread, LIDRange{0, min(t.lids.First-1, top)})
	}
	if t.lids.Last < top {
		t.Unread = append(t.Unread, LIDRange{t.lids.Last + 1, top})
	}
	return t.lids.blocks(lftBlockSize)
}

func (t *lftRead) block(i int) (mad.Request, LIDRange, func()) {
	lids := t.lids.blockOf(i, lftBlockSize)
	block, first := new(mad.LinearForwardingTable), int(lids.First)
	store := func() { copy(t.Ports[first:int(lids.Last)+1], block.Ports[first%lftBlockSize:]) }
	return mad.Request{Attr: block, Modifier: uint32(first / lftBlockSize)}, lids, store
}

func (t *lftRead) forget(lids LIDRange) {
	for lid := lids.First; lid <= lids.Last; lid++ {
		t.Ports[lid] = NoPort
	}
	t.Unread = append(t.Unread, lids)
}
