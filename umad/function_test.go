package umad_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/umad"
)

var pciFunction = values{
	"device/uevent":    "DRIVER=mlx5_core\nPCI_CLASS=20700\nPCI_ID=15B3:1023\nPCI_SLOT_NAME=0009:03:00.1\nMODALIAS=pci:v000015B3",
	"device/numa_node": "1", "device/net/ib10/type": "32", "device/net/ib2/type": "32",
}

func TestFunction(t *testing.T) {
	for name, c := range map[string]struct {
		change values
		want   string
	}{
		"physical":             {nil, "0009:03:00.1 virtual=false numa=1"},
		"virtual, on the host": {values{"device/physfn/uevent": ""}, "0009:03:00.1 virtual=true numa=1"},
		"virtual, in a guest":  {values{"device/uevent": "PCI_ID=15B3:101E\nPCI_SLOT_NAME=0101:00:00.0"}, "0101:00:00.0 virtual=true numa=1"},
		"another vendor's id":  {values{"device/uevent": "PCI_ID=8086:101E\nPCI_SLOT_NAME=0101:00:00.0"}, "0101:00:00.0 virtual=false numa=1"},
		"no NUMA node":         {values{"device/numa_node": "-1"}, "0009:03:00.1 virtual=false numa=0 no device/numa_node"},
		"another bus":          {values{"device/uevent": "MODALIAS=auxiliary:mlx5_core.sf"}, " virtual=false numa=1 no device/uevent"},
	} {
		d, err := newTree().port("a", 1, 1, 1).set(class+"a", pciFunction).set(class+"a", c.change).host().Device("a")
		got := fmt.Sprintf("%s virtual=%v numa=%d", d.PCIAddress, d.VirtualFunction, d.NUMANode)
		for file := range d.Absent {
			got += " no " + string(file)
		}
		if got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestUnreadableFunctionIsAHole(t *testing.T) {
	for _, file := range []umad.File{umad.FilePCI, umad.FileNUMANode, umad.FileNetDevices} {
		tree := newTree().port("a", 1, 1, 1).set(class+"a", pciFunction)
		tree.broken[class+"a/"+string(file)] = fs.ErrPermission
		if d, err := tree.host().Device("a"); !errors.Is(err, umad.ErrPartial) || len(d.Absent) != 1 || d.Absent[file] == nil {
			t.Errorf("%s: absent are %v, with %v", file, d.Absent, err)
		}
	}
}

func TestWhichDevicesAreSMIDevices(t *testing.T) {
	shared := values{"device/infiniband/x/uevent": "", "device/infiniband/y/uevent": ""}
	tree := gb300().
		port("dual", 1, 20, 21).port("dual", 2, 20, 22).
		port("classic", 1, 30, 30).set(class+"classic", values{"device/infiniband/classic/uevent": ""}).
		port("parent", 1, 40, 40, aggregated).set(class+"parent", shared).
		port("single", 1, 40, 40).set(class+"single", shared).
		set(class+"mlx5_4", shared)
	devices, err := tree.host().Devices()
	var got []string
	for _, d := range devices {
		if d.SMI {
			got = append(got, d.Name)
		}
	}
	if want := "single smi0 smi1 smi2 smi3"; strings.Join(got, " ") != want || err != nil {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func FuzzFunction(f *testing.F) {
	f.Add(pciFunction["device/uevent"], "1")
	f.Add("PCI_SLOT_NAME=\x1b[2J", "-2")
	f.Fuzz(func(t *testing.T, uevent, numa string) {
		d, _ := newTree().port("a", 1, 1, 1).set(class+"a", values{"device/uevent": uevent, "device/numa_node": numa}).host().Device("a")
		if (d.PCIAddress == "") != (d.Absent[umad.FilePCI] != nil) || strings.ContainsAny(d.PCIAddress, "\x1b\r\n") || d.NUMANode < 0 {
			t.Errorf("got %q and node %d, without %v", d.PCIAddress, d.NUMANode, d.Absent)
		}
	})
}
