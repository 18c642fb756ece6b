package kernelrig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
)

// wear gives the fabric something to report.
var wear = newChange(func(f *sim.Fabric) {
	for number := uint8(1); number <= 2; number++ {
		p := f.Node("leaf1").Port(number)
		p.SetCounter(perf.SymbolErrors, 70_000*uint64(number)) // more than the narrow counter holds
		p.SetCounter(perf.LinkDowned, 3)
		p.SetCounter(perf.XmitBytes, 1<<45)
	}
	f.Node("host3").Port(1).SetCounter(perf.RcvErrors, 9) // rdma-core misses the symbol errors of a ConnectX-7
})

// noise fills the attributes that leaf0, host3 and the SA answer with the same arbitrary
// bytes each time. The simulator's codecs then play no part in a comparison, and
// no field is right merely by being zero.
var noise = newChange(func(f *sim.Fabric) {
	fill := func(m mad.Message) {
		id := m.Header().AttrID
		isPerf, portSelect := m.Class() == mad.ClassPerf, m.Data()[1]
		if isPerf && id == new(mad.ClassPortInfo).Spec().ID {
			return // it says which counters to ask for
		}
		_, _ = rand.NewChaCha8([32]byte{byte(id)}).Read(m.Data()) // it never fails
		if isPerf {
			m.Data()[1] = portSelect // a reply for another port is refused
		}
	}
	for _, name := range []string{"leaf0", "host3"} {
		f.Inject(sim.Rule{Node: f.Node(name), Class: mad.ClassPerf, Edit: fill})
		f.Inject(sim.Rule{Node: f.Node(name), Class: mad.ClassCC, Edit: fill})
	}
	f.Inject(sim.Rule{Class: mad.ClassSA, Edit: fill})
	// rdma-core prints part of this one as a C string.
	info := new(mlx.GeneralInfo).Spec()
	f.Inject(sim.Rule{Class: info.Class, Attr: info.ID, Edit: func(m mad.Message) {
		fill(m)
		for i, b := range m.Data() {
			m.Data()[i] = 'A' + b%58
		}
		m.Data()[63] = 0
	}})
})

// rdma-core prints "(null)" for the thresholds when it has no file of them, and
// fails to read the planes of a host as if they were ports.
func queryErrors(flags string) check {
	return check{line: "ibqueryerrors" + flags, form: records("Errors for|## Summary"), except: `## \(null\)|## Thresholds|PMA query failures`, status: 1}
}

// scanChecks hold on any fabric.
var scanChecks = slices.Concat(same(
	"ibstat", "iblinkinfo -S {guid leaf1}", "ibportstate -D 0,1 1",
	"smpquery -D portinfo 0,1 1", "perfquery",
), []check{
	{line: "ibnetdiscover", form: records("vendid=")},
	{line: "iblinkinfo", form: records(`\S`)},
	queryErrors(""),
	{line: "dump_fts -n", form: records("Unicast")},
	{line: "ibhealth", oursOnly: true, prints: "SymbolErrorCounter is above zero on 2 ports: 140000 at"},
	{line: "ibsendtrap", oursOnly: true, prints: "144"},
})

// routeChecks are those for which rdma-core needs LID-routed SMPs.
var routeChecks = same(
	"smpquery nodeinfo {host3}", "smpquery -G nodedesc {guid spine0}", "smpquery portinfo {spine0} 4",
	"ibportstate {leaf1} 1", "smpdump -D 0,1 0x11", "ibaddr", "ibaddr {host3}", "sminfo", "ibroute {leaf1}", "ibroute -M {leaf1}",
	"ibtracert {host1} {host3}", "ibccquery SP {leaf1}",
)

var planeChecks = slices.Concat(same(
	"ibstat smi1", "ibstat smi1 3", "ibstat -p", "ibstat -s mlx5_0", "ibstat -l",
	"smpquery -C smi1 -P 3 -D nodeinfo 0,3", "smpquery -C mlx5_0 -D portinfo 0",
	"perfquery -x", "perfquery -x -G {guid host3}", "perfquery -T {leaf1} 1",
	"perfquery -a {leaf1}", "perfquery -x -a {leaf1}", "perfquery -x -l {leaf1} 1-3", "perfquery -x -a {leaf1} 1,2",
	"saquery", "saquery PIR {leaf1}/1", "saquery --src-to-dst {host1}:{host3}",
), []check{
	{line: "ibnetdiscover -p", form: anyOrder},
	{line: "ibnetdiscover -f", form: records("vendid=")},
	{line: "iblinkinfo -l", form: anyOrder},
	queryErrors(" --data --switch -r"),
	{line: "smpquery -G nodeinfo {guid host3}", oursOnly: true, prints: "{guid host3}"},
	{line: "ibportstate {leaf1} 1", oursOnly: true, prints: "212.5 Gbps"},
	{line: "smpdump -s {leaf1} 0x10", oursOnly: true, prints: "leaf1"},
	{line: "ibaddr {host3}", oursOnly: true, prints: "GID {gid host3}"},
	{line: "sminfo", oursOnly: true, prints: "sm lid {host0}"},
	{line: "ibroute {leaf1}", oursOnly: true, prints: "{guid host3}"},
	{line: "ibtracert {host1} {host3}", oursOnly: true, prints: "{guid host3}"},
	{line: "ibtracert -m 0xc000 {host1} {host3}", oursOnly: true, prints: "To ca"},
	{line: "smpquery --plane 4 nodedesc {leaf1/U4}", oursOnly: true, prints: "/U4"},
	{line: "ibphy {host3}", oursOnly: true, prints: "all planes together"},
	{line: "ibchassis {leaf1}", oursOnly: true, prints: "Fan 1"},
	{line: "checkfabric", oursOnly: true, prints: " nodes, 0 findings"},
	{line: "directroute {host3}", oursOnly: true, prints: "host3 mlx5_0"},
	{line: "firmware", oursOnly: true, prints: "host3 mlx5_0"},
	{line: "portrates -n 1", oursOnly: true, prints: "host3 mlx5_0 sends"},
})

