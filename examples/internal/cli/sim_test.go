package cli_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
	"github.com/go-infiniband/ib/smp"
)

// describe prints a target's label and description.
func describe(ctx context.Context, app *cli.App) error {
	byPing := app.Flags.Bool("ping", false, "")
	args, err := app.Parse(cli.Usage{Min: 1, Max: 2, Common: everything})
	if err != nil {
		return err
	}
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	arg, _ := app.CutTarget(args)
	if *byPing {
		to, err := app.LIDTarget(ctx, pp, arg)
		if err != nil {
			return err
		}
		pong, err := ping.New(pp, 0).Ping(ctx, to)
		fmt.Fprint(app.Stdout, to.LID(), ": ", pong.Host)
		return err
	}
	target, err := app.Target(ctx, smp.New(pp), arg)
	if err != nil {
		return err
	}
	var description mad.NodeDescription
	err = smp.New(pp).Get(ctx, target.Addr, &description, 0)
	fmt.Fprint(app.Stdout, target.Label, ": ", description)
	return err
}

func TestTargetsOnABrokenFabric(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fabric, _ := sim.Open(t, tree)
		far, leaf := fabric.Node("host3"), fabric.Node("leaf1").LID()
		expect := func(line string, status int, text string) {
			t.Helper()
			clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool "+line), status, text)
		}
		guid := fmt.Sprint("-G ", far.Port(1).GUID())
		expect(guid, 0, "lid 4: host3")
		expect("-D 0", 0, "path 0: host0")
		expect(fmt.Sprint("--routing direct -c ", leaf, " 0,2"), 0, fmt.Sprint("lid ", leaf, " then 0,2: host3"))

		fabric.StopSM()
		expect(guid, 0, "lid 4: host3")
		expect(guid+" --ping", 0, "4: host3")
		expect(guid+" --ping --routing lid", cli.ExitFailed, "look up guid")

		for node := range fabric.Nodes() {
			if strings.Contains(node.String(), "spine") {
				node.SetRoute(far.LID(), 255)
			}
		}
		expect("4", 0, "lid 4: host3")
		expect("4 --routing lid", cli.ExitFailed, "no reply")
		expect("400", cli.ExitFailed, "400")
	}
}

func TestAPartialFileMakesAnyResultPartial(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	var text strings.Builder
	if err := topofile.WriteText(&text, fabric.Topology(), nil); err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	cut := write(t, folder, "cut", text.String()[:strings.LastIndex(text.String(), "vendid")])
	routes := write(t, folder, "routes", fmt.Sprintf("Unicast lids [0x0-0x9] of switch Lid 1 guid %v (sw):\n", fabric.Node("leaf1").GUID()))
	for _, flags := range []string{"--sim " + cut, "--sim ndr --sim-routes " + routes} {
		clitest.Expect(t, clitest.Run(t, describe, "tool -D 0 "+flags), cli.ExitPartial, "host0", "the result is partial")
		clitest.Expect(t, clitest.Run(t, describe, "tool -D 0,9 "+flags), cli.ExitFailed)
	}
}

func TestSavedFabrics(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	var text, cache strings.Builder
	if err := topofile.WriteText(&text, fabric.Topology(), nil); err != nil {
		t.Fatal(err)
	}
	if err := topofile.WriteCache(&cache, fabric.Topology()); err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	for _, saved := range []string{text.String(), windows(text.String()), cache.String()} {
		got := clitest.Run(t, describe, "tool -D 0 --sim-host host2 --sim "+write(t, folder, "fabric", saved))
		clitest.Expect(t, got, 0, "host2 mlx5_0")
	}

	// This table sends host3's LID to host1.
	leaf := fabric.Node("leaf0")
	routes := filepath.Join(folder, "routes")
	if err := os.Mkdir(routes, 0o700); err != nil {
		t.Fatal(err)
	}
	file := write(t, routes, "leaf0", windows(fmt.Sprintf(
		"Unicast lids [0x0-0x4] of switch Lid %v guid %v (leaf0):\n0x0001 001 \n0x0004 002 \n2 valid lids dumped \n", leaf.LID(), leaf.GUID())))
	for _, path := range []string{routes, routes + "/", file} {
		clitest.Expect(t, clitest.Run(t, describe, "tool 4 --ping --sim ndr --sim-routes "+path), cli.ExitFailed, "no reply")
	}

	for line, want := range map[string]string{
		"--sim hdr": "--sim takes xdr, ndr",
		"--sim " + write(t, folder, "junk", "junk\n"): "junk",
		"--sim ndr --sim-host host9":                  "host9",
		"--sim ndr --sim-routes nowhere":              "nowhere",
	} {
		clitest.Expect(t, clitest.Run(t, describe, "tool 1 "+line), cli.ExitFailed, want)
	}
}

func TestKeyFolder(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	fabric.SetMKeys(2)
	folder := t.TempDir()
	for _, name := range []string{"guid2mkey", "neighbors"} {
		text, err := fs.ReadFile(fabric.KeyFiles(), name)
		if err != nil {
			t.Fatal(err)
		}
		write(t, folder, name, windows(string(text)))
	}
	clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool 4 --m_key_dir "+folder), 0, "host3")
	clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool 4 -t 1"), cli.ExitFailed, "M_Key is wrong")
	clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool 4 --m_key_dir "+t.TempDir()), cli.ExitFailed, "guid2mkey")
}

func TestPKeyIndex(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	fabric.Node("host0").Port(1).SetPKeys(0xffff, 0x8123)
	fabric.Node("host1").Port(1).SetPKeys(0x8123)
	clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool --ping 2"), cli.ExitFailed, "no reply")
	clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool --ping 2 -Y 1"), 0, "host1")
	clitest.Expect(t, clitest.On(t, fabric.Host(), describe, "tool --ping 2 -Y 2"), cli.ExitFailed, "no P_Key at the index")
}

func TestLogs(t *testing.T) {
	for flag, want := range map[string]int{"": 0, "-e": 1, "-d": 4} {
		fabric, _ := sim.Open(t, sim.NDR())
		fabric.Inject(sim.Rule{Drop: true, Limit: 1})
		got := clitest.On(t, fabric.Host(), describe, "tool -D 0,1 "+flag)
		if strings.Count(got.Stderr, "\n") != want || got.Status != 0 {
			t.Errorf("%q: want %d lines: %+v", flag, want, got)
		}
	}
}
