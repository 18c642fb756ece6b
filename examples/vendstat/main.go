// Vendstat reads the firmware versions of a Mellanox or NVIDIA device, and reads
// and writes its counter groups and configuration space.
//
//	vendstat --sim xdr -N 1
//	vendstat --sim xdr -R f0014 1
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

func main() { cli.Main(run) }

// result holds what the flags asked for.
type result struct {
	GeneralInfo        *mlx.GeneralInfo        `json:",omitempty"`
	Firmware, Software *mlx.Version            `json:",omitempty"`
	XmitWait           []uint32                `json:",omitempty"`
	CounterGroupInfo   *mlx.CounterGroupInfo   `json:",omitempty"`
	CounterGroups      *mlx.ConfigCounterGroup `json:",omitempty"`
	Read, Written      []mlx.Record            `json:",omitempty"`
}

type request struct {
	general, xmitWait, groupInfo bool
	groups                       *mlx.ConfigCounterGroup
	reads, writes                []mlx.Record
}

func run(ctx context.Context, app *cli.App) error {
	var req request
	app.Flags.BoolVarP(&req.general, "N", "N", false, "show the hardware's and firmware's versions")
	app.Flags.BoolVarP(&req.xmitWait, "w", "w", false, "show the PortXmitWait counters of an InfiniScale III")
	app.Flags.BoolVarP(&req.groupInfo, "i", "i", false, "show the counter groups of PORT")
	app.Flags.FuncP("c", "c", "choose what the counter groups of PORT count: `group0,group1`", req.setGroups)
	app.Flags.FuncP("Read", "R", "read configuration space: `address[,mask]`, in hexadecimal", req.addRead)
	app.Flags.FuncP("Write", "W", "write configuration space: `address,value[,mask]`, in hexadecimal", req.addWrite)
	args, err := app.Parse(cli.Usage{
		Args: "[TARGET [PORT]]", Max: 2, HasDefaultTarget: true,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex,
		Help: "Without a target, the local port is asked. -R and -W may be repeated.\n" +
			"Counters: 0 sent on SL 0-7, 1 sent on SL 8-15, 2 received on SL 0-7, 8 received on SL 8-15.",
	})
	if err != nil {
		return err
	}
	perPort := req.groupInfo || req.groups != nil
	if !perPort && !req.general && !req.xmitWait && len(req.reads)+len(req.writes) == 0 {
		return cli.Usagef("give at least one of -N, -w, -i, -c, -R and -W")
	}
	if len(args) == 2 && !perPort {
		return cli.Usagef("only -i and -c take a port")
	}

	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	local := pp.Pair().GSI
	to, port := mad.ToGUID(local.GUID), local.Number
	if len(args) > 0 {
		to, err = app.LIDTarget(ctx, pp, args[0])
		port = 0
	}
	if len(args) > 1 && err == nil {
		port, err = cli.Number[uint8]("port", args[1])
	}
	if err != nil {
		return err
	}

	// What was done before a failure is printed too, since it may be a change.
	var res result
	client := mlx.New(pp)
	err = req.do(ctx, client, to, port, &res)
	if err == nil {
		res.Written, err = client.WriteConfigSpace(ctx, to, req.writes...)
	} else if len(req.writes) > 0 {
		app.Warnf("-W was not carried out, since an earlier step failed")
	}
	for _, r := range res.Written {
		app.Warnf("wrote bits %#x at %#x of %v", r.Mask, r.Address, to)
	}
	if err != nil && !res.isEmpty() {
		err = cli.Partial(err)
	}
	return errors.Join(app.Print(res, res.print), err)
}

// do carries out all but the writes to configuration space.
func (req *request) do(ctx context.Context, client *mlx.Client, to mad.Addr, port uint8, res *result) (err error) {
	if req.general {
		info, err := client.GeneralInfo(ctx, to)
		if err != nil {
			return err
		}
		res.GeneralInfo, res.Firmware, res.Software = &info, new(info.Firmware()), new(info.Software())
	}
	if req.xmitWait {
		if res.XmitWait, err = client.XmitWait(ctx, to); err != nil {
			return err
		}
	}
	if req.groupInfo {
		info, err := client.CounterGroupInfo(ctx, to, port)
		if err != nil {
			return err
		}
		res.CounterGroupInfo = &info
	}
	if req.groups != nil {
		groups, err := client.SetCounterGroups(ctx, to, port, *req.groups)
		if err != nil {
			return err
		}
		res.CounterGroups = &groups
	}
	res.Read, err = client.ReadConfigSpace(ctx, to, req.reads...)
	return err
}

func (res *result) isEmpty() bool {
	return res.GeneralInfo == nil && res.CounterGroupInfo == nil && res.CounterGroups == nil &&
		len(res.XmitWait)+len(res.Read)+len(res.Written) == 0
}

func (res *result) print(w io.Writer) {
	if res.GeneralInfo != nil {
		ctext.GeneralInfo(w, res.GeneralInfo)
	}
	ctext.XmitWait(w, res.XmitWait)
	if res.CounterGroupInfo != nil {
		ctext.CounterGroupInfo(w, *res.CounterGroupInfo)
	}
	if res.CounterGroups != nil {
		ctext.CounterGroups(w, *res.CounterGroups)
	}
	ctext.ConfigSpace(w, res.Read)
	ctext.ConfigSpace(w, res.Written)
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
