package main

import (
	"fmt"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
)

const operations = `
  CongestionKeyInfo           CK  KEY PROTECT LEASE VIOLATIONS
  SwitchCongestionSetting     SS  CONTROLMAP VICTIMMASK CREDITMASK THRESHOLD SIZE CSTHRESHOLD SHIFT:MULTIPLIER RATE
  SwitchPortCongestionSetting SP  PORT VALID CONTROLTYPE THRESHOLD SIZE RATE
  CACongestionSetting         CS  PORTCONTROL SLMAP TIMER INCREASE TRIGGER MIN
  CongestionControlTable      CT  LIMIT BLOCK SHIFT:MULTIPLIER...`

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
