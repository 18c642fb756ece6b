package main

import (
	"context"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
)

// Whatever is parsed fits its field.
func FuzzOperations(f *testing.F) {
	for _, seed := range []string{"espeed 63 reset", "speed NDR,XDR width 4x", "lid 0x10 lmc 2 mkey 5", "fdr10 0", "mtu"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		clitest.Run(t, func(_ context.Context, app *cli.App) error {
			c, err := parseOperations(app, strings.Fields(line))
			if err != nil {
				return err
			}
			p := speed.Port{Info: &mad.PortInfo{VLCap: mad.VLs8, MTUCap: mad.MTU4096}}
			p.SetSupported(speed.Rates{Widths: speed.WidthsOf(speed.X1, speed.X4), Speeds: speed.UpTo(speed.XDR)})
			p.Info.ClearCommands()
			if err := c.apply(p); err != nil {
				return err
			}
			var sent mad.PortInfo
			wire := make([]byte, 64)
			p.Info.Encode(wire)
			sent.Decode(wire)
			if sent != *p.Info {
				t.Errorf("%q: %+v is sent as %+v", line, *p.Info, sent)
			}
			return nil
		}, "ibportstate")
	})
}
