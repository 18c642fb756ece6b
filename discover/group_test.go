package discover_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// railFabric has two leaves below a spine, and three hosts with an adapter on
// each leaf. Those of gpu10 are swapped, and one more adapter names no host.
func railFabric() *discover.Fabric {
	var b discover.Builder
	var guid umad.GUID
	add := func(kind umad.NodeType, ports uint8, description string) *discover.Node {
		guid++
		n, _ := b.AddNode(mad.NodeInfo{NodeGUID: guid, NodeType: kind, NumPorts: ports})
		n.SetDescription(description)
		return n
	}
	used := map[*discover.Node]uint8{}
	connect := func(m, n *discover.Node) {
		used[m]++
		used[n]++
		p, _ := b.AddPort(m, used[m])
		q, _ := b.AddPort(n, used[n])
		if err := b.Connect(p, q); err != nil {
			log.Fatal(err)
		}
	}
	spine, one, two := add(umad.NodeSwitch, 8, "spine"), add(umad.NodeSwitch, 8, "one"), add(umad.NodeSwitch, 8, "two")
	for leaf, adapters := range map[*discover.Node][]string{
		one: {"gpu1 HCA-1", "gpu2.lab HCA-1", "gpu10 HCA-2", "MT4129 ConnectX7 Mellanox Technologies"},
		two: {"gpu1 HCA-2", "gpu2.lab HCA-2", "gpu10 HCA-1"},
	} {
		connect(spine, leaf)
		for _, description := range adapters {
			connect(leaf, add(umad.NodeCA, 1, description))
		}
	}
	return b.Fabric(nil)
}

func TestMachinesAndTiers(t *testing.T) {
	f := railFabric()
	var got []string
	for _, m := range f.Machines() {
		got = append(got, fmt.Sprint(m.Name, " has ", len(m.Adapters)))
	}
	for n := range f.Switches() {
		got = append(got, fmt.Sprintf("%s%s: tier %d, rail %q", n.Description, n.HostName(), n.Tier(), f.Rail(n)))
	}
	for _, g := range f.Groups() {
		got = append(got, fmt.Sprint(g.Level, len(g.Switches), len(g.Machines), len(g.Children)))
	}
	want := []string{
		" has 1", "gpu1 has 2", "gpu2 has 2", "gpu10 has 2",
		`spine: tier 2, rail ""`, `one: tier 1, rail "HCA-1"`, `two: tier 1, rail "HCA-2"`,
		"1 2 4 0", // one group of leaves needs no level above it
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func ExampleFabric_Rail() {
	fabric := railFabric() // or the result of a scan
	for _, machine := range fabric.Machines() {
		for _, adapter := range machine.Adapters {
			name, rail := adapter.AdapterName(), fabric.Rail(adapter.Port(1).Peer.Node)
			if name != "" && rail != "" && name != rail {
				fmt.Println(machine.Name, name, "is on the rail of", rail)
			}
		}
	}
	// Unordered output:
	// gpu10 HCA-1 is on the rail of HCA-2
	// gpu10 HCA-2 is on the rail of HCA-1
}

func ExampleFabric_Groups() {
	_, c, stop := simulate(sim.FatTree{Leaves: 2, Spines: 3, HostsPerLeaf: 2, Planes: 4})
	defer stop()

	fabric, err := discover.Scan(context.Background(), c, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, g := range fabric.Groups() {
		fmt.Println("level", g.Level, "has", len(g.Switches), "switches above", len(g.Machines), "machines and", len(g.Children), "groups")
	}
	// Output:
	// level 1 has 4 switches above 2 machines and 0 groups
	// level 1 has 4 switches above 2 machines and 0 groups
	// level 2 has 12 switches above 0 machines and 2 groups
}
