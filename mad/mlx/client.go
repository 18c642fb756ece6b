// Package mlx speaks the vendor-specific class of Mellanox and NVIDIA devices:
// firmware versions, counter groups, configuration space and registers.
//
// The registers hold the physical layer. [Client.Agent] asks a node how they can be
// read; [Client.Link] then gives a port's error rates and module, [Client.Node] the
// inventory and sensors, and [Client.Read] any register. None is ever written.
// Package health reads them from a whole fabric.
//
// Other vendors may give the same class id another meaning, so send its Sets
// only to a node whose [mad.NodeInfo] shows that it is one of these.
package mlx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-infiniband/ib/internal/readback"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Client sends requests of [Class]. It is safe for concurrent use.
type Client struct{ pp *mad.PortPair }

// New returns a client that sends through pp.
func New(pp *mad.PortPair) *Client { return &Client{pp: pp} }

// GeneralInfo reads a device's hardware and firmware versions.
func (c *Client) GeneralInfo(ctx context.Context, to mad.Addr) (GeneralInfo, error) {
	var info GeneralInfo
	err := c.pp.Get(ctx, to, &info, 0)
	return info, err
}

// CounterGroupInfo reads which counter groups a port has.
func (c *Client) CounterGroupInfo(ctx context.Context, to mad.Addr, port uint8) (CounterGroupInfo, error) {
	var info CounterGroupInfo
	err := c.pp.Get(ctx, to, &info, uint32(port))
	return info, err
}

// CounterGroups reads what a port's counter groups count.
func (c *Client) CounterGroups(ctx context.Context, to mad.Addr, port uint8) (ConfigCounterGroup, error) {
	var groups ConfigCounterGroup
	err := c.pp.Get(ctx, to, &groups, uint32(port))
	return groups, err
}

// Check returns a [mad.ErrBadRequest] if a group cannot count what g asks of it.
func (g ConfigCounterGroup) Check() error {
	if !slices.Contains([]Counters{XmitDataSL0To7, XmitDataSL8To15, RcvDataSL0To7}, g.Group0) {
		return fmt.Errorf("%w: counter group 0 takes 0, 1 or 2, not %d", mad.ErrBadRequest, g.Group0)
	}
	if !slices.Contains([]Counters{XmitDataSL8To15, RcvDataSL0To7, RcvDataSL8To15}, g.Group1) {
		return fmt.Errorf("%w: counter group 1 takes 1, 2 or 8, not %d", mad.ErrBadRequest, g.Group1)
	}
	return nil
}

// SetCounterGroups checks groups, gives them to a port, and returns what the
// port then holds. If the Set goes unanswered, it reads the groups back, and
// sends them again only if the port does not hold them.
func (c *Client) SetCounterGroups(ctx context.Context, to mad.Addr, port uint8, groups ConfigCounterGroup) (ConfigCounterGroup, error) {
	if err := groups.Check(); err != nil {
		return ConfigCounterGroup{}, err
	}
	send := func() error { return c.pp.Set(ctx, to, &groups, uint32(port)) }
	held := func() (bool, error) {
		have, err := c.CounterGroups(ctx, to, port)
		return have == groups, err
	}
	if err := readback.Write(c.pp.Attempts(), send, held); err != nil {
		return ConfigCounterGroup{}, err
	}
	return groups, nil
}

// ReadConfigSpace returns the records with the Data at their addresses, less the
// bits outside their masks. A zero Mask reads the whole word. If it fails after
// the first MAD, it returns the records that it has with a [*umad.PartialError].
func (c *Client) ReadConfigSpace(ctx context.Context, to mad.Addr, records ...Record) ([]Record, error) {
	records = slices.Clone(records)
	for i := range records {
		records[i].Mask = cmp.Or(records[i].Mask, math.MaxUint32)
	}
	done, err := c.access(ctx, mad.MethodGet, to, records)
	if err == nil || len(done) == 0 {
		return done, err
	}
	return done, umad.Partial("read of configuration space", hole(to, records, len(done), len(records), err))
}

