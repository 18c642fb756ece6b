// Mcm_rereg_test makes ports leave the IPoIB broadcast group and join it again,
// then checks that the subnet administrator has them as members.
//
//	mcm_rereg_test port_guids.list
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

const help = `FILE has a port GUID on each line, and is port_guids.list by default.
The ports miss the group's traffic between their leave and their join.`

// broadcast is the IPoIB broadcast group of the default partition.
var broadcast = umad.NewGID(0xff12_401b_ffff_0000, 0xffff_ffff)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	args, err := app.Parse(cli.Usage{
		About:   "Makes ports leave the IPoIB broadcast group and join it again.",
		Example: "echo 0x0002c90300100000 | mcm_rereg_test --sim xdr /dev/stdin",
		Args:    "[FILE]", Max: 1, Help: help, Common: cli.Port | cli.PKeyIndex,
	})
	if err != nil {
		return err
	}
	guids, err := cli.ReadFile(append(args, "port_guids.list")[0], readGUIDs)
	if err != nil {
		return err
	}
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := sa.New(pp, &sa.Options{SMKey: app.SAKey})

	prefix, members := pp.Local().GID.Prefix(), []sa.MCMemberRecord{}
	var failures []error
	for i, guid := range guids {
		m, err := rejoin(ctx, c, umad.NewGID(prefix, guid))
		if err == nil {
			members = append(members, m)
			app.Warnf("port %v left and joined %v, MLID %#x", guid, m.MGID, uint16(m.MLID))
			continue
		}
		failures = append(failures, fmt.Errorf("port %v: %w", guid, err))
		// Without an SA that answers, the next port could leave and not get back.
		if rest := len(guids) - i - 1; !errors.As(err, new(mad.Status)) && rest > 0 {
			failures = append(failures, fmt.Errorf("stopped before the last %d of %d ports", rest, len(guids)))
			break
		}
	}
	if len(members) == 0 {
		return errors.Join(failures...)
	}
	return errors.Join(app.Print(members, func(io.Writer) {}), cli.Partial(errors.Join(failures...)))
}

func rejoin(ctx context.Context, c *sa.Client, port umad.GID) (sa.MCMemberRecord, error) {
	m, err := c.Rejoin(ctx, broadcast, func(r *sa.MCMemberRecord) { r.PortGID = port })
	if err != nil {
		return m, err
	}
	if _, err := sa.Get(ctx, c, func(r *sa.MCMemberRecord) { r.MGID, r.PortGID = broadcast, port }); err != nil {
		return m, fmt.Errorf("joined, but not found as a member: %w", err)
	}
	return m, nil
}

// readGUIDs reads a GUID a line, and passes over empty lines and comments.
func readGUIDs(r io.Reader) ([]umad.GUID, error) {
	var guids []umad.GUID
	err := cli.ReadEntries(r, func(entry string) error {
		guid, err := umad.ParseGUID(entry)
		switch {
		case err != nil:
			return err
		case strings.Trim(entry, "0123456789") == "":
			return fmt.Errorf("%s could be decimal or hexadecimal: write the GUID with 0x", entry)
		case len(guids) == int(umad.MaxUnicastLID):
			return errors.New("more ports than a subnet can have")
		}
		guids = append(guids, guid)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(guids) == 0 {
		return nil, errors.New("it lists no port")
	}
	return guids, nil
}
