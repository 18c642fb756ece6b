// Smpdump reads any subnet-management attribute by number, and shows its bytes.
package main

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"slices"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	asText := app.Flags.BoolP("string", "s", false, "show the data as text")
	args, err := app.Parse(cli.Usage{
		About:   "Reads any subnet-management attribute by number, and shows its bytes.",
		Example: "smpdump --sim xdr host3 0x11",
		Args:    "TARGET ATTRIBUTE [MODIFIER]", Min: 2, Max: 3,
		Help:   "A key that is not zero shows as a row of x, unless -K is given.",
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.PKeyIndex | cli.MKeys | cli.ShowKeys,
	})
	if err != nil {
		return err
	}
	var modifier uint32
	id, err := cli.Number[mad.AttrID]("attribute", args[1])
	if err == nil && len(args) > 2 {
		modifier, err = cli.Number[uint32]("modifier", args[2])
	}
	if err != nil {
		return err
	}

	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := smp.New(pp)
	target, err := app.Target(ctx, c, args[0])
	if err != nil {
		return err
	}
	raw := &mad.Raw{Attr: mad.Spec{Class: mad.ClassSubn, ID: id, Size: 64}}
	err = c.Get(ctx, target.Addr, raw, modifier)
	status, refused := errors.AsType[mad.Status](err)
	if err != nil && !refused {
		return err
	}

	result := ctext.RawSMP{Status: uint16(status)}
	digits := hex.AppendEncode(nil, raw.Data)
	if !app.ShowKeys {
		hideKeys(id, raw.Data, digits)
	}
	if !refused && *asText {
		result.Text = new(mad.NodeDescription(raw.Data))
	} else {
		result.Data = string(digits)
	}
	return errors.Join(err, app.Print(result, func(w io.Writer) { ctext.Smpdump(w, target.Label, result) }))
}

// hideKeys overwrites the keys of an attribute, in its bytes and in their digits.
func hideKeys(id mad.AttrID, data, digits []byte) {
	hide := func(layout []mad.Field, offset int) {
		for _, f := range layout {
			first, end := (offset+f.Offset)/8, (offset+f.Offset+f.Width)/8
			if !f.Secret || end > len(data) || ctext.Value(data[first:end]).Uint() == 0 {
				continue
			}
			for i := first; i < end; i++ {
				data[i], digits[2*i], digits[2*i+1] = 'x', 'x', 'x'
			}
		}
	}
	switch notice := new(mad.Notice); id {
	case new(mad.PortInfo).Spec().ID:
		hide(new(mad.PortInfo).Layout(), 0)
	case new(mad.SMInfo).Spec().ID:
		hide(new(mad.SMInfo).Layout(), 0)
	case notice.Spec().ID:
		const details = 80 // where DataDetails starts, in bits
		notice.Decode(slices.Concat(data, make([]byte, notice.Spec().Size)))
		if t, ok := trap.Parse(notice).(*trap.BadMKey); ok {
			hide(t.Layout(), details)
		}
	}
}
