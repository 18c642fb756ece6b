package mlx

import (
	"context"

	"github.com/go-infiniband/ib/mad"
)

// Routing says whether a switch has other ways to forward a packet than its linear
// forwarding table.
type Routing struct {
	// Adaptive is set if the switch chooses among several ports by their load.
	Adaptive bool
	// PrivateTables is set if its ports or service levels have tables of their own.
	PrivateTables bool
}

// Multipath reports whether the linear forwarding table shows one path of several.
func (r Routing) Multipath() bool { return r.Adaptive || r.PrivateTables }

// String names what is on, as in "adaptive routing".
func (r Routing) String() string {
	switch {
	case r.Adaptive && r.PrivateTables:
		return "adaptive routing and private tables"
	case r.Adaptive:
		return "adaptive routing"
	case r.PrivateTables:
		return "private tables"
	}
	return "static routing"
}

// Routing asks a switch whether adaptive routing or private tables are on, with at
// most three Gets by SMP. The error matches [errors.ErrUnsupported] if the switch
// does not say. A switch that is quick to answer standard SMPs has less than half of
// [mad.Config.Timeout] to say it.
func (c *Client) Routing(ctx context.Context, to mad.Addr) (Routing, error) {
	return await(ctx, c, to, func(b Batch, done func(Routing, error)) {
		b.Confirm(mad.ClassSubn, to, func(routed mad.Addr, err error) {
			if err != nil {
				done(Routing{}, err)
			} else {
				b.Routing(routed, done)
			}
		})
	})
}

// Routing queues what [Client.Routing] does, for an address that SMPs can take.
func (b Batch) Routing(to mad.Addr, done func(Routing, error)) {
	get := func(supported bool, attr mad.Attribute, then func()) {
		if !supported {
			then()
			return
		}
		b.Go(mad.Request{To: to, Attr: attr}, func(err error) {
			switch {
			case isRefusal(err):
				done(Routing{}, unsupported("the device refuses "+attr.Spec().Name))
			case err != nil:
				done(Routing{}, err)
			default:
				then()
			}
		})
	}
	b.smpCapabilities(to, brief, func(caps *SMPCapabilities, err error) {
		if err != nil {
			done(Routing{}, err)
			return
		}
		adaptive, private := new(ARInfo), new(PrivateLFTInfo)
		get(caps.AdaptiveRouting || caps.AdaptiveRouting1, adaptive, func() {
			get(caps.PrivateLFT, private, func() {
				done(Routing{Adaptive: adaptive.Enabled, PrivateTables: private.ActiveMode != 0}, nil)
			})
		})
	})
}
