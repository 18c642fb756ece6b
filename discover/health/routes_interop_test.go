package health_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// randomMesh returns a ring with a few chords. Some switches have no host.
func randomMesh(t *testing.T, rng *rand.Rand) *discover.Fabric {
	t.Helper()
	hosts := make([]int, 5+rng.IntN(6))
	var links [][2]int
	for i := range hosts {
		hosts[i] = []int{0, 1, 1, 2}[rng.IntN(4)]
		links = append(links, [2]int{i, (i + 1) % len(hosts)})
	}
	hosts[0], hosts[2] = 1, 2
	for range rng.IntN(4) {
		from := rng.IntN(len(hosts))
		links = append(links, [2]int{from, (from + 1 + rng.IntN(len(hosts)-1)) % len(hosts)})
	}
	return mesh(t, links, hosts)
}

// ibdmchkFiles returns a fabric's links and tables as OpenSM dumps them.
func ibdmchkFiles(f *discover.Fabric, tables map[umad.GUID]smp.LFT) (lst, fdbs string) {
	end := func(p *discover.Port) string {
		kind := "CA"
		if p.Node.IsSwitch() {
			kind = "SW"
		}
		return fmt.Sprintf("{ %s Ports:%02X SystemGUID:%016x NodeGUID:%016[3]x PortGUID:%016x VenID:0002C9 DevID:D2F2 Rev:00000000 {%s} LID:%04X PN:%02X }",
			kind, p.Node.Info.NumPorts, uint64(p.Node.GUID), uint64(p.GUID), p.Node.Description, uint16(p.LID()), p.Number)
	}
	var links, routes strings.Builder
	for p := range f.Ports() {
		if p.Peer != nil {
			fmt.Fprintf(&links, "%s %s PHY=4x LOG=ACT SPD=10\n", end(p), end(p.Peer))
		}
	}
	for n := range f.Switches() {
		fmt.Fprintf(&routes, "dump_ucast_routes: Switch 0x%016x\nLID    : Port : Hops : Optimal\n", uint64(n.GUID))
		for lid, port := range tables[n.GUID].Ports {
			if port != smp.NoPort {
				fmt.Fprintf(&routes, "0x%04X : %03d  : 00   : yes\n", lid, port)
			}
		}
	}
	return links.String(), routes.String()
}

// ibdmchkFindsALoop runs ibdmchk on files that are given by their flags.
func ibdmchkFindsALoop(t *testing.T, files map[string]string) bool {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "ibdmchk"))
	cmd.Dir = t.TempDir()
	for flag, content := range files {
		if err := os.WriteFile(filepath.Join(cmd.Dir, flag), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd.Args = append(cmd.Args, "-"+flag, flag)
	}
	out, _ := cmd.CombinedOutput() // it crashes after its verdict
	loop, none := strings.Contains(string(out), "-E- credit loops in routing"), strings.Contains(string(out), "no credit loops found")
	if loop == none {
		t.Fatalf("ibdmchk gave no verdict:\n%s", out)
	}
	return loop
}

// checkCycle follows the tables to see that each link of a loop waits for the next.
func checkCycle(t *testing.T, loop health.Finding, tables map[umad.GUID]smp.LFT) {
	t.Helper()
	cycle := append([]*discover.Port{loop.Port}, loop.Others...)
	last := cycle[len(cycle)-1]
	for i, p := range cycle {
		lid := loop.LIDs[i]
		if last.Peer.Node != p.Node || tables[last.Node.GUID].Ports[lid] != last.Number || tables[p.Node.GUID].Ports[lid] != p.Number {
			t.Errorf("LID %v does not go from %v to %v: %v", lid, last, p, loop)
		}
		last = p
	}
}

func TestCreditLoopsAgreeWithIbdmchk(t *testing.T) {
	testenv.Program(t, "ibdmchk")
	type outcome struct{ plain, withLanes bool }
	seen := map[outcome]int{}
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		fab, pp := sim.Open(t, randomMesh(t, rng))
		f := fab.Topology()
		files := map[string]string{"m": ""}
		files["s"], files["f"] = ibdmchkFiles(f, tablesOf(fab, f))
		agree := func() bool {
			r := checkRoutes(t, pp)
			loops := slices.DeleteFunc(onRoutes(r), func(f health.Finding) bool { return f.Kind != health.CreditLoop })
			for _, loop := range loops {
				checkCycle(t, loop, r.Evidence.Tables)
			}
			want := ibdmchkFindsALoop(t, files)
			if want != (len(loops) > 0) || r.Err() != nil {
				t.Errorf("seed %d, with lanes %v: ibdmchk finds a loop: %v; we find %q, error %v", seed, files["c"] != "", want, describe(loops), r.Err())
			}
			return want
		}
		o := outcome{plain: agree()}
		if o.plain {
			files["c"], files["d"] = randomLanes(fab, f, rng)
			o.withLanes = agree()
		}
		seen[o]++
	}
	if min(seen[outcome{}], seen[outcome{true, false}], seen[outcome{true, true}]) < 5 {
		t.Errorf("too few of some verdict: %+v", seen)
	}
}

