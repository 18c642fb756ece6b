package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
)

// Times within which a trap, a poll and a slow poll have their effect by default.
const (
	aTrap     = 5 * time.Second
	aPoll     = 70 * time.Second
	aSlowPoll = 11 * time.Minute
)

func TestPlanesAndLinks(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		host, leaf := r.Node("host3"), r.Node("leaf1/U2")
		r.start()
		r.expect(0, samples{
			"up": 1, "poll_complete": 1, "traps_subscribed": 1, "findings plane-slow warning": 0,
			of("aggregate_rate_bytes_per_second", host):                    100e9,
			of("plane_up", host, "2"):                                      1,
			of("port_state", leaf, "2"):                                    4,
			of("port_physical_state", leaf, "2"):                           5,
			of("port_rate_bytes_per_second", leaf, "2"):                    25e9,
			of("link_info", leaf, host.GUID().String(), "2", "2", "1xXDR"): 1,
		})

		host.Port(2).Cut()
		host.Port(3).Degrade(speed.Rate{Speed: speed.NDR})
		r.expect(aTrap, samples{
			of("aggregate_rate_bytes_per_second", host):             62.5e9,
			of("plane_up", host, "2"):                               0,
			of("port_state", leaf, "2"):                             1,
			of("port_physical_state", leaf, "2"):                    2,
			of("port_rate_bytes_per_second", leaf, "2"):             absent,
			of("findings", host, "plane-slow", "3", "3", "warning"): 1,
			"findings plane-slow warning":                           absent,
		})
	})
}

func TestTextStaysText(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		odd := r.Node("host1")
		odd.SetDescription("a\"} 7\n\\n\xff é")
		names := writeFile(t, fmt.Sprintf("%v \"gpu\\é\"\n", r.Node("host2").GUID()))
		r.start("--node-name-map", names)
		r.expect(0, samples{
			of(`node_info a"} 7\x0a\n\xff é`, odd, "CA"): 1,
			of(`node_info gpu\é`, r.Node("host2"), "CA"): 1,
		})
	})
}

func TestOnlyKindsThatWereLookedForAreZero(t *testing.T) {
	for args, want := range map[string]float64{"--json": 0, "--skip-physical": absent} {
		simulate(t, planarized, func(r *rig) {
			r.start(args)
			r.expect(0, samples{
				"findings peer-silent error": 0, "findings no-master-sm error": 0,
				"findings module-alarm warning": want, "findings too-hot error": want,
				"findings routing-loop error": absent, "findings counter-rising error": absent,
			})
		})
	}
}

func TestPlaneOutOfSightIsNotDown(t *testing.T) {
	simulate(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2, Planes: 4}, func(r *rig) {
		local, far := r.Node("host0"), r.Node("host1")
		local.Port(4).Cut()
		r.start()
		r.expect(0, samples{
			"poll_complete": 0, "poll_holes scan": 1, "slow_poll_complete": 0,
			of("plane_up", local, "4"):                 0,
			of("plane_up", far, "3"):                   1,
			of("plane_up", far, "4"):                   absent,
			of("plane_unseen", far, "4"):               1,
			of("aggregate_rate_bytes_per_second", far): absent,
		})
	})
}

func TestHungSwitchIsNotPlanesDown(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		host, hung := r.Node("host3"), r.Node("leaf1/U2")
		heat, light := "chassis_temperature_celsius "+hung.GUID().String()+" asic 0", of("module_receive_power_dbm", hung, "1")
		sim.EditRegister(hung, func(m *reg.MTMP) { m.Temperature = 60 * 8 })
		r.start()
		r.expect(0, samples{"poll_holes scan": 0, "poll_holes counters": 0, of("plane_unseen", host, "2"): absent, heat: 60})
		hung.Hang()
		r.expect(aPoll, samples{
			"up": 1, "poll_complete": 0, "poll_holes scan": 3, heat: absent, light: absent,
			of("plane_up", host, "2"):                                             absent,
			of("plane_unseen", host, "2"):                                         1,
			of("aggregate_rate_bytes_per_second", host):                           absent,
			of("findings", r.Node("spine0/U2"), "peer-silent", "2", "2", "error"): 1,
			of("port_stale", hung, "1"):                                           1,
			of("port_stale", r.Node("leaf0/U1"), "1"):                             absent,
		})
	})
}

