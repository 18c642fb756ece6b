package umad_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/umad"
)

// A function is a PCI function with one port.
type function struct {
	address, id, class string
	system             int
	port               values
}

// pci names the functions mlx5_0 and up. Only root can read their vpd, and then
// finds the mark of NVLink in those listed.
func pci(functions []function, root bool, marked ...int) *tree {
	t := newTree()
	for i, f := range functions {
		device := fmt.Sprint("mlx5_", i)
		t.port(device, 1, i+1, i+1, f.port).set(class+device, values{
			"sys_image_guid": fmt.Sprintf("0000:0000:0000:%04x", f.system),
			"device/vpd":     "\x82\x10VA\x20MLX:MODL=C7",
			"device/uevent": fmt.Sprintf("DRIVER=mlx5_core\nPCI_CLASS=%s\nPCI_ID=15B3:%s\nPCI_SUBSYS_ID=15B3:0001\nPCI_SLOT_NAME=0000:%s\nMODALIAS=pci:v000015B3",
				f.class, f.id, f.address),
		})
		if !root {
			t.broken[class+device+"/device/vpd"] = fs.ErrPermission
		}
	}
	for _, i := range marked {
		t.set(fmt.Sprint(class, "mlx5_", i), values{"device/vpd": "\x82\x10VA\x20MLX:SMDL=SW_MNG:UUID=1"})
	}
	return t
}

func TestNVLinkFunctions(t *testing.T) {
	const connectX7, connectX8, virtual, ib, eth = "1021", "1023", "101E", "20700", "20000"
	// As on an HGX B300 that has not loaded ib_cm, and whose adapter has no link.
	hgx := []function{
		{"05:00.0", connectX7, ib, 1, values{"cap_mask": "0xa750e84a"}},
		{"05:00.1", connectX7, ib, 1, values{"cap_mask": "0xa750e848"}},
		{"05:00.2", connectX7, ib, 1, values{"cap_mask": "0xa740ec48"}},
		{"05:00.3", connectX7, ib, 1, values{"cap_mask": "0xa740ec48"}},
		{"18:00.0", connectX8, ib, 2, values{"cap_mask": "0xa750e848", "state": "1: DOWN"}},
	}
	four := func(of func(i int) function) []function { return []function{of(0), of(1), of(2), of(3)} }
	for _, tc := range []struct {
		name string
		tree *tree
		want int // how many, from the first, manage NVLink
	}{
		{"HGX without root", pci(hgx, false), 4},
		{"HGX with the mark on some functions", pci(hgx, true, 2, 3), 4},
		{"the same shape, read and unmarked", pci(hgx, true), 0},
		{"two ports", pci(hgx[:2], false), 0},
		{"two ports in two slots", pci(four(func(i int) function {
			return function{fmt.Sprintf("0%d:00.%d", i/2, i%2), connectX7, ib, 1, nil}
		}), false), 0},
		{"four adapters in a guest's one slot", pci(four(func(i int) function {
			return function{fmt.Sprint("05:00.", i), connectX7, ib, i + 1, nil}
		}), false), 0},
		{"virtual functions", pci(four(func(i int) function {
			return function{fmt.Sprint("05:00.", i), []string{connectX7, virtual}[i/2], ib, 1, nil}
		}), false), 0},
		{"four Ethernet ports", pci(four(func(i int) function {
			return function{fmt.Sprint("05:00.", i), connectX7, eth, 1, nil}
		}), false), 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			host := tc.tree.host()
			for i := range tc.tree.umads {
				device := fmt.Sprint("mlx5_", i)
				if got := host.ManagesNVLink(device); got != (i < tc.want) {
					t.Errorf("ManagesNVLink(%s) = %v", device, got)
				}
				if pair, err := host.Pair(umad.Selector{Device: device}); err != nil || pair.GSI.Device != device {
					t.Errorf("by name: got %v, %v; want %s", pair.GSI, err, device)
				}
			}
			pairs, err := host.Candidates(umad.Selector{})
			if want := fmt.Sprint("mlx5_", tc.want); err != nil || pairs[0].GSI.Device != want {
				t.Errorf("the default: got %s, %v; want %s", describe(pairs...), err, want)
			}
		})
	}

	_, err := pci(hgx[:4], false).host().Candidates(umad.Selector{})
	if !errors.Is(err, umad.ErrNoDevice) || !strings.Contains(err.Error(), "NVLink") {
		t.Errorf("with no adapter beside them: got %v", err)
	}
}
