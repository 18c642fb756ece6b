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

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	key := app.Key("cckey", "c", "send the CC_Key `key`")
	args, err := app.Parse(cli.Usage{
		About:   "Changes the congestion-control settings of a switch or an adapter.",
		Example: "ibccconfig --sim xdr CACongestionSetting host3 0 0x3 150 1 0 0",
		Args:    "OPERATION TARGET VALUE...", Min: 2, Max: -1, Help: "Operations, their aliases and their values:" + operations,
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

	app.Writes = true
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
