package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFormats(t *testing.T) {
	for flags, want := range map[string]string{
		"":                  "[4](2c90300100006) \t\"S-0002c90300800013\"[2]\t\t# lid 4 lmc 0 \"MF0;leaf1:Q3400_RA/U4\" lid 12 1xXDR\n",
		"-f":                "lid 12 1xXDR s=4 w=1 v=",
		"-m":                "# Reported max hops discovered: 4\n# Total MADs used: 1",
		"-s":                "DR path slid 65535; dlid 65535; 0,2 -> new Switch {0002c90300800001} portnum 0 lid 6-6 \"MF0;leaf0:Q3400_RA/U2\"\n",
		"-p":                "CA     4  4 0x0002c90300100006 1x XDR - SW    12  2 0x0002c90300800013 ( 'host3 mlx5_0' - 'MF0;leaf1:Q3400_RA/U4' )\n",
		"-H":                "Ca\t : 0x0002c90300100006 ports 4 devid 0x1023 vendid 0x2c9 \"host3 mlx5_0\"\n",
		"-S --json":         `"Plane": 4`,
		"-p --json":         `"Rate": "1xXDR"`,
		"--format dot":      "graph ",
		"--format slurm":    "Nodes=host[2-3]",
		"--format snapshot": "host3 mlx5_0",
	} {
		if got := clitest.Run(t, run, "ibnetdiscover --sim xdr "+flags); got.Status != 0 || !strings.Contains(got.Stdout, want) {
			t.Errorf("%s: exit %d without %q\n%s%.600s", flags, got.Status, want, got.Stderr, got.Stdout)
		}
	}
	for flags, want := range map[string]int{"-l": 20, "-H": 4, "-S": 16, "-R": 0, "-H -S": 20} {
		if got := clitest.Run(t, run, "ibnetdiscover --sim xdr "+flags); strings.Count(got.Stdout, "\n") != want {
			t.Errorf("%s lists\n%s\nwant %d nodes", flags, got.Stdout, want)
		}
	}
}

func TestUsage(t *testing.T) {
	for _, flags := range []string{
		"-g", "-p -l", "-p -f", "-l --format dot", "--format png", "--format dot --json", "--json -f", "--diffcheck lid",
		"--unfold", "--format slurm --unfold",
		"--diff x --diffcheck color", "--load-cache x -m", "--load-cache x -o 4", "a b",
		"--load-cache x --plane 2", "--load-cache x -t 50", "--load-cache=", "--cache=", "--force",
	} {
		if got := clitest.Run(t, run, "ibnetdiscover --sim xdr "+flags); got.Status != cli.ExitUsage || got.Stdout != "" {
			t.Errorf("%s: %+v, want a usage error", flags, got)
		}
	}
}

