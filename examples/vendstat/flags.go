package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

// A request is the command line of vendstat.
type request struct {
	args                         []string // the target and the port, if given
	general, xmitWait, groupInfo bool
	groups                       *mlx.ConfigCounterGroup
	reads, writes                []mlx.Record
}

// parseFlags reads the command line.
func parseFlags(app *cli.App) (req request, err error) {
	app.Flags.BoolVarP(&req.general, "N", "N", false, "show the hardware's and firmware's versions")
	app.Flags.BoolVarP(&req.xmitWait, "w", "w", false, "show the PortXmitWait counters of an InfiniScale III")
	app.Flags.BoolVarP(&req.groupInfo, "i", "i", false, "show the counter groups of PORT")
	app.Flags.FuncP("c", "c", "choose what the counter groups of PORT count: `group0,group1`", req.setGroups)
	app.Flags.FuncP("Read", "R", "read configuration space: `address[,mask]`, in hexadecimal", req.addRead)
	app.Flags.FuncP("Write", "W", "write configuration space: `address,value[,mask]`, in hexadecimal", req.addWrite)
	key := app.Key("vskey", "", "send the vendor class's `key`; a value that is no number asks for it")
	req.args, err = app.Parse(cli.Usage{
		About: "Reads the firmware versions of a Mellanox or NVIDIA device, and reads and writes its\n" +
			"counter groups and configuration space.",
		Example: "vendstat --sim xdr -N host3",
		Args:    "[TARGET [PORT]]", Max: 2, HasDefaultTarget: true,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex | cli.MKeys,
		Help: "Without a target, the local port is asked. -R and -W may be repeated.\n" +
			"Counters: 0 sent on SL 0-7, 1 sent on SL 8-15, 2 received on SL 0-7, 8 received on SL 8-15.",
	})
	if err != nil {
		return req, err
	}
	if *key != 0 {
		app.Config.ClassKeys = map[mad.Class]mad.KeyTable{mlx.Class: {Default: *key}}
	}
	perPort := req.groupInfo || req.groups != nil
	if !perPort && !req.general && !req.xmitWait && len(req.reads)+len(req.writes) == 0 {
		return req, cli.Usagef("give at least one of -N, -w, -i, -c, -R and -W")
	}
	if len(req.args) == 2 && !perPort {
		return req, cli.Usagef("only -i and -c take a port")
	}
	return req, nil
}

func (req *request) setGroups(arg string) error {
	v := cli.NewValues(strings.Split(arg, ","))
	req.groups = &mlx.ConfigCounterGroup{Group0: cli.NextNumber[mlx.Counters](v, "group0"), Group1: cli.NextNumber[mlx.Counters](v, "group1")}
	v.Fail(req.groups.Check())
	return v.Err()
}

func (req *request) addRead(arg string) error {
	v := cli.NewValues(strings.Split(arg, ","))
	req.reads = append(req.reads, mlx.Record{Address: cli.Next(v, "address", hex), Mask: mask(v)})
	return v.Err()
}

func (req *request) addWrite(arg string) error {
	v := cli.NewValues(strings.Split(arg, ","))
	r := mlx.Record{Address: cli.Next(v, "address", hex), Data: cli.Next(v, "value", hex), Mask: mask(v)}
	req.writes = append(req.writes, r)
	v.Fail(r.CheckWrite())
	return v.Err()
}

func mask(v *cli.Values) uint32 {
	if v.Len() == 0 {
		return 1<<32 - 1
	}
	m := cli.Next(v, "mask", hex)
	if m == 0 {
		v.Fail(errors.New("the mask has no bits"))
	}
	return m
}

func hex(arg string) (uint32, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(arg), "0x"), 16, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a hexadecimal number of 32 bits", arg)
	}
	return uint32(n), nil
}
