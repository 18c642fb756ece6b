package main

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPlanarizedHost(t *testing.T) {
	const port = `CA: 'mlx5_0'
Port 1:
State: Active
Physical state: LinkUp
Rate: 800
Base lid: 2
LMC: 0
SM lid: 1
Capability mask: 0xa751ec48
Port GUID: 0x0002c90300100002
Link layer: InfiniBand
`
	for line, want := range map[string]string{
		"mlx5_0 1": port, "-l": "mlx5_0\nsmi0\n", "-p smi0": strings.Repeat("0x0002c90300100002\n", 4),
		"-l --json": "[\n  \"mlx5_0\",\n  \"smi0\"\n]\n",
	} {
		got := clitest.Run(t, run, "ibstat --sim xdr --sim-host host1 "+line)
		if diff := cmp.Diff(testenv.Result{Stdout: want}, got); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
	for line, want := range map[string][2]int{"": {2, 5}, "-s": {2, 0}, "smi0": {1, 4}, "--plane 3": {1, 1}} {
		got := clitest.Run(t, run, "ibstat --sim xdr "+line).Stdout
		if counts := [2]int{strings.Count(got, "CA '"), strings.Count(got, "\t\tRate: ")}; counts != want {
			t.Errorf("%q shows %v devices and ports, want %v:\n%s", line, counts, want, got)
		}
	}
}

func TestDownPortKeepsItsLastRateInTextOnly(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	fabric.Node("host0").Port(1).Cut()
	text := clitest.On(t, fabric.Host(), run, "ibstat")
	clitest.Expect(t, text, 0, "State: Down", "Physical state: Polling")
	var port struct {
		State string
		Rate  *umad.Rate
	}
	err := json.Unmarshal([]byte(clitest.On(t, fabric.Host(), run, "ibstat --json mlx5_0 1").Stdout), &port)
	if err != nil || port.State != "Down" || port.Rate != nil || strings.Contains(text.Stdout, "Rate: 0") {
		t.Errorf("%+v, %v\n%s", port, err, text.Stdout)
	}
}

// damaged is a sysfs with other text in some files.
type damaged struct {
	fs.FS
	files fstest.MapFS
}

func (d damaged) Open(name string) (fs.File, error) {
	if d.files[name] != nil {
		return d.files.Open(name)
	}
	return d.FS.Open(name)
}

func TestOddValues(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	with := func(file, text string) testenv.Result {
		files := fstest.MapFS{"class/infiniband/mlx5_0/ports/1/" + file: {Data: []byte(text + "\n")}}
		return clitest.On(t, &umad.Host{Sysfs: damaged{fabric.Host().Sysfs, files}}, run, "ibstat")
	}
	clitest.Expect(t, with("rate", "2.5 Gb/sec (1X SDR)"), 0, "Rate: 2.5\n")
	clitest.Expect(t, with("rate", "40 Gb/sec (4X FDR10)"), 0, "Rate: 40 (FDR10)\n")
	clitest.Expect(t, with("lid", "junk"), cli.ExitPartial, "Base lid: 0\n", "ports/1/lid", "Link layer: InfiniBand")
}

// failing is a sysfs in which all below one path gives an error.
type failing struct {
	sysfs fs.FS
	path  string
	err   error
}

func (f failing) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name, "class/infiniband/"+f.path) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: f.err}
	}
	return f.sysfs.Open(name)
}

func TestUnreadableDeviceIsPartial(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	with := func(path string, err error, line string) testenv.Result {
		return clitest.On(t, &umad.Host{Sysfs: failing{fabric.Host().Sysfs, path, err}}, run, "ibstat "+line)
	}
	for _, line := range []string{"", "-s", "-p", "--json", "smi0", "--plane 2"} {
		clitest.Expect(t, with("smi0", fs.ErrPermission, line), cli.ExitPartial, "of smi0", "permission denied")
		clitest.Expect(t, with("smi0/", fs.ErrNotExist, line), cli.ExitPartial, "ports of smi0")
		clitest.Expect(t, with("mlx5_0/ports/1/gids", fs.ErrNotExist, strings.TrimPrefix(line, "--plane 2")), 0)
	}
	clitest.Expect(t, with("smi0", fs.ErrPermission, "-l"), 0, "smi0")
	clitest.Expect(t, with("smi0", fs.ErrPermission, "mlx5_0"), 0)
	clitest.Expect(t, with("smi0/ports/2", fs.ErrPermission, "smi0 1"), 0)
	clitest.Expect(t, with("smi0/ports/2", fs.ErrPermission, "smi0 2"), cli.ExitPartial, "of smi0 port 2")
}

