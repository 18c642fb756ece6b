// Package cc reads and changes the congestion control of switches and adapters.
//
// A switch marks the packets that meet congestion, as its
// [SwitchCongestionSetting] says. Their receiver tells their sender, which then
// moves along its [CongestionControlTable] to longer gaps between packets, as
// its [CACongestionSetting] says. A subnet manager that manages congestion
// control overwrites all of these.
package cc

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Client sends congestion-control requests. It is safe for concurrent use.
type Client struct {
	pp  *mad.PortPair
	key *mad.Key // a pointer, since fmt would print an unexported key
}

// New returns a client whose requests carry the CC_Key key or, if that is zero,
// each port's key from [mad.Config.ClassKeys]. A node ignores a request that lacks
// its key, so a wrong one shows as [mad.ErrTimeout].
func New(pp *mad.PortPair, key mad.Key) *Client { return &Client{pp: pp, key: &key} }

// Get reads an attribute of this package, or a [mad.ClassPortInfo]. The modifier
// is zero, except for the attributes that come in blocks.
//
// Reading a log changes it, so that Get is sent once, and matches
// [mad.ErrOutcomeUnknown] if it goes unanswered. [Client.Log] asks again.
func (c *Client) Get(ctx context.Context, to mad.Addr, attr mad.Attribute, modifier uint32) error {
	if attr != nil && attr.Spec().ID == new(SwitchLog).Spec().ID {
		return c.getLog(ctx, to, attr, modifier)
	}
	return c.do(ctx, mad.Request{To: to, Attr: attr, Modifier: modifier})
}

func (c *Client) do(ctx context.Context, req mad.Request) error {
	if attr := req.Attr; attr != nil && attr.Spec().Class != 0 && attr.Spec().Class != mad.ClassCC {
		return fmt.Errorf("%w: %s is not an attribute of congestion control", mad.ErrBadRequest, attr.Spec().Name)
	}
	req.Class, req.Key = mad.ClassCC, *c.key
	_, err := c.pp.Do(ctx, req)
	return err
}

// stoppedAt returns the error for a list of n items, of which those from first on
// are missing. It is a plain failure if all are.
func stoppedAt(result string, to mad.Addr, items string, first, n int, cause error) error {
	if first == 0 {
		return cause
	}
	return umad.Partial(result, umad.Hole{Node: to.GUID(), What: fmt.Sprintf("%s %d to %d", items, first, n-1), Err: cause})
}

// PortSetting reads the setting of one port of a switch.
func (c *Client) PortSetting(ctx context.Context, to mad.Addr, port uint8) (PortSetting, error) {
	var block SwitchPortCongestionSetting
	err := c.Get(ctx, to, &block, uint32(port/PortsPerBlock))
	return block.Ports[port%PortsPerBlock], err
}

// PortSettings reads the settings of a switch's ports, from port 0 to its
// [mad.NodeInfo.NumPorts]. If it fails after the first block, it returns the
// ports that it has with a [*umad.PartialError].
func (c *Client) PortSettings(ctx context.Context, to mad.Addr, numPorts uint8) ([]PortSetting, error) {
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	var ports []PortSetting
	for n := int(numPorts) + 1; len(ports) < n; {
		var block SwitchPortCongestionSetting
		if err := c.Get(ctx, to, &block, uint32(len(ports)/PortsPerBlock)); err != nil {
			return ports, stoppedAt("list of port settings", to, "ports", len(ports), n, err)
		}
		ports = append(ports, block.Ports[:min(PortsPerBlock, n-len(ports))]...)
	}
	return ports, nil
}

// SetPortSetting changes one port of a switch, and returns what it then holds.
// It reads the port's block and writes it back, so the other ports keep theirs.
// A write that goes unanswered is read back, as in [Client.Set].
func (c *Client) SetPortSetting(ctx context.Context, to mad.Addr, port uint8, setting PortSetting) (PortSetting, error) {
	if err := setting.Validate(); err != nil {
		return PortSetting{}, err
	}
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return PortSetting{}, err
	}
	const settingSize = 4
	block, offset := uint32(port/PortsPerBlock), int(port%PortsPerBlock)*settingSize
	blank := mad.Raw{Attr: new(SwitchPortCongestionSetting).Spec()}
	raw := blank
	if err := c.Get(ctx, to, &raw, block); err != nil {
		return PortSetting{}, err
	}
	setting.Encode(raw.Data[offset:])
	held := func(have *mad.Raw) bool {
		var now PortSetting
		now.Decode(have.Data[offset:])
		return now == setting
	}
	req := mad.Request{To: to, Method: mad.MethodSet, Attr: &raw, Modifier: block}
	if err := setState(ctx, c, req, &raw, blank, held); err != nil {
		return PortSetting{}, err
	}
	setting.Decode(raw.Data[offset:])
	return setting, nil
}

// Table reads an adapter's whole control table, which is empty if its limit is
// zero. If it fails after the first block, it returns the entries that it has
// with a [*umad.PartialError].
func (c *Client) Table(ctx context.Context, to mad.Addr) ([]Delay, error) {
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	var table []Delay
	for n := 1; len(table) < n; {
		var block CongestionControlTable
		if err := c.Get(ctx, to, &block, uint32(len(table)/EntriesPerBlock)); err != nil {
			return table, stoppedAt("control table", to, "entries", len(table), n, err)
		}
		if table == nil {
			if block.CCTILimit == 0 {
				break
			}
			n = int(block.CCTILimit) + 1
		}
		table = append(table, block.Entries[:min(EntriesPerBlock, n-len(table))]...)
	}
	return table, nil
}

// SetTable replaces an adapter's control table. It first checks the entries, and
// that the adapter has room for them. The table's limit follows the blocks as
// they are written, so after a failure it covers new entries only. If some
// blocks were written by then, the error is a [*umad.PartialError].
func (c *Client) SetTable(ctx context.Context, to mad.Addr, table []Delay) error {
	if len(table) < 2 {
		return fmt.Errorf("%w: a table needs at least 2 entries, since a limit of 0 means none", mad.ErrBadRequest)
	}
	for i := range table {
		if err := table[i].Validate(); err != nil {
			return fmt.Errorf("entry %d: %w", i, err)
		}
	}
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return err
	}
	var info CongestionInfo
	if err := c.Get(ctx, to, &info, 0); err != nil {
		return err
	}
	if room := int(info.ControlTableCap) * EntriesPerBlock; len(table) > room {
		return fmt.Errorf("%w: the table has %d entries, and %v has room for %d", mad.ErrBadRequest, len(table), to, room)
	}
	written := 0
	for entries := range slices.Chunk(table, EntriesPerBlock) {
		block := CongestionControlTable{CCTILimit: uint16(written + len(entries) - 1)}
		copy(block.Entries[:], entries)
		if err := c.Set(ctx, to, &block, uint32(written/EntriesPerBlock)); err != nil {
			return stoppedAt("write of the control table", to, "entries", written, len(table), err)
		}
		written += len(entries)
	}
	return nil
}