func TestADrawingShowsWhatTheBaselineHadMore(t *testing.T) {
	t.Chdir(t.TempDir())
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 8, Spines: 2, HostsPerLeaf: 16})
	save := func(name string) {
		if err := topofile.Save(name, func(w io.Writer) error { return topofile.WriteSnapshot(w, fab.Topology()) }); err != nil {
			t.Fatal(err)
		}
	}
	save("before")
	fab.Node("host20").Kill()
	fab.Node("spine1").Port(3).Cut()
	save("after")
	got := clitest.Run(t, run, "ibnetdiscover --format dot --load-cache after --diff before")
	if got.Status != cli.ExitFindings || !strings.Contains(got.Stdout, `"node-missing\n`) || !strings.Contains(got.Stdout, "link-missing") {
		t.Errorf("%+v", got)
	}
	for flags, hostBoxes := range map[string]int{"--diff before": 0, "--unfold": 128} {
		got := clitest.Run(t, run, "ibnetdiscover --format dot --load-cache before "+flags)
		if got.Status != 0 || strings.Contains(got.Stdout, "missing") || strings.Count(got.Stdout, " mlx5_0") != hostBoxes {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}

func TestSavedFabricsComeBack(t *testing.T) {
	t.Chdir(t.TempDir())
	fab, _ := sim.Open(t, sim.XDR())
	clitest.On(t, fab.Host(), run, "ibnetdiscover --cache cache text")
	clitest.On(t, fab.Host(), run, "ibnetdiscover --json snapshot")
	want := clitest.On(t, fab.Host(), run, "ibnetdiscover -l")
	for _, file := range []string{"cache", "text", "snapshot"} {
		if got := clitest.Run(t, run, "ibnetdiscover -l --load-cache "+file); got != want {
			t.Errorf("%s:\n%s", file, cmp.Diff(want, got))
		}
		if got := clitest.On(t, fab.Host(), run, "ibnetdiscover --diffcheck port,state,rate,lid,nodedesc --diff "+file); got != (testenv.Result{}) {
			t.Errorf("against %s: %+v, want no difference", file, got)
		}
	}

	fab.Node("host2").Port(3).Cut()
	wantDiff := testenv.Result{Status: cli.ExitFindings, Stdout: `
vendid=0x2c9
devid=0x1023
sysimgguid=0x2c90300100004
caguid=0x2c90300100004
Ca	4 "H-0002c90300100004"		# "host2 mlx5_0"
< [3](2c90300100004) 	"S-0002c90300800012"[1]		# lid 3 lmc 0 "MF0;leaf1:Q3400_RA/U3" lid 11 1xXDR
`}
	if diff := cmp.Diff(wantDiff, clitest.On(t, fab.Host(), run, "ibnetdiscover --diff cache --diffcheck ca,port")); diff != "" {
		t.Error(diff)
	}
	var changes struct{ Changes []struct{ Kind string } }
	got := clitest.On(t, fab.Host(), run, "ibnetdiscover --diff snapshot --json")
	if err := json.Unmarshal([]byte(got.Stdout), &changes); err != nil || fmt.Sprint(changes) != "{[{link} {link}]}" {
		t.Errorf("changes as JSON: %v, %v", changes, err)
	}
}

func TestADamagedBaselineMakesTheDiffPartial(t *testing.T) {
	t.Chdir(t.TempDir())
	text := clitest.Run(t, run, "ibnetdiscover --sim ndr").Stdout
	if err := os.WriteFile("cut", []byte(text[:strings.LastIndex(text, "vendid")]), 0o600); err != nil {
		t.Fatal(err)
	}
	clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover --sim ndr --diff cut"), cli.ExitPartial, "cut: scan is partial")
}

func TestHolesAreNamed(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("host3").Hang()
	got := clitest.On(t, fab.Host(), run, "ibnetdiscover")
	if got.Status != cli.ExitPartial || strings.Count(got.Stdout, "\nCa\t") != 3 || strings.Count(got.Stderr, "port 2: far end") != 4 {
		t.Errorf("exit %d with\n%s\nwant 3 hosts and a hole on each plane", got.Status, got.Stderr)
	}
}

func TestInterruptPrintsWhatWasFoundAndSavesNothing(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "cache")
	if err := os.WriteFile(cache, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	fab, _ := sim.Open(t, sim.XDR())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Match: func(mad.Message) bool { cancel(); return false }})
	got := clitest.RunArgs(ctx, fab.Host(), run, "ibnetdiscover", "--cache", cache)
	f, _ := topofile.Read(strings.NewReader(got.Stdout))
	if got.Status != cli.ExitPartial || f == nil || len(discover.Diff(f, fab.Topology())) == 0 {
		t.Fatalf("got %+v, want part of the fabric", got)
	}
	// The way to leaf1 passes a spine, but on any plane: the planes are scanned side
	// by side, and a ring joins the chips of a leaf.
	spines := slices.DeleteFunc(slices.Collect(f.Switches()), func(n *discover.Node) bool {
		return !strings.Contains(fab.Topology().Node(n.GUID).Description, "spine")
	})
	if len(spines) == 0 {
		t.Errorf("no spine in what was found before leaf1:\n%s", got.Stdout)
	}
	if saved, err := os.ReadFile(cache); string(saved) != "precious" || !strings.Contains(got.Stderr, "is left as it was") {
		t.Errorf("the cache holds %.20q, %v, after %s", saved, err, got.Stderr)
	}
}

func TestSameAsC(t *testing.T) {
	fabric := testenv.StartSubnet(t, testenv.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2}.String(), "-l", "1")
	records := func(text string) string {
		return clitest.SortRecords(`[<> ]*vendid=`)(regexp.MustCompile(`generated on .*`).ReplaceAllString(text, ""))
	}
	for _, flags := range []string{"", "-f"} {
		clitest.SameAsC(t, fabric, run, "ibnetdiscover "+flags, records)
	}
	for _, flags := range []string{"-p", "-l", "-H", "-S"} {
		clitest.SameAsC(t, fabric, run, "ibnetdiscover "+flags, clitest.SortRecords(`.`))
	}

	// Each side reads the other's cache, and finds the same changes.
	theirs, ours := filepath.Join(t.TempDir(), "theirs"), filepath.Join(t.TempDir(), "ours")
	fabric.Console(t, `Unlink "h2"[1]`)
	fabric.C(t, "ibnetdiscover --cache "+theirs)
	clitest.Run(t, run, "ibnetdiscover --sim ibsim:"+fabric.Name+" --cache "+ours)
	fabric.StopSM()
	for _, line := range []string{`ReLink "h2"[1]`, `Unlink "h5"[1]`, `Unlink "leaf1"[3]`, `Baselid "h1"[1] 100`} {
		fabric.Console(t, line)
	}
	for _, cache := range []string{theirs, ours} {
		clitest.SameAsC(t, fabric, run, "ibnetdiscover --load-cache "+cache, records)
		for _, check := range []string{"", " --diffcheck ca", " --diffcheck sw,ca,port,lid"} {
			line := "ibnetdiscover --diff " + cache + check
			want, got := fabric.C(t, line), clitest.Run(t, run, line+" --sim ibsim:"+fabric.Name)
			if diff := cmp.Diff(records(want.Stdout), records(got.Stdout)); diff != "" || got.Status != cli.ExitFindings {
				t.Errorf("%s: exit %d (-C +ours):\n%s", line, got.Status, diff)
			}
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibnetdiscover") }
