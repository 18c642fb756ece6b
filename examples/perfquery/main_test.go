package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

// start returns the planarized fabric and its leaf with LID 10, whose ports 1
// and 2 have counted something.
func start(t *testing.T) (*sim.Fabric, *sim.Node) {
	fab, _ := sim.Open(t, sim.XDR())
	leaf := fab.Node("leaf1/U2")
	for _, p := range []*sim.Port{leaf.Port(1), leaf.Port(2)} {
		p.SetCounter(perf.SymbolErrors, 40000)
		p.SetCounter(perf.XmitWait, 6)
		p.SetCounter(perf.XmitBytes, 400)
	}
	return fab, leaf
}

var dots = regexp.MustCompile(`:\.+`)

func expect(t *testing.T, fab *sim.Fabric, args string, status int, wants ...string) {
	t.Helper()
	got := clitest.On(t, fab.Host(nil), run, "perfquery "+args)
	text := dots.ReplaceAllString(got.Stdout, "=") + got.Stderr
	for _, want := range wants {
		if got.Status != status || !strings.Contains(text, want) {
			t.Errorf("perfquery %s: want status %d and %q, got %d and\n%s", args, status, want, got.Status, text)
		}
	}
}

func TestReading(t *testing.T) {
	fab, leaf := start(t)
	fab.Node("host3").Port(4).SetCounter(perf.QP1Dropped, 3)
	leaf.Port(1).SetPerfAttribute(&perf.PortXmitDataSL{XmitDataSL: [16]uint32{15: 8}})
	leaf.Port(1).SetPerfAttribute(&perf.PortSamplesControl{Tick: 0x12, CounterSelect: [15]uint16{14: 1}})

	expect(t, fab, "", 0, "# Port counters: Lid 1 port 1 (CapMask: 0x9200)\nPortSelect=1\nCounterSelect=0x0000\n")
	expect(t, fab, "10 1", 0, "SymbolErrorCounter=40000\n", "PortXmitData=100\n")
	expect(t, fab, fmt.Sprintf("-x -G %v 2", leaf.GUID()), 0,
		"# Port extended counters: Lid 10 port 2 (CapMask: 0x9300 CapMask2: 0x0000002)\n", "PortMulticastRcvPkts=0\nCounterSelect2=0x00000000\nSymbolErrorCounter=40000\n")
	expect(t, fab, "-a 10", 0, "port 255", "SymbolErrorCounter=65535\n", "PortXmitWait=12\n")
	expect(t, fab, "-a -x 10 1-3", 0, "port 255", "SymbolErrorCounter=80000\n")
	expect(t, fab, "-a -l 10", 0, "Lid 10 port 0 ", "Lid 10 port 8 ")
	expect(t, fab, "--plane 2 4 1", 0, "on all its planes")
	expect(t, fab, "-a 4", 0, "Lid 4 port 255", "QP1Dropped=3\nVL15Dropped=0\n")
	expect(t, fab, "-X 10 2,1", 0, "# PortXmitDataSL counters: Lid 10 port 1\n", "XmtDataSL15=8\n")
	expect(t, fab, "-c 10 1", 0, "# PortSamplesControl: Lid 10 port 1\n", "Tick=0x12\n", "CounterSelect14=0x0001\n")
	for _, flag := range strings.Fields("-S -D -E -T --oprcvcounters --flowctlcounters --vloppackets --vlopdata --vlxmitflowctlerrors " +
		"--vlxmitcounters --swportvlcong --rcvcc --slrcvfecn --slrcvbecn --xmitcc --vlxmittimecc") {
		expect(t, fab, flag+" 10 3", 0, " counters: Lid 10 port 3\nPortSelect=3\n")
	}

	leaf.SetPerfCapabilities(0)
	expect(t, fab, "-a 10", 0, "port 255 (CapMask: 0x00)", "SymbolErrorCounter=65535\n", "PortXmitData=200\n", "PortXmitWait=0\n")
	expect(t, fab, "--json 10 1", 0, `"PortXmitWait": null`, `"PortXmitBytes": 400`)
	expect(t, fab, "-E -a 10", 255, "does not support AllPortSelect")
	if counts := fab.Counts(); counts.Sets != 0 || counts.LIDRoutedSMPs != 0 {
		t.Errorf("%+v", counts)
	}
}

func TestRSFEC(t *testing.T) {
	fab, leaf := start(t)
	leaf.SetPerfCapabilities(perf.CapRSFECCounters)
	leaf.Port(1).SetPerfAttribute(&perf.PortExtendedSpeedsCountersRSFEC{PortFECCorrectedSymbolCounter: 9})
	for mode, want := range map[mad.FECMode]string{mad.FECReedSolomon544: "PortFECCorrectedSymbolCtr=9\n", mad.FECFireCode: "FECUncorrectableBlockCtrLane11"} {
		info := mad.PortInfoExtended{CapabilityMask: 1, FECModeActive: mode}
		remove := fab.Inject(sim.Rule{Class: mad.ClassSubn, Attr: info.Spec().ID, Edit: func(m mad.Message) { info.Encode(m.Data()) }})
		expect(t, fab, "-T 10 1", 0, want)
		remove()
	}
}