// hole names records[first:end], counting from 1.
func hole(to mad.Addr, records []Record, first, end int, cause error) umad.Hole {
	what := fmt.Sprintf("records %d to %d, from address %#x", first+1, end, records[first].Address)
	if end == first+1 {
		what = fmt.Sprintf("record %d, at address %#x", end, records[first].Address)
	}
	return umad.Hole{Node: to.GUID(), What: what, Err: cause}
}

// CheckWrite returns a [mad.ErrBadRequest] if r is not a word that can be written.
func (r Record) CheckWrite() error {
	if r.Address%4 != 0 {
		return fmt.Errorf("%w: address %#x is not that of a 4-byte word", mad.ErrBadRequest, r.Address)
	}
	if r.Mask == 0 {
		return fmt.Errorf("%w: the mask for address %#x has no bits", mad.ErrBadRequest, r.Address)
	}
	return nil
}

// WriteConfigSpace checks the records, writes them in order, and returns them as
// the device reports them. If it fails after the first MAD, it returns those known
// to be written with a [*umad.PartialError].
//
// These are the device's registers: a wrong write can stop it. Since a write may
// also start an action, which no read would show, one that is not answered is
// neither read back nor sent again. It matches [mad.ErrOutcomeUnknown].
func (c *Client) WriteConfigSpace(ctx context.Context, to mad.Addr, records ...Record) ([]Record, error) {
	for _, r := range records {
		if err := r.CheckWrite(); err != nil {
			return nil, err
		}
	}
	done, err := c.access(ctx, mad.MethodSet, to, records)
	if err == nil || len(done) == 0 {
		return done, err
	}
	tried := min(len(done)+recordsPerMAD, len(records))
	holes := []umad.Hole{hole(to, records, len(done), tried, err)}
	if tried < len(records) {
		holes = append(holes, hole(to, records, tried, len(records), errors.New("not sent")))
	}
	return done, umad.Partial("write of configuration space", holes...)
}

// access stops at the first MAD that fails, and returns the records before it.
func (c *Client) access(ctx context.Context, method mad.Method, to mad.Addr, records []Record) (done []Record, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	to, err = c.pp.Resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	for part := range slices.Chunk(records, recordsPerMAD) {
		var access ConfigSpaceAccess
		copy(access.Records[:], part)
		modifier, err := ConfigSpaceModifier(len(part))
		if err != nil {
			return done, err
		}
		if _, err := c.pp.Do(ctx, mad.Request{To: to, Method: method, Attr: &access, Modifier: modifier}); err != nil {
			return done, err
		}
		for i, r := range part {
			r.Data = access.Records[i].Data & r.Mask
			done = append(done, r)
		}
	}
	return done, nil
}

// DeviceInfiniScaleIII is the device id of the 24-port DDR switch, which has no
// PortXmitWait in its performance counters.
const DeviceInfiniScaleIII = 0xb924

// XmitWait reads PortXmitWait from the configuration space of an InfiniScale
// III, and returns it for ports 1 to 24 in order. On any other device it fails
// with [errors.ErrUnsupported]; use package perf there. If only the first ports
// could be read, it returns those with a [*umad.PartialError].
func (c *Client) XmitWait(ctx context.Context, to mad.Addr) ([]uint32, error) {
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	info, err := c.GeneralInfo(ctx, to)
	if err != nil {
		return nil, err
	}
	if info.DeviceID != DeviceInfiniScaleIII {
		return nil, fmt.Errorf("PortXmitWait of %v: device %#x is not an InfiniScale III: %w", to, info.DeviceID, errors.ErrUnsupported)
	}
	// The chip's first port is port 5 on the front, and its last four are 1 to 4.
	const ports, firstCounter, stride = 24, 0x10113c, 0x1000
	records := make([]Record, ports)
	for i := range records {
		records[i] = Record{Address: firstCounter + stride*uint32((i+ports-4)%ports), Mask: math.MaxUint32}
	}
	records, err = c.access(ctx, mad.MethodGet, to, records)
	if len(records) == 0 {
		return nil, err
	}
	waits := make([]uint32, len(records))
	for i, r := range records {
		waits[i] = r.Data
	}
	if err != nil {
		missing := fmt.Sprintf("ports %d to %d", len(waits)+1, ports)
		return waits, umad.Partial("PortXmitWait", umad.Hole{Node: to.GUID(), What: missing, Err: err})
	}
	return waits, nil
}
