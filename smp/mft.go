package smp

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// One block of a multicast table covers this many LIDs and this many ports.
const (
	mftBlockSize = len(mad.MulticastForwardingTable{}.PortMasks)
	portsPerMask = 16
)

// An MFT is a switch's multicast forwarding table.
type MFT struct {
	// LIDs is the range that was asked for, as far as the switch has it. It is
	// empty, with Last below First, if the switch has none of it.
	LIDs LIDRange
	// Groups holds the output ports, in ascending order, of each LID that has any.
	Groups map[umad.LID][]uint8
	// Unread lists the LIDs that could not be read. They are not in Groups.
	Unread []LIDRange
}

// Ports returns the output ports of a multicast LID, and whether they are known.
func (t *MFT) Ports(lid umad.LID) (ports []uint8, known bool) {
	return t.Groups[lid], t.LIDs.Contains(lid) && !anyContains(t.Unread, lid)
}

// MFT returns a switch's whole multicast forwarding table. With a
// [*umad.PartialError] the table is usable, and has holes.
func (c *Client) MFT(ctx context.Context, to mad.Addr) (MFT, error) {
	sw, err := c.Switch(ctx, to)
	if err != nil {
		return MFT{}, err
	}
	tables, err := c.MFTs(ctx, []Switch{sw}, LIDRange{})
	return tables[0], err
}

// MFTs is like [Client.LFTs] for multicast tables. An explicit last LID can lie
// above a table's top, where the switch ignores its entries, up to its capacity.
func (c *Client) MFTs(ctx context.Context, switches []Switch, lids LIDRange) ([]MFT, error) {
	tables := make([]MFT, len(switches))
	err := c.readTables(ctx, switches, func(i int) table { return &mftRead{MFT: &tables[i], asked: lids} })
	return tables, err
}

// An mftRead is an MFT that is being read.
type mftRead struct {
	*MFT
	asked    LIDRange
	lastPort int
}

// positions returns how many blocks it takes to cover the switch's ports.
func (t *mftRead) positions() int { return t.lastPort/portsPerMask + 1 }

func (t *mftRead) plan(sw *Switch) int {
	*t.MFT = MFT{LIDs: multicastRange(&sw.Info, t.asked), Groups: map[umad.LID][]uint8{}}
	t.lastPort = int(sw.NumPorts)
	return t.LIDs.blocks(mftBlockSize) * t.positions()
}

func (t *mftRead) block(i int) (mad.Request, LIDRange, func()) {
	lids, position := t.LIDs.blockOf(i/t.positions(), mftBlockSize), i%t.positions()
	block := new(mad.MulticastForwardingTable)
	modifier := uint32(position)<<28 | uint32(int(lids.First-umad.MinMulticastLID)/mftBlockSize)
	store := func() {
		for lid := lids.First; lid <= lids.Last; lid++ {
			mask := block.PortMasks[int(lid)%mftBlockSize]
			for port := position * portsPerMask; mask != 0 && port <= t.lastPort; port, mask = port+1, mask>>1 {
				if mask&1 != 0 {
					t.Groups[lid] = append(t.Groups[lid], uint8(port))
				}
			}
			slices.Sort(t.Groups[lid]) // replies come in any order
		}
	}
	return mad.Request{Attr: block, Modifier: modifier}, lids, store
}

func (t *mftRead) forget(lids LIDRange) {
	maps.DeleteFunc(t.Groups, func(lid umad.LID, _ []uint8) bool { return lids.Contains(lid) })
	t.Unread = append(t.Unread, lids)
}

// multicastRange limits a range to what a switch has.
func multicastRange(info *mad.SwitchInfo, lids LIDRange) LIDRange {
	const below = umad.MinMulticastLID - 1 // the top of an empty table
	capacity := below + umad.LID(min(info.MulticastFDBCap, uint16(umad.MaxMulticastLID-below)))
	top := capacity
	if info.MulticastFDBTop >= below {
		top = info.MulticastFDBTop
	}
	return LIDRange{max(lids.First, umad.MinMulticastLID), min(cmp.Or(lids.Last, top), capacity)}
}
