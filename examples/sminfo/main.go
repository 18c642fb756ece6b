// Sminfo shows a subnet manager's state, or sends it a command.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

const help = `Without a target, the master subnet manager is asked.
A modifier other than 0 sends a command, as one manager does to another, and -s,
-p and -a describe the sender: 1 handover, 2 acknowledge, 3 disable, 4 standby, 5 discover.`

func run(ctx context.Context, app *cli.App) error {
	info := mad.SMInfo{SMState: mad.SMStandby}
	cli.NumberVar(app, &info.SMState, "state", "s", "the state to send, 0 to 3")
	cli.NumberVar(app, &info.Priority, "priority", "p", "the priority to send, 0 to 15")
	cli.NumberVar(app, &info.ActCount, "activity", "a", "the activity count to send")
	args, err := app.Parse(cli.Usage{
		About:   "Shows a subnet manager's state, or sends it a command.",
		Example: "sminfo --sim xdr",
		Args:    "[TARGET [MODIFIER]]", Max: 2, HasDefaultTarget: true, Help: help,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.PKeyIndex | cli.MKeys,
	})
	if err != nil {
		return err
	}
	var command uint32
	if len(args) > 0 {
		err = app.CheckTarget(args[0])
	}
	if err == nil && len(args) > 1 {
		command, err = cli.Number[uint32]("modifier", args[1])
	}
	switch given := app.Flags.Changed; {
	case err != nil:
		return err
	case command == 0 && (given("state") || given("priority") || given("activity")):
		return cli.Usagef("-s, -p and -a need a target and a modifier")
	case command > 5:
		return cli.Usagef("invalid modifier %d: want 0 to 5", command)
	case info.SMState > mad.SMMaster:
		return cli.Usagef("invalid state %d: want 0 to 3", uint8(info.SMState))
	}
	if err := info.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}

	app.Config.NeedSMI, app.Writes = true, command != 0
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)
	var target cli.Target
	if len(args) > 0 {
		target, err = app.Target(ctx, c, args[0])
	} else {
		target, err = app.Reach(ctx, c, mad.ToSM())
	}
	if err != nil {
		return err
	}
	if command == 0 {
		info, err = c.SMInfo(ctx, target.Addr)
	} else {
		info, err = send(ctx, c, target.Addr, info, command)
	}
	if err != nil {
		return err
	}
	if command != 0 {
		name := [...]string{1: "handover", "acknowledge", "disable", "standby", "discover"}[command]
		app.Warnf("sent %s to the subnet manager at %v, whose state is now %v", name, target.Label, info.SMState)
	}
	lid := target.Label.LID()
	return app.Print(struct {
		LID umad.LID `json:",omitempty"`
		mad.SMInfo
	}{lid, info}, func(w io.Writer) { ctext.Sminfo(w, lid, info) })
}

// send sends a command once. If that goes unanswered it reads the manager's
// state, which shows whether a disable or a standby took effect. The other
// commands start an exchange between managers, which no state proves.
func send(ctx context.Context, c *smp.Client, to mad.Addr, info mad.SMInfo, command uint32) (mad.SMInfo, error) {
	const disable, standby = 3, 4
	err := c.Set(ctx, to, &info, command)
	if !errors.Is(err, mad.ErrOutcomeUnknown) {
		return info, err
	}
	info, readErr := c.SMInfo(ctx, to)
	switch {
	case readErr != nil:
		return info, errors.Join(err, readErr)
	case command == disable && info.SMState == mad.SMNotActive, command == standby && info.SMState == mad.SMStandby:
		return info, nil
	}
	return info, fmt.Errorf("%w; the manager's state is %v", err, info.SMState)
}
