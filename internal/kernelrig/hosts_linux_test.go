package kernelrig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// A host boots without SMI devices, gets them by netlink, and scans its subnet.
func TestHostCreatesItsSMIDevices(t *testing.T) {
	f := startFabric(t, Setup{Tree: planarized()}, Plug{Node: "host1", Device: "mlx5_10"}, Plug{Node: "host2", Device: "mlx5_1"})
	smiDevices := func() (names []string) {
		devices, err := thisMachine.Devices()
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range devices {
			if d.SMI {
				names = append(names, d.Name)
			}
		}
		return names
	}

	user := exec.CommandContext(t.Context(), path.Join(ours, "ibstat"), "--create-smi")
	user.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
	if out, err := user.CombinedOutput(); err == nil || !strings.Contains(string(out), "CAP_NET_ADMIN") || smiDevices() != nil {
		t.Errorf("without privilege: %v, %s, and the devices %v", err, out, smiDevices())
	}

	for range 2 {
		pair, err := thisMachine.CreateSMI("mlx5_1")
		if err != nil || len(pair.SMI) != 4 || pair.SMI[0].NodeGUID != f.node("host2").GUID || fmt.Sprint(smiDevices()) != "[smi0]" {
			t.Fatalf("got %v, %v, and the devices %v", pair.SMI, err, smiDevices())
		}
	}
	got := f.run(t, ours, "ibstat --create-smi")
	if want := "mlx5_1 has the SMI device smi0, with 4 planes\nmlx5_10 has the SMI device smi1, with 4 planes\n"; got.Stdout != want || got.Status != 0 {
		t.Errorf("ibstat: %+v", got)
	}
	// Device.SMI relies on this where there is one plane.
	if list, err := os.ReadDir("/sys/class/infiniband/smi0/device/infiniband"); len(list) != 2 {
		t.Errorf("the function has the devices %v, %v", list, err)
	}

	call[Done](f, "PlugVirtual", Plug{Node: "host3", Device: "virtual"})
	pairs, err := mad.OpenAll(&mad.Config{Timeout: patience})
	for _, pp := range pairs {
		defer pp.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	if subnets, err := discover.Subnets(t.Context(), pairs); err != nil || len(subnets) != 1 || len(subnets[0].Pairs) != 3 {
		t.Errorf("Subnets: got %v, %v", subnets, err)
	}
	subnets, err := discover.ScanSubnets(t.Context(), pairs)
	if err != nil || len(subnets) != 1 || len(subnets[0].Pairs) != 3 || subnets[0].Fabric.Len() != 4+3*4 {
		t.Errorf("ScanSubnets: got %v, %v", subnets, err)
	}
}

func TestHostCannotCreateAnSMIDeviceWithoutPlanes(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()})
	call[Done](f, "PlugVirtual", Plug{Node: "host3", Device: "virtual"})
	if _, err := thisMachine.CreateSMI("virtual"); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "not planarized") {
		t.Errorf("got %v", err)
	}
}

// localCount is another count for each counter, wider than 32 bits for traffic.
func localCount(c perf.Counter) uint64 {
	if perf.TrafficCounters.Has(c) {
		return uint64(c) << 40
	}
	return uint64(c) + 1
}

var countEverything = newChange(func(f *sim.Fabric) {
	port := f.Node(near.Node).Port(1)
	for c := range perf.AllCounters.All() {
		port.SetCounter(c, localCount(c))
	}
	port.SetCounter(perf.LinkDowned, 1000)
})

// The kernel decides here which field of a MAD has which name in sysfs.
func TestHostReadsItsCounters(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	f.apply(countEverything)
	got, err := perf.ReadLocal(thisMachine, umad.Port{Device: near.Device, Number: 1})
	if err != nil {
		t.Fatal(err)
	}
	for c := range perf.AllCounters.All() {
		want := perf.Value{Count: localCount(c), Present: true}
		switch c {
		case perf.LinkDowned:
			want.Count, want.Saturated = 255, true
		case perf.QP1Dropped:
			want = perf.Value{}
		}
		if diff := cmp.Diff(want, got.Get(c)); diff != "" {
			t.Errorf("%v (-want +got):\n%s", c, diff)
		}
	}
}

// onFunction is the guest's sysfs, with one of its PCI functions behind an adapter.
type onFunction struct{ adapter, address string }

func (o onFunction) Open(name string) (fs.File, error) {
	return os.DirFS("/sys").Open(strings.Replace(name, "class/infiniband/"+o.adapter+"/device", "bus/pci/devices/"+o.address, 1))
}

// The rig's adapters are on no PCI bus, so the guest's host bridge stands in.
func TestHostReadsThePCIFunction(t *testing.T) {
	startFabric(t, Setup{Tree: sim.NDR()}, near)
	for want, host := range map[string]*umad.Host{"": thisMachine, "0000:00:00.0": {Sysfs: onFunction{near.Device, "0000:00:00.0"}}} {
		d, err := host.Device(near.Device)
		// A guest of one node has -1 as the function's.
		if err != nil || d.PCIAddress != want || d.VirtualFunction || d.SMI || d.Absent[umad.FileNUMANode] == nil {
			t.Errorf("got %+v, %v; want the address %q", d, err, want)
		}
	}
}
