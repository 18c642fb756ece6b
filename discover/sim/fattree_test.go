package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func TestFatTreeShapes(t *testing.T) {
	for _, c := range []struct {
		name         string
		tree         sim.FatTree
		nodes, links int
		rate         string
	}{
		{"xdr", sim.XDR(), 4 + 16, 16 + 16 + 16, "1xXDR"},
		{"ndr", sim.NDR(), 4 + 4, 4 + 4, "4xNDR"},
		{"one switch", sim.FatTree{Leaves: 1, HostsPerLeaf: 3}, 3 + 1, 3, "4xNDR"},
		{"two planes", sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1, Planes: 2}, 2 + 6, 4 + 4, "2xXDR"},
		{"two planes in a ring", sim.FatTree{Leaves: 1, HostsPerLeaf: 1, Planes: 2, Ring: true}, 1 + 2, 2 + 2, "2xXDR"},
		{"FDR10", sim.FatTree{Leaves: 1, HostsPerLeaf: 2, Rate: speed.Rate{Speed: speed.FDR10}}, 2 + 1, 2, "4xFDR10"},
		{"rails", sim.FatTree{Leaves: 4, Spines: 1, HostsPerLeaf: 3, Rails: 2, Planes: 2}, 12 + 10, 24 + 8, "2xXDR"},
		{"three levels", sim.FatTree{Pods: 3, Leaves: 2, Spines: 2, Cores: 4, HostsPerLeaf: 2, LMC: 2}, 12 + 16, 12 + 12 + 12, "4xNDR"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fab, pp := sim.Open(t, c.tree)
			scanned := wantScanIsTruth(t, fab, pp)
			links := 0
			for p := range scanned.Links() {
				links++
				wantEqual(t, "rate", p.Rate().String(), c.rate)
				best := speed.Best(p.Speeds().Supported(), p.Peer.Speeds().Supported())
				wantEqual(t, "best rate", best.String(), c.rate)
			}
			wantEqual(t, "nodes and links", []int{scanned.Len(), links}, []int{c.nodes, c.links})
			for n := range fab.Nodes() {
				if !gmpReaches(t, pp, mad.ToLID(n.LID())) {
					t.Errorf("no GMP reaches %v", n)
				}
			}
		})
	}
}

func TestRails(t *testing.T) {
	fab := startFabric(t, sim.FatTree{Pods: 2, Cores: 1, Leaves: 3, Spines: 1, HostsPerLeaf: 2, Rails: 3}, nil)
	graph := fab.Topology()
	var got []string
	for _, m := range graph.Machines() {
		line := m.Name
		for _, adapter := range m.Adapters {
			peer := adapter.Port(1).Peer
			wantEqual(t, "rail", graph.Rail(peer.Node), adapter.AdapterName())
			line += fmt.Sprintf(" %s=%s:%d", adapter.AdapterName(), peer.Node.Description, peer.Number)
		}
		got = append(got, line)
	}
	wantEqual(t, "cabling", got, []string{
		"host0 mlx5_0=leaf0:1 mlx5_1=leaf1:1 mlx5_2=leaf2:1",
		"host1 mlx5_0=leaf0:2 mlx5_1=leaf1:2 mlx5_2=leaf2:2",
		"host2 mlx5_0=leaf3:1 mlx5_1=leaf4:1 mlx5_2=leaf5:1",
		"host3 mlx5_0=leaf3:2 mlx5_1=leaf4:2 mlx5_2=leaf5:2",
	})
	wantEqual(t, "manager", fab.SM().String(), "host0 mlx5_0")
}

func TestBuiltinXDR(t *testing.T) {
	fab := startFabric(t, sim.XDR(), nil)
	wantEqual(t, "description", fab.Node("spine1/U3").String(), "MF0;spine1:Q3400_RA/U3")
	info := fab.Node("spine1/U3").Info()
	wantEqual(t, "ports and device", []int{int(info.NumPorts), int(info.DeviceID)}, []int{146, 0xd2f4})
	wantEqual(t, "system", info.SystemImageGUID, fab.Node("spine1").Info().SystemImageGUID)
	wantEqual(t, "high port", fab.Node("spine0").Route(fab.Node("host3").LID()), 144)
	wantEqual(t, "ring", fab.Node("spine0/U4").Port(145).Peer().String(), "MF0;spine0:Q3400_RA/U1 port 146")
	wantEqual(t, "plane 2", fmt.Sprint(fab.Plane(2)),
		"[MF0;leaf0:Q3400_RA/U2 MF0;leaf1:Q3400_RA/U2 MF0;spine0:Q3400_RA/U2 MF0;spine1:Q3400_RA/U2]")
	wantEqual(t, "SM's LID", fab.SM().LID(), umad.LID(1))
}

