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
	force := app.Flags.Bool("force", false, "make a change that cuts off the local host, or takes a LID in use")
	args, err := app.Parse(cli.Usage{
		Args: "TARGET PORT [OPERATION]...", Min: 2, Max: -1, Help: portop.Help,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.ShowKeys,
	})
	if err != nil {
		return err
	}
	number, err := cli.Number[uint8]("port", args[1])
	if err != nil || strings.HasPrefix(args[0], "mkey") { // neither is repeated, as it may hold a key
		return cli.Usagef("want a target and a port from 0 to 255 before the operations")
	}
	change, err := portop.Parse(app, args[2:])
	if err != nil {
		return err
	}
	if *force && change.IsQuery() {
		return cli.Usagef("--force has no effect on a query")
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
		name, others := portop.Describe(ctx, c, port)
		report.AlreadyOn = change.State == "on" && port.Info.PortPhysicalState != umad.PhysDisabled
		if report.AlreadyOn {
			change.State = "query"
		}
		if err := change.Check(ctx, c, port, *force); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if !change.IsQuery() {
			err = s.update(ctx, port, name, change, report)
		}
		if err == nil && others != "" && change.DropsLink() {
			app.Warnf("%s", others)
		}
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

// update writes the change, and records the replies in the report.
func (s *session) update(ctx context.Context, p smp.Port, name string, change *portop.Change, report *ctext.PortReport) error {
	report.Disabling = change.Disables()
	after, err := s.c.UpdatePort(ctx, p.Addr, p.Number, func(now *smp.Port) error {
		if now.Node.NodeGUID != p.Node.NodeGUID {
			return fmt.Errorf("its address has passed to node %v", now.Node.NodeGUID)
		}
		return change.Apply(now.Port)
	})
	if errors.Is(err, mad.StatusInvalidValue) && (p.Port0 == nil || p.Number == 0) && !p.Info.LID.IsUnicast() {
		err = fmt.Errorf("%w; a port without a LID may need lid and smlid as well", err)
	}
	if err != nil {
		return fmt.Errorf("%s, which was %v and %v: %w", name, p.Info.PortState, p.Info.PortPhysicalState, err)
	}
	report.After = s.reading(after)
	changes := ctext.PortChanges(p.Info, after.Info)
	if change.SetsFDR10(p.Port) {
		report.AfterFDR10 = after.Mlnx
		changes = append(changes, "the enabled FDR10 speeds to "+after.Mlnx.LinkSpeedEnabled.String())
	}
	s.app.Warnf("%s: changed %s", name, cmp.Or(strings.Join(changes, ", "), "no field"))
	if change.Disables() && p.Node.LocalPortNum == cmp.Or(p.Number, p.Node.LocalPortNum) {
		s.app.Warnf("the request came in by this port: enable it by another link, or on the node itself")
	}
	return nil
}
