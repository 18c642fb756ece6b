package discover_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
)

// A GPU host has four rails into one compute fabric, and an adapter for storage.
func ExampleScanSubnets() {
	compute, err1 := sim.New(sim.FatTree{Leaves: 4, Spines: 2, HostsPerLeaf: 8, Rails: 4, Planes: 4}, nil)
	storage, err2 := sim.New(sim.FatTree{Leaves: 1, HostsPerLeaf: 10, Index: 1}, nil)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	defer compute.Close()
	defer storage.Close()
	host := compute.Host(append(compute.Adapters("host3"), storage.Node("host3"))...)

	pairs, err := mad.OpenAll(&mad.Config{Host: host}) // on a real machine: mad.OpenAll(nil)
	if err != nil {
		fmt.Println(err) // beside a partial error, the other pairs are open
	}
	for _, pp := range pairs {
		defer pp.Close()
	}
	subnets, err := discover.ScanSubnets(context.Background(), pairs)
	if err != nil {
		fmt.Println(err) // it names each pair that is in no subnet, and each partial scan
	}
	for _, s := range subnets {
		fmt.Print(len(s.Fabric.Machines()), " machines behind")
		for _, pp := range s.Pairs {
			fmt.Print(" ", pp.Pair().GSI.Device)
		}
		fmt.Println()
	}
	// Output:
	// 8 machines behind mlx5_0 mlx5_1 mlx5_2 mlx5_3
	// 10 machines behind mlx5_4
}
