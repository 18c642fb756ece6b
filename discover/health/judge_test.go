package health_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func TestEachFaultOfSettingsAndHardwareIsOneFinding(t *testing.T) {
	xdr, ndr := sim.XDR(), sim.NDR()
	ber := func(p *sim.Port, effective, symbol uint8) {
		sim.EditRegister(p, func(r *reg.PPCNTStatistics) {
			r.EffectiveBER, r.SymbolBER = reg.BER{Coefficient: 2, Exponent: effective}, reg.BER{Coefficient: 2, Exponent: symbol}
		})
	}
	lose := func(p *sim.Port) { sim.EditRegister(p, func(r *reg.PPCNTPhysical) { r.UncorrectableBlocks = 7 }) }
	for name, test := range map[string]faultTest{
		"MTU": {ndr, func(f *sim.Fabric) {
			f.Node("leaf1").Port(2).Edit(func(i *mad.PortInfo) { i.NeighborMTU = mad.MTU1024 })
		}, []string{
			"link-settings-differ: host3 port 1, peer leaf1 port 2: the MTU is 4096 here and 1024 at the peer",
		}},
		"lanes on all planes": {xdr, func(f *sim.Fabric) {
			onPlanes(f, "leaf1", 5, func(p *sim.Port) { p.Edit(func(i *mad.PortInfo) { i.OperationalVLs = 1 }) })
		}, []string{
			"link-settings-differ: leaf1/U1 port 5, plane 1, peer spine0/U1 port 144: the virtual lanes are VL0 here and VL0-3 at the peer [with plane 2, plane 3, plane 4]",
		}},
		"wrong SM": {ndr, func(f *sim.Fabric) {
			f.Node("host2").Port(1).Edit(func(i *mad.PortInfo) { i.MasterSMLID = 77 })
			f.Node("spine0").Port(0).Edit(func(i *mad.PortInfo) { i.MasterSMLID = 77 })
		}, []string{
			"wrong-sm: spine0 port 0: has LID 77 for its subnet manager, and the master is at LID 1; likewise host2 port 1",
		}},
		"keys": {xdr, func(f *sim.Fabric) {
			f.Node("host2").Port(1).Edit(func(i *mad.PortInfo) { i.PKeyViolations = 3 })
			f.Node("leaf0").Port(1).Edit(func(i *mad.PortInfo) { i.PKeyViolations, i.MKeyViolations = 9, 5 })
			f.Node("spine0").Port(0).Edit(func(i *mad.PortInfo) { i.MKeyViolations = 1 })
		}, []string{
			"key-violations: packets with a wrong M_Key have come to 1 port: 1 at spine0/U1 port 0",
			"key-violations: packets with a wrong P_Key have come to 2 ports: 9 at leaf0/U1 port 1, 3 at host2",
		}},
		"a plane's LID": {xdr, func(f *sim.Fabric) {
			f.Inject(sim.Rule{Node: f.Node("host2"), Attr: new(mad.PortInfo).Spec().ID, Edit: func(m mad.Message) {
				var info mad.PortInfo
				info.Decode(m.Data())
				if info.LocalPortNum == 3 {
					info.LID = 99
					info.Encode(m.Data())
				}
			}})
		}, []string{
			"plane-lids-differ: host2: its planes have the LIDs 3, 99",
		}},
		"firmware": {ndr, func(f *sim.Fabric) {
			sim.EditRegister(f.Node("host2"), func(r *reg.MGIR) { r.Version = [3]uint32{0, 9, 1} })
			sim.EditRegister(f.Node("host3"), func(r *reg.MGIR) { r.Version, r.PSID = [3]uint32{2, 0, 0}, [16]byte{'X'} })
		}, []string{
			"firmware-differs: host2: runs 0.9.1; PSID SIM_0000000001 has 1.0.0 on 2 nodes, 0.9.1 on 1 node",
		}},
		"errors at both ends": {ndr, func(f *sim.Fabric) {
			ber(f.Node("leaf1").Port(5), 9, 11)
			ber(f.Node("leaf1").Port(5).Peer(), 7, 9)
			lose(f.Node("leaf1").Port(5))
		}, []string{
			"high-ber: spine0 port 4, peer leaf1 port 5: errors reach packets at a rate of 2e-09, above 1e-12 [with the peer, 1 fec-uncorrectable]",
		}},
		"errors that are sent again": {ndr, func(f *sim.Fabric) { ber(f.Node("host1").Port(1), 7, 15) }, []string{
			"high-ber: host1 port 1, peer leaf0 port 2: correction leaves errors at a rate of 2e-07, above 1e-08",
		}},
		"lost blocks": {ndr, func(f *sim.Fabric) { lose(f.Node("host1").Port(1)) }, []string{
			"fec-uncorrectable: host1 port 1, peer leaf0 port 2: 7 blocks could not be corrected",
		}},
		"a few lost blocks in years": {ndr, func(f *sim.Fabric) { ber(f.Node("host1").Port(1), 15, 16); lose(f.Node("host1").Port(1)) }, []string{
			"old-counts: UncorrectableBlocks is above zero on 1 port: 7 at host1 port 1",
		}},
		"a hot module": {xdr, func(f *sim.Fabric) {
			sim.EditRegister(f.Node("host1"), func(r *reg.PDDRModule) { r.Temperature = 95 << 8 })
		}, []string{
			"module-alarm: host1 port 1, plane 1, peer leaf0/U1 port 2: the module's temperature is too high: 95 °C, with a limit of 80 [with plane 2, plane 3, plane 4]",
		}},
		"a diagnosis": {ndr, func(f *sim.Fabric) {
			sim.EditRegister(f.Node("host1"), func(r *reg.PDDRDiagnosis) {
				r.Code = 15
				clear(r.Message[:])
				copy(r.Message[:], "Bad signal.")
			})
		}, []string{
			"link-diagnosis: host1 port 1, peer leaf0 port 2: the firmware says: Bad signal. (code 15)",
		}},
		"a slow link is no second finding": {ndr, func(f *sim.Fabric) { f.Node("spine0").Port(1).Degrade(speed.Rate{Speed: speed.EDR}) }, []string{
			"link-degraded: leaf0 port 5, peer spine0 port 1: runs at 4xEDR, and both ends support 4xNDR; the firmware says: The link runs below its speed. (code 34) [with 2 link-diagnosis]",
		}},
		"a host's cable": {ndr, func(f *sim.Fabric) { f.Node("host3").Port(1).Cut() }, []string{
			"link-down: leaf1 port 2: the link is down: No signal arrives. (code 57); the cause: lost lane alignment",
		}},
		"heat and fans": {xdr, func(f *sim.Fabric) {
			sim.EditRegister(f.Node("host2"), func(r *reg.MTMP) { r.Temperature = 120 * 8 })
			onPlanes(f, "spine1", 0, func(p *sim.Port) {
				sim.EditRegister(p.Node(), func(r *reg.MFSM) {
					if r.Fan == 1 {
						r.RPM = 900
					}
				})
			})
		}, []string{
			"too-hot: host2: temperature 0 is too high: 120 °C, with a limit of 105",
			"fan-fault: spine1/U1: fan 1 is too low: 900 rpm, with a limit of 4000 [with 3 more]",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, test.tree)
			test.inject(fab)
			found := judge(t, pp, health.CheckOptions{SkipCounters: true, SkipRoutes: true}).Findings
			if diff := cmp.Diff(test.want, describe(found)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestAModuleWithManyAlarmsHasAShortLine(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	host := fab.Topology().Node(fab.Node("host1").GUID())
	dark := &mlx.Module{RxDBm: mlx.Gauge{Values: []float64{-30, -30, -30, -30, -30}, Low: -10, High: 5}}
	r := health.LinkReading{Node: host, Port: host.Port(1), Link: &mlx.Link{Module: dark}}
	if found := r.Faults(health.BERLimits{}); len(found) != 1 || len(found[0].Alarms) != 5 || !strings.HasSuffix(found[0].Detail, "-10; and 2 more") {
		t.Errorf("%q", describe(found))
	}
}

func TestLimitsOfErrorRatesCanBeChanged(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	sim.EditRegister(fab.Node("host1"), func(r *reg.PPCNTStatistics) {
		r.EffectiveBER, r.SymbolBER = reg.BER{Coefficient: 1, Exponent: 10}, reg.BER{Coefficient: 1, Exponent: 13}
	})
	e := judge(t, pp, health.CheckOptions{}).Evidence
	for limits, want := range map[health.BERLimits]int{{}: 0, {Packets: 1e-14}: 1, {Effective: 1e-11}: 1} {
		if got := countKinds(e.Judge(&health.CheckOptions{BER: limits}).Findings)[health.HighBER]; got != want {
			t.Errorf("%+v: %d findings", limits, got)
		}
	}
}

func TestOnlyWhatRisesIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		leaf0, leaf1 := fab.Node("leaf0"), fab.Node("leaf1")
		for i, p := range []*sim.Port{leaf0.Port(1), leaf0.Port(2), leaf1.Port(1), leaf1.Port(2)} {
			p.SetCounter(perf.LinkDowned, uint64(10+i))
			p.SetCounter(perf.XmitWait, 1e9)
		}
		leaf0.Port(1).SetCounter(perf.XmitDiscards, 20)
		leaf0.Port(2).SetCounter(perf.VL15Dropped, 6)
		fab.Node("host1").Port(1).SetCounter(perf.SymbolErrors, 1<<20)
		fab.Node("host2").Port(1).SetCounter(perf.RcvErrors, math.MaxUint64-39)
		time.AfterFunc(5*time.Second, func() {
			leaf1.Port(5).AddCounter(perf.RcvErrors, 3)
			leaf1.Port(5).Peer().AddCounter(perf.RcvErrors, 1)
			leaf0.Port(6).AddCounter(perf.SymbolErrors, 400)
			leaf0.Port(6).Cut()
			leaf0.Port(6).Restore()
			leaf0.Port(1).AddCounter(perf.XmitWait, 5)
			leaf1.Port(2).AddCounter(perf.XmitWait, 800)
			leaf1.Port(2).AddCounter(perf.RcvSwitchRelayErrors, 1)
		})
		opts := &health.CheckOptions{Interval: 10 * time.Second, Thresholds: health.Thresholds{
			Limits: map[perf.Counter]uint64{perf.VL15Dropped: 5, perf.XmitDiscards: 20}, Ignore: perf.SetOf(perf.RcvSwitchRelayErrors),
		}}
		e := health.Gather(t.Context(), smp.New(pp), scan(t, pp), opts)
		report := e.Judge(opts)
		want := []string{
			"link-flapping: leaf0 port 6, peer spine1 port 1: SymbolErrorCounter rose by 400 and LinkDownedCounter rose by 1 in 10s [with the peer]",
			"counter-rising: leaf1 port 5, peer spine0 port 4: PortRcvErrors rose by 3 in 10s [with the peer]",
			"counter-over-threshold: leaf0 port 2, peer host1 port 1: VL15Dropped is 6, above 5",
			"counter-saturated: host1 port 1, peer leaf0 port 2: SymbolErrorCounter is saturated at 65535",
			"counter-invalid: host2 port 1, peer leaf1 port 1: PortRcvErrors is below zero, which hides any errors until it is reset",
			"old-counts: LinkDownedCounter is above zero on 4 ports: 13 at leaf1 port 2, 12 at leaf1 port 1, 11 at leaf0 port 2 and 1 more",
			"congestion: PortXmitWait rose on 2 ports in 10s: 800 at leaf1 port 2, 5 at leaf0 port 1",
		}
		if diff := cmp.Diff(want, describe(report.Findings)); diff != "" || report.Err() != nil {
			t.Errorf("error %v, -want +got:\n%s", report.Err(), diff)
		}

		opts.Silence = []health.Kind{health.OldCounts, health.LinkFlapping}
		report = e.Judge(opts)
		kinds, counters := countKinds(report.Findings), outcomeOf(report, health.TopicCounters)
		if kinds[health.OldCounts]+kinds[health.LinkFlapping] > 0 || counters.Silenced != 3 || counters.Faults != 4 {
			t.Errorf("silenced: %v, %+v", kinds, counters)
		}
	})
}

func TestWhatTwoReadingsOfCountersTell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		fab.Node("host1").SetPerfCapabilities(0)
		fab.Node("host1").Port(1).SetCounter(perf.LinkDowned, 1<<20)
		before := judge(t, pp, health.CheckOptions{})
		if o := outcomeOf(before, health.TopicCounters); len(o.Unchecked) != 1 || o.Unchecked[0].What != "rise of LinkDownedCounter" {
			t.Errorf("a saturated counter: %+v", o)
		}
		time.Sleep(time.Minute)
		fab.Node("host2").Port(1).AddCounter(perf.LinkErrorRecoveries, 1)
		after := judge(t, pp, health.CheckOptions{Since: before.Evidence.Counters})
		if got := tally(after.Faults()); got != "link-flapping+0" {
			t.Errorf("a link that has trained again: %s", got)
		}
		backwards := before.Evidence.Judge(&health.CheckOptions{Since: after.Evidence.Counters})
		if len(backwards.Faults()) > 0 || backwards.Err() == nil {
			t.Errorf("beside a later reading: %q, error %v", describe(backwards.Faults()), backwards.Err())
		}
	})
}