func TestHungHostIsStaleAndThenSilent(t *testing.T) {
	simulate(t, sim.NDR(), func(r *rig) {
		host := r.Node("host3")
		r.start()
		host.Hang()
		r.expect(aPoll, samples{"poll_complete": 0, of("port_stale", host, "1"): 1})
		r.expect(aSlowPoll, samples{of("findings", r.Node("leaf1"), "peer-silent", "2", "error"): 1, of("port_state", host, "1"): absent})
	})
}

func TestBlindShowsNothingAsCurrent(t *testing.T) {
	for name, blind := range map[string]func(*rig){
		"link down":   func(r *rig) { r.Origin().Port(1).Cut() },
		"hung leaf":   func(r *rig) { r.Node("leaf0").Hang() },
		"device gone": func(r *rig) { r.Origin().RemoveDevice() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, sim.NDR(), func(r *rig) {
				leaf := r.Node("leaf1")
				r.start()
				r.expect(0, samples{"up": 1, "slow_poll_complete": 1, of("port_stale", leaf, "1"): absent})
				blind(r)
				r.expect(aPoll, samples{"up": 0, "poll_complete": 0, "slow_poll_complete": 0, "poll_holes scan": 1, of("port_stale", leaf, "1"): 1})
				totals := regexp.MustCompile(`^port_(\w+_total|stale|read_timestamp_seconds) `)
				for series, value := range r.scrape() {
					if strings.Contains(series, leaf.GUID().String()) && !totals.MatchString(series) ||
						strings.HasPrefix(series, "sm_") || strings.HasPrefix(series, "findings") && value == 0 {
						t.Errorf("%s is still %v", series, value)
					}
				}
			})
		})
	}
}

func TestCountersSurvive(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		leaf := r.Node("leaf1")
		errs, state := of("port_symbol_errors_total", leaf, "1"), of("port_state", leaf, "1")
		leaf.Port(1).SetCounter(perf.SymbolErrors, 70)
		r.start("--no-traps")
		r.expect(0, samples{errs: 70, "poll_complete": 1, "traps_subscribed": 0})

		leaf.Port(1).SetCounter(perf.SymbolErrors, 7) // someone else's reset
		r.expect(aPoll, samples{errs: 77})

		heal := r.Inject(sim.Rule{Node: leaf, Class: mad.ClassPerf, Drop: true})
		leaf.Port(1).AddCounter(perf.SymbolErrors, 3)
		r.expect(aPoll, samples{errs: 77, state: 4, "up": 1, "poll_complete": 0, of("port_stale", leaf, "1"): 1})
		heal()

		r.Origin().RemoveDevice()
		r.expect(3*aPoll, samples{errs: 77, state: absent, "up": 0})
		r.Origin().RestoreDevice()
		r.expect(aPoll, samples{errs: 80, state: 4, "up": 1, "poll_complete": 1, "slow_poll_complete": 1})

		if n := r.Counts().Sets; n > 0 {
			t.Errorf("sent %d Sets", n)
		}
	})
}

func TestPortWithoutALinkHasNoCounters(t *testing.T) {
	simulate(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2, LeafPorts: 3}, func(r *rig) {
		leaf := r.Node("leaf0")
		downed := func(port string) string { return of("port_link_downed_total", leaf, port) }
		const portSelect = 64 + 1
		r.Inject(sim.Rule{Node: leaf, Class: mad.ClassPerf, Drop: true, Match: func(m mad.Message) bool { return m[portSelect] == 3 }})
		r.start("--interval", "1h", "--no-traps", "--skip-physical")
		r.expect(0, samples{"poll_complete": 1}) // so the empty port was not asked
		r.expect(0, samples{downed("2"): 0, downed("3"): absent, of("port_state", leaf, "3"): 1, of("port_read_timestamp_seconds", leaf, "3"): absent})
		leaf.Port(2).Cut()
		r.expect(23*time.Hour, samples{downed("2"): 1, of("port_stale", leaf, "2"): absent})
		r.expect(3*time.Hour, samples{downed("1"): 0, downed("2"): absent, of("port_state", leaf, "2"): 1})
		leaf.Port(2).Restore()
		r.expect(time.Hour, samples{downed("2"): 1})
	})
}