var noiseChecks = slices.Concat(sameRequests(
	"perfquery -x {leaf0} 2", "perfquery -X {leaf0} 1", "perfquery -S {leaf0} 1",
	"perfquery -D {leaf0} 1", "perfquery -E {leaf0} 1", "perfquery -c {leaf0} 1",
	"perfquery --oprcvcounters {leaf0} 1", "perfquery --flowctlcounters {leaf0} 1", "perfquery --vloppackets {leaf0} 1",
	"perfquery --vlopdata {leaf0} 1", "perfquery --vlxmitflowctlerrors {leaf0} 1", "perfquery --vlxmitcounters {leaf0} 1",
	"perfquery --swportvlcong {leaf0} 1", "perfquery --rcvcc {leaf0} 1", "perfquery --slrcvfecn {leaf0} 1",
	"perfquery --slrcvbecn {leaf0} 1", "perfquery --xmitcc {leaf0} 1", "perfquery --vlxmittimecc {leaf0} 1",
	"ibccquery CP {leaf0}", "ibccquery CI {leaf0}", "ibccquery CL {host3}", "ibccquery CL {leaf0}",
	"ibccquery SS {leaf0}", "ibccquery SP {leaf0} 3", "ibccquery CS {host3}", "ibccquery TI {leaf0}",
	"vendstat -N {leaf0}", "saquery PIR {leaf0}", "saquery SL2VL {leaf0}", "saquery LR {leaf0}",
	"saquery LFTR {leaf0}", "saquery MFTR", "saquery GIR {leaf0}",
), []check{
	// rdma-core reads QP1Dropped from the wrong bits, and its buffer is too small for all lanes.
	{line: "perfquery {leaf0} 1", sameRequest: true, except: "QP1Dropped"},
	{line: "perfquery -T {leaf0} 1", sameRequest: true, except: `FECUncorrectableBlockCtrLane(8|9|1\d)`},
	{line: "ibccquery -c 0x1234 CK {leaf0}", sameRequest: true, flags: "-K"},
	// In these lines rdma-core prints reserved bits, or misses one of the two that mean ProxyJoin.
	{line: "saquery CPI", except: "Redirect QP"},
	{line: "saquery VLAR {leaf0}/1", except: "VL +:"},
	{line: "saquery SWIR", except: `flags\.`},
	{line: "saquery PR --slid {host1}", except: "resv2|hop_flow_raw"},
	{line: "saquery MCMR", except: "ProxyJoin"},
})

var changeChecks = []check{
	{line: "ibccconfig SS {leaf1} 0x1f 0x6 0x2 0xf 8 3 1:5 7", sets: true},
	{line: "ibccquery SS {leaf1}"},
	{line: "ibccconfig SP {leaf1} 2 1 1 5 6 7", sets: true},
	{line: "ibccquery SP {leaf1}"},
	{line: "ibccconfig CS {host3} 1 0x5 150 2 3 4", sets: true},
	{line: "ibccquery CS {host3}"},
	{line: "ibccconfig CT {host3} 2 0 0:1 1:2 3:16383", sets: true},
	{line: "ibccquery CT {host3}"},
	{line: "ibccquery CL {host3}"},
	{line: "ibccconfig -c 0x1234 CK {host3} 0x1234 0 60 0", sets: true},
	{line: "ibccquery -c 0x1234 CK {host3}", flags: "-K"},
	{line: "vendstat -c 2,8 {leaf1} 1", sets: true},
	{line: "vendstat -i {leaf1} 1"},
	{line: "vendstat -W 0x100,0x1234,0xffff {leaf1}", sets: true},
	{line: "vendstat -R 0x100,0xffff {leaf1}"},
	{line: "perfquery -R {leaf1} 2 0x0fff", sets: true},
	{line: "perfquery -x -R {leaf1} 1", oursOnly: true}, // rdma-core also sets reserved bits
	{line: "perfquery -x -l {leaf1} 1,2"},
	{line: "ibportstate {leaf1} 1 disable", oursOnly: true, prints: "Disabled"},
	{line: "smpquery portinfo {leaf1} 1", prints: "Disabled"},
	{line: "mcm_rereg_test {file host1}", oursOnly: true, prints: "{guid host1}"},
}