func TestResetting(t *testing.T) {
	for args, want := range map[string][4]uint64{ // symbol errors and data of port 1, then of port 2
		"-x -r 10 1":         {0, 0, 40000, 400},
		"-x -R 10 1-2 0x1":   {40000, 0, 40000, 0},
		"-x -R 10 2 0x10000": {40000, 400, 0, 400},
		"-x -R -a 10":        {0, 0, 0, 0},
	} {
		fab, leaf := start(t)
		expect(t, fab, args, 0, "reset PortCountersExtended of LID 10 port ")
		a, b := leaf.Port(1), leaf.Port(2)
		if got := [4]uint64{a.Counter(perf.SymbolErrors), a.Counter(perf.XmitBytes), b.Counter(perf.SymbolErrors), b.Counter(perf.XmitBytes)}; got != want {
			t.Errorf("%s left %v, want %v", args, got, want)
		}
	}
	fab, _ := start(t)
	expect(t, fab, "-r 10 1", 0, "SymbolErrorCounter=40000\n", "port 1, mask 0x3ffff")
	expect(t, fab, "10 1", 0, "SymbolErrorCounter=0\n", "PortXmitWait=0\n")
}

func TestFailuresResetNothing(t *testing.T) {
	fab, _ := start(t)
	expect(t, fab, "-r 10 1,9", 3, "Lid 10 port 1 ", "port 9", "invalid attribute value")
	expect(t, fab, "-r -a 10 1,9", 255, "invalid attribute value")
	expect(t, fab, "-R -E 10 1 0x10000", 255, "16 select bits")
	for args, want := range map[string]string{
		"-R -G": "need a target", "---m_key=0x77 10": "syntax: ---m_key\n",
		"-R 10 1 0": "selects no counter", "10 1 0xff": "needs -r or -R", "-r -R 10": "only one of -r and -R",
		"-x -E 10": "only one of --extended and --rcverr", "-R -c 10 1": "no counters to reset", "-R 10 3-1": "backwards",
		"-R 10 1,1": "twice", "-R 10 1,255": "all ports", "-R 10 256": "port", "-R 10 1,": "port", "-R -a -E 10 1-2": "-l shows each",
	} {
		expect(t, fab, args, 2, want)
	}
	if sets := fab.Counts().Sets; sets != 0 {
		t.Errorf("%d Sets", sets)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestWhatCouldNotBePrintedIsNotReset(t *testing.T) {
	fab, _ := start(t)
	for _, args := range []string{"-r 10 1", "-r --json 10 1", "-r -x -a -l 10"} {
		env := cli.Env{Args: strings.Fields("perfquery " + args), Stdout: fullDisk{}, Stderr: io.Discard, Host: fab.Host()}
		if status := cli.Run(t.Context(), env, run); status != cli.ExitFailed || fab.Counts().Sets != 0 {
			t.Errorf("%s: status %d after %d Sets", args, status, fab.Counts().Sets)
		}
	}
}

func TestACounterBelowZeroIsPrintedAsItIsAndNamed(t *testing.T) {
	fab, leaf := start(t)
	leaf.Port(1).SetCounter(perf.RcvErrors, 1<<64-40)
	for _, args := range []string{"-x 10 1", "-x -a 10 1-2"} {
		expect(t, fab, args, 0, "PortRcvErrors=18446744073709551576\n", "port 1: PortRcvErrors is just below zero")
	}
	expect(t, fab, "--json -x 10 1", 0, `"PortRcvErrors": null`, `"Invalid"`)
}

func TestAResetByGUIDSparesTheOwnerOfItsLID(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fab, _ := sim.Open(t, tree)
		fab.StopSM()
		owner, twin := fab.Node("host2").Port(1), fab.Node("host3").Port(1)
		lid := owner.LID()
		twin.Edit(func(info *mad.PortInfo) { info.LID = lid })
		owner.SetCounter(perf.SymbolErrors, 5)
		got := clitest.On(t, fab.Host(), run, fmt.Sprintf("perfquery -G %v 1 -R", twin.GUID()))
		if got.Status != cli.ExitFailed || owner.Counter(perf.SymbolErrors) != 5 {
			t.Errorf("%+v left %d errors", got, owner.Counter(perf.SymbolErrors))
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "perfquery") }

func TestDoubtfulName(t *testing.T) {
	clitest.TryDoubtfulName(t, run, "perfquery leaf0 1", "perfquery -r leaf0 1", "perfquery -R leaf0 1")
}
