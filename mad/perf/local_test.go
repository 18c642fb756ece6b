package perf_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// readFiles reads a port whose sysfs has the files that are given as NAME=VALUE.
func readFiles(files string) (perf.Counters, error) {
	const dir = "class/infiniband/a/ports/1/"
	sysfs := fstest.MapFS{dir + "state": {}}
	for file := range strings.FieldsSeq(files) {
		name, value, _ := strings.Cut(file, "=")
		if !strings.Contains(name, "/") {
			name = "counters/" + name
		}
		sysfs[dir+name] = &fstest.MapFile{Data: []byte(value + "\n")}
	}
	return perf.ReadLocal(&umad.Host{Sysfs: sysfs}, umad.Port{Device: "a", Number: 1})
}

func TestReadLocal(t *testing.T) {
	for files, want := range map[string]string{
		"symbol_error=0 port_xmit_wait=N/A":                  "SymbolErrorCounter=0",
		"symbol_error=255 link_downed=255":                   "SymbolErrorCounter=255 LinkDownedCounter=255+",
		"link_downed=300":                                    "LinkDownedCounter=300",
		"port_xmit_data=3 port_xmit_packets=3":               "PortXmitBytes=12 PortXmitPkts=3",
		"port_rcv_data=4294967295":                           "PortRcvBytes=17179869180+",
		"port_rcv_data=4294967295 unicast_xmit_packets=1":    "PortRcvBytes=17179869180 PortUnicastXmitPkts=1",
		"port_rcv_data=1 counters_ext/port_rcv_data_64=2000": "PortRcvBytes=8000",
		"port_rcv_data=18446744073709551576":                 "PortRcvBytes=invalid",
		"port_rcv_errors=18446744073709551576":               "PortRcvErrors=invalid",
	} {
		if got, err := readFiles(files); got.String() != want || got.Time.IsZero() || err != nil {
			t.Errorf("%s: got %v, %v; want %s", files, got, err, want)
		}
	}
}

func TestReadLocalSaysWhatItCannotRead(t *testing.T) {
	got, err := readFiles("link_downed=1 symbol_error=junk port_rcv_data=1 counters_ext/port_rcv_data_64=junk")
	if partial, ok := errors.AsType[*umad.PartialError](err); !ok || len(partial.Holes) != 2 || got.String() != "LinkDownedCounter=1" {
		t.Errorf("got %v, %v", got, err)
	}
	for files, want := range map[string]string{"": "network namespace", "link_downed=junk": `"junk"`, "link_downed=N/A": "N/A"} {
		if _, err := readFiles(files); err == nil || errors.Is(err, umad.ErrPartial) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", files, err, want)
		}
	}
	if _, err := perf.ReadLocal(&umad.Host{Sysfs: fstest.MapFS{}}, umad.Port{Device: "a"}); !errors.Is(err, umad.ErrNoDevice) {
		t.Errorf("without the device: got %v", err)
	}
}

// A counter can outgrow the width that it seemed to have.
func TestLocalTotalsCrossTheNarrowMaximum(t *testing.T) {
	for _, others := range []string{"", "unicast_xmit_packets=0"} {
		var totals perf.Totals
		for _, words := range []uint64{1<<32 - 10, 1<<32 - 1, 1<<32 + 10, 5} {
			r, err := readFiles(fmt.Sprintf("port_xmit_data=%d %s", words, others))
			if err != nil {
				t.Fatal(err)
			}
			totals.Add(r)
		}
		if got, want := totals.Counters().Get(perf.XmitBytes), (perf.Value{Count: 4 * (1<<32 + 15), Present: true}); got != want {
			t.Errorf("with %q: got %v, want %v", others, got, want)
		}
	}
}

func TestLocalCountersAreThoseOfTheAgent(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	want := map[perf.Counter]perf.Value{}
	for c := range (perf.AllCounters &^ perf.SetOf(perf.QP1Dropped)).All() {
		count := uint64(c) + 1
		if perf.TrafficCounters.Has(c) {
			count <<= 40
		}
		fab.Origin().Port(1).SetCounter(c, count)
		want[c] = perf.Value{Count: count, Present: true}
	}
	r, err := perf.ReadLocal(fab.Host(), pp.Local())
	if diff := cmp.Diff(want, maps.Collect(r.All())); diff != "" || err != nil || fab.Counts() != (sim.Counts{}) {
		t.Errorf("%v, after %+v (-want +got):\n%s", err, fab.Counts(), diff)
	}
}

func TestPlanesRepeatTheErrorsOfTheirPort(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	for plane := range uint8(4) {
		fab.Origin().Port(plane+1).SetCounter(perf.RcvErrors, 1<<plane)
		fab.Origin().Port(plane+1).SetCounter(perf.RcvBytes, 4<<plane)
	}
	var got []string
	for _, port := range append(pp.Pair().SMI, pp.Pair().GSI) {
		r, err := perf.ReadLocal(fab.Host(), port)
		got = append(got, fmt.Sprint(r.Get(perf.RcvErrors), r.Get(perf.RcvBytes), err))
	}
	if diff := cmp.Diff([]string{"15 4 <nil>", "15 8 <nil>", "15 16 <nil>", "15 32 <nil>", "15 60 <nil>"}, got); diff != "" {
		t.Error(diff)
	}
}
