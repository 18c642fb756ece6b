package mlx_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func linkOf(t *testing.T, pp *mad.PortPair, p *sim.Port) mlx.Link {
	t.Helper()
	c := mlx.New(pp)
	link, err := c.Link(t.Context(), agentOf(t, c, mad.ToLID(p.Node().LID())), p.Number())
	if err != nil {
		t.Fatal(err)
	}
	return link
}

func TestLinkInStatedUnits(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	p := fab.Node("leaf1").Port(2) // the second port of its cage, with lanes 4 to 7
	p.SetCounter(perf.LinkDowned, 3)
	sim.EditRegister(p, func(r *reg.PDDRDiagnosis) {
		r.Code, r.Message = 15, [200]byte(append([]byte("Bad \x1b[2Jsignal \x00old text"), make([]byte, 200)...))
	})
	sim.EditRegister(p, func(r *reg.PPCNTStatistics) {
		*r = reg.PPCNTStatistics{
			PPCNT: r.PPCNT, Milliseconds: 1500, ReceivedBits: 1, SymbolErrors: 2, CorrectedBits: 3, EffectiveErrors: 4,
			LaneErrors: [8]uint64{5, 6, 7, 8, 9}, RawBER: reg.BER{Coefficient: 3, Exponent: 8},
			EffectiveBER: reg.BER{Coefficient: 15, Exponent: 255}, LaneBER: [8]reg.BER{1: {Coefficient: 12, Exponent: 9}},
		}
	})
	sim.EditRegister(p, func(r *reg.PPCNTPhysical) {
		r.CleanBlocks, r.CorrectedBlocks, r.UncorrectableBlocks, r.CorrectedSymbols, r.Recoveries = 10, 11, 12, 13, 14
	})
	sim.EditRegister(p, func(r *reg.PPCNTRetransmission) {
		r.Received, r.Rejected, r.Uncorrectable, r.Sent, r.Resent, r.RetryEvents, r.Loss = 20, 21, 22, 23, 24, 25, 5e7
	})
	sim.EditRegister(p, func(r *reg.PPHCR) { r.Count, r.Bins[1] = 2, reg.Bin{Low: 1, High: 4} })
	sim.EditRegister(p, func(r *reg.PPCNTHistogram) { r.Bins = [21]uint64{30, 31, 32} })
	sim.EditRegister(p, func(r *reg.PDDRLinkDown) { r.Intent, r.LocalReason, r.RemoteReason = 2, 23, 200 })
	sim.EditRegister(p, func(r *reg.PDDRModule) {
		r.Vendor, r.Serial = [16]byte([]byte("A\x07CME           ")), [16]byte([]byte("MT 1\x00\x00          "))
		r.Firmware, r.Length, r.Temperature, r.Voltage, r.BiasScale = 0x2e0a0123, 25, -11<<8-128, 32500, 1
		r.RxPower, r.TxPower = [8]uint16{4: 1000, 2000, 0, 500}, [8]uint16{4: 1000, 1000, 1000, 10000}
		r.Bias, r.RxPowerHigh, r.TxPowerHigh, r.TxPowerLow = [8]uint16{4: 2000, 2000, 2000, 2125}, 10000, 0, 0
	})
	want := mlx.Link{
		Port:  mlx.Port{Number: 2, Label: "1/2", Local: 3},
		State: umad.PhysLinkUp, Rate: speed.Rate{Width: speed.X4, Speed: speed.NDR}, FEC: "RS(544,514) with retransmission",
		Diagnosis: &mlx.Reason{Code: 15, Text: `Bad \x1b[2Jsignal`},
		RawBER:    mlx.BER{Rate: 3e-8, Known: true}, EffectiveBER: mlx.BER{Known: true},
		LaneBER:         []mlx.BER{{}, {Rate: 12e-9, Known: true}, {}, {}},
		Errors:          &mlx.BitErrors{Elapsed: 1500 * time.Millisecond, Bits: 1, Symbol: 2, Corrected: 3, Effective: 4, Lanes: []uint64{5, 6, 7, 8}},
		Events:          &mlx.Events{Elapsed: time.Hour, CleanBlocks: 10, CorrectedBlocks: 11, UncorrectableBlocks: 12, CorrectedSymbols: 13, Downs: 3, Recoveries: 14},
		Histogram:       []mlx.Bin{{Count: 30}, {Low: 1, High: 4, Count: 31}},
		Retransmissions: &mlx.Retransmissions{Received: 20, Rejected: 21, Uncorrectable: 22, Sent: 23, Resent: 24, Retries: 25, Loss: 0.005},
		LastDown:        &mlx.LinkDown{Local: mlx.Reason{Code: 23, Text: "the cable was unplugged"}, Remote: mlx.Reason{Code: 200, Text: "unknown(200)"}},
		Module: &mlx.Module{
			Vendor: `A\x07CME`, Part: "SIM-OPTIC-NDR", Serial: "MT 1", Revision: "A1", Firmware: mlx.Version{Major: 46, Minor: 10, SubMinor: 291},
			Type: mlx.Transceiver, Form: "OSFP", Meters: 2.5, Nanometers: 850, Lanes: []int{4, 5, 6, 7},
			Celsius: mlx.Gauge{Values: []float64{-11.5}, Low: -10, High: 80}, Volts: mlx.Gauge{Values: []float64{3.25}, Low: 3.1, High: 3.5},
			RxDBm: mlx.Gauge{Values: []float64{0, 3.01, -40, -3.01}, Low: -10, High: 10}, TxDBm: mlx.Gauge{Values: []float64{0, 0, 0, 10}},
			BiasMilliamps: mlx.Gauge{Values: []float64{8, 8, 8, 8.5}, Low: 4, High: 24},
		},
	}
	got := linkOf(t, pp, p)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(want, "Time")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	alarms := "[temperature is too low: -11.5 °C, with a limit of -10 receive power of lane 2 is too low: -40 dBm, with a limit of -10]"
	if got := fmt.Sprint(got.Module.Alarms()); got != alarms {
		t.Errorf("alarms: %s", got)
	}
	text, err := json.Marshal(got)
	if err != nil || !strings.Contains(string(text), `"RawBER":3e-08,"EffectiveBER":0,"SymbolBER":null`) {
		t.Errorf("%s, %v", text, err)
	}
	if got := fmt.Sprint(got.RawBER, got.BER(), got.SymbolBER); got != "3e-08 no errors not known" {
		t.Errorf("rates print as %q", got)
	}
}