func outcomeOf(r *health.Report, topic health.Topic) health.Outcome {
	for _, o := range r.Outcomes {
		if o.Topic == topic {
			return o
		}
	}
	return health.Outcome{}
}

func TestCountersAreComparedWithASavedReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.XDR())
		fab.Node("host1").Port(2).SetCounter(perf.SymbolErrors, 50)
		fab.Node("host2").Port(2).SetCounter(perf.SymbolErrors, 50)
		data, err := json.Marshal(judge(t, pp, health.CheckOptions{}))
		if err != nil {
			t.Fatal(err)
		}
		since, err := health.ReadCounters(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(24 * time.Hour)
		fab.Node("host1").Port(3).AddCounter(perf.SymbolErrors, 4)
		fab.Node("host2").Port(2).SetCounter(perf.SymbolErrors, 2) // it was reset, and has counted again
		want := []string{
			"counter-rising: host1: SymbolErrorCounter rose by 4 in 24h0m0s",
			"counter-rising: host2: SymbolErrorCounter rose by 2 in 24h0m0s",
		}
		if diff := cmp.Diff(want, describe(judge(t, pp, health.CheckOptions{Since: since}).Findings)); diff != "" {
			t.Error(diff)
		}

		other := judge(t, pp, health.CheckOptions{Since: health.Counters{{Node: 1}: {}}})
		if o := outcomeOf(other, health.TopicCounters); o.Status != health.Incomplete || !errors.Is(other.Err(), mad.ErrPartial) {
			t.Errorf("beside another fabric: %+v", o)
		}
	})
}

