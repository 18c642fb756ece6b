package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

// start returns the planarized fabric with errors on an old switch and on a host.
func start(t *testing.T) *sim.Fabric {
	fab, _ := sim.Open(t, sim.XDR())
	leaf, host := fab.Node("leaf1/U2"), fab.Node("host3")
	leaf.SetPerfCapabilities(0)
	leaf.Port(1).SetCounter(perf.SymbolErrors, 77)
	host.Port(3).SetCounter(perf.RcvErrors, 2048)
	host.Port(3).SetCounter(perf.XmitDiscards, 5)
	host.Port(3).SetCounter(perf.RcvBytes, 3<<20)
	host.Port(3).SetPerfAttribute(&perf.PortRcvErrorDetails{PortMalformedPacketErrors: 2048})
	host.Port(3).SetPerfAttribute(&perf.PortXmitDiscardDetails{PortNeighborMTUDiscards: 5})
	return fab
}

// query keeps this machine's threshold file out of the result.
func query(t *testing.T, fab *sim.Fabric, args string) testenv.Result {
	t.Helper()
	if !strings.Contains(args, "--threshold-file") && !strings.Contains(args, "--counters") {
		args += " --threshold-file " + writeFile(t, "")
	}
	return clitest.On(t, fab.Host(nil), run, "ibqueryerrors "+args)
}