func TestFatTreeRefusals(t *testing.T) {
	for want, tree := range map[string]sim.FatTree{
		"needs Leaves":      {},
		"every count":       {Leaves: 1 << 30, Spines: -1},
		"needs Spines":      {Leaves: 2, HostsPerLeaf: 1},
		"needs Cores":       {Pods: 2, Leaves: 1, Spines: 1, HostsPerLeaf: 1},
		"not a multiple":    {Pods: 2, Cores: 3, Leaves: 1, Spines: 2, HostsPerLeaf: 1},
		"of 2 Rails":        {Leaves: 3, Spines: 1, HostsPerLeaf: 1, Rails: 2},
		"3 Planes":          {Leaves: 1, HostsPerLeaf: 1, Planes: 3},
		"Ring needs Planes": {Leaves: 1, HostsPerLeaf: 1, Ring: true},
		"LMC 8":             {Leaves: 1, HostsPerLeaf: 1, LMC: 8},
		"invalid Rate":      {Leaves: 1, HostsPerLeaf: 1, Rate: speed.Rate{Width: 3}},
		"no known width":    {Leaves: 1, HostsPerLeaf: 1, Planes: 4, Rate: speed.Rate{Width: speed.X4}},
		"LIDs":              {Leaves: 200, Spines: 1, HostsPerLeaf: 200, LMC: 1},
		"needs 5 ports":     {Leaves: 1, HostsPerLeaf: 5, LeafPorts: 4},
		"300 ports":         {Leaves: 300, Spines: 1, HostsPerLeaf: 1},
	} {
		if _, err := sim.New(tree, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got error %v, want %q in it", tree, err, want)
		}
	}
}

func TestLookup(t *testing.T) {
	fab := startFabric(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 12, Planes: 2}, nil)
	fab.Node("host4").SetDescription("twin mlx5_0")
	fab.Node("host5").SetDescription("twin mlx5_1")
	fab.Node("host6").SetDescription("a1")
	for name, want := range map[string]string{
		"host1":                 "host1 mlx5_0",
		"host11 mlx5_0":         "host11 mlx5_0",
		"twin mlx5_1":           "twin mlx5_1",
		"a1":                    "a1",
		"leaf0":                 "MF0;leaf0:Q3400_RA/U1",
		"leaf0/U2":              "MF0;leaf0:Q3400_RA/U2",
		"0x2c90300100002":       "host1 mlx5_0",
		"S-0002c90300800001":    "MF0;leaf0:Q3400_RA/U2",
		"MF0;leaf0:Q3400_RA/U2": "MF0;leaf0:Q3400_RA/U2",
	} {
		wantEqual(t, name, fab.Node(name).String(), want)
	}
	classic := startFabric(t, sim.NDR(), nil)
	port := classic.Node("host2").Port(1)
	wantEqual(t, "by port GUID", classic.Node(port.GUID().String()).String(), "host2 mlx5_0")
	for name, want := range map[string]string{"twin": "names 2 nodes", "leaf": "no node", "leaf0/U3": "no node", "": "no node"} {
		if _, err := fab.Lookup(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Lookup(%q): got error %v, want %q in it", name, err, want)
		}
	}
}

func TestMistakesPanicByName(t *testing.T) {
	fab := startFabric(t, sim.NDR(), nil)
	host := fab.Node("host0")
	for want, mistake := range map[string]func(){
		`"nobody"`:                     func() { fab.Node("nobody") },
		`"host0 mlx5_0" has no port 0`: func() { host.Port(0) },
		"its own Index":                func() { fab.Host(host, startFabric(t, sim.NDR(), nil).Origin()) },
		`host named "leaf0"`:           func() { fab.Adapters("leaf0") },
		"is not a switch":              func() { host.SetRoute(1, 1) },
		"is not planarized":            host.RemoveSMI,
		"takes no cable":               fab.Node("leaf0").Port(0).Cut,
		"to itself":                    func() { host.Port(1).Connect(host.Port(1)) },
		"not a multicast LID":          func() { fab.RouteMulticast(5) },
		"from 0 to 1":                  func() { fab.Inject(sim.Rule{Drop: true, Rate: 5}) },
		"needs Drop":                   func() { fab.Inject(sim.Rule{Transit: true}) },
		"of their own":                 func() { fab.Inject(sim.Rule{Status: mad.StatusBusy, Delay: 1}) },
		"129 P_Keys":                   func() { host.Port(1).SetPKeys(make([]umad.PKey, 129)...) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got panic %q, want %q in it", got, want)
				}
			}()
			mistake()
		}()
	}
	wantEqual(t, "LID afterwards", host.LID(), 1)
}
