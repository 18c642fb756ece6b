package umad_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// sampleHost reads one of the partial infiniband classes of real machines.
func sampleHost(t *testing.T, machine string) *umad.Host {
	t.Helper()
	f, err := os.Open(testenv.Sample(t, "sysfs-trees.tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	z, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{}
	for archive := tar.NewReader(z); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return &umad.Host{Sysfs: files}
		} else if err != nil {
			t.Fatal(err)
		}
		if name, ok := strings.CutPrefix(path.Clean(h.Name), machine+"/"); ok && h.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			if err != nil {
				t.Fatal(err)
			}
			files[class+name] = &fstest.MapFile{Data: data}
		}
	}
}

func TestSampleMachines(t *testing.T) {
	for _, tc := range []struct {
		machine string
		devices int
		device  string
		rate    string
		counter string
		want    umad.Counter
		absent  bool
	}{
		{"gpud-h100", 9, "mlx5_0", "400 Gb/sec (4X NDR)", "port_xmit_bytes", umad.Counter{Count: 4 * 230442669431839}, false},
		{"procfs", 3, "mlx4_0", "40 Gb/sec (4X QDR)", "link_downed", umad.Counter{}, false},
		{"node_exporter", 2, "mlx4_0", "40 Gb/sec (4X QDR)", "port_xmit_wait", umad.Counter{Count: 1<<32 - 1, Saturated: true}, false},
		{"node_exporter", 2, "mlx4_0", "40 Gb/sec (4X QDR)", "port_xmit_bytes", umad.Counter{Count: 4 * 3733440}, false},
		{"node_exporter", 2, "i40iw0", "10 Gb/sec (4X)", "port_xmit_discards", umad.Counter{}, true},
	} {
		t.Run(tc.machine+"/"+tc.device, func(t *testing.T) {
			host := sampleHost(t, tc.machine)
			devices, err := host.Devices()
			if len(devices) != tc.devices || err != nil {
				t.Fatalf("got %d devices, %v; want %d", len(devices), err, tc.devices)
			}
			for _, d := range devices {
				for _, p := range d.Ports {
					if d.Firmware == "" || d.SMI || d.Absent[umad.FileNUMANode] == nil || p.State != umad.StateActive || p.Rate.Gbps == 0 || p.Absent[umad.FileLID] == nil {
						t.Errorf("%v: firmware %q, %+v", p, d.Firmware, p)
					}
				}
			}
			port, err := host.Port(tc.device, 1)
			if port.Rate.String() != tc.rate || err != nil {
				t.Errorf("got rate %v, %v; want %s", port.Rate, err, tc.rate)
			}
			counters, err := host.Counters(port)
			got, listed := counters[tc.counter]
			if !listed || err != nil || (got.Err != nil) != tc.absent || got.Count != tc.want.Count || got.Saturated != tc.want.Saturated {
				t.Errorf("%s = %+v, %v; want %+v", tc.counter, got, err, tc.want)
			}
		})
	}
}

func TestSampleCountersAsAReading(t *testing.T) {
	read := func(machine, device string) (perf.Counters, error) {
		return perf.ReadLocal(sampleHost(t, machine), umad.Port{Device: device, Number: 1})
	}
	const want = "SymbolErrorCounter=0 LinkErrorRecoveryCounter=0 LinkDownedCounter=0 PortRcvErrors=14 " +
		"PortRcvRemotePhysicalErrors=0 PortRcvSwitchRelayErrors=1 PortXmitDiscards=0 PortXmitConstraintErrors=0 " +
		"PortRcvConstraintErrors=0 LocalLinkIntegrityErrors=0 ExcessiveBufferOverrunErrors=15+ VL15Dropped=0 " +
		"PortXmitWait=2489603687 PortXmitBytes=921770677727356 PortRcvBytes=922159499729932 PortXmitPkts=315487941081 " +
		"PortRcvPkts=317548853677 PortUnicastXmitPkts=315487941081 PortUnicastRcvPkts=317548853677 " +
		"PortMulticastXmitPkts=0 PortMulticastRcvPkts=0"
	if got, err := read("gpud-h100", "mlx5_0"); got.String() != want || got.Extended() != perf.TrafficCounters || err != nil {
		t.Errorf("H100: got %v with %v in 64 bits, %v", got, got.Extended(), err)
	}
	if got, err := read("node_exporter", "i40iw0"); err == nil || errors.Is(err, umad.ErrPartial) {
		t.Errorf("an adapter without counters: got %v, %v", got, err)
	}
}

// The excerpt lists files as NAME=VALUE, below "== DEVICE" and "-- port N". It lacks
// uevent, which is made up here from the values that the kernel puts in it.
func TestSampleGB300(t *testing.T) {
	excerpt, err := os.ReadFile(testenv.Sample(t, "gb300/sysfs-excerpt.txt"))
	if err != nil {
		t.Fatal(err)
	}
	tree := newTree()
	var device, dir string
	for line := range strings.SplitSeq(string(excerpt), "\n") {
		switch name, value, _ := strings.Cut(line, "="); {
		case strings.HasPrefix(line, "== "):
			device = class + line[3:]
			dir = device
		case strings.HasPrefix(line, "-- port "):
			dir = device + "/ports/" + line[8:]
		case name == "gid[0]":
			tree.set(dir, values{"gids/0": strings.Fields(value)[0]})
		case name == "devpath":
			tree.set(dir, values{"device/uevent": "PCI_ID=15B3:1023\nPCI_SLOT_NAME=" + path.Base(value)})
		case name != "":
			tree.set(dir, values{name: value})
		}
	}
	devices, err := tree.host().Devices()
	var got []string
	for _, d := range devices {
		got = append(got, fmt.Sprintln(d.Name, d.PCIAddress, d.NUMANode, d.VirtualFunction, d.SMI, len(d.Absent)))
	}
	if want := "mlx5_0 0000:03:00.0 0 false false 0\nsmi0 0000:03:00.0 0 false true 0\n"; strings.Join(got, "") != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
