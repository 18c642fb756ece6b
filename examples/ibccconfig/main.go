// Ibccconfig changes the congestion-control settings of a switch or an adapter,
// and names on standard error each field that changed. Wrong settings can slow
// a whole fabric to a halt.
//
//	ibccconfig --sim xdr CACongestionSetting 1 0 0x3 150 1 0 0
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
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

const operations = `
  CongestionKeyInfo           CK  KEY PROTECT LEASE VIOLATIONS
  SwitchCongestionSetting     SS  CONTROLMAP VICTIMMASK CREDITMASK THRESHOLD SIZE CSTHRESHOLD SHIFT:MULTIPLIER RATE
  SwitchPortCongestionSetting SP  PORT VALID CONTROLTYPE THRESHOLD SIZE RATE
  CACongestionSetting         CS  PORTCONTROL SLMAP TIMER INCREASE TRIGGER MIN
  CongestionControlTable      CT  LIMIT BLOCK SHIFT:MULTIPLIER...`

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	key := app.Key("cckey", "c", "send the CC_Key `key`")
	args, err := app.Parse(cli.Usage{
		Args: "OPERATION TARGET VALUE...", Min: 2, Max: -1, Help: "Operations, their aliases and their values:" + operations,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex | cli.MKeys,
	})
	if err != nil {
		return err
	}
	op, err := cli.Operation(args[0], strings.Split(operations, "\n")[1:]...)
	if err != nil {
		return err
	}
	values := cli.NewValues(args[2:])
	before, after, index := parse(app, op, values)
	if err := values.Err(); err != nil {
		return err
	}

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
	if setting, ok := after.(*cc.PortSetting); ok {
		op = fmt.Sprintf("%s of port %d", op, index)
		before, after, err = setPort(ctx, smp.New(pp), client, to, index, *setting)
	} else {
		err = client.Get(ctx, to, before.(mad.Attribute), uint32(index))
		if err == nil {
			err = client.Set(ctx, to, after.(mad.Attribute), uint32(index))
		}
	}
	if errors.Is(err, mad.ErrBadRequest) {
		return cli.Usagef("%w", err)
	} else if err != nil {
		return err
	}

	changes := strings.Join(ctext.Changes(before, after), ", ")
	app.Warnf("%s at %v: changed %s", op, to, cmp.Or(changes, "nothing"))
	return app.Print(struct{ Before, After ctext.Struct }{before, after}, func(io.Writer) {})
}

// setPort checks the port first, since a block has room for ports that a switch
// lacks.
func setPort(ctx context.Context, nodes *smp.Client, client *cc.Client, to mad.Addr, port uint8, setting cc.PortSetting) (before, after *cc.PortSetting, err error) {
	node, err := nodes.NodeInfo(ctx, to)
	if err != nil {
		return nil, nil, err
	}
	if node.NodeType != umad.NodeSwitch || port > node.NumPorts {
		return nil, nil, fmt.Errorf("%v is a %v with %d ports, not a switch with a port %d", to, node.NodeType, node.NumPorts, port)
	}
	old, err := client.PortSetting(ctx, to, port)
	if err != nil {
		return nil, nil, err
	}
	setting, err = client.SetPortSetting(ctx, to, port, setting)
	return &old, &setting, err
}

// parse returns room for the present setting, the new one, and its port or block.
func parse(app *cli.App, op string, v *cli.Values) (before, after ctext.Struct, index uint8) {
	switch op {
	case "CongestionKeyInfo":
		return new(cc.CongestionKeyInfo), &cc.CongestionKeyInfo{
			CCKey:            cli.Next(v, "KEY", func(arg string) (mad.Key, error) { return app.ParseKey("KEY", arg) }),
			CCKeyProtectBit:  v.Bool("PROTECT"),
			CCKeyLeasePeriod: cli.NextNumber[uint16](v, "LEASE"),
			CCKeyViolations:  cli.NextNumber[uint16](v, "VIOLATIONS"),
		}, 0
	case "SwitchCongestionSetting":
		return new(cc.SwitchCongestionSetting), &cc.SwitchCongestionSetting{
			ControlMap:    cli.NextNumber[cc.SwitchControl](v, "CONTROLMAP"),
			VictimMask:    cli.Next(v, "VICTIMMASK", cc.ParsePortMask),
			CreditMask:    cli.Next(v, "CREDITMASK", cc.ParsePortMask),
			Threshold:     cli.NextNumber[uint8](v, "THRESHOLD"),
			PacketSize:    cli.NextNumber[uint8](v, "SIZE"),
			CSThreshold:   cli.NextNumber[uint8](v, "CSTHRESHOLD"),
			CSReturnDelay: cli.Next(v, "SHIFT:MULTIPLIER", delayBits),
			MarkingRate:   cli.NextNumber[uint16](v, "RATE"),
		}, 0
	case "SwitchPortCongestionSetting":
		port := cli.NextNumber[uint8](v, "PORT")
		return nil, &cc.PortSetting{
			Valid:       v.Bool("VALID"),
			ControlType: v.Bool("CONTROLTYPE"),
			Threshold:   cli.NextNumber[uint8](v, "THRESHOLD"),
			PacketSize:  cli.NextNumber[uint8](v, "SIZE"),
			MarkingRate: cli.NextNumber[uint16](v, "RATE"),
		}, port
	case "CACongestionSetting":
		setting := cc.CACongestionSetting{
			PortControl: cli.NextNumber[uint16](v, "PORTCONTROL"),
			ControlMap:  cli.NextNumber[uint16](v, "SLMAP"),
		}
		entry := cc.CAEntry{
			CCTITimer:        cli.NextNumber[uint16](v, "TIMER"),
			CCTIIncrease:     cli.NextNumber[uint8](v, "INCREASE"),
			TriggerThreshold: cli.NextNumber[uint8](v, "TRIGGER"),
			CCTIMin:          cli.NextNumber[uint8](v, "MIN"),
		}
		for sl := range setting.Entries {
			if setting.ControlMap&(1<<sl) != 0 {
				setting.Entries[sl] = entry
			}
		}
		return new(cc.CACongestionSetting), &setting, 0
	}
	table := cc.CongestionControlTable{CCTILimit: cli.NextNumber[uint16](v, "LIMIT")}
	block, n := cli.NextNumber[uint8](v, "BLOCK"), min(v.Len(), cc.EntriesPerBlock)
	for i := range n {
		table.Entries[i] = cli.Next(v, "SHIFT:MULTIPLIER", cc.ParseDelay)
	}
	if last := int(block)*cc.EntriesPerBlock + n - 1; table.CCTILimit != 0 && (int(table.CCTILimit) != last || n == 0) {
		v.Fail(fmt.Errorf("LIMIT must be 0 or the index of the last entry given; block %d has %d entries", block, n))
	}
	return new(cc.CongestionControlTable), &table, block
}

func delayBits(arg string) (uint16, error) {
	delay, err := cc.ParseDelay(arg)
	if err != nil {
		return 0, err
	}
	return delay.Bits()
}
