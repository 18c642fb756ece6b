package sim_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func wantSysfs(t *testing.T, host *umad.Host, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name := range want {
		data, err := fs.ReadFile(host.Sysfs, "class/infiniband"+name)
		text, ended := strings.CutSuffix(string(data), "\n")
		if err != nil || !ended {
			text = "absent"
		}
		got[name] = text
	}
	wantEqual(t, "sysfs", got, want)
}

// The values are those that a ConnectX-8 host shows.
func TestPlanarizedSysfs(t *testing.T) {
	fab := startFabric(t, sim.XDR(), nil)
	host := fab.Host(fab.Node("host1"))
	fab.Node("host1").Port(2).Cut()
	wantSysfs(t, host, map[string]string{
		"/mlx5_0/node_type":         "1: CA",
		"/mlx5_0/node_guid":         "0002:c903:0010:0002",
		"/mlx5_0/hca_type":          "MT4131",
		"/mlx5_0/ports/1/rate":      "800 Gb/sec (4X XDR)",
		"/mlx5_0/ports/1/cap_mask":  "0xa751ec48",
		"/mlx5_0/ports/1/lid":       "0x2",
		"/mlx5_0/ports/1/pkeys/0":   "0xffff",
		"/mlx5_0/ports/1/pkeys/127": "0x0000",
		"/mlx5_0/ports/1/pkeys/128": "absent",
		"/mlx5_0/ports/1/pkeys/00":  "absent",
		"/mlx5_0/ports/2/state":     "absent",
		"/smi0/node_desc":           "host1 smi0",
		"/smi0/ports/4/rate":        "200 Gb/sec (1X XDR)",
		"/smi0/ports/4/cap_mask":    "0xa750e848",
		"/smi0/ports/4/gids/0":      "fe80:0000:0000:0000:0002:c903:0010:0002",
		"/smi0/ports/4/gids/1":      "fe80:0000:0000:0000:0000:0000:0000:0000",
		"/smi0/ports/2/state":       "4: ACTIVE", // although that plane is down
		"/smi0/ports/2/phys_state":  "5: LinkUp",
		"_mad/abi_version":          "5",
		"_mad/umad0/ibdev":          "mlx5_0",
		"_mad/umad4/port":           "4",
		"_mad/issm0/port":           "absent",
		"_mad/issm1/ibdev":          "smi0",
	})
	fab.Node("leaf0").Kill()
	fab.KillPlane(3)
	fab.KillPlane(4)
	wantSysfs(t, host, map[string]string{"/mlx5_0/ports/1/state": "1: DOWN", "/smi0/ports/1/phys_state": "2: Polling"})
}

func TestSysfsRates(t *testing.T) {
	for rate, want := range map[speed.Rate]string{
		{Width: speed.X1, Speed: speed.SDR}:   "2.5 Gb/sec (1X SDR)",
		{Width: speed.X12, Speed: speed.QDR}:  "120 Gb/sec (12X QDR)",
		{Width: speed.X4, Speed: speed.FDR10}: "40 Gb/sec (4X FDR10)",
		{Width: speed.X4, Speed: speed.FDR}:   "56 Gb/sec (4X FDR)",
		{Width: speed.X4, Speed: speed.EDR}:   "100 Gb/sec (4X EDR)",
		{Width: speed.X2, Speed: speed.NDR}:   "200 Gb/sec (2X NDR)",
	} {
		fab := startFabric(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 1, Rate: rate}, nil)
		wantSysfs(t, fab.Host(), map[string]string{"/mlx5_0/ports/1/rate": want})
	}
}

func TestSysfsIsAFileSystem(t *testing.T) {
	fab := startFabric(t, sim.NDR(), nil)
	if err := fstest.TestFS(fab.Host(fab.Node("leaf0")).Sysfs, "class/infiniband/mlx5_0/ports/0/lid"); err != nil {
		t.Error(err)
	}
}

