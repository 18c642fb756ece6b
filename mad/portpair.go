package mad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// A PortPair sends requests from one local port: SMPs through its SMI device,
// on any of its planes, and all else through its GSI device. On a classic
// adapter the two are one.
//
// It is safe for concurrent use, and pipelines the requests of all its callers
// within the windows of its [Config].
//
//ib:format opaque
type PortPair struct {
	cfg       Config
	mkey      func(*umad.Port, Addr) Key // in place of cfg.MKeys, which fmt would print
	classKeys func(Class) KeyTable       // likewise
	pair      umad.Pair
	direct    bool
	engine    *engine

	gsi    *lane
	smi    []*lane
	smiErr error         // why smi is empty
	plane  atomic.Uint32 // the default one
	probed atomic.Bool

	// On a classic port, whether its neighbor was asked for XDR, and supports it.
	neighborAsked, neighborXDR atomic.Bool

	local    atomic.Pointer[localPort]
	paths    pathHints
	needsGRH atomic.Bool
}

// Open opens the pair that cfg selects. A nil cfg selects the best one of this
// machine. It sends nothing, and waits for nothing but sysfs and the device files.
func Open(cfg *Config) (*PortPair, error) {
	c, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	selector := umad.Selector{Device: c.Device, Port: c.Port, NeedSMI: c.NeedSMI}
	candidates, err := c.Host.Candidates(selector)
	if len(candidates) == 0 {
		return nil, err
	}
	// A container can list devices that it may not open.
	var first error
	for _, pair := range candidates {
		pp := &PortPair{cfg: c, pair: pair}
		lanes, err := pp.openLanes(selector.Plane(pair))
		if err == nil {
			pp.start(lanes)
			return pp, nil
		}
		first = cmp.Or(first, errors.Join(err, closeLanes(lanes)))
	}
	return nil, first
}

// openLanes returns the lanes that it opened, even with an error.
func (pp *PortPair) openLanes(plane uint8) (lanes []*lane, err error) {
	smi, err := pp.smiPorts(plane)
	if err != nil {
		return nil, err
	}
	pp.gsi, err = openLane(pp.cfg.Host, pp.pair.GSI)
	if err != nil {
		return nil, err
	}
	lanes = append(lanes, pp.gsi)
	unusable := pp.pair.CheckSMI()
	for _, port := range smi {
		l := pp.gsi
		if port.Device != l.port.Device {
			l, err = openLane(pp.cfg.Host, port)
			if err != nil {
				unusable = cmp.Or(unusable, err)
				continue
			}
			lanes = append(lanes, l)
		}
		if err := l.openZeroHop(pp.cfg.Host); err != nil {
			unusable = cmp.Or(unusable, err)
			continue
		}
		if l.zeroHop != l {
			lanes = append(lanes, l.zeroHop)
		}
		pp.smi = append(pp.smi, l)
	}
	switch {
	case unusable == nil:
	case pp.cfg.NeedSMI:
		return lanes, unusable
	default:
		// With only some planes, a scan would miss the others and not know.
		pp.smi, pp.smiErr = nil, unusable
	}
	return lanes, nil
}

// smiPorts returns the SMI ports to open, given the plane that the device and
// port of the Config name.
func (pp *PortPair) smiPorts(named uint8) ([]umad.Port, error) {
	plane, gsi := cmp.Or(pp.cfg.Plane, named), pp.pair.GSI
	switch {
	case plane == 0:
		return pp.pair.SMI, nil
	case named != 0 && named != plane:
		return nil, fmt.Errorf("port %d names a plane, and it is not plane %d", named, plane)
	case !pp.pair.Planarized():
		return nil, fmt.Errorf("%s port %d has no plane %d: it is not planarized", gsi.Device, gsi.Number, plane)
	case len(pp.pair.SMI) == 0:
		return nil, pp.pair.CheckSMI()
	}
	i := slices.IndexFunc(pp.pair.SMI, func(p umad.Port) bool { return p.Number == plane })
	if i < 0 {
		return nil, fmt.Errorf("%s has no plane %d: it has %d planes", gsi.Device, plane, len(pp.pair.SMI))
	}
	return pp.pair.SMI[i : i+1], nil
}

func (pp *PortPair) start(lanes []*lane) {
	_, oneKey := pp.cfg.MKeys.(Key)
	pp.mkey, pp.cfg.MKeys = pp.cfg.MKeys.MKey, nil
	tables := make(map[uint8]KeyTable)
	for class, table := range pp.cfg.ClassKeys {
		tables[class.ID()] = table
	}
	pp.classKeys, pp.cfg.ClassKeys = func(c Class) KeyTable { return tables[c.ID()] }, nil
	needsDirect := pp.pair.Planarized() || pp.pair.GSI.ReportedRate.IsXDR() || !oneKey
	pp.direct = pp.cfg.Routing == RoutingDirect || (pp.cfg.Routing == RoutingAuto && needsDirect)
	pp.setLocal(pp.pair.GSI)
	pp.engine = startEngine(&pp.cfg, lanes)
	if len(pp.smi) > 0 {
		pp.plane.Store(uint32(pp.smi[0].port.Number))
	}
}

