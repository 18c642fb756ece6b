// Smpquery reads one subnet-management attribute or table of a node.
package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

const operations = `
  NodeInfo         NI
  NodeDesc         ND
  SwitchInfo       SI
  GUIDInfo         GI
  PortInfo         PI    [PORT]
  PortInfoExtended PIE   [PORT]
  MlnxExtPortInfo  MEPI  [PORT]
  PKeyTable        PKeys [PORT]
  SL2VLTable       SL2VL [PORT]
  VLArbitration    VLArb [PORT]`

func run(ctx context.Context, app *cli.App) error {
	extended := app.Flags.BoolP("extended", "x", false, "in PortInfo, tell the node that extended speeds are understood")
	args, err := app.Parse(cli.Usage{
		About:   "Reads one subnet-management attribute or table of a node.",
		Example: "smpquery --sim xdr portinfo host3 1",
		Args:    "OPERATION TARGET [PORT]", Min: 2, Max: 4, Help: "Operations and their aliases, in any case:" + operations,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.Combined | cli.SMPort | cli.PKeyIndex |
			cli.MKeys | cli.ShowKeys | cli.NameMap,
	})
	if err != nil {
		return err
	}
	op, err := cli.Operation(args[0], strings.Split(operations, "\n")[1:]...)
	if err != nil {
		return err
	}
	arg, rest := app.CutTarget(args[1:])
	var port uint8
	switch {
	case *extended && op != "PortInfo":
		return cli.Usagef("-x applies to PortInfo only")
	case len(rest) > 1:
		return cli.Usagef("unexpected argument %q", rest[1])
	case len(rest) == 1 && slices.Contains([]string{"NodeInfo", "NodeDesc", "SwitchInfo", "GUIDInfo"}, op):
		return cli.Usagef("%s takes no port", op)
	case len(rest) == 1:
		port, err = cli.Number[uint8]("port", rest[0])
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
	c := smp.New(pp)
	target, err := app.Target(ctx, c, arg)
	if err != nil {
		return err
	}
	q := query{c, target.Addr, port, *extended}
	result, err := q.read(ctx, op, app)
	if err != nil {
		return err
	}
	label := ctext.AddressFrom(target.Label, pp.Local().LID)
	return app.Print(result, func(w io.Writer) { ctext.Smpquery(w, label, port, result, app.ShowKeys) })
}

type query struct {
	c        *smp.Client
	to       mad.Addr
	port     uint8
	extended bool
}

func (q query) read(ctx context.Context, operation string, app *cli.App) (any, error) {
	switch operation {
	case "NodeInfo":
		return q.c.NodeInfo(ctx, q.to)
	case "SwitchInfo":
		return q.c.SwitchInfo(ctx, q.to)
	case "GUIDInfo":
		return q.c.GUIDs(ctx, q.to)
	case "PKeyTable":
		return q.c.PKeys(ctx, q.to, q.port)
	case "MlnxExtPortInfo":
		return q.c.MlnxExtPortInfo(ctx, q.to, q.port)
	case "PortInfo":
		var info mad.PortInfo
		modifier := uint32(q.port)
		if q.extended {
			modifier |= 1 << 31
		}
		err := q.c.Get(ctx, q.to, &info, modifier)
		return ctext.RevealPortInfo(info, app.ShowKeys), err
	}

	// The other operations depend on what the node is.
	node, err := q.c.NodeInfo(ctx, q.to)
	if err != nil {
		return nil, err
	}
	if q.port > node.NumPorts {
		return nil, fmt.Errorf("the node at %v has no port %d: it has %d", q.to, q.port, node.NumPorts)
	}
	isSwitch := node.NodeType == umad.NodeSwitch
	switch operation {
	case "NodeDesc":
		description, err := q.c.NodeDescription(ctx, q.to)
		return ctext.NodeName{Description: description, Name: app.Names.Name(node.NodeGUID, "")}, err
	case "PortInfoExtended":
		return q.c.FEC(ctx, q.to, q.port)
	case "SL2VLTable":
		if !isSwitch {
			return q.slToVL(ctx, 0, 0)
		}
		return q.slToVL(ctx, node.NumPorts, q.port)
	}
	return q.vlArbitration(ctx, isSwitch)
}

// slToVL reads the tables from every input port up to last, to one output port.
func (q query) slToVL(ctx context.Context, last, out uint8) ([]ctext.SLToVL, error) {
	var tables []ctext.SLToVL
	for in := range int(last) + 1 {
		table, err := q.c.SLToVL(ctx, q.to, uint8(in), out)
		if err != nil {
			return nil, err
		}
		tables = append(tables, ctext.SLToVL{In: uint8(in), Out: out, VLs: table.VLs})
	}
	return tables, nil
}

func (q query) vlArbitration(ctx context.Context, isSwitch bool) (*ctext.VLArbitration, error) {
	if isSwitch && q.port == 0 {
		if info, err := q.c.SwitchInfo(ctx, q.to); err != nil || !info.EnhancedPort0 {
			return nil, err // a base port 0 has no tables
		}
	}
	low, high, err := q.c.VLArbitration(ctx, q.to, q.port)
	return &ctext.VLArbitration{Low: low, High: high}, err
}
