package discover_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// simulate starts a fabric and opens its first host. On a real one, mad.Open(nil)
// is enough.
func simulate(tree sim.FatTree) (fab *sim.Fabric, c *smp.Client, stop func()) {
	fab, err := sim.New(tree, nil)
	if err != nil {
		log.Fatal(err)
	}
	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		log.Fatal(err)
	}
	return fab, smp.New(pp), func() {
		_ = pp.Close()
		fab.Close()
	}
}

func ExampleScan() {
	_, c, stop := simulate(sim.FatTree{Leaves: 1, HostsPerLeaf: 3})
	defer stop()

	fabric, err := discover.Scan(context.Background(), c, nil)
	if err != nil {
		log.Fatal(err)
	}
	for a, b := range fabric.Links() {
		fmt.Println("port", a.Number, "to", b.Node.Description, "with LID", b.LID(), "at", a.Rate())
	}
	// Output:
	// port 1 to host0 mlx5_0 with LID 1 at 4xNDR
	// port 2 to host1 mlx5_0 with LID 2 at 4xNDR
	// port 3 to host2 mlx5_0 with LID 3 at 4xNDR
}

func ExamplePartialError() {
	fab, c, stop := simulate(sim.NDR())
	defer stop()
	fab.Node("host3").Hang()

	fabric, err := discover.Scan(context.Background(), c, nil)
	if partial, ok := errors.AsType[*discover.PartialError](err); ok {
		for _, hole := range partial.Holes {
			fmt.Println("missing: the", hole.What, "of port", hole.Port.Number, "of LID", hole.Port.LID())
		}
	} else if err != nil {
		log.Fatal(err)
	}
	fmt.Println("found:", fabric.Len(), "nodes")
	// Output:
	// missing: the far end of port 2 of LID 6
	// found: 7 nodes
}

func ExampleFabric_AggregatePorts() {
	fab, c, stop := simulate(sim.XDR())
	defer stop()
	fab.Node("host2").Port(3).Cut()

	fabric, err := discover.Scan(context.Background(), c, nil)
	if err != nil {
		log.Fatal(err)
	}
	for port := range fabric.AggregatePorts() {
		fmt.Printf("%s %v Gb/s, planes down: %v\n", port.Node.Description, port.DataGbps(), port.Missing())
	}
	// Output:
	// host0 mlx5_0 800 Gb/s, planes down: []
	// host1 mlx5_0 800 Gb/s, planes down: []
	// host2 mlx5_0 600 Gb/s, planes down: [3]
	// host3 mlx5_0 800 Gb/s, planes down: []
}

func ExampleAggregatePort_Unseen() {
	fab, c, stop := simulate(sim.XDR())
	defer stop()
	fab.Node("leaf1/U2").Hang()
	fab.Node("host3").Port(4).Cut()

	fabric, err := discover.Scan(context.Background(), c, nil)
	if fabric == nil {
		log.Fatal(err)
	}
	for port := range fabric.AggregatePorts() {
		fmt.Printf("%s down: %v unseen: %v\n", port.Node.Description, port.Missing(), port.Unseen())
	}
	// Output:
	// host0 mlx5_0 down: [] unseen: []
	// host1 mlx5_0 down: [] unseen: []
	// host2 mlx5_0 down: [] unseen: [2]
	// host3 mlx5_0 down: [4] unseen: [2]
}

func ExampleResolve() {
	fab, c, stop := simulate(sim.NDR())
	defer stop()
	fab.Node("leaf0").SetRoute(4, 255) // the tables lose LID 4

	to, err := discover.Resolve(context.Background(), c, mad.ToLID(4))
	if err != nil {
		log.Fatal(err)
	}
	description, err := c.NodeDescription(context.Background(), to)
	fmt.Println(description, err)
	// Output: host3 mlx5_0 <nil>
}

func ExampleDiff() {
	fab, c, stop := simulate(sim.NDR())
	defer stop()

	before, err := discover.Scan(context.Background(), c, nil)
	if err != nil {
		log.Fatal(err)
	}
	fab.Node("host1").Port(1).SetLID(100)
	after, err := discover.Scan(context.Background(), c, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range discover.Diff(before, after) {
		fmt.Println(change)
	}
	// Output: "host1 mlx5_0" (0x0002c90300100002) port 1: lid was 2, is 100
}

// A host without an SMI device can send no SMP, but can ask the subnet
// administrator.
func ExampleFromSA() {
	_, c, stop := simulate(sim.XDR())
	defer stop()

	fabric, err := discover.FromSA(context.Background(), sa.New(c.PortPair(), nil))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d nodes in the planes %d\n", fabric.Len(), fabric.Planes())
	// Output: 20 nodes in the planes [1 2 3 4]
}

func ExampleBuilder() {
	var b discover.Builder
	var ends []*discover.Port
	for _, guid := range []umad.GUID{0x10, 0x20} {
		n, err := b.AddNode(mad.NodeInfo{NodeGUID: guid, NodeType: umad.NodeCA, NumPorts: 1})
		if err != nil {
			log.Fatal(err)
		}
		p, err := b.AddPort(n, 1)
		if err != nil {
			log.Fatal(err)
		}
		p.SetRate(speed.Rate{Width: speed.X4, Speed: speed.NDR})
		ends = append(ends, p)
	}
	if err := b.Connect(ends[0], ends[1]); err != nil {
		log.Fatal(err)
	}
	for p, q := range b.Fabric(ends[0]).Links() {
		fmt.Println(p, "to", q, "at", p.Rate())
	}
	// Output: 0x0000000000000010 port 1 to 0x0000000000000020 port 1 at 4xNDR
}

func ExampleFindNamed() {
	_, c, stop := simulate(sim.FatTree{Leaves: 1, HostsPerLeaf: 3})
	defer stop()

	to, err := discover.FindNamed(context.Background(), c, "host2")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("LID", to.LID())
	// Output: LID 3
}

func ExamplePort_Addr() {
	_, c, stop := simulate(sim.XDR())
	defer stop()

	fabric, err := discover.Scan(context.Background(), c, nil)
	if err != nil {
		log.Fatal(err)
	}
	port, err := fabric.PortNamed("leaf0/U3")
	if err != nil {
		log.Fatal(err)
	}
	description, err := c.NodeDescription(context.Background(), port.Addr())
	if err != nil {
		log.Fatal(err)
	}
	path, _ := port.Addr().Path()
	fmt.Println(description, "at", path)
	// Output: MF0;leaf0:Q3400_RA/U3 at 0,3
}
