// Ibsendtrap sends a made-up trap to the subnet manager, to test how it and its
// subscribers react.
//
//	ibsendtrap --sim xdr local_link_integrity 2
package main

import (
	"context"
	"io"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

const help = `Traps:
  node_desc_change (the default)
  link_speed_enabled_change
  local_link_integrity [PORT]
  sys_image_guid_change
  mkey_lid
  mkey_dr
  pkey
  qkey`

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	args, err := app.Parse(cli.Usage{
		About:   "Sends a made-up trap to the subnet manager, to test how it and its subscribers react.",
		Example: "ibsendtrap --sim xdr local_link_integrity 2",
		Args:    "[TRAP] [PORT]", Max: 2, Help: help, Common: cli.Port | cli.MKeys | cli.SMPort,
	})
	if err != nil {
		return err
	}
	name, port := "node_desc_change", uint8(1)
	if len(args) > 0 {
		name = args[0]
	}
	if sample(name, 0, 0) == nil {
		return cli.Usagef("unknown trap %q", name)
	}
	if len(args) > 1 {
		if name != "local_link_integrity" {
			return cli.Usagef("only local_link_integrity takes a port")
		}
		port, err = cli.Number[uint8]("port", args[1])
		if err != nil {
			return err
		}
	}

	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c, local := smp.New(pp), pp.Local()

	t := sample(name, local.LID, port)
	if change, ok := t.(*trap.LocalChange); ok {
		// The subnet manager takes these as the port's new capabilities.
		info, err := c.PortInfo(ctx, mad.ToPath(mad.Path{}), 0)
		if err != nil {
			return err
		}
		change.CapabilityMask, change.CapabilityMask2 = info.CapabilityMask, info.CapabilityMask2
	}
	if err := c.SendTrap(ctx, t); err != nil {
		return err
	}
	app.Warnf("sent %v from LID %v to the subnet manager at LID %v", t.Number(), local.LID, local.SMLID)
	if pp.Direct() && local.LID != local.SMLID {
		app.Warnf("it went by direct route, so OpenSM logs it without a source and does not pass it on")
	}
	return app.Print(struct {
		Number trap.Number
		Trap   trap.Trap
	}{t.Number(), t}, func(io.Writer) {})
}

// sample returns the named trap with the details that rdma-core's tool gives it,
// or nil.
func sample(name string, lid umad.LID, port uint8) trap.Trap {
	const pattern, prefix = 0x1234567812345678, 0xf8c0000000000001
	mkey := &trap.BadMKey{LID: lid, DRSLID: umad.PermissiveLID, Method: mad.MethodGet, AttrID: 0x15, Modifier: 0x12, MKey: pattern}
	pkey := &trap.BadPKey{
		SLID: 1, DLID: 2, Key: 0x12345678, SourceQP: 0x010101, DestQP: 0x020202,
		SGID: umad.NewGID(prefix, 0x1111222233334444), DGID: umad.NewGID(prefix, 0x5678567812341234),
	}
	switch name {
	case "node_desc_change":
		return &trap.LocalChange{LID: lid, OtherLocalChanges: true, NodeDescriptionChanged: true}
	case "link_speed_enabled_change":
		return &trap.LocalChange{LID: lid, OtherLocalChanges: true, LinkSpeedEnabledChanged: true}
	case "local_link_integrity":
		return &trap.LinkIntegrity{LID: lid, Port: port}
	case "sys_image_guid_change":
		return &trap.SystemImageGUIDChange{LID: lid, SystemImageGUID: pattern}
	case "mkey_lid":
		return mkey
	case "mkey_dr":
		mkey.Directed, mkey.HopCount, mkey.ReturnPath = true, 4, [30]uint8{5, 6, 7, 8}
		return mkey
	case "pkey":
		return pkey
	case "qkey":
		return (*trap.BadQKey)(pkey)
	}
	return nil
}