func TestReportOfVersion1StillOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/report-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	counters, err := health.ReadCounters(bytes.NewReader(data))
	host := counters[health.PortID{Node: 0x0002c90300100002, Number: 1}]
	if err != nil || len(counters) != 2 || host.Get(perf.SymbolErrors).Count != 7 || host.Time.Year() != 2026 {
		t.Errorf("%v, error %v", counters, err)
	}
	for input, want := range map[string]string{
		strings.Replace(string(data), `"Version": 1`, `"Version": 2`, 1): "version 2",
		string(data[:len(data)/2]):                                       "not the JSON of one health report",
		string(data) + string(data):                                      "not the JSON of one health report",
		`{"Nodes": 20, "Findings": []}`:                                  "holds no counters",
	} {
		if _, err := health.ReadCounters(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: error %v, want %q", input, err, want)
		}
	}
}

func FuzzReadCounters(f *testing.F) {
	data, err := os.ReadFile("testdata/report-v1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if counters, err := health.ReadCounters(bytes.NewReader(data)); (err == nil) != (len(counters) > 0) {
			t.Errorf("%d ports, error %v", len(counters), err)
		}
	})
}

func statuses(r *health.Report) map[health.Status]string {
	topics := map[health.Status]string{}
	for _, o := range r.Outcomes {
		topics[o.Status] = strings.TrimSpace(fmt.Sprint(topics[o.Status], " ", o.Topic))
		if o.Status == health.NotChecked && len(o.Holes)+len(o.Unchecked) == 0 {
			topics[o.Status] += " (with no reason)"
		}
	}
	return topics
}

