package mad

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/umad"
)

const (
	gsiQP = 1
	// saGUID stands for the subnet administrator in a GRH.
	saGUID = 0x0200000000000002
)

// The reasons for which a call must wait for others.
var (
	errUnresolved = errors.New("the address needs a LID from the subnet administrator")
	errNoHint     = errors.New("the LID needs a GUID or a partition from the subnet administrator")
	errNoPlane    = errors.New("the default plane has not been chosen")
)

// route chooses the lane, the window, the agent, the key and the wire address of
// a call. The class alone picks the device.
func (pp *PortPair) route(c *call) (err error) {
	c.local = pp.local.Load()
	if c.Class.isSMP() {
		err = pp.routeSMP(c)
	} else {
		err = pp.routeGMP(c)
	}
	if err == nil {
		c.agent, err = c.lane.agent(agentKey{class: c.Class, directed: c.isDirected()})
	}
	return err
}

func (pp *PortPair) routeSMP(c *call) (err error) {
	c.window = pp.engine.smp
	c.lane, err = pp.smiLane(c.To)
	if err != nil {
		return err
	}
	switch {
	case c.To.route == routeVia:
		c.remote = umad.Address{LID: umad.PermissiveLID}
		if c.To.path.Len() == 0 {
			c.lane = c.lane.zeroHop
		}
	case pp.isDirect(c.batch.ctx):
		return ErrLIDRouted
	default:
		if c.To.route == routeThen {
			c.local = pp.refresh(c.batch.ctx, c.local) // the reply comes back to the local LID
		}
		if err := pp.needLID(c); err != nil {
			return err
		}
		c.remote = umad.Address{LID: c.To.lid}
	}
	c.key = c.Key
	if c.key == 0 {
		c.key = pp.mkey(&c.lane.port, c.To)
	}
	return nil
}

func (pp *PortPair) routeGMP(c *call) error {
	c.lane, c.window = pp.gsi, pp.engine.gmp
	if c.Class.ID() == wire.ClassSA {
		c.window = pp.engine.sa
	}
	if c.To.name == nameNone || c.To.route == routeThen {
		return badRequest("only SMPs can take a direct route: give a LID or a GUID")
	}
	if err := pp.needLID(c); err != nil {
		return err
	}
	c.withGRH = c.withGRH || pp.needsGRH.Load()
	var keys KeyTable
	if !c.getsSAInfo() {
		keys = pp.classKeys(c.Class)
	}
	c.needsGUID = c.withGRH || c.Key == 0 && len(keys.Ports) > 0
	hint, err := pp.hint(c)
	if err != nil {
		return err
	}
	index, _, err := pp.pkeyIndex(c, cmp.Or(c.To.pkey, pp.cfg.PKey, hint.pkey))
	if err != nil {
		pp.paths.Delete(c.To.lid)
		return err
	}
	c.key = cmp.Or(c.Key, keys.Ports[hint.guid], keys.Default)
	c.remote = umad.Address{LID: c.To.lid, QP: gsiQP, QKey: wire.GSIQKey, SL: c.To.sl, PKeyIndex: index}
	if c.withGRH {
		c.remote.GRH.GID = c.local.gid(hint.guid)
	}
	return nil
}

// hint returns the GUID and the partition of c's destination, as far as c needs
// them. It needs a partition if it names none and the port is only a limited
// member of the default one, since two of those cannot talk.
func (pp *PortPair) hint(c *call) (pathHint, error) {
	hint := pathHint{guid: c.To.GUID()}
	switch {
	case c.Class.ID() == wire.ClassSA:
		return pathHint{guid: saGUID}, nil
	case c.To.lid == c.local.LID:
		hint.guid = cmp.Or(hint.guid, c.local.GUID)
	}
	limited := false
	if c.To.pkey == 0 && pp.cfg.PKey == 0 {
		_, key, err := pp.pkeyIndex(c, 0)
		if err != nil {
			return hint, err
		}
		limited = key == umad.DefaultPKeyLimited && c.To.lid != c.local.LID
	}
	if !limited && (!c.needsGUID || hint.guid != 0) {
		return hint, nil
	}
	known, ok := pp.paths.get(c.To.lid)
	hint.guid = cmp.Or(hint.guid, known.guid)
	if limited {
		hint.pkey = known.pkey
	}
	c.needsGUID = c.needsGUID && hint.guid == 0
	if !c.askedPath && (!ok || c.needsGUID) {
		return hint, errNoHint
	}
	return hint, nil
}

// pkeyIndex finds a partition in the local port's table, which it reads again if
// the partition is not there.
func (pp *PortPair) pkeyIndex(c *call, partition umad.PKey) (uint16, umad.PKey, error) {
	ctx := c.batch.ctx
	index, key, err := c.local.pkeyIndex(ctx, partition)
	if err != nil {
		c.local = pp.refresh(ctx, c.local)
		index, key, err = c.local.pkeyIndex(ctx, partition)
	}
	return index, key, err
}

// needLID makes sure that the address of c has a LID that can be sent to.
func (pp *PortPair) needLID(c *call) (err error) {
	switch {
	case c.To.lid.IsUnicast():
	case c.To.name == nameLID:
		err = badRequest("LID %v is not a unicast LID", c.To.lid)
	case c.To.name == nameSM:
		if !c.local.SMLID.IsUnicast() {
			c.local = pp.refresh(c.batch.ctx, c.local)
		}
		c.To, err = c.local.locateSM(c.To)
	default:
		err = errUnresolved
	}
	return err
}

// smiLane returns the plane that an SMP leaves by.
func (pp *PortPair) smiLane(to Addr) (*lane, error) {
	if pp.smiErr != nil {
		return nil, pp.smiErr
	}
	number := to.plane
	if to.route == routeVia && to.path.Len() > 0 && pp.pair.GSI.NodeType != umad.NodeSwitch {
		number = to.path.Hop(0)
	} else if number == 0 {
		if !pp.knowsPlane() && (to.route == routeVia || !pp.direct) {
			return nil, errNoPlane
		}
		number = pp.Plane()
	}
	for _, l := range pp.smi {
		if l.port.Number == number {
			return l, nil
		}
	}
	return nil, fmt.Errorf("an SMP cannot leave %s by port %d, only by %v", pp.smi[0].port.Device, number, pp.Planes())
}
