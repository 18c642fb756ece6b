package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
)

func TestHealthy(t *testing.T) {
	want := testenv.Result{Stdout: "nodes: 20, links: 48, findings: 0\n"}
	if diff := cmp.Diff(want, clitest.Run(t, run, "ibhealth --sim xdr")); diff != "" {
		t.Error(diff)
	}
	if got := clitest.Run(t, run, "ibhealth --sim xdr --skip-counters -c"); got.Status != 2 {
		t.Errorf("a flag that would be ignored: %+v", got)
	}
}

func TestFindings(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	host := fab.Node("host2")
	host.Port(3).Cut()
	fab.Reroute()
	names, limits := filepath.Join(t.TempDir(), "names"), filepath.Join(t.TempDir(), "limits")
	for name, text := range map[string]string{names: fmt.Sprintf("%v \"gpu-17\"\n", host.GUID()), limits: "LinkDownedCounter=0\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const leaf = `"MF0;leaf1:Q3400_RA/U3" (0x0002c90300800012) port 1`
	want := testenv.Result{Status: 1, Stdout: `plane-down: "gpu-17" (0x0002c90300100004), plane 3, peer ` + leaf + `: the link is down
counter-over-threshold: ` + leaf + `, plane 3: LinkDownedCounter is 1, above 0
counter-over-threshold: "gpu-17" (0x0002c90300100004): LinkDownedCounter is 1, above 0
nodes: 20, links: 47, findings: 3
`}
	if diff := cmp.Diff(want, clitest.On(t, fab.Host(nil), run, "ibhealth --node-name-map "+names+" --threshold-file "+limits)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}

	fab.Inject(sim.Rule{Node: fab.Node("host1"), Class: mad.ClassPerf, Drop: true})
	got := clitest.On(t, fab.Host(nil), run, "ibhealth --json -s LinkDownedCounter")
	var r struct {
		Complete bool
		Findings []struct{ Kind health.Kind }
	}
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || got.Status != 3 || r.Complete ||
		len(r.Findings) != 1 || r.Findings[0].Kind != health.PlaneDown || !strings.Contains(got.Stderr, "host1") {
		t.Errorf("%+v, error %v", got, err)
	}
	if counts := fab.Counts(); counts.Sets != 0 || counts.LIDRoutedSMPs != 0 {
		t.Errorf("%+v", counts)
	}
}

func TestLocalLinkDown(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	fab.Origin().Port(1).Cut()
	const port = `"host0 mlx5_0" (0x0002c90300100000) port 1`
	want := testenv.Result{
		Status: 3,
		Stdout: "local-link-down: " + port + ": the local link is down, so nothing behind it was checked\nnodes: 1, links: 0, findings: 1 (incomplete)\n",
		Stderr: "ibhealth: check is partial, with 1 hole\n  " + port + ": the rest of the fabric: the local link is down\n",
	}
	if diff := cmp.Diff(want, clitest.On(t, fab.Host(nil), run, "ibhealth")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	var r struct{ Holes []struct{ What, Err string } }
	got := clitest.On(t, fab.Host(nil), run, "ibhealth --json")
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || len(r.Holes) != 1 || r.Holes[0].Err != "the local link is down" {
		t.Errorf("%+v, error %v", got, err)
	}
}

// Fat-tree and up/down routing leave out routes between spines.
func TestOpenSMRoutesAreHealthy(t *testing.T) {
	tree := testenv.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2}.String()
	for _, flags := range []string{"-l 2", "-R ftree", "-R updn"} {
		f := testenv.StartSubnet(t, tree, strings.Fields(flags)...)
		line := "ibhealth --skip-sl --sim ibsim:" + f.Name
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
		if !strings.Contains(got.Stdout, "no-master-sm") || !strings.Contains(got.Stdout, `port-not-active: "h2"`) {
			t.Errorf("opensm %s, stopped: %+v", flags, got)
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibhealth") }