func TestATopicPassesOnlyOnEvidence(t *testing.T) {
	const graph = "links planes cabling addresses"
	fab, pp := sim.Open(t, sim.XDR())
	var text bytes.Buffer
	if err := topofile.WriteText(&text, fab.Topology(), nil); err != nil {
		t.Fatal(err)
	}
	saved, err := topofile.ReadEvidence(&text)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(name string, r *health.Report, want map[health.Status]string) {
		t.Helper()
		if diff := cmp.Diff(want, statuses(r)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	expect("live", judge(t, pp, health.CheckOptions{}), map[health.Status]string{
		health.Passed: graph + " managers settings firmware counters physical sensors routes", health.NotChecked: "plan",
	})
	expect("text", saved.Judge(nil), map[health.Status]string{
		health.Passed: graph, health.NotChecked: "plan managers settings firmware counters physical sensors routes",
	})

	// Silence in the vendor's class, as behind a key, is no hole.
	fab.Inject(sim.Rule{Class: mlx.Class, Drop: true})
	fab.Inject(sim.Rule{Attr: new(mlx.SMPCapabilities).Spec().ID, Drop: true})
	fab.Inject(sim.Rule{Node: fab.Origin(), Attr: new(mlx.SMPCapabilities).Spec().ID, Drop: true})
	fab.Inject(sim.Rule{Node: fab.Node("host1"), Class: mad.ClassPerf, Attr: new(perf.PortCountersExtended).Spec().ID, Drop: true})
	expect("no registers", judge(t, pp, health.CheckOptions{SkipRoutes: true}), map[health.Status]string{
		health.Passed: graph + " managers settings", health.Incomplete: "counters", health.NotChecked: "plan firmware physical sensors routes",
	})
	fab.Node("host3").Hang()
	expect("a hung host", judge(t, pp, health.CheckOptions{SkipPhysical: true}), map[health.Status]string{
		health.Found: "links", health.Incomplete: "planes cabling addresses managers settings counters routes",
		health.NotChecked: "plan firmware physical sensors",
	})
}

func TestFindingsNameLIDPlaneAndCage(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.Node("leaf1/U2").Port(5).SetState(umad.StateInit)
	found := judge(t, pp, health.CheckOptions{SkipCounters: true}).Findings
	want := "port-not-active: leaf1/U2 port 5 (LID 10, cage 3/1), plane 2, peer spine0/U2 port 144 (LID 14, cage 72/2): is in state Init"
	if len(found) != 1 || found[0].Describe(short) != want {
		t.Errorf("%v", found)
	}
}

func TestManagers(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	fab.AddSM(fab.Node("host2"), mad.SMStandby, 3)
	managers, err := health.Managers(t.Context(), smp.New(pp), scan(t, pp))
	var got []string
	for _, m := range managers {
		got = append(got, fmt.Sprint(short(m.Port.Node), " ", m.LID, " ", m.State == mad.SMMaster))
	}
	if diff := cmp.Diff([]string{"host0 1 true", "host2 3 false"}, got); diff != "" || err != nil || managers[1].Priority != 3 {
		t.Errorf("%+v, error %v\n%s", managers, err, diff)
	}
}

// Findings point into the caller's fabric unless a switch contradicts it.
func TestGatherKeepsTheFabricThatIsRight(t *testing.T) {
	_, pp := sim.Open(t, sim.XDR())
	f := scan(t, pp)
	if e := health.Gather(t.Context(), smp.New(pp), f, &health.CheckOptions{SkipCounters: true}); e.Fabric != f {
		t.Error("the evidence has a copy")
	}
	wrong := map[discover.PortID]uint8{}
	for p := range f.Node(f.Origin.Peer.Node.GUID).Ports() {
		if p.Plane() != 0 && p.Peer != nil {
			wrong[p.ID()] = 3
		}
	}
	f = f.WithPlanes(wrong)
	found, err := check(t.Context(), smp.New(pp), f, nil)
	if len(health.Inspect(f)) == 0 || len(found) > 0 || err != nil {
		t.Errorf("%q, error %v", describe(found), err)
	}
}
