package main

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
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
	"github.com/go-infiniband/ib/speed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func save(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "saved")
	if err := topofile.Save(name, write); err != nil {
		t.Fatal(err)
	}
	return name
}

func cacheOf(t *testing.T, f *discover.Fabric) string {
	t.Helper()
	return save(t, func(w io.Writer) error { return topofile.WriteCache(w, f) })
}

func TestOneHostOnAllItsPlanes(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	host := fab.Node("host3")
	host.Port(2).Degrade(speed.Rate{Speed: speed.NDR})
	want := testenv.Result{Stdout: `CA: host3 mlx5_0:
      0x0002c90300100006      4    1[  ] ==( 1X         212.5 Gbps Active/  LinkUp)==>       9    2[  ] "MF0;leaf1:Q3400_RA/U1" ( )
      0x0002c90300100006      4    2[  ] ==( 1X        106.25 Gbps Active/  LinkUp)==>      10    2[  ] "MF0;leaf1:Q3400_RA/U2" ( Could be 212.5 Gbps)
      0x0002c90300100006      4    3[  ] ==( 1X         212.5 Gbps Active/  LinkUp)==>      11    2[  ] "MF0;leaf1:Q3400_RA/U3" ( )
      0x0002c90300100006      4    4[  ] ==( 1X         212.5 Gbps Active/  LinkUp)==>      12    2[  ] "MF0;leaf1:Q3400_RA/U4" ( )
`}
	line := fmt.Sprint("iblinkinfo -S ", host.Port(1).GUID())
	for _, more := range []string{"", " --load-cache " + cacheOf(t, fab.Topology())} {
		if diff := cmp.Diff(want, clitest.On(t, fab.Host(), run, line+more)); diff != "" {
			t.Errorf("%s:\n%s", line+more, diff)
		}
	}
	if sent := fab.Counts().LIDRoutedSMPs; sent != 0 {
		t.Errorf("%d SMPs were routed by LID", sent)
	}

	var rows struct {
		Ports []struct {
			Port    struct{ Plane int }
			CouldBe string
		}
	}
	got := clitest.On(t, fab.Host(), run, line+" --json")
	if err := json.Unmarshal([]byte(got.Stdout), &rows); err != nil || fmt.Sprint(rows.Ports) != "[{{1} } {{2} 1xXDR} {{3} } {{4} }]" {
		t.Errorf("rows = %v, %v", rows, err)
	}
}

func TestFarHostInFewMADs(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 32, Spines: 20, HostsPerLeaf: 20})
	got := clitest.On(t, fab.Host(), run, fmt.Sprint("iblinkinfo -G ", fab.Node("host630").Port(1).GUID()))
	if sent := fab.Counts().MADs; sent > 30 || !strings.Contains(got.Stdout, `  11[  ] "leaf31"`) {
		t.Errorf("%d MADs gave %+v, want at most 30 and port 11 of leaf31", sent, got)
	}
}

func TestFilters(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	before := cacheOf(t, fab.Topology())
	text := save(t, func(w io.Writer) error { return topofile.WriteText(w, fab.Topology(), nil) })
	fab.Node("host2").Port(3).Cut()
	const down = `0x0002c90300800012 "         MF0;leaf1:Q3400_RA/U3"     11    1[  ] ==(                Down/ Polling)==>             [  ] "" ( )` + "\n"
	for _, file := range []string{before, text} {
		if diff := cmp.Diff(testenv.Result{Stdout: down}, clitest.On(t, fab.Host(), run, "iblinkinfo -l -d --filterdownports "+file)); diff != "" {
			t.Error(diff)
		}
	}
	for flags, want := range map[string]int{
		"--cas-only": 15, "-D 0,1": 8, "-D 0,1 -a": 14, "-D 0,1 --cas-only": 0, "-n 1": 8, "--plane 2 -D 0": 1,
		"--diff " + before: 3, "--diffcheck state --diff " + before: 2, "--cas-only --diff " + before: 1,
		"-D 0,1 -a --diff " + before: 0, "-d --diff " + before: 2, "--load-cache " + text + " --cas-only": 16,
	} {
		got, status := clitest.On(t, fab.Host(), run, "iblinkinfo -l "+flags), cli.ExitComplete
		if strings.Contains(flags, "--diff") && want > 0 {
			status = cli.ExitFindings
		}
		if got.Status != status || strings.Count(got.Stdout, "\n") != want {
			t.Errorf("%s: %+v, want exit %d and %d lines", flags, got, status, want)
		}
	}
}

