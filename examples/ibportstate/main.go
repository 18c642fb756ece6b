// Ibportstate shows or changes the state, speed and width of a port.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	req, err := parseFlags(app)
	if err != nil {
		return err
	}
	app.Config.NeedSMI, app.Writes = true, !req.isQuery()
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)
	target, err := app.Target(ctx, c, req.target)
	if err != nil {
		return err
	}
	port, err := c.Port(ctx, target.Addr, req.port)
	if err != nil {
		return err
	}

	s := &session{app, c, target.Label}
	report := &ctext.PortReport{Port: s.reading(port), Changing: !req.isQuery()}
	if report.Changing {
		name, others := describe(ctx, c, port)
		report.AlreadyOn = req.state == "on" && port.Info.PortPhysicalState != umad.PhysDisabled
		if report.AlreadyOn {
			req.state = "query"
		}
		if err := s.check(ctx, port, req); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if !req.isQuery() {
			err = s.update(ctx, port, name, req, report)
		}
		if err == nil && others != "" && req.dropsLink() {
			app.Warnf("%s", others)
		}
	} else if port.Node.NodeType == umad.NodeSwitch && req.port != 0 && port.Info.PortState == umad.StateActive {
		err = s.checkLink(ctx, port, report)
	}
	return errors.Join(err, app.Print(report, func(w io.Writer) { ctext.Ibportstate(w, report) }))
}

type session struct {
	app   *cli.App
	c     *smp.Client
	label mad.Addr
}

// reading records a port of the target, or of the node some hops beyond it.
func (s *session) reading(p smp.Port, hops ...uint8) *ctext.PortReading {
	address := ctext.AddressFrom(s.label.Then(mad.NewPath(hops...)), s.c.PortPair().Local().LID)
	return ctext.NewPortReading(address, p, s.app.ShowKeys)
}

// checkLink compares the rate of a switch's link with what both its ends allow.
func (s *session) checkLink(ctx context.Context, p smp.Port, report *ctext.PortReport) error {
	peer, err := s.c.Peer(ctx, p)
	if err != nil {
		return cli.Partial(fmt.Errorf("the peer is unread: %w", err))
	}
	report.Peer = s.reading(peer, p.Number)

	rate, _ := p.Active()
	if best := speed.Best(p.Enabled(), peer.Enabled()); rate.Below(best) {
		s.app.Warnf("the link runs at %v, although both ends have %v enabled", rate, best)
		return cli.ErrFindings
	}
	if best := speed.Best(p.Supported(), peer.Supported()); rate.IsValid() && rate.Speed < best.Speed {
		s.app.Warnf("the link runs at %v: both ends support %v, but not both have it enabled", rate, best.Speed)
	}
	return nil
}

// check returns an error if the port cannot take the change or, without --force,
// if that would cut off the local host or take a LID that is in use.
func (s *session) check(ctx context.Context, p smp.Port, req request) error {
	if p.Port0 != nil && p.Number != 0 && req.sets("lid", "smlid", "lmc", "mkey", "mkeylease", "mkeyprot") {
		return errors.New("a switch keeps its LIDs and its M_Key in port 0")
	}
	if n := req.values["espeed"]; n != 0 && n < uint64(mad.LinkSpeedExtAll) && p.Enabled().Speeds.Has(speed.XDR) {
		return fmt.Errorf("cannot disable XDR, as espeed %d asks: no published value does so; espeed %d keeps it", n, n+32)
	}
	var edited *mad.PortInfo
	err := s.c.CheckPortUpdate(ctx, p, func(draft *smp.Port) error {
		edited = draft.Info
		return req.apply(draft.Port)
	})
	if err == nil && !req.force && req.sets("lid", "lmc") {
		err = scanForLIDs(ctx, s.c, p.Info, edited)
	}
	switch {
	case !errors.Is(err, smp.ErrCutsOff) && !errors.Is(err, smp.ErrLIDInUse):
		return err
	case req.force:
		return nil
	}
	return fmt.Errorf("%w; --force makes the change anyway", err)
}

// scanForLIDs finds the LIDs that were given by hand, which no table leads to.
// A part of the fabric that cannot be scanned does not hold the change up.
func scanForLIDs(ctx context.Context, c *smp.Client, was, is *mad.PortInfo) error {
	fabric, err := discover.Scan(ctx, c, nil)
	if fabric == nil {
		return fmt.Errorf("cannot tell whether %w: %w", smp.ErrLIDInUse, err)
	}
	for offset := range umad.LID(1) << is.LMC {
		lid := is.LID + offset
		if port := fabric.PortByLID(lid); port != nil && !was.LID.Covers(lid, was.LMC) {
			return fmt.Errorf("%w: %v has LID %v", smp.ErrLIDInUse, port, lid)
		}
	}
	return nil
}

// update writes the change, and records the replies in the report.
func (s *session) update(ctx context.Context, p smp.Port, name string, req request, report *ctext.PortReport) error {
	report.Disabling = req.disables()
	after, err := s.c.UpdatePort(ctx, p.Addr, p.Number, func(now *smp.Port) error {
		if now.Node.NodeGUID != p.Node.NodeGUID {
			return fmt.Errorf("its address has passed to node %v", now.Node.NodeGUID)
		}
		return req.apply(now.Port)
	})
	if errors.Is(err, mad.StatusInvalidValue) && (p.Port0 == nil || p.Number == 0) && !p.Info.LID.IsUnicast() {
		err = fmt.Errorf("%w; a port without a LID may need lid and smlid as well", err)
	}
	if err != nil {
		return fmt.Errorf("%s, which was %v and %v: %w", name, p.Info.PortState, p.Info.PortPhysicalState, err)
	}
	report.After = s.reading(after)
	changes := ctext.PortChanges(p.Info, after.Info)
	if req.setsFDR10(p.Port) {
		report.AfterFDR10 = after.Mlnx
		changes = append(changes, "the enabled FDR10 speeds to "+after.Mlnx.LinkSpeedEnabled.String())
	}
	s.app.Warnf("%s: changed %s", name, cmp.Or(strings.Join(changes, ", "), "no field"))
	if req.disables() && p.Node.LocalPortNum == cmp.Or(p.Number, p.Node.LocalPortNum) {
		s.app.Warnf("the request came in by this port: enable it by another link, or on the node itself")
	}
	return nil
}