func TestOldFirmwareGivesWholeDBm(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	p, dBm := fab.Node("host1").Port(1), func(v int16) uint16 { return uint16(v) }
	sim.EditRegister(p, func(r *reg.PDDRModule) {
		r.RxPower, r.RxPowerLow, r.RxPowerHigh = [8]uint16{dBm(-3), 1, 0, dBm(-40)}, dBm(-13), 5
		r.TxPower, r.TxPowerLow, r.TxPowerHigh, r.Monitors = [8]uint16{1, 1, 1, 1}, dBm(-9), 5, 0
	})
	want := mlx.Gauge{Values: []float64{-3, 1, 0, -40}, Low: -13, High: 5}
	if diff := cmp.Diff(want, linkOf(t, pp, p).Module.RxDBm); diff != "" {
		t.Error(diff)
	}
}

func TestEachPlaneOfARemoteHost(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	host := fab.Node("host3")
	host.Port(2).SetCounter(perf.RcvErrors, 7)
	sim.EditRegister(host.Port(2), func(r *reg.PPCNTStatistics) { r.SymbolBER = reg.BER{Coefficient: 2, Exponent: 9} })
	host.Port(3).Cut()
	fab.Reroute()
	var got []string
	for plane := range uint8(4) {
		l := linkOf(t, pp, host.Port(plane+1))
		got = append(got, fmt.Sprint(l.Plane, l.State, l.BER(), l.Counters[perf.RcvErrors], l.Module.Lanes, l.HasFault()))
	}
	want := []string{"1 LinkUp no errors 0 [0] false", "2 LinkUp 2e-09 7 [1] false", "3 Polling not known 0 [2] true", "4 LinkUp no errors 0 [3] false"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWholePortOfAPlanarizedHost(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	c := mlx.New(pp)
	l, err := c.Link(t.Context(), agentOf(t, c, mad.ToLID(fab.Node("host3").LID())), 0)
	if err != nil || l.Rate.String() != "4xXDR" || len(l.LaneBER) != 4 || len(l.Module.RxDBm.Values) != 4 {
		t.Errorf("%+v, %v", l, err)
	}
	if _, err := c.Link(t.Context(), agentOf(t, c, mad.ToLID(fab.Node("leaf1").LID())), 0); !errors.Is(err, mad.StatusInvalidValue) {
		t.Errorf("port 0 of a switch: %v", err)
	}
}

func TestPortsGoByTheirIBNumber(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	c, spine := mlx.New(pp), fab.Node("spine1/U3")
	a := agentOf(t, c, mad.ToLID(spine.LID()))
	want := []mlx.Port{{Number: 1, Label: "1/1", Plane: 3, Local: 2}, {Number: 144, Label: "72/2", Plane: 3, Local: 145}, {Number: 146, Management: true, Local: 1}}
	got, err := c.Ports(t.Context(), a, 146, 1, 144, 200, 1, 0)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if _, err := c.Link(t.Context(), a, 200); !errors.Is(err, mad.StatusInvalidValue) {
		t.Errorf("no such port: %v", err)
	}

	// A switch that cannot translate is asked by IB number.
	spine.SetFirmware(sim.Firmware{Lacks: []reg.ID{new(reg.PLIB).Spec().ID}})
	spine.Port(1).SetCounter(perf.LinkDowned, 5)
	if l := linkOf(t, pp, spine.Port(1)); l.Events.Downs != 5 || l.Local != 0 {
		t.Errorf("got %+v", l)
	}
}

func TestOneLinkTakesFewGets(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	for _, p := range []*sim.Port{fab.Node("host3").Port(2), fab.Node("leaf1").Port(2), fab.Node("spine1").Port(144)} {
		c := mlx.New(pp)
		a := agentOf(t, c, mad.ToLID(p.Node().LID()))
		fab.ResetCounts()
		l, err := c.Link(t.Context(), a, p.Number())
		const link, search = 9, 4
		if counts := fab.Counts(); err != nil || l.Module == nil || counts.MADs > link+search || counts.Sets > 0 {
			t.Errorf("%v: %v, after %+v", p, err, counts)
		}
	}
}

func TestWhatADeviceLacksIsNamed(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	host, c := fab.Node("host1"), mlx.New(pp)
	counters, pages := new(reg.PPCNTPhysical).Spec().ID, new(reg.PDDRModule).Spec().ID
	host.SetFirmware(sim.Firmware{Lacks: []reg.ID{counters}})
	l := linkOf(t, pp, host.Port(1))
	if diff := cmp.Diff([]string{"error rates", "retransmissions", "FEC counters", "FEC histogram"}, l.Lacks); diff != "" || l.RawBER.Known || l.Module == nil {
		t.Errorf("%+v:\n%s", l, diff)
	}
	host.SetFirmware(sim.Firmware{Lacks: []reg.ID{counters, pages}})
	if _, err := c.Link(t.Context(), agentOf(t, c, mad.ToLID(host.LID())), 1); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("with no register: %v", err)
	}
	_, err := c.Link(t.Context(), agentOf(t, c, mad.ToPath(mad.NewPath(1))), 1)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "takes a LID") {
		t.Errorf("by direct route: %v", err)
	}
}

