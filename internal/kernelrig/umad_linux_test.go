package kernelrig

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/conntest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

var thisMachine *umad.Host

func TestConformance(t *testing.T) {
	conntest.Run(t, func(t *testing.T, planes bool) conntest.Rig {
		tree := sim.NDR()
		if planes {
			tree.Planes = 2
		}
		f := startFabric(t, Setup{Tree: tree}, near, far)
		return conntest.Rig{
			Client:       conntest.Endpoint{Device: near.Device},
			Server:       conntest.Endpoint{Device: far.Device},
			RemoveClient: func() { f.unplug(near.Device) },
		}
	})
}

// The simulator's sysfs must read as the kernel's does for the same nodes.
func TestSysfsMatchesTheSimulator(t *testing.T) {
	for name, tree := range map[string]sim.FatTree{"classic": sim.NDR(), "planarized": planarized()} {
		t.Run(name, func(t *testing.T) {
			startFabric(t, Setup{Tree: tree}, Plug{"host1", "mlx5_0", "smi0"}, Plug{"host2", "mlx5_1", "smi1"})
			twin, _ := sim.Open(t, tree)
			simulated := twin.Host(twin.Node("host1"), twin.Node("host2"))

			want, wantErr := thisMachine.Pairs()
			got, gotErr := simulated.Pairs()
			if err := errors.Join(wantErr, gotErr); err != nil || len(want) != 2 {
				t.Fatalf("the kernel has %d pairs: %v", len(want), err)
			}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(umad.Port{}, "UMAD")); diff != "" {
				t.Errorf("pairs (-kernel +simulator):\n%s", diff)
			}

			wantCounters, wantErr := thisMachine.Counters(want[0].GSI)
			gotCounters, gotErr := simulated.Counters(got[0].GSI)
			if err := errors.Join(wantErr, gotErr); err != nil || len(wantCounters) == 0 {
				t.Fatalf("the kernel has %d counters: %v", len(wantCounters), err)
			}
			if diff := cmp.Diff(wantCounters, gotCounters); diff != "" {
				t.Errorf("counters (-kernel +simulator):\n%s", diff)
			}
		})
	}
}

// The kernel lists an adapter's umad devices under its PCI function, so one port
// can be found without a look at all the others.
func TestPortIsFoundUnderItsFunction(t *testing.T) {
	startFabric(t, Setup{Tree: planarized()}, near, far)
	devices, err := thisMachine.Devices()
	if err != nil || len(devices) != 4 {
		t.Fatalf("got %d devices, %v", len(devices), err)
	}
	for _, hidden := range []string{"class/infiniband_mad", "device/infiniband_mad"} {
		host := &umad.Host{Sysfs: withoutFolder{os.DirFS("/sys"), hidden}}
		for _, d := range devices {
			for _, want := range d.Ports {
				if got, err := host.Port(d.Name, want.Number); err != nil || got.UMAD != want.UMAD || got.UMAD == "" {
					t.Errorf("%v, with no listing of %s: got %q, %v; want %q", want, hidden, got.UMAD, err, want.UMAD)
				}
			}
		}
	}
}

// withoutFolder is a file system in which folders of some name cannot be listed.
type withoutFolder struct {
	fs.FS
	suffix string
}

func (w withoutFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	if strings.HasSuffix(name, w.suffix) {
		return nil, fs.ErrNotExist
	}
	return fs.ReadDir(w.FS, name)
}

func TestPairing(t *testing.T) {
	f := startFabric(t, Setup{Tree: planarized()})
	if _, err := mad.Open(nil); !errors.Is(err, umad.ErrNoDevice) {
		t.Errorf("with no adapter: got %v", err)
	}

	f.plug(Plug{Node: "host3", Device: "bare"})
	bare := openPair(t, nil)
	if p := bare.Pair(); !p.Planarized() || len(p.SMI) != 0 {
		t.Errorf("without its SMI device: Planarized() = %v, with %d SMI ports", p.Planarized(), len(p.SMI))
	}
	leaf := f.node("leaf0")
	if to, err := bare.Resolve(t.Context(), mad.ToGUID(leaf.PortGUID)); err != nil || to.LID() != leaf.LID {
		t.Errorf("an SA query without the SMI device: got %v, %v", to, err)
	}
	_, err := smp.New(bare).NodeInfo(t.Context(), mad.ToLID(leaf.LID))
	if !errors.Is(err, umad.ErrNoSMI) || !strings.Contains(err.Error(), "rdma dev add smi-bare type SMI parent bare") {
		t.Errorf("an SMP without the SMI device: got %v", err)
	}

	f.plug(near)
	f.plug(far)
	for device, want := range map[string]Plug{"": near, near.SMI: near, far.Device: far, far.SMI: far} {
		p, err := thisMachine.Pair(umad.Selector{Device: device})
		if err != nil || len(p.SMI) != 4 || p.GSI.Device != want.Device || p.SMI[3].Device != want.SMI {
			t.Fatalf("device %q: got %v with %v, %v; want %+v", device, p.GSI, p.SMI, err, want)
		}
		if p.GSI.Rate.Gbps != 800 || p.SMI[0].Rate.Gbps != 200 || p.GSI.Absent != nil {
			t.Errorf("%v: rates %v and %v, absent %v", p.GSI, p.GSI.Rate, p.SMI[0].Rate, p.GSI.Absent)
		}
	}
}