func TestErrors(t *testing.T) {
	fab := start(t)
	want := testenv.Result{Status: 1, Stdout: `Errors for 0x2c90300800011 "MF0;leaf1:Q3400_RA/U2"
   GUID 0x2c90300800011 port ALL: [SymbolErrorCounter == 77]
   GUID 0x2c90300800011 port 1: [SymbolErrorCounter == 77]
Errors for "host3 mlx5_0"
   GUID 0x2c90300100006 port 1: [PortRcvErrors == 2048 (2.000K)] [PortMalformedPktErrors == 2048]` +
		` [PortXmitDiscards == 5 (5.000)] [PortNeighborMTUDiscards == 5] [PortRcvData == 786432 (3.000MB)]

## Summary: 20 nodes checked, 2 bad nodes found
##          1252 ports checked, 2 ports have errors beyond threshold
## Thresholds: ` + "\n## Suppressed:\n"}
	if diff := cmp.Diff(want, query(t, fab, "--details --data")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	clitest.Expect(t, query(t, fab, "-r -G 0x2c90300100006"), 1, "1 nodes checked", `Link info:      4   4[  ] ==( 1X         212.5 Gbps Active/  LinkUp)==>  0x0002c90300800013`)
	clitest.Expect(t, query(t, fab, "--ca -s PortRcvErrors,xmtdiscards"), 0, "4 nodes checked, 0 bad", "## Suppressed: PortRcvErrors PortXmitDiscards\n")
	clitest.Expect(t, query(t, fab, "--counters --ca"), 0, "Data Counters for 0x2c90300100006 \"host3 mlx5_0\"\n   GUID 0x2c90300100006 port 1: [PortXmitData == 0 (0.000B)] [PortRcvData == 786432 (3.000MB)]")
	if counts := fab.Counts(); counts.Sets != 0 || counts.LIDRoutedSMPs != 0 {
		t.Errorf("%+v", counts)
	}

	var report struct {
		BadPorts int
		Nodes    []struct {
			Ports []struct {
				Counters struct{ Counts map[string]*uint64 }
			}
		}
	}
	if err := json.Unmarshal([]byte(query(t, fab, "--json").Stdout), &report); err != nil || report.BadPorts != 2 {
		t.Fatalf("%+v, error %v", report, err)
	}
	if counts := report.Nodes[0].Ports[0].Counters.Counts; *counts["SymbolErrorCounter"] != 77 || counts["PortXmitWait"] != nil {
		t.Errorf("%v", counts)
	}
}

func TestThresholdFiles(t *testing.T) {
	fab := start(t)
	utf16 := "\xff\xfe" + strings.Join(strings.Split("SymbolErrorCounter = 77\r\n", ""), "\x00") + "\x00"
	clitest.Expect(t, query(t, fab, "--switch --threshold-file "+writeFile(t, utf16)), 0, "0 bad nodes", "## Thresholds: [SymbolErrorCounter = 77]\n")

	fab.ResetCounts()
	clitest.Expect(t, query(t, fab, "-k --threshold-file "+writeFile(t, "#\nSymbolErrorCounter=1,000\n")), 255, "thresholds: line 2", `"1,000"`)
	clitest.Expect(t, query(t, fab, "-k --threshold-file missing"), 255, "missing")
	clitest.Expect(t, query(t, fab, "-k -s Symbols"), 2, `unknown counter "Symbols"`)
	clitest.Expect(t, query(t, fab, "-k --counters --details"), 2, "--details")
	clitest.Expect(t, query(t, fab, "-k -D 0,1 -G 0x1"), 2, "-D")
	for _, target := range []string{"--port-guid=", "--Direct=", "--load-cache=", "-G 0", "--load-cache x -o 4"} {
		clitest.Expect(t, query(t, fab, "-k "+target), 2, "--help")
	}
	if sent := fab.Counts().MADs; sent != 0 {
		t.Errorf("sent %d MADs", sent)
	}
}

func TestClearing(t *testing.T) {
	fab := start(t)
	port := fab.Node("host3").Port(3)
	clitest.Expect(t, query(t, fab, "-k"), 1, "PortRcvErrors == 2048", "reset on 2 ports: SymbolErrorCounter,PortRcvErrors,PortXmitDiscards\n")
	clitest.Expect(t, query(t, fab, ""), 0, "0 bad nodes")
	kept := port.Counter(perf.RcvBytes)
	clitest.Expect(t, query(t, fab, "-K --ca"), 0, "reset on 4 ports: PortXmitBytes,")
	if left := port.Counter(perf.RcvBytes); kept != 3<<20 || left != 0 {
		t.Errorf("%d bytes after -k, and %d after -K", kept, left)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left on device") }

func TestOnlyWhatWasShownIsReset(t *testing.T) {
	fab := start(t)
	var stderr strings.Builder
	env := cli.Env{Args: []string{"ibqueryerrors", "-k", "-K"}, Stdout: fullDisk{}, Stderr: &stderr, Host: fab.Host(nil)}
	if status := cli.Run(t.Context(), env, run); status != cli.ExitFailed || strings.Count(stderr.String(), "no space") != 1 {
		t.Errorf("exit %d: %s", status, &stderr)
	}
	clitest.Expect(t, query(t, fab, "-k --counters"), 2, "does not show")
	if sets := fab.Counts().Sets; sets != 0 {
		t.Fatalf("%d Sets", sets)
	}

	clitest.Expect(t, query(t, fab, "-k -s PortXmitDiscards --threshold-file "+writeFile(t, "SymbolErrorCounter=100")), 1, "reset on 1 ports")
	host, leaf := fab.Node("host3").Port(3), fab.Node("leaf1/U2").Port(1)
	left := []uint64{host.Counter(perf.RcvErrors), host.Counter(perf.XmitDiscards), leaf.Counter(perf.SymbolErrors)}
	if diff := cmp.Diff([]uint64{0, 5, 77}, left); diff != "" {
		t.Error(diff)
	}
}

func TestStaleCacheBlamesAndResetsNoOne(t *testing.T) {
	fab := start(t)
	var saved strings.Builder
	if err := topofile.WriteText(&saved, fab.Topology(), nil); err != nil {
		t.Fatal(err)
	}
	a, b := fab.Node("host2"), fab.Node("host3")
	lidA, lidB := a.LID(), b.LID()
	a.Port(1).SetLID(lidB)
	b.Port(1).SetLID(lidA)
	fab.Reroute()
	got := query(t, fab, "-k --load-cache "+writeFile(t, saved.String()))
	clitest.Expect(t, got, 3, "SymbolErrorCounter == 77", `"host2 mlx5_0"`, `"host3 mlx5_0"`, "scan again")
	if strings.Contains(got.Stdout, "host") || b.Port(3).Counter(perf.RcvErrors) != 2048 {
		t.Errorf("host3 has %d errors left:\n%s", b.Port(3).Counter(perf.RcvErrors), got.Stdout)
	}
}

func TestFaults(t *testing.T) {
	fab := start(t)
	fab.StopSM()
	clitest.Expect(t, query(t, fab, ""), 1, "SymbolErrorCounter == 77", "using level 0")
	clitest.Expect(t, query(t, fab, "-G 0x2c90300800011"), 1, "SymbolErrorCounter == 77")

	fab.Inject(sim.Rule{Node: fab.Node("host1"), Class: mad.ClassPerf, Drop: true})
	clitest.Expect(t, query(t, fab, "--skip-sl"), 3, "SymbolErrorCounter == 77", "19 nodes checked", "1 PMA query failures", `"host1 mlx5_0"`)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	fab.Inject(sim.Rule{Class: mad.ClassPerf, Match: func(mad.Message) bool { interrupt(); return false }})
	clitest.Expect(t, clitest.RunArgs(ctx, fab.Host(nil), run, "ibqueryerrors", "--skip-sl"), 3, "## Summary", "context canceled")
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibqueryerrors") }
