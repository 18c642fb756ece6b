// Vendstat reads the firmware versions of a Mellanox or NVIDIA device, and reads
// and writes its counter groups and configuration space.
//
//	vendstat --sim xdr -N 1
//	vendstat --sim xdr -R f0014 1
package main

import (
	"context"
	"errors"
	"io"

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

func run(ctx context.Context, app *cli.App) error {
	req, err := parseFlags(app)
	if err != nil {
		return err
	}
	app.Writes = req.groups != nil || len(req.writes) > 0
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	local := pp.Pair().GSI
	to, port := mad.ToGUID(local.GUID), local.Number
	if len(req.args) > 0 {
		to, err = app.LIDTarget(ctx, pp, req.args[0])
		port = 0
	}
	if len(req.args) > 1 && err == nil {
		port, err = cli.Number[uint8]("port", req.args[1])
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
		res.XmitWait, err = client.XmitWait(ctx, to)
		if err != nil {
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