// As in a container, sysfs lists a device whose node is not there.
func TestMissingDeviceNode(t *testing.T) {
	startFabric(t, Setup{Tree: sim.NDR()}, near, far)
	first, err := thisMachine.Port(near.Device, 1)
	if err != nil {
		t.Fatal(err)
	}
	node := "/dev/infiniband/" + first.UMAD
	if err := os.Remove(node); err != nil {
		t.Fatal(err)
	}
	if got := openPair(t, nil).Pair().GSI.Device; got != far.Device {
		t.Errorf("the default is %s, want %s", got, far.Device)
	}
	if _, err := mad.Open(&mad.Config{Device: near.Device}); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), node) {
		t.Errorf("by name: got %v", err)
	}
}

// Anyone can read sysfs, but only root can open the device.
func TestUnprivilegedUser(t *testing.T) {
	startFabric(t, Setup{Tree: planarized()}, near)
	for program, want := range map[string]string{"ibstat": "Rate: 800", "iblinkinfo": "run as root"} {
		cmd := exec.CommandContext(t.Context(), path.Join(ours, program))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
		if out, err := cmd.CombinedOutput(); !strings.Contains(string(out), want) || (err == nil) != (program == "ibstat") {
			t.Errorf("%s: %v, and no %q in: %s", program, err, want, out)
		}
	}
}

var (
	cutPlaneOne = newChange(func(f *sim.Fabric) { f.Node(near.Node).Port(1).Cut() })
	limitedKeys = newChange(func(f *sim.Fabric) { f.Node(near.Node).Port(1).SetPKeys(0x8003, 0, umad.DefaultPKeyLimited) })
)

func TestDeadPlaneIsNotTheDefault(t *testing.T) {
	f := startFabric(t, Setup{Tree: planarized()}, near)
	f.apply(cutPlaneOne)
	pp := openPair(t, nil)
	if state := pp.Pair().SMI[0].State; state != umad.StateActive {
		t.Fatalf("sysfs shows the dead plane as %v, which a real one does not", state)
	}
	want := f.node("leaf0/U2")
	if info, err := smp.New(pp).NodeInfo(t.Context(), mad.ToLID(want.LID)); err != nil || info.NodeGUID != want.GUID {
		t.Errorf("got %v, %v; want %v", info.NodeGUID, err, want.GUID)
	}
}

func TestDefaultPartitionAtAnotherIndex(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()})
	f.apply(limitedKeys)
	f.plug(near)
	want := f.node("host3")
	if to, err := openPair(t, nil).Resolve(t.Context(), mad.ToGUID(want.PortGUID)); err != nil || to.LID() != want.LID {
		t.Errorf("got %v, %v; want LID %v", to, err, want.LID)
	}
}

// The kernel's header carries a GRH both ways, so that a request's address can
// be used for its answer.
func TestGlobalRouteHeader(t *testing.T) {
	startFabric(t, Setup{Tree: sim.NDR()}, near, far)
	open := func(device string, methods ...uint8) (umad.Conn, umad.Port) {
		port, err := thisMachine.Port(device, 1)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := thisMachine.OpenPort(port)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		if _, err := conn.Register(umad.Agent{QP: 1, Class: 9, ClassVersion: 1, Methods: methods}); err != nil {
			t.Fatal(err)
		}
		return conn, port
	}
	pass := func(from, to umad.Conn, p umad.Packet) umad.Packet {
		packets := []umad.Packet{p}
		if _, err := from.Send(packets); err != nil {
			t.Fatal(err)
		}
		if _, err := to.Recv(packets); err != nil || packets[0].TimedOut {
			t.Fatalf("got %+v, %v", packets[0], err)
		}
		return packets[0]
	}
	client, clientPort := open(near.Device)
	server, serverPort := open(far.Device, uint8(mad.MethodGet))

	grh := umad.GRH{GID: serverPort.GID, HopLimit: 255, TrafficClass: 0xa5, FlowLabel: 0x12345}
	data := append([]byte{1, 9, 1, byte(mad.MethodGet)}, make([]byte, 252)...)
	request := pass(client, server, umad.Packet{Addr: umad.Address{LID: serverPort.LID, QP: 1, GRH: grh}, Timeout: patience, Data: data})
	if got := request.Addr.GRH; got.GID != clientPort.GID || got.TrafficClass != grh.TrafficClass || got.FlowLabel != grh.FlowLabel {
		t.Errorf("the request has %+v, want it from %v with the class and label of %+v", got, clientPort.GID, grh)
	}
	request.Data[3] = byte(mad.MethodGet.Response())
	if got := pass(server, client, request).Addr.GRH; got != grh {
		t.Errorf("the reply has %+v, want %+v", got, grh)
	}
}
