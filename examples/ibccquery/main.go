// Ibccquery reads the congestion-control settings and logs of a switch or an
// adapter.
//
//	ibccquery --sim xdr CongestionInfo 1
//	ibccquery --sim xdr CACongestionSetting 1
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

const operations = `
  ClassPortInfo               CP
  CongestionInfo              CI
  CongestionKeyInfo           CK
  CongestionLog               CL  also restarts the node's count of events
  SwitchCongestionSetting     SS
  SwitchPortCongestionSetting SP  for PORT, or without one (or with 0) for all
  CACongestionSetting         CS
  CongestionControlTable      CT
  Timestamp                   TI`

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	key := app.Key("cckey", "c", "send the CC_Key `key`")
	args, err := app.Parse(cli.Usage{
		About:   "Reads the congestion-control settings and logs of a switch or an adapter.",
		Example: "ibccquery --sim xdr CongestionInfo host3",
		Args:    "OPERATION TARGET [PORT]", Min: 2, Max: 3, Help: "Operations and their aliases:" + operations,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.ShowKeys,
	})
	if err != nil {
		return err
	}
	op, err := cli.Operation(args[0], strings.Split(operations, "\n")[1:]...)
	if err != nil {
		return err
	}
	var port uint8
	if len(args) == 3 {
		if op != "SwitchPortCongestionSetting" {
			return cli.Usagef("%s takes no port", op)
		}
		port, err = cli.Number[uint8]("port", args[2])
		if err != nil {
			return err
		}
	}

	app.Writes = op == "CongestionLog" // reading it restarts the counts
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	to, err := app.LIDTarget(ctx, pp, args[1])
	if err != nil {
		return err
	}
	client := cc.New(pp, *key)
	show := func(value any, text func(io.Writer)) error {
		return app.Print(value, func(w io.Writer) {
			fmt.Fprintf(w, "# %s: %s\n", op, ctext.Address(to))
			text(w)
		})
	}
	// showPart prints a result that may have come with holes.
	showPart := func(value any, err error, text func(io.Writer)) error {
		if err != nil && !errors.Is(err, mad.ErrPartial) {
			return err
		}
		return errors.Join(show(value, text), cli.Partial(err))
	}

	switch op {
	case "CongestionLog":
		log, err := client.Log(ctx, to)
		return showPart(log, err, func(w io.Writer) { ctext.CCLog(w, log) })

	case "CongestionControlTable":
		table, err := client.Table(ctx, to)
		return showPart(append([]cc.Delay{}, table...), err, func(w io.Writer) { ctext.CCTable(w, table, err == nil) })

	case "SwitchPortCongestionSetting":
		node, err := smp.New(pp).NodeInfo(ctx, to)
		if err != nil {
			return err
		}
		if node.NodeType != umad.NodeSwitch || port > node.NumPorts {
			return fmt.Errorf("%v is a %v with %d ports, not a switch with a port %d", to, node.NodeType, node.NumPorts, port)
		}
		if port != 0 {
			setting, err := client.PortSetting(ctx, to, port)
			if err != nil {
				return err
			}
			return show(setting, func(w io.Writer) { ctext.CCPort(w, setting) })
		}
		ports, err := client.PortSettings(ctx, to, node.NumPorts)
		return showPart(ports, err, func(w io.Writer) { ctext.CCPorts(w, ports) })
	}

	attr := map[string]mad.Attribute{
		"ClassPortInfo":           new(mad.ClassPortInfo),
		"CongestionInfo":          new(cc.CongestionInfo),
		"CongestionKeyInfo":       new(cc.CongestionKeyInfo),
		"SwitchCongestionSetting": new(cc.SwitchCongestionSetting),
		"CACongestionSetting":     new(cc.CACongestionSetting),
		"Timestamp":               new(cc.Timestamp),
	}[op]
	if err := client.Get(ctx, to, attr, 0); err != nil {
		return err
	}
	var value any = attr
	if app.ShowKeys {
		value = ctext.RevealKeys(attr)
	}
	return show(value, func(w io.Writer) { ctext.CCAttribute(w, attr, app.ShowKeys) })
}