// saChecks are answered by the simulator's SA and by OpenSM's. Comparing the
// requests proves the component masks.
var saChecks = slices.Concat(sameRequests(
	"saquery CPI", "saquery NR", "saquery NR {host3}", "saquery PIR", "saquery PIR {leaf1}/2",
	"saquery SL2VL {leaf1}/1", "saquery VLAR {leaf1}/1", "saquery LR", "saquery LR {leaf0}/1",
	"saquery LFTR", "saquery MFTR", "saquery GIR", "saquery SWIR", "saquery SMIR", "saquery --smkey 1 MCMR",
	"saquery PR --slid {host1}", "saquery --sgid-to-dgid {gid host1}-{gid host3}",
	"saquery PR --slid {host1} --dlid {host3} -r 1 -n 1 --pkey 0xffff --mtu 0x84",
	"saquery MCMR --mlid 0xc000",
), same(
	"saquery -s", "saquery -g", "saquery --smkey 1 -m", "saquery -D", "saquery -O {host3}", "saquery -U {guid leaf0}",
), []check{
	{line: "saquery --smkey 1 PKTR", sameRequest: true, except: `Block\.`}, // rdma-core swaps its bytes
})

func TestExamples(t *testing.T) {
	classicXDR := sim.NDR()
	classicXDR.Rate.Speed = speed.XDR
	for _, tc := range []struct {
		name   string
		tree   sim.FatTree
		change Change
		checks []check
	}{
		{"classic", sim.NDR(), wear, slices.Concat(scanChecks, saChecks)},
		{"classic XDR", classicXDR, wear, slices.Concat(routeChecks, changeChecks)},
		{"planarized", planarized(), wear, slices.Concat(scanChecks, planeChecks)},
		{"144 ports", sim.XDR(), wear, same("smpquery -D portinfo 0,1,5 144", "smpquery -D nodedesc 0,1,5,144", "saquery PIR {spine0}")},
		{"noise", classicXDR, noise, noiseChecks},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := startFabric(t, Setup{Tree: tc.tree}, near)
			f.apply(tc.change)
			f.record()
			f.check(t, tc.checks)
		})
	}
}

func TestExporter(t *testing.T) {
	f := startFabric(t, Setup{Tree: planarized()}, near)
	f.apply(wear)
	exporter := f.start(t, ours, "ibexporter --listen 127.0.0.1:9315 --interval 2s")
	await := func(patterns ...string) {
		t.Helper()
		eventually(t, fmt.Sprint("metrics with ", patterns), func() bool {
			metrics := f.run(t, system, "wget -qO- http://127.0.0.1:9315/metrics").Stdout
			return !slices.ContainsFunc(patterns, func(p string) bool {
				return !regexp.MustCompile(`(?m)^infiniband_` + p + `$`).MatchString(metrics)
			})
		})
	}
	const errorCount = `port_symbol_errors_total.* 140000`
	await("up 1", "poll_complete 1", errorCount)
	f.unplug(near.Device)
	await("up 0", errorCount)
	f.plug(near)
	await("up 1", "poll_complete 1", errorCount)
	if r := exporter.interrupt(t); r.Status != 0 {
		t.Errorf("exit status %d: %s", r.Status, r.Stderr)
	}
}

// The same fabric gives the same scan through fabricsim as through the kernel.
func TestFabricsim(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	f.start(t, ours, "fabricsim --sim ndr --listen guest")
	var served testenv.Result
	eventually(t, "fabricsim to serve", func() bool {
		served = f.run(t, ours, "iblinkinfo --sim ibsim:guest")
		return served.Status == 0
	})
	if diff := firstDifference(anyOrder(f.run(t, ours, "iblinkinfo").Stdout), anyOrder(served.Stdout)); diff != "" {
		t.Errorf("the scans differ %s", diff)
	}
}

// This one runs outside the guest too, so that a new example is noticed at once.
func TestEveryExampleHasACheck(t *testing.T) {
	covered := map[string]bool{
		"internal":   true, // no example
		"small":      true, // a folder of examples, which the guest lists one by one
		"ibexporter": true, // TestExporter
		"ibwatch":    true, // TestWatchUnderOpenSM
		"ibping":     true, // TestPeers
		"ibsysstat":  true, // TestPeers
		"fabricsim":  true, // TestFabricsim
	}
	for _, c := range slices.Concat(scanChecks, routeChecks, planeChecks, noiseChecks, changeChecks, saChecks) {
		covered[strings.Fields(c.line)[0]] = true
	}
	examples, err := os.ReadDir("../../examples") // from the guest's root too
	if len(examples) == 0 || err != nil {
		t.Fatalf("found no examples: %v", err)
	}
	for _, e := range examples {
		if !covered[e.Name()] && !strings.Contains(e.Name(), ".") {
			t.Errorf("examples/%s has no check in the guest", e.Name())
		}
	}
}
