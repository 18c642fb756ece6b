package discover_test

import (
	"context"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
)

func ExampleWatch() {
	fab, err := sim.New(sim.NDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer fab.Close()

	for u, err := range discover.Watch(context.Background(), &mad.Config{Host: fab.Host()}, nil) {
		if err != nil {
			fmt.Println("cannot watch:", err)
			return
		}
		if u.Err != nil {
			fmt.Println("out of sight:", u.Err)
			continue
		}
		fmt.Println(u.Fabric.Len(), "nodes")
		for _, c := range u.Changes {
			if c.Kind == discover.NodeRemoved {
				fmt.Println(c.Node().Description, "is gone")
				return
			}
		}
		fab.Node("host3").Port(1).Cut()
	}
	// Output:
	// 8 nodes
	// 7 nodes
	// host3 mlx5_0 is gone
}