func TestNodeWithAndWithoutASubnetManager(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf, c := fab.Node("leaf0"), mlx.New(pp)
	sim.EditRegister(leaf, func(r *reg.MGIR) { r.Version, r.Uptime = [3]uint32{31, 2014, 2084}, 90 })
	sim.EditRegister(leaf, func(r *reg.MSGI) { r.Serial = [24]byte([]byte("MT42\n\x1b                  ")) })
	sim.EditRegister(leaf, func(r *reg.MTMP) { r.Temperature, r.Peak = 565-600*int16(1-r.Sensor), 570 })
	sim.EditRegister(leaf, func(r *reg.MFCR) { r.Fans = 1<<2 | 1<<5 })
	sim.EditRegister(leaf, func(r *reg.FORE) { r.TooSlow = 1 << 5 })
	want := mlx.Node{
		DeviceID: 0xd2f2, Firmware: mlx.Version{Major: 31, Minor: 2014, SubMinor: 2084}, PSID: mlx.PSID([]byte("SIM_0000000001\x00\x00")),
		Uptime: 90 * time.Second, Product: "Simulated switch", Part: "SIM-SWITCH", Serial: `MT42\x0a\x1b`, Revision: "A1",
		Sensors: []mlx.Sensor{{Name: "asic", Celsius: -4.375, Peak: 71.25, High: 105}, {Number: 1, Name: "ambient", Celsius: 70.625, Peak: 71.25, High: 70}},
		Fans:    []mlx.Fan{{Number: 2, RPM: 9100, Low: 4000, High: 25000}, {Number: 5, RPM: 9250, Low: 4000, High: 25000, TooSlow: true}},
	}
	check := func(to mad.Addr) {
		t.Helper()
		got, err := c.Node(t.Context(), agentOf(t, c, to))
		if diff := cmp.Diff(want, got); diff != "" || err != nil || len(got.Alarms()) != 2 {
			t.Errorf("%v: %v, %v (-want +got):\n%s", to, got.Alarms(), err, diff)
		}
	}
	check(mad.ToLID(leaf.LID()))
	fab.StopSM()
	leaf.Port(0).SetLID(0)
	want.Product, want.Part, want.Serial, want.Revision, want.Lacks = "", "", "", "", []string{"serial and part numbers"}
	check(mad.ToPath(mad.NewPath(1)))
}