func TestFailures(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("host3").Hang()
	for flags, want := range map[string]int{
		"": cli.ExitPartial, "-S 0x99": cli.ExitFailed, "-D 0,1,3": cli.ExitFailed, "--load-cache missing": cli.ExitFailed,
		"-S 0x99 --load-cache " + cacheOf(t, fab.Topology()): cli.ExitFailed,
		"-S nonsense": cli.ExitUsage, "-S 1 -D 0": cli.ExitUsage, "-D 0 --load-cache x": cli.ExitUsage, "-n 256": cli.ExitUsage,
		"--switches-only --cas-only": cli.ExitUsage, "--json -l": cli.ExitUsage, "--diffcheck lid": cli.ExitUsage,
		"-S 0": cli.ExitUsage, "--diff=": cli.ExitUsage, "--filterdownports=": cli.ExitUsage, "--load-cache x -C mlx5_0": cli.ExitUsage,
	} {
		got := clitest.On(t, fab.Host(), run, "iblinkinfo "+flags)
		if got.Status != want || got.Stderr == "" || strings.Contains(got.Stdout, "Port not available") != (want == cli.ExitPartial) {
			t.Errorf("%s: exit %d, want %d\n%s", flags, got.Status, want, got.Stderr)
		}
	}
}

func TestSameAsC(t *testing.T) {
	fabric := testenv.StartSubnet(t, testenv.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2}.String())
	records, lines := clitest.SortRecords(`(?:[<>] )?(?:Switch|CA):`), clitest.SortRecords(`.`)
	cache := filepath.Join(t.TempDir(), "cache")
	fabric.C(t, "ibnetdiscover --cache "+cache)
	fabric.Console(t, `Unlink "h5"[1]`)
	for _, flags := range []string{
		"", "-p", "-d", "--switches-only", "--cas-only", "-D 0,1", "-D 0,1,3", fmt.Sprintf("-S %#x", testenv.LeafGUID(1)),
		"--load-cache " + cache, "-d --filterdownports " + cache,
	} {
		clitest.SameAsC(t, fabric, run, "iblinkinfo "+flags, records)
	}
	clitest.SameAsC(t, fabric, run, "iblinkinfo -l", lines)

	fabric.StopSM()
	fabric.Console(t, `Unlink "leaf1"[3]`)
	fabric.Console(t, `Baselid "h1"[1] 100`)
	for _, check := range []string{"", " --diffcheck state", " --diffcheck port", " --switches-only --diffcheck port,lid"} {
		line := "iblinkinfo --diff " + cache + check
		want, got := fabric.C(t, line), clitest.Run(t, run, line+" --sim ibsim:"+fabric.Name)
		if diff := cmp.Diff(records(want.Stdout), records(got.Stdout)); diff != "" || got.Status != cli.ExitFindings {
			t.Errorf("%s: exit %d (-C +ours):\n%s", line, got.Status, diff)
		}
	}
}

func TestWhatWasNotSeen(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	whole := cacheOf(t, fab.Topology())
	fab.Node("host3").Hang()
	got := clitest.On(t, fab.Host(), run, "iblinkinfo --json")
	var out struct{ Holes []struct{ What string } }
	if err := json.Unmarshal([]byte(got.Stdout), &out); err != nil || fmt.Sprint(out.Holes) != "[{far end}]" {
		t.Errorf("holes = %v, %v", out.Holes, err)
	}
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "iblinkinfo --diff "+whole), cli.ExitPartial, "# unreachable: CA")

	// Within a limit of hops, what is gone shows, and what lies beyond does not.
	fab.Node("host1").Kill()
	got = clitest.On(t, fab.Host(), run, "iblinkinfo -n 2 --diff "+whole)
	clitest.Expect(t, got, cli.ExitFindings, "< CA: host1")
	if strings.Contains(got.Stdout, "host2") {
		t.Errorf("got\n%s", got.Stdout)
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "iblinkinfo") }
