// Ibportstate shows or changes the state, speed and width of a port.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/examples/internal/portop"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	args, err := app.Parse(cli.Usage{
		Args: "TARGET PORT [OPERATION]...", Min: 2, Max: -1, Help: portop.Help,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.ShowKeys,
	})
	if err != nil {
		return err
	}
	number, err := cli.Number[uint8]("port", args[1])
	if err != nil {
		return err
	}
	change, err := portop.Parse(app, args[2:])
	if err != nil {
		return err
	}

	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)
	target, err := app.Target(ctx, c, args[0])
	if err != nil {
		return err
	}
	port, err := c.Port(ctx, target.Addr, number)
	if err != nil {
		return err
	}

	s := &session{app, c, target.Label}
	report := &ctext.PortReport{Port: s.reading(port), Changing: !change.IsQuery()}
	if report.Changing {
		if err := change.Check(port.Port, number); err != nil {
			return err
		}
		err = s.update(ctx, port, change, report)
	} else if port.Node.NodeType == umad.NodeSwitch && number != 0 && port.Info.PortState == umad.StateActive {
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
	var peer smp.Port
	beyond := p.Addr.Then(mad.NewPath(p.Number))
	node, err := s.c.NodeInfo(ctx, beyond)
	if err == nil {
		peer, err = s.c.Port(ctx, beyond, node.LocalPortNum)
	}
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

// update writes the change, and records the replies in the report.
func (s *session) update(ctx context.Context, p smp.Port, change *portop.Change, report *ctext.PortReport) error {
	report.Disabling = change.State == "disable" || change.State == "off"
	if report.AlreadyOn = change.State == "on" && p.Info.PortPhysicalState != umad.PhysDisabled; report.AlreadyOn {
		if change.State = "query"; change.IsQuery() {
			return nil
		}
	}
	after, err := s.c.UpdatePort(ctx, p.Addr, p.Number, func(p *smp.Port) error { return change.Apply(p.Port) })
	if errors.Is(err, mad.StatusInvalidValue) && (p.Port0 == nil || p.Number == 0) && !p.Info.LID.IsUnicast() {
		return fmt.Errorf("%w; a port without a LID may need lid and smlid as well", err)
	} else if err != nil {
		return err
	}
	changes := ctext.Changes(p.Info, after.Info)
	if report.After = s.reading(after); change.SetsFDR10(p.Port) {
		report.AfterFDR10 = after.Mlnx
		changes = append(changes, "the enabled FDR10 speeds to "+after.Mlnx.LinkSpeedEnabled.String())
	}
	s.app.Warnf("port %d at %v: changed %s", p.Number, s.label, cmp.Or(strings.Join(changes, ", "), "no field"))
	if change.LeavesXDR() && after.Enabled().Speeds.Has(speed.XDR) {
		s.app.Warnf("XDR is still enabled: an espeed below 32 does not change it")
	}
	return nil
}