func TestRouting(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	leaf := fab.Node("leaf1")
	for _, want := range []mlx.Routing{{}, {Adaptive: true}, {PrivateTables: true}} {
		leaf.SetFirmware(sim.Firmware{AdaptiveRouting: want.Adaptive, PrivateLFTs: want.PrivateTables})
		if got, err := mlx.New(pp).Routing(t.Context(), mad.ToLID(leaf.LID())); got != want || err != nil || fab.Counts().Sets > 0 {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	}
}

// Whatever the registers hold, a reading comes back from JSON and is safe to print.
func FuzzRegisters(f *testing.F) {
	f.Add([]byte{}, uint8(0))
	f.Add([]byte{0xff}, uint8(3))
	f.Add([]byte("\x03\x1b\x00\x21\x80"), uint8(8))
	f.Fuzz(func(t *testing.T, noise []byte, skip uint8) {
		fab, pp := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2})
		c := mlx.New(pp)
		a := agentOf(t, c, mad.ToLID(fab.Node("leaf0").LID()))
		at := 0
		fab.Inject(sim.Rule{Attr: regmad.AttrBlock, Skip: int(skip % 16), Edit: func(m mad.Message) {
			for i := 36; i < len(m) && len(noise) > 0; i++ {
				m[i], at = noise[at%len(noise)], at+1
			}
		}})
		link, _ := c.Link(t.Context(), a, 1)
		node, _ := c.Node(t.Context(), a)
		want, got := struct {
			L mlx.Link
			N mlx.Node
		}{link, node}, new(struct {
			L mlx.Link
			N mlx.Node
		})
		text, err := json.Marshal(want)
		if err == nil {
			err = json.Unmarshal(text, got)
		}
		samePSID := cmp.Comparer(func(a, b mlx.PSID) bool { return a.String() == b.String() })
		if diff := cmp.Diff(want, *got, cmpopts.EquateEmpty(), samePSID); diff != "" || err != nil || strings.Contains(string(text), `\u001`) {
			t.Errorf("%v in %s:\n%s", err, text, diff)
		}
		_ = fmt.Sprint(link.Module.Alarms(), node.Alarms())
	})
}

func FuzzBER(f *testing.F) {
	for _, seed := range []string{"null", "0", "3e-8", "-1", `"x"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var b, back mlx.BER
		if json.Unmarshal([]byte(text), &b) != nil {
			return
		}
		again, err := json.Marshal(b)
		if err != nil || json.Unmarshal(again, &back) != nil || back != b || b.Rate < 0 {
			t.Errorf("%q gives %+v, then %s and %+v", text, b, again, back)
		}
	})
}
