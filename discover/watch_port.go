package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// A watchedPort is the local port of a watch, through resets of its adapter.
type watchedPort struct {
	cfg    mad.Config // names the port as it was last opened
	saOpts sa.Options
	gsi    umad.Port // as it was first opened

	pp  *mad.PortPair    // nil while the device is away
	sa  *sa.Client       // of pp
	sub *sa.Subscription // of pp; nil until the subnet administrator has granted it

	subErr error // why sub is nil
}

func openWatchedPort(cfg *mad.Config, saOpts sa.Options) (*watchedPort, error) {
	pp, err := mad.Open(cfg)
	if err != nil {
		return nil, err
	}
	p := &watchedPort{cfg: *cmp.Or(cfg, new(mad.Config)), saOpts: saOpts, gsi: pp.Pair().GSI}
	named := umad.Selector{Device: p.cfg.Device, Port: p.cfg.Port}.Plane(pp.Pair())
	p.cfg.Plane = cmp.Or(p.cfg.Plane, named)
	p.use(pp)
	return p, nil
}

func (p *watchedPort) use(pp *mad.PortPair) {
	gsi := pp.Pair().GSI
	p.cfg.Device, p.cfg.Port = gsi.Device, gsi.Number
	p.pp, p.sa = pp, sa.New(pp, &p.saOpts)
}

func (p *watchedPort) hasSMI() bool { return p.pp != nil && len(p.pp.Planes()) > 0 }

// isGone reports whether err means that a pair is of no further use.
func isGone(err error) bool {
	return errors.Is(err, umad.ErrDeviceGone) || errors.Is(err, fs.ErrClosed)
}

// reopen opens the port if it is closed, or if it has gained an SMI device.
func (p *watchedPort) reopen() error {
	if p.hasSMI() {
		return nil
	}
	cfg := p.cfg
	if p.pp != nil && p.isPresent() {
		cfg.NeedSMI = true
		if pp, err := p.open(cfg); err == nil {
			p.close()
			p.use(pp)
		}
		return nil
	}
	p.close()
	pp, err := p.open(cfg)
	if err != nil {
		// Devices are numbered as they appear, so this one may have another name now.
		pairs, _ := cfg.Host.Pairs() // what could be read may well include it
		i := slices.IndexFunc(pairs, p.is)
		if i < 0 {
			return fmt.Errorf("%v, with port GUID %v: %w", p.gsi, p.gsi.GUID, umad.ErrDeviceGone)
		}
		cfg.Device = pairs[i].GSI.Device
		pp, err = p.open(cfg)
	}
	if err == nil {
		p.use(pp)
	}
	return err
}

// isPresent reports whether the port still has its name. A pair without an SMI
// device sends nothing while its link is down, and so never learns that it has gone.
func (p *watchedPort) isPresent() bool {
	port, err := p.cfg.Host.Port(p.cfg.Device, p.cfg.Port)
	return err == nil && p.is(umad.Pair{GSI: port})
}

// open is [mad.Open], but refuses any other port.
func (p *watchedPort) open(cfg mad.Config) (*mad.PortPair, error) {
	pp, err := mad.Open(&cfg)
	if err == nil && !p.is(pp.Pair()) {
		return nil, errors.Join(fmt.Errorf("%s is another adapter now: %w", cfg.Device, umad.ErrDeviceGone), pp.Close())
	}
	return pp, err
}

func (p *watchedPort) is(pair umad.Pair) bool {
	return pair.GSI.NodeGUID == p.gsi.NodeGUID && pair.GSI.GUID == p.gsi.GUID && pair.GSI.Number == p.gsi.Number
}

// subscribe returns why no traps arrive. If there is no subscription and try is
// set, it first asks for one.
func (p *watchedPort) subscribe(ctx context.Context, try bool) error {
	if p.sub == nil && try {
		p.sub, p.subErr = p.newSubscription(ctx)
	}
	if p.sub == nil {
		return p.subErr
	}
	return p.sub.Err()
}

func (p *watchedPort) newSubscription(ctx context.Context) (*sa.Subscription, error) {
	// A subnet manager that has died would hold up every check for many timeouts.
	brief, cancel := context.WithTimeout(ctx, p.pp.Timeout())
	defer cancel()
	_, err := p.sa.ClassPortInfo(brief)
	if err != nil && brief.Err() != nil {
		return nil, fmt.Errorf("subscribe: %w answers within %v", mad.ErrNoSM, p.pp.Timeout())
	} else if err != nil {
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	return p.sa.Subscribe(ctx, trap.NumPortUp, trap.NumPortDown, trap.NumLinkStateChange,
		trap.NumLocalChange, trap.NumSystemImageGUIDChange)
}

// nextEvent waits for a trap, and reports false if none comes by the deadline.
// An event without a trap means that some may have been missed.
func (p *watchedPort) nextEvent(ctx context.Context, deadline time.Time) (sa.Event, bool) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if p.sub == nil {
		<-ctx.Done()
		return sa.Event{}, false
	}
	for {
		event, err := p.sub.Next(ctx)
		switch {
		case err == nil:
		case errors.Is(err, sa.ErrEventsMissed):
			if p.sub.Err() != nil {
				continue // it comes again when the subscription is back
			}
		case ctx.Err() != nil:
			return event, false
		default:
			p.subErr = err
			p.unsubscribe()
		}
		return event, true
	}
}

func (p *watchedPort) unsubscribe() {
	if p.sub != nil {
		_ = p.sub.Close() // it fails if the device or the subnet manager has gone
		p.sub = nil
	}
}

func (p *watchedPort) close() {
	p.unsubscribe()
	if p.pp != nil {
		_ = p.pp.Close() // it fails if the device has gone
		p.pp, p.sa = nil, nil
	}
}