// randomLanes gives each path one of two levels and each way through a switch its own
// two lanes for them, and returns both as ibdmchk reads them.
func randomLanes(fab *sim.Fabric, f *discover.Fabric, rng *rand.Rand) (psl, slvl string) {
	var paths, tables strings.Builder
	levels := map[[2]umad.LID]uint8{}
	for from := range f.Hosts() {
		for to := range f.Hosts() {
			level := uint8(rng.IntN(2))
			levels[[2]umad.LID{from.Port(1).LID(), to.Port(1).LID()}] = level
			fmt.Fprintf(&paths, "0x%016x %d %d\n", uint64(from.GUID), to.Port(1).LID(), level)
		}
	}
	setLevels(fab, func(from, to umad.LID) uint8 { return levels[[2]umad.LID{from, to}] })
	for n := range f.Switches() {
		lanes := map[[3]uint8]uint8{}
		for in := range n.Ports() {
			for out := range n.Ports() {
				first, second := uint8(rng.IntN(4)/3), uint8(rng.IntN(2))
				lanes[[3]uint8{in.Number, out.Number, 0}], lanes[[3]uint8{in.Number, out.Number, 1}] = first, second
				fmt.Fprintf(&tables, "0x%016x %d %d 0x%x%x%s\n", uint64(n.GUID), in.Number, out.Number, first, second, strings.Repeat(" 0x00", 7))
			}
		}
		setLanes(fab, fab.Node(n.Description), func(in, out, level uint8) uint8 { return lanes[[3]uint8{in, out, level}] })
	}
	return paths.String(), tables.String()
}

// underOpenSM checks the routes that OpenSM gives a fabric on ibsim.
func underOpenSM(t *testing.T, f *discover.Fabric, flags ...string) (*health.Report, string) {
	t.Helper()
	var topology strings.Builder
	if err := topofile.WriteText(&topology, f, nil); err != nil {
		t.Fatal(err)
	}
	subnet := testenv.StartSubnet(t, topology.String(), flags...)
	client, err := ibsim.Dial(subnet.Name, "")
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	pp, err := mad.Open(&mad.Config{Host: client.Host()})
	if err != nil {
		t.Fatal(err)
	}
	defer pp.Close()
	return checkRoutes(t, pp), subnet.SMLog(t)
}

func TestOpenSMsRoutes(t *testing.T) {
	topology := func(tree sim.FatTree) *discover.Fabric {
		tree.Rate = speed.Rate{Width: speed.X4, Speed: speed.EDR}
		fab, _ := sim.Open(t, tree)
		return fab.Topology()
	}
	twoLevels := topology(sim.FatTree{Leaves: 4, Spines: 3, HostsPerLeaf: 9})
	threeLevels := topology(sim.FatTree{Pods: 3, Leaves: 2, Spines: 2, Cores: 4, HostsPerLeaf: 8})
	fab, _ := sim.Open(t, ring(t, 6, 2))
	for _, test := range []struct {
		name    string
		fabric  *discover.Fabric
		engines []string
		loops   int
	}{
		{"two levels", twoLevels, []string{"minhop", "ftree", "updn"}, 0},
		{"three levels", threeLevels, []string{"minhop", "ftree", "updn"}, 0},
		{"ring", fab.Topology(), []string{"minhop"}, 1},
		{"ring", fab.Topology(), []string{"lash", "dfsssp"}, 0},
	} {
		for _, engine := range test.engines {
			t.Run(test.name+"/"+engine, func(t *testing.T) {
				r, log := underOpenSM(t, test.fabric, "-R", engine, "-Q")
				if !strings.Contains(log, engine+" tables configured") {
					t.Fatalf("OpenSM took another engine:\n%s", log)
				}
				if len(onRoutes(r)) != test.loops || len(routeCoverage(r).Holes) != 0 {
					t.Errorf("%q, holes %v", routeFindings(r), routeCoverage(r).Holes)
				}
				// Without the lanes, the ring's tables have a cycle under every engine.
				saved := (&health.Evidence{Fabric: r.Evidence.Fabric, Tables: r.Evidence.Tables}).Judge(nil)
				if cyclic := len(routeCoverage(saved).Holes) > 0; cyclic != (test.name == "ring") {
					t.Errorf("the tables have a cycle: %v", cyclic)
				}
			})
		}
	}
}

// torus-2QoS picks a lane by the ports of each switch as well as by the service level.
func TestOpenSMsTorus(t *testing.T) {
	const side = 5
	var links [][2]int
	for i := range side * side {
		links = append(links, [2]int{i, (i + side) % (side * side)}, [2]int{i, i/side*side + (i+1)%side})
	}
	fab, _ := sim.Open(t, mesh(t, links, slices.Repeat([]int{1}, side*side)))
	config := filepath.Join(t.TempDir(), "torus.conf")
	seed := fmt.Sprintf("torus 5 5 1\nxp_link %v %v\nyp_link %[1]v %[3]v\n", fab.Node("s0").GUID(), fab.Node("s5").GUID(), fab.Node("s1").GUID())
	if err := os.WriteFile(config, []byte(seed), 0o600); err != nil {
		t.Fatal(err)
	}
	for engine, loops := range map[string]int{"torus-2QoS": 0, "dor": 1} {
		r, log := underOpenSM(t, fab.Topology(), "-R", engine, "-Q", "--torus_config", config)
		if !strings.Contains(log, engine+" tables configured") || len(onRoutes(r)) != loops || len(routeCoverage(r).Holes) != 0 {
			t.Errorf("%s: %q, holes %v\n%s", engine, routeFindings(r), routeCoverage(r).Holes, log)
		}
	}
}

func TestRealTablesHaveNoCreditLoop(t *testing.T) {
	tables, err := topofile.ReadRoutesFS(os.DirFS(testenv.Sample(t, "plafrim")), "routes")
	if err != nil {
		t.Fatal(err)
	}
	f := readSample(t, "plafrim/ports.txt", topofile.Read)
	r := (&health.Evidence{Fabric: f, Tables: tables}).Judge(nil)
	if open := routeCoverage(r); len(onRoutes(r)) != 0 || len(open.Holes)+len(open.Unchecked) != 0 {
		t.Errorf("%q, %v", routeFindings(r), open)
	}
}
