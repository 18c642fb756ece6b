package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func write(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestHealthy(t *testing.T) {
	want := testenv.Result{Stdout: `links      passed
planes     passed
cabling    passed
plan       not checked: no plan was given
addresses  passed
managers   passed; the master is "host0 mlx5_0" (LID 1), with no standby
settings   passed
firmware   passed
counters   passed
physical   passed
sensors    passed
routes     not checked: skipped

nodes: 20, links: 48, findings: 0
`}
	if diff := cmp.Diff(want, clitest.Run(t, run, "ibhealth --sim xdr --skip-routes --interval 1ms")); diff != "" {
		t.Error(diff)
	}
}

func TestBadFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"--skip-counters -c":             "no effect with --skip-counters",
		"--skip-physical --max-ber 1e-9": "no effect with --skip-physical",
		"--since x --interval 2s":        "no effect with --since",
		"--load-cache x --skip-routes":   "no effect with --load-cache",
		"--json --all":                   "no effect with --json",
		"--interval 0":                   "above zero",
		"--max-ber 0":                    "above 0",
		"--expect=":                      "is empty",
		"--silence old-count":            `"old-count" is no kind of finding: want local-link-down, `,
	} {
		got := clitest.On(t, &umad.Host{}, run, "ibhealth "+flags)
		if got.Status != cli.ExitUsage || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}

func TestTheREADMEShowsTheDemo(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	var got testenv.Result
	synctest.Test(t, func(t *testing.T) { got = clitest.Run(t, run, "ibhealth --sim demo") })
	if got.Status != cli.ExitFindings || !strings.Contains(string(readme), "```text\n"+got.Stdout+"```") {
		t.Errorf("%+v", got)
	}
}

func TestFindings(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	host := fab.Node("host2")
	host.Port(3).Cut()
	fab.Reroute()
	fab.AddSM(fab.Node("host1"), mad.SMStandby, 0)
	names, limits := write(t, fmt.Sprintf("%v \"gpu-17\"\n", host.GUID())), write(t, "LinkDownedCounter=0\n")
	got := clitest.On(t, fab.Host(nil), run, "ibhealth --interval 1ms --skip-physical -a --node-name-map "+names+" --threshold-file "+limits)
	const leaf = `"MF0;leaf1:Q3400_RA/U3" port 1 (LID 11)`
	want := `errors:
plane-down: "gpu-17" (LID 3), plane 3, peer ` + leaf + `: the link is down

warnings:
counter-over-threshold: ` + leaf + `, plane 3: LinkDownedCounter is 1, above 0 [with 1 more]
  counter-over-threshold: "gpu-17" (LID 3): LinkDownedCounter is 1, above 0

nodes: 20, links: 47, findings: 2
`
	summary, findings, _ := strings.Cut(got.Stdout, "\n\n")
	if diff := cmp.Diff(want, findings); diff != "" || got.Status != 1 || !strings.Contains(summary, "with 1 on standby") {
		t.Errorf("%+v\n%s", got, diff)
	}

	// A note is no fault.
	got = clitest.On(t, fab.Host(nil), run, "ibhealth --interval 1ms --silence plane-down,LINK-DOWN")
	if got.Status != 0 || !strings.Contains(got.Stdout, "\nold-counts: ") || !strings.Contains(got.Stdout, "planes     passed, with 1 silenced") {
		t.Errorf("%+v", got)
	}

	fab.Inject(sim.Rule{Node: fab.Node("host1"), Class: mad.ClassPerf, Drop: true})
	got = clitest.On(t, fab.Host(nil), run, "ibhealth --interval 1ms --json -s LinkDownedCounter")
	var r struct {
		Complete bool
		Findings []struct {
			Kind     health.Kind
			Severity health.Severity
		}
	}
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || got.Status != 3 || r.Complete || len(r.Findings) != 1 ||
		r.Findings[0].Kind != health.PlaneDown || r.Findings[0].Severity != health.Error || !strings.Contains(got.Stderr, "host1") {
		t.Errorf("%+v, error %v", got, err)
	}
	if counts := fab.Counts(); counts.Sets != 0 || counts.LIDRoutedSMPs != 0 {
		t.Errorf("%+v", counts)
	}
}

func TestSince(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	saved := write(t, clitest.On(t, fab.Host(nil), run, "ibhealth --interval 1ms --json").Stdout)
	fab.Node("leaf1").Port(1).AddCounter(perf.RcvErrors, 12)
	got := clitest.On(t, fab.Host(nil), run, "ibhealth --since "+saved)
	if got.Status != 1 || !strings.Contains(got.Stdout, "PortRcvErrors rose by 12 in ") {
		t.Errorf("%+v", got)
	}
}

