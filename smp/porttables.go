package smp

import (
	"context"
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// PKeys returns the whole P_Key table of a port, empty slots included. An
// adapter tells only that of the port that the query arrives on, which is also
// its port 0; to ask for another is an error.
func (c *Client) PKeys(ctx context.Context, to mad.Addr, port uint8) ([]umad.PKey, error) {
	to, node, err := c.identifyTable(ctx, to, port)
	if err != nil {
		return nil, err
	}
	size := int(node.PartitionCap)
	if node.NodeType == umad.NodeSwitch && port != 0 {
		info, err := c.SwitchInfo(ctx, to)
		if err != nil {
			return nil, err
		}
		size = int(info.PartitionEnforcementCap)
	}
	return readBlocks(ctx, c, to, size, func(t *mad.PKeyTable) []umad.PKey { return t.PKeys[:] },
		func(block int) uint32 { return uint32(port)<<16 | uint32(block) })
}

// GUIDs returns the whole GUID table of an end port, empty slots included. The
// first is the port's own, and the others are aliases.
func (c *Client) GUIDs(ctx context.Context, to mad.Addr) ([]umad.GUID, error) {
	to, err := c.Resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	info, err := c.PortInfo(ctx, to, 0)
	if err != nil {
		return nil, err
	}
	return readBlocks(ctx, c, to, int(info.GUIDCap), func(t *mad.GUIDInfo) []umad.GUID { return t.GUIDs[:] },
		func(block int) uint32 { return uint32(block) })
}

// VLArbitration returns the low-priority and the high-priority arbitration
// table of a port. Port 0 of a switch has them only if it is enhanced. An
// adapter is limited as in [Client.PKeys].
func (c *Client) VLArbitration(ctx context.Context, to mad.Addr, port uint8) (low, high []mad.VLWeight, err error) {
	to, _, err = c.identifyTable(ctx, to, port)
	if err != nil {
		return nil, nil, err
	}
	info, err := c.PortInfo(ctx, to, port)
	if err != nil {
		return nil, nil, err
	}
	read := func(firstBlock int, size uint8) ([]mad.VLWeight, error) {
		const most = 64 // two blocks
		return readBlocks(ctx, c, to, min(int(size), most),
			func(t *mad.VLArbitrationTable) []mad.VLWeight { return t.Entries[:] },
			func(block int) uint32 { return uint32(firstBlock+block)<<16 | uint32(port) })
	}
	low, err = read(1, info.VLArbitrationLowCap)
	if err != nil {
		return nil, nil, err
	}
	high, err = read(3, info.VLArbitrationHighCap)
	if err != nil {
		return nil, nil, err
	}
	return low, high, nil
}

// identifyTable is identify for the tables whose port number an adapter ignores.
// Its planes, which share a LID, may stand for each other.
func (c *Client) identifyTable(ctx context.Context, to mad.Addr, port uint8) (mad.Addr, mad.NodeInfo, error) {
	to, node, err := c.identify(ctx, to, port)
	if err != nil || node.NodeType == umad.NodeSwitch || port == 0 || port == node.LocalPortNum {
		return to, node, err
	}
	ports, err := c.readAdapterPorts(ctx, to, []uint8{port, node.LocalPortNum})
	if err == nil && !ports.Certain() {
		err = fmt.Errorf("%v leads to port %d of an adapter, which does not tell the tables of port %d: use that port's address",
			to, node.LocalPortNum, port)
	}
	return to, node, err
}

// readBlocks reads a table of size entries, which comes in blocks of type T.
// The first failure ends it.
func readBlocks[E, T any, P AttributeOf[T]](ctx context.Context, c *Client, to mad.Addr, size int,
	entries func(P) []E, modifier func(block int) uint32,
) ([]E, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	table := make([]E, size)
	perBlock := len(entries(new(T)))
	var first error
	b := c.pp.Batch(ctx)
	for i := 0; i*perBlock < size; i++ {
		block := P(new(T))
		b.Go(mad.Request{To: to, Attr: block, Modifier: modifier(i)}, func(err error) {
			copy(table[i*perBlock:], entries(block))
			if err != nil && first == nil {
				first = err
				cancel()
			}
		})
	}
	b.Wait()
	if first != nil {
		return nil, first
	}
	return table, nil
}