func TestHostOfSeveralAdapters(t *testing.T) {
	fab := startFabric(t, sim.XDR(), nil)
	fab.Node("host1").RemoveSMI()
	pairs, err := fab.Host(nil, fab.Node("host1"), fab.Node("host2")).Pairs()
	wantErr(t, "Pairs", err, nil)
	got := map[string][]int{}
	for _, pair := range pairs {
		got[pair.GSI.Device] = []int{int(pair.GSI.LID), len(pair.SMI)}
		wantEqual(t, "planarized", pair.Planarized(), true)
	}
	wantEqual(t, "LIDs and planes", got, map[string][]int{"mlx5_0": {1, 4}, "mlx5_1": {2, 0}, "mlx5_2": {3, 4}})
}

func TestASwitchAsTheHost(t *testing.T) {
	fab := startFabric(t, sim.NDR(), nil)
	pp := fab.Node("leaf1").Open(t, nil)
	for _, to := range []mad.Addr{viaPorts(5, 1, 2), mad.ToLID(2)} {
		var info mad.NodeInfo
		wantErr(t, to.String(), pp.Get(t.Context(), to, &info, 0), nil)
		wantEqual(t, to.String(), info.NodeGUID, fab.Node("host1").GUID())
	}
	wantEqual(t, "reaches itself", gmpReaches(t, pp, mad.ToLID(pp.Local().LID)), true)
}

func TestRemovingDevices(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	host := fab.Origin()
	getLocal := func(pp *mad.PortPair) error { return pp.Get(t.Context(), viaPorts(), new(mad.NodeInfo), 0) }

	host.RemoveSMI()
	wantErr(t, "an SMP", getLocal(pp), umad.ErrDeviceGone)
	wantEqual(t, "a GMP", gmpReaches(t, pp, mad.ToLID(4)), true)
	wantErr(t, "an SMP after opening again", getLocal(host.Open(t, nil)), umad.ErrNoSMI)

	host.RemoveDevice()
	_, err := mad.Open(&mad.Config{Host: fab.Host()})
	wantErr(t, "Open", err, umad.ErrNoDevice)

	host.RestoreDevice()
	wantErr(t, "the old pair", getLocal(pp), umad.ErrDeviceGone)
	pp = host.Open(t, nil)
	wantErr(t, "a new pair", getLocal(pp), nil)
	fab.Close()
	wantErr(t, "after Close", getLocal(pp), umad.ErrDeviceGone)
}

func TestHostSpansFabrics(t *testing.T) {
	compute := startFabric(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2, Rails: 2, Planes: 2}, nil)
	storage := startFabric(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 3, Index: 1}, nil)
	storage.Node("host2").RequireGRH()
	host := compute.Host(append(compute.Adapters("host1"), storage.Node("host2"))...)
	describe := func() (lines []string) {
		devices, err := host.Devices()
		wantErr(t, "Devices", err, nil)
		for _, d := range devices {
			lines = append(lines, fmt.Sprintf("%s %v LID %v at %s on %d %v virtual=%v smi=%v",
				d.Name, d.NodeGUID, d.Ports[0].LID, d.PCIAddress, d.NUMANode, d.NetDevices, d.VirtualFunction, d.SMI))
		}
		return lines
	}
	want := []string{
		"mlx5_0 0x0002c90300100004 LID 3 at 0000:01:00.0 on 0 [ib0] virtual=false smi=false",
		"mlx5_1 0x0002c90300100006 LID 4 at 0000:02:00.0 on 0 [ib1] virtual=false smi=false",
		"mlx5_2 0x0002c90301100004 LID 3 at 0000:03:00.0 on 1 [ib2] virtual=true smi=false",
		"smi0 0x0002c90300100004 LID 3 at 0000:01:00.0 on 0 [ib0] virtual=false smi=true",
		"smi1 0x0002c90300100006 LID 4 at 0000:02:00.0 on 0 [ib1] virtual=false smi=true",
	}
	wantEqual(t, "devices", describe(), want)
	compute.Close()
	wantEqual(t, "devices once a fabric has closed", describe(), want[2:3])
}