func TestABadFabricFitsIn80Lines(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 8, Spines: 2, HostsPerLeaf: 32})
	for i := 1; i < 250; i++ {
		host := fab.Node(fmt.Sprint("host", i))
		switch p := host.Port(1); i % 5 {
		case 0:
			p.Degrade(speed.Rate{Width: speed.X2})
		case 1:
			p.SetState(umad.StateArmed)
		case 2:
			p.SetCounter(perf.SymbolErrors, 1<<16)
		case 3:
			p.Edit(func(i *mad.PortInfo) { i.NeighborMTU = mad.MTU256 })
		case 4:
			sim.EditRegister(host, func(r *reg.MTMP) { r.Temperature = 120 * 8 })
		}
	}
	got := clitest.On(t, fab.Host(nil), run, "ibhealth --interval 1ms")
	if lines := strings.Count(got.Stdout, "\n"); lines > 80 || lines < 60 || !strings.Contains(got.Stdout, "not shown: 40 too-hot, ") {
		t.Errorf("%d lines:\n%s", lines, got.Stdout)
	}
	got = clitest.On(t, fab.Host(nil), run, "ibhealth --interval 1ms --all")
	if strings.Count(got.Stdout, "\ntoo-hot: ") != 50 || strings.Contains(got.Stdout, "not shown") {
		t.Errorf("with --all:\n%s", got.Stdout)
	}
}

func TestRowsThatAreNotJudgedKeepTheSummaryShort(t *testing.T) {
	plan := "A-Node,A-Port,Z-Node,Z-Port,Protocol\n" + strings.Repeat("host0,1,leaf0,1,ib\nhost0,eth0,tor,1,ethernet\n", 500)
	line := "ibhealth --sim ndr --skip-counters --expect " + write(t, plan+"# host1,1,leaf0,2,ib\n")
	for text := range strings.Lines(clitest.Run(t, run, line).Stdout) {
		if len(text) > 200 {
			t.Errorf("%d bytes: %.200s", len(text), text)
		}
	}
	all := clitest.Run(t, run, line+" --all").Stdout
	for _, want := range []string{", 501, ", "\n  line 1002 of the plan: the row is commented out\n", "\n  cables between switches: "} {
		if !strings.Contains(all, want) {
			t.Errorf("--all lacks %q:\n%s", want, all)
		}
	}
}

func TestLocalLinkDown(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	fab.Origin().Port(1).Cut()
	const port = `"host0 mlx5_0" (0x0002c90300100000) port 1`
	got := clitest.On(t, fab.Host(nil), run, "ibhealth")
	if got.Status != 3 || strings.Contains(got.Stdout, "passed") || !strings.Contains(got.Stdout, "\nlocal-link-down: ") ||
		got.Stderr != "ibhealth: check is partial, with 1 hole\n  "+port+": the rest of the fabric: the local link is down\n" {
		t.Errorf("%+v", got)
	}
	var r struct{ Holes []struct{ What, Err string } }
	got = clitest.On(t, fab.Host(nil), run, "ibhealth --json")
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || len(r.Holes) != 1 || r.Holes[0].Err != "the local link is down" {
		t.Errorf("%+v, error %v", got, err)
	}
}

// Fat-tree and up/down routing leave out routes between spines.
func TestOpenSMRoutesAreHealthy(t *testing.T) {
	tree := testenv.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2}.String()
	for _, flags := range []string{"-l 2", "-R ftree", "-R updn"} {
		f := testenv.StartSubnet(t, tree, strings.Fields(flags)...)
		line := "ibhealth --skip-sl --interval 1ms --sim ibsim:" + f.Name
		if whole := strings.Count(f.C(t, "dump_fts -n").Stdout, "\n0x") >= 5*11; whole != (flags == "-l 2") {
			t.Errorf("opensm %s: every switch has every route: %v", flags, whole)
		}
		// All 12 links run at 4x between ports that ibsim says support 12x.
		got := clitest.Run(t, run, line)
		if strings.Count(got.Stdout, "both ends support 12xHDR\n") != 12 || !strings.HasSuffix(got.Stdout, "findings: 12\n") {
			t.Errorf("opensm %s: %+v", flags, got)
		}
		f.StopSM()
		f.Console(t, `Unlink "leaf1"[1]`)
		f.Console(t, `ReLink "leaf1"[1]`)
		got = clitest.Run(t, run, line)
		if !strings.Contains(got.Stdout, "no-master-sm: no subnet manager answers [with 1 port-not-active]") {
			t.Errorf("opensm %s, stopped: %+v", flags, got)
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibhealth") }