// Pair returns the pair's ports as they were when it was opened.
func (pp *PortPair) Pair() umad.Pair {
	return umad.Pair{GSI: pp.pair.GSI, SMI: slices.Clone(pp.pair.SMI)}
}

// Direct reports whether SMPs need a direct route; see [Routing]. The others then
// fail with [ErrLIDRouted], except on a classic port, from which they still reach
// the switches.
func (pp *PortPair) Direct() bool { return pp.prefersDirect(context.Background()) }

func (pp *PortPair) prefersDirect(ctx context.Context) bool {
	return pp.neighborXDR.Load() || pp.isDirect(ctx)
}

// noticeXDR looks into err, the outcome of a request, if that was an SMP by LID which
// timed out. A planarized host answers none, so a classic port turns to direct routes
// if it is cabled to a node that supports XDR. It reports whether the pair has turned.
func (pp *PortPair) noticeXDR(ctx context.Context, class Class, to Addr, err error) bool {
	if !errors.Is(err, ErrTimeout) || !class.isSMP() || to.route == routeVia || pp.cfg.Routing != RoutingAuto || pp.isDirect(ctx) {
		return false
	}
	if !pp.neighborAsked.Load() {
		var path Path // a switch asks itself
		if port := pp.Plane(); port != 0 {
			path = NewPath(port)
		}
		var info PortInfo
		_, err := pp.Do(ctx, Request{To: ToPath(path), Attr: &info, Attempts: 1})
		if err == nil && info.CapabilityMask.Has(umad.CapCapabilityMask2) && info.CapabilityMask2.Has(Cap2LinkSpeedXDR) {
			pp.neighborXDR.Store(true)
		}
		pp.neighborAsked.Store(ctx.Err() == nil)
	}
	return pp.neighborXDR.Load()
}

func (pp *PortPair) isDirect(ctx context.Context) bool {
	if pp.direct || pp.cfg.Routing != RoutingAuto {
		return pp.direct
	}
	// A port that was down may have come up at XDR since.
	local := pp.local.Load()
	if local.State == umad.StateDown {
		local = pp.refresh(ctx, local)
	}
	return local.ReportedRate.IsXDR()
}

// Timeout returns how long one attempt waits by default.
func (pp *PortPair) Timeout() time.Duration { return pp.cfg.Timeout }

// Windows holds the most requests that a pair has in flight, as in its [Config].
type Windows struct {
	SMP, Node, GMP int
}

// Windows returns the pair's windows, for a caller that paces itself.
func (pp *PortPair) Windows() Windows {
	return Windows{SMP: pp.cfg.SMPWindow, Node: pp.cfg.NodeWindow, GMP: pp.cfg.GMPWindow}
}

// Attempts returns how often a read is sent by default.
func (pp *PortPair) Attempts() int { return pp.cfg.Attempts }

// Do sends a request and waits for its reply, which it decodes into req.Attr
// and also returns whole. Lost requests are sent again, a busy receiver is
// waited for, and redirections are followed. The error is an [*OpError].
func (pp *PortPair) Do(ctx context.Context, req Request) (Message, error) {
	var reply Message
	err := pp.do(ctx, req, &reply)
	return reply, err
}

// Get reads an attribute. For SMPs use package smp, which finds direct routes.
func (pp *PortPair) Get(ctx context.Context, to Addr, attr Attribute, modifier uint32) error {
	err := pp.do(ctx, Request{To: to, Method: MethodGet, Attr: attr, Modifier: modifier}, nil)
	if errors.Is(err, ErrTimeout) {
		pp.noticeXDR(ctx, attr.Spec().Class, to, err)
	}
	return err
}

// Set writes an attribute, and replaces it by what the receiver then holds.
func (pp *PortPair) Set(ctx context.Context, to Addr, attr Attribute, modifier uint32) error {
	return pp.do(ctx, Request{To: to, Method: MethodSet, Attr: attr, Modifier: modifier}, nil)
}

func (pp *PortPair) do(ctx context.Context, req Request, keep *Message) (err error) {
	b := pp.Batch(ctx)
	c := b.newCall(req, func(e error) { err = e })
	c.keep = keep
	b.start(c)
	b.Wait()
	return err
}

// Close releases the devices. Requests in progress, and later ones, fail with
// an error that matches [io/fs.ErrClosed]. It does not wait for hung firmware.
func (pp *PortPair) Close() error { return pp.engine.close() }