func TestOldHardware(t *testing.T) {
	simulate(t, sim.NDR(), func(r *rig) {
		leaf := r.Node("leaf1")
		leaf.SetPerfCapabilities(0)
		leaf.SetFirmware(sim.Firmware{NoTLV: true, NoBlocks: true})
		leaf.Port(1).SetCounter(perf.LinkDowned, 1000)
		r.start()
		r.expect(0, samples{
			"slow_poll_complete": 1, "slow_poll_unsupported links": 1,
			of("port_bit_error_ratio", leaf, "1"):                absent,
			of("port_link_downed_total", leaf, "1"):              255,
			of("port_saturated", leaf, "LinkDownedCounter", "1"): 1,
			of("port_transmit_unicast_packets_total", leaf, "1"): absent,
		})
	})
	for c := range perf.AllCounters.All() {
		if counterNames[c] == "" {
			t.Errorf("%v has no metric", c)
		}
	}
}

func TestWithoutTheSMIDevice(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		r.Origin().RemoveSMI()
		leaf := r.Node("leaf1")
		r.start()
		r.expect(0, samples{
			"up": 1, "poll_complete": 1, of("sm_state", r.Origin(), "1"): 3,
			of("port_state", leaf, "1"): 4, of("port_receive_errors_total", leaf, "1"): 0,
		})
	})
}

func TestSubnetManagers(t *testing.T) {
	simulate(t, sim.NDR(), func(r *rig) {
		first, second := r.Origin(), r.Node("host2")
		r.AddSM(second, mad.SMStandby, 7)
		r.start()
		r.expect(0, samples{of("sm_state", first, "1"): 3, of("sm_state", second, "3"): 2, of("sm_priority", second, "3"): 7})
		r.AddSM(second, mad.SMMaster, 7) // which changes nothing in the topology
		r.expect(aPoll, samples{of("sm_state", second, "3"): 3, of("findings", first, "several-master-sms", "1", "error"): 1})
		r.StopSM()
		r.expect(aPoll, samples{of("sm_state", first, "1"): absent, "findings no-master-sm error": 1, "up": 1})
		r.MoveSM(second)
		r.expect(aPoll, samples{of("sm_state", second, "3"): 3, "findings no-master-sm error": 0, "traps_subscribed": 1})
	})
}

func TestPhysicalLayerHasItsOwnInterval(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		host, spine := r.Node("host3"), r.Node("spine0")
		ber, light := of("port_bit_error_ratio", spine, "1"), of("module_receive_power_dbm", host, "4")
		r.start()
		sim.EditRegister(spine.Port(1), func(s *reg.PPCNTStatistics) { s.SymbolBER = reg.BER{Coefficient: 3, Exponent: 9} })
		sim.EditRegister(host.Port(4), func(m *reg.PDDRModule) { m.RxPower[3], m.Temperature = 10, 50*256 })
		sim.EditRegister(spine, func(f *reg.MFSM) { f.RPM = 8000 })
		sim.EditRegister(host, func(g *reg.MGIR) { g.Version[1] = 7 })
		host.Port(2).SetCounter(perf.XmitBytes, 4000)

		vendorMADs := r.scrape()["mads_sent_total Vendor"]
		r.expect(8*time.Minute, samples{ber: 0, "mads_sent_total Vendor": vendorMADs})
		r.expect(3*time.Minute, samples{
			"slow_poll_complete": 1, ber: 3e-9, light: -20,
			of("module_temperature_celsius", host, "4"):               50,
			of("chassis_fan_rpm 1", spine):                            8000,
			of("node_firmware_info", host, "SIM_0000000001", "1.7.0"): 1,
			of("plane_transmit_bytes_total", host, "2"):               4000,
			of("plane_transmit_bytes_total", host, "3"):               0,
		})

		host.Port(4).Cut()
		r.expect(aTrap, samples{ber: 3e-9, light: absent, of("port_raw_bit_error_ratio", host, "4"): absent})

		r.Inject(sim.Rule{Node: spine, Class: mlx.Class, Drop: true})
		r.expect(aSlowPoll, samples{"slow_poll_complete": 0, "slow_poll_holes links": 4, ber: absent})
	})
}