func TestVerbose(t *testing.T) {
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim xdr -v smi0"), 0,
		"\tPCI address: 0000:01:00.0\n\tNUMA node: 0\n\tNetwork devices: ib0\n\tVirtual function: false\n\tSMI device: true\n\tPort 1:")
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim ndr --sim-host leaf0 -vs"), 0, "NUMA node: unknown", "Network devices: none")
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim xdr -v -l"), cli.ExitUsage)
}

func TestCreateSMI(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	classic, _ := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 1, Index: 1})
	nodes := []*sim.Node{fabric.Node("host1"), fabric.Node("host2"), fabric.Node("host3")}
	for _, n := range nodes {
		n.RemoveSMI()
	}
	nodes[2].RequireGRH()
	host := fabric.Host(append(nodes, classic.Origin())...)
	for _, step := range [][2]string{
		{"-l", "mlx5_0\nmlx5_1\nmlx5_2\nmlx5_3\n"},
		{"--create-smi mlx5_1", "mlx5_1 has the SMI device smi1, with 4 planes\n"},
		{"-l", "mlx5_0\nmlx5_1\nmlx5_2\nmlx5_3\nsmi1\n"},
		{"--create-smi", "mlx5_0 has the SMI device smi0, with 4 planes\nmlx5_1 has the SMI device smi1, with 4 planes\nmlx5_3 needs no SMI device\n"},
	} {
		if diff := cmp.Diff(testenv.Result{Stdout: step[1]}, clitest.On(t, host, run, "ibstat "+step[0])); diff != "" {
			t.Errorf("%s:\n%s", step[0], diff)
		}
	}
	clitest.Expect(t, clitest.On(t, host, run, "ibstat --create-smi mlx5_2"), cli.ExitFailed, "virtual function")
	clitest.Expect(t, clitest.On(t, fabric.Host(nodes[2]), run, "ibstat --create-smi"), cli.ExitFailed, "physical function")
	clitest.Expect(t, clitest.On(t, host, run, "ibstat --create-smi mlx5_0 1"), cli.ExitUsage)
	clitest.Expect(t, clitest.On(t, host, run, "ibstat --create-smi -l"), cli.ExitUsage)

	nodes[0].RemoveSMI()
	host.AddSMI = func(string) error { return fs.ErrPermission }
	clitest.Expect(t, clitest.On(t, host, run, "ibstat --create-smi"), cli.ExitPartial, "SMI device of mlx5_0", "run as root", "mlx5_1 has")
}

func TestErrors(t *testing.T) {
	clitest.Expect(t, clitest.Run(t, run, "ibstat"), cli.ExitFailed, "--sim xdr")
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim xdr mlx5_7"), cli.ExitFailed, "mlx5_0, smi0")
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim xdr smi0 5"), cli.ExitFailed, "[1 2 3 4]")
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim ndr --plane 1"), cli.ExitFailed, "plane 1")
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim xdr -l -p"), cli.ExitUsage)
	clitest.Expect(t, clitest.Run(t, run, "ibstat --sim xdr -s smi0 1"), cli.ExitUsage)
}

func TestSameAsC(t *testing.T) {
	// ibsim's preload knows no rate above EDR, and writes no link_layer.
	topology := strings.ReplaceAll(testenv.FatTree{Leaves: 1, HostsPerLeaf: 2}.String(), "HDR", "QDR")
	fabric := testenv.StartSubnet(t, topology)
	for _, line := range []string{"ibstat", "ibstat -s", "ibstat -l", "ibstat -p", "ibstat ibsim0 1"} {
		clitest.SameAsC(t, fabric, run, line, strings.NewReplacer("layer: IB", "layer: InfiniBand").Replace)
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibstat") }
