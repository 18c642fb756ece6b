package mad

import (
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/umad"
)

const (
	gsiQP   = 1
	gsiQKey = 0x80010000
)

// The reasons for which a call must wait for others.
var (
	errUnresolved = errors.New("the address needs a LID from the subnet administrator")
	errNoPlane    = errors.New("the default plane has not been chosen")
)

// route chooses the lane, the window, the agent and the wire address of a call.
// The class alone picks the device.
func (pp *PortPair) route(c *call) (err error) {
	c.local = pp.local.Load()
	if c.Class.isSMP() {
		err = pp.routeSMP(c)
	} else {
		err = pp.routeGMP(c)
	}
	if err == nil {
		c.agent, err = c.lane.agent(agentKey{c.Class, c.isDirected()})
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
	case pp.Direct():
		return ErrLIDRouted
	default:
		if c.To.route == routeThen {
			c.local = pp.refresh(c.local) // the reply comes back to the local LID
		}
		if err := pp.needLID(c); err != nil {
			return err
		}
		c.remote = umad.Address{LID: c.To.lid}
	}
	if c.Key == 0 {
		c.Key = pp.mkey(&c.lane.port, c.To)
	}
	return nil
}

func (pp *PortPair) routeGMP(c *call) error {
	c.lane, c.window = pp.gsi, pp.engine.gmp
	if c.Class.ID() == idSA {
		c.window = pp.engine.sa
	}
	if c.To.name == nameNone || c.To.route == routeThen {
		return badRequest("only SMPs can take a direct route: give a LID or a GUID")
	}
	if err := pp.needLID(c); err != nil {
		return err
	}
	index, err := c.local.pkeyIndex(c.To.pkey)
	if err != nil {
		c.local = pp.refresh(c.local)
		index, err = c.local.pkeyIndex(c.To.pkey)
	}
	c.remote = umad.Address{LID: c.To.lid, QP: gsiQP, QKey: gsiQKey, SL: c.To.sl, PKeyIndex: index}
	return err
}

// needLID makes sure that the address of c has a LID that can be sent to.
func (pp *PortPair) needLID(c *call) (err error) {
	switch {
	case c.To.lid.IsUnicast():
	case c.To.name == nameLID:
		err = badRequest("LID %v is not a unicast LID", c.To.lid)
	case c.To.name == nameSM:
		if !c.local.SMLID.IsUnicast() {
			c.local = pp.refresh(c.local)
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
		if !pp.knowsPlane() && (to.route == routeVia || !pp.Direct()) {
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
