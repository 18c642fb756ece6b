package umad_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/umad"
)

func TestDevice(t *testing.T) {
	got, err := gb300().set(class+"mlx5_1", values{"node_desc": ` "a" # b `}).set(class+"mlx5_1", pciFunction).host().Device("mlx5_1")
	if err != nil {
		t.Fatal(err)
	}
	rate := umad.Rate{Gbps: 800, Lanes: 4, Speed: "XDR"}
	want := umad.Device{
		Name: "mlx5_1", NodeType: umad.NodeCA, NodeGUID: 2, SystemImageGUID: 0xaa, Description: ` "a" # b `,
		Firmware: "1.2.3", Model: "MT4131", Hardware: "0", BoardID: "B1",
		PCIAddress: "0009:03:00.1", NUMANode: 1, NetDevices: []string{"ib2", "ib10"},
		Ports: []umad.Port{{
			Device: "mlx5_1", Number: 1, UMAD: "umad1", NodeType: umad.NodeCA, NodeGUID: 2, GUID: 2,
			GID: umad.NewGID(0xfe80_0000_0000_0001, 2), LinkLayer: umad.LinkInfiniBand,
			State: umad.StateActive, PhysState: umad.PhysLinkUp, LID: 2471, LMC: 2, SMLID: 1, SMSL: 3,
			CapabilityMask: 0xa751ec48, Rate: rate, ReportedRate: rate,
		}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDevicesListsEveryKindAndReadsNoCounter(t *testing.T) {
	if devices, err := newTree().host().Devices(); len(devices) != 0 || err != nil {
		t.Errorf("without the class: got %v, %v", devices, err)
	}
	tree := strangers()
	if devices, err := tree.host().Devices(); len(devices) != 5 || err != nil {
		t.Errorf("got %d devices, %v; want 5", len(devices), err)
	}
	if i := slices.IndexFunc(tree.read, func(name string) bool { return strings.Contains(name, "counters") }); i >= 0 {
		t.Errorf("Devices read %s", tree.read[i])
	}
	tree.broken["class/infiniband"] = syscall.EIO
	if _, err := tree.host().Devices(); !errors.Is(err, syscall.EIO) {
		t.Errorf("with an unreadable class: got %v", err)
	}
}

func TestNoFixedLimits(t *testing.T) {
	const long = "a_device_name_that_is_longer_than_libibumad_allows"
	tree, want := newTree(), []string{}
	for port := 1; port <= 12; port++ {
		tree.port(long, port, 1, port)
		want = append(want, fmt.Sprintf("%s port %d umad%d", long, port, tree.umads-1))
	}
	for vf := range 120 {
		tree.port(fmt.Sprint("mlx5_", vf), 1, 100+vf, 100+vf, withoutSMI)
		want = append(want, fmt.Sprintf("mlx5_%d port 1 umad%d", vf, tree.umads-1))
	}
	pairs, err := tree.host().Pairs()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range pairs {
		got = append(got, p.GSI.String()+" "+p.GSI.UMAD)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNaturalOrder(t *testing.T) {
	want := []string{"a", "a01", "a1", "a1b", "a2", "a10", "a99999999999999999999999", "ab", "ibp3s0f1", "ibp3s0f10", "ibp12s0f0"}
	tree := newTree()
	for _, name := range want {
		tree.port(name, 1, 1, 1)
	}
	if got, err := tree.host().DeviceNames(); !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAbsentValues(t *testing.T) {
	tree := newTree().port("a", 1, 1, 1, values{"rate": "0 GB/sec", "lid": "0x10000", "phys_state": "9: <unknown>"}).remove(class + "a/board_id")
	tree.broken[class+"a/ports/1/sm_lid"] = syscall.EINVAL
	d, err := tree.host().Device("a")
	if partial, ok := errors.AsType[*umad.PartialError](err); !ok || len(partial.Holes) != 1 || partial.Holes[0].What != "lid of a port 1" {
		t.Fatalf("got %v, want the LID alone as a hole", err)
	}
	p := d.Ports[0]
	if len(p.Absent) != 3 || !errors.Is(p.Absent[umad.FileSMLID], syscall.EINVAL) || p.State != umad.StateActive {
		t.Errorf("got state %v with %v absent", p.State, p.Absent)
	}
	text, err := json.Marshal(d)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"BoardID":null`, `"Rate":null`, `"LID":null`, `"SMLID":null`, `"SMSL":3`, `"PhysState":"unknown(9)"`,
		`"rate":"parse class/infiniband/a/ports/1/rate: invalid rate \"0 GB/sec\"`,
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("JSON lacks %s: %s", want, text)
		}
	}
}

func TestDownPortHasNoRate(t *testing.T) {
	p, err := newTree().port("a", 1, 1, 1, down).host().Port("a", 1)
	if err != nil || p.Rate != (umad.Rate{}) || p.Absent[umad.FileRate] == nil || p.ReportedRate.Gbps != 400 {
		t.Errorf("got rate %v, reported %v, absent %v, error %v", p.Rate, p.ReportedRate, p.Absent, err)
	}
}

func TestMissingPort(t *testing.T) {
	host := gb300().host()
	for _, number := range []uint8{0, 2} {
		_, err := host.Port("mlx5_0", number)
		_, keysErr := host.PKeys(umad.Port{Device: "mlx5_0", Number: number})
		_, countersErr := host.Counters(umad.Port{Device: "mlx5_0", Number: number})
		for _, err := range []error{err, keysErr, countersErr} {
			if !errors.Is(err, umad.ErrNoPort) {
				t.Errorf("port %d: got %v", number, err)
			}
		}
	}
}

func TestTablesKeepTheirIndexes(t *testing.T) {
	slots := values{"gids/1": "fe80:0000:0000:0000:0000:0000:0000:0000"}
	for i := range 12 {
		slots[fmt.Sprint("pkeys/", i)] = fmt.Sprintf("0x80%02x", i)
	}
	tree := newTree().port("a", 1, 1, 7, slots)
	tree.broken[class+"a/ports/1/pkeys/2"] = syscall.EINVAL
	port := umad.Port{Device: "a", Number: 1}

	keys, err := tree.host().PKeys(port)
	if len(keys) != 12 || keys[2] != 0 || keys[3] != 0x8003 || keys[10] != 0x800a || !errors.Is(err, syscall.EINVAL) {
		t.Errorf("PKeys = %v, %v", keys, err)
	}
	gids, err := tree.host().GIDs(port)
	if len(gids) != 2 || gids[0].GUID() != 7 || gids[1].GUID() != 0 || err != nil {
		t.Errorf("GIDs = %v, %v", gids, err)
	}
}

func TestCounters(t *testing.T) {
	host := newTree().port("a", 1, 1, 1, values{
		"counters/link_downed": "255", "counters/symbol_error": "255", "counters/port_xmit_wait": "N/A (no PMA)",
		"counters/port_xmit_data": "4294967295", "counters_ext/port_xmit_data_64": "5000000000",
		"counters/port_rcv_data": "4611686018427387904", "counters/port_rcv_packets": "4294967295",
		"counters_ext/port_unicast_rcv_packets": "6", "hw_counters/lifespan": "12", "hw_counters/out_of_buffer": "255",
	}).host()
	port := umad.Port{Device: "a", Number: 1}
	got, err := host.Counters(port)
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := json.Marshal(got["port_xmit_wait"]); !strings.HasPrefix(string(text), `{"Count":null,"Absent":"parse `) {
		t.Errorf("an absent counter is %s", text)
	}
	maps.DeleteFunc(got, func(_ string, c umad.Counter) bool { return c.Err != nil })
	want := map[string]umad.Counter{
		"link_downed":         {Count: 255, Present: true, Saturated: true},
		"symbol_error":        {Count: 255, Present: true},
		"port_xmit_bytes":     {Count: 20_000_000_000, Present: true},
		"port_rcv_bytes":      {Count: math.MaxUint64, Present: true, Saturated: true},
		"port_rcv_packets":    {Count: math.MaxUint32, Present: true, Saturated: true},
		"unicast_rcv_packets": {Count: 6, Present: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	got, err = host.HardwareCounters(port)
	if diff := cmp.Diff(map[string]umad.Counter{"out_of_buffer": {Count: 255, Present: true}}, got); diff != "" || err != nil {
		t.Errorf("HardwareCounters: %v (-want +got):\n%s", err, diff)
	}
}

func TestParseRate(t *testing.T) {
	for text, want := range map[string]umad.Rate{
		"2.5 Gb/sec (1X SDR)":   {Gbps: 2.5, Lanes: 1, Speed: "SDR"},
		"120 Gb/sec (12X QDR)":  {Gbps: 120, Lanes: 12, Speed: "QDR"},
		"1600 Gb/sec (4X GDR)":  {Gbps: 1600, Lanes: 4, Speed: "GDR"},
		"10 Gb/sec (4X)":        {Gbps: 10, Lanes: 4},
		"10 Gb/sec":             {Gbps: 10},
		"0 Gb/sec (4X SDR)":     {},
		"NaN Gb/sec":            {},
		"10":                    {},
		"10 Gb/sec (4X SDR) on": {},
	} {
		got, err := umad.ParseRate(text)
		if got != want || (err == nil) != (want.Gbps > 0) || err == nil && got.String() != text {
			t.Errorf("ParseRate(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	f.Add("800 Gb/sec (4X XDR)")
	f.Add("2.5 Gb/sec")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := umad.ParseRate(text); err == nil {
			if again, err := umad.ParseRate(r.String()); again != r || err != nil {
				t.Errorf("%q prints as %q, which reads as %v, %v", text, r, again, err)
			}
		}
	})
}

// Whatever one file holds, the port is listed and can be marshalled.
func FuzzSysfsValue(f *testing.F) {
	files := []string{"state", "phys_state", "link_layer", "rate", "lid", "lid_mask_count", "cap_mask", "gids/0"}
	for i := range files {
		f.Add(uint8(i), "0x1: a")
	}
	f.Fuzz(func(t *testing.T, file uint8, content string) {
		host := newTree().port("a", 1, 1, 1, values{files[int(file)%len(files)]: content}).host()
		p, err := host.Port("a", 1)
		_, pairsErr := host.Pairs()
		if errors.Is(pairsErr, umad.ErrPartial) {
			pairsErr = nil
		}
		_, jsonErr := json.Marshal(p)
		if err := errors.Join(err, pairsErr, jsonErr); err != nil || p.SMSL != 3 {
			t.Errorf("got %+v, %v", p, err)
		}
	})
}