func TestValuesBeyondTheirLimitsAreFindings(t *testing.T) {
	simulate(t, sim.NDR(), func(r *rig) {
		host, spine := r.Node("host3"), r.Node("spine0")
		sim.EditRegister(host.Port(1), func(m *reg.PDDRModule) { m.RxPower[3] = 10 })
		sim.EditRegister(host, func(m *reg.MTMP) { m.Temperature = 120 * 8 })
		sim.EditRegister(spine, func(f *reg.MFSM) { f.RPM = 0 })
		r.start()
		alarm := of("findings", host, "module-alarm", "1", "warning")
		r.expect(0, samples{alarm: 1, of("findings", host, "too-hot", "error"): 1, of("findings", spine, "fan-fault", "warning"): 1})
		host.Kill()
		r.expect(aTrap, samples{alarm: absent, "findings too-hot error": 0})
	})
}

func TestSlowPollHoldsUpNoCounters(t *testing.T) {
	simulate(t, sim.NDR(), func(r *rig) {
		leaf := r.Node("leaf1")
		r.Inject(sim.Rule{Node: r.Node("spine0"), Class: mlx.Class, Delay: 20 * time.Second})
		r.start("--timeout", "60000", "--interval", "10s")
		leaf.Port(1).SetCounter(perf.RcvErrors, 5)
		r.expect(15*time.Second, samples{of("port_receive_errors_total", leaf, "1"): 5, "slow_poll_complete": 0, "slow_poll_holes links": absent})
	})
}

func TestMADsAreCountedAsTheFabricSeesThem(t *testing.T) {
	simulate(t, sim.NDR(), func(r *rig) {
		r.Inject(sim.Rule{Node: r.Node("host1"), Class: mad.ClassPerf, Drop: true})
		r.Inject(sim.Rule{Node: r.Node("host2"), Class: mad.ClassPerf, Delay: 20 * time.Millisecond})
		r.start()
		got, counts := r.scrape(), r.Counts()
		answered := got["mad_requests_total Perf answered"]
		r.expect(0, samples{
			"mads_sent_total Subn":                     float64(counts.DirectSMPs + counts.LIDRoutedSMPs),
			"mads_sent_total Perf":                     float64(counts.GMPs) - got["mads_sent_total SubnAdm"] - got["mads_sent_total Vendor"],
			"mad_requests_total Perf timeout":          1,
			"mad_round_trip_seconds_count Perf":        answered,
			"mad_round_trip_seconds_bucket Perf 0.025": answered,
			"mad_round_trip_seconds_bucket Perf 0.01":  answered - 3,
			"mad_round_trip_seconds_sum Perf":          0.06,
		})
	})
}

// The manual, the alert rules and the exporter must agree on the names.
func TestNames(t *testing.T) {
	exported := map[string]bool{}
	simulate(t, planarized, func(r *rig) {
		r.Node("leaf0").SetPerfCapabilities(0)
		r.Node("leaf0").Port(1).SetCounter(perf.LinkDowned, 1000)
		r.start()
		r.Node("leaf1/U2").Hang()
		r.wait(aPoll)
		for series := range r.scrape() {
			name, _, _ := strings.Cut(series, " ")
			exported[regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, "")] = true
		}
	})
	rules, manual := readFile(t, "alerts.yml"), readFile(t, "../../docs/exporter.md")
	for _, match := range regexp.MustCompile(`infiniband_(\w+)`).FindAllStringSubmatch(rules+manual, -1) {
		if !exported[match[1]] {
			t.Errorf("%s is not exported", match[0])
		}
	}
	for _, name := range counterNames {
		delete(exported, "port_"+name+"_total")
	}
	for name := range exported {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeFile(t testing.TB, text string) (name string) {
	t.Helper()
	name = t.TempDir() + "/file"
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}
