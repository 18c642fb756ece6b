// Directroute builds the direct route to a LID, and queries the node through it.
// On a planarized XDR fabric, that is how every SMP has to travel.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/dr"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func main() {
	flag.Usage = func() {
		fmt.Println("Finds the direct route to a LID, and queries through it.\nExample: directroute --sim 4")
	}
	simulate := flag.Bool("sim", false, "use a simulated XDR fabric")
	flag.Parse()
	var config mad.Config // the zero value is this machine's best port
	if *simulate {
		fab, err := sim.New(sim.XDR(), nil)
		must(err)
		config.Host = fab.Host()
	}
	pp, err := mad.Open(&config)
	must(err)
	defer pp.Close()

	lid, err := umad.ParseLID(flag.Arg(0))
	must(err)
	ctx, c := context.Background(), smp.New(pp)
	path, err := dr.PathTo(ctx, c, lid) // follows the switches' forwarding tables
	must(err)

	to := mad.ToPath(path) // good until a cable on it moves
	name, err := c.NodeDescription(ctx, to)
	must(err)
	port, err := c.Port(ctx, to, 0) // on an adapter, the port that the route ends at
	must(err)
	rate, _ := port.Active()
	fmt.Printf("LID %v is at %v: %v, port %d, %v %v\n", lid, path, name, port.Info.LocalPortNum, port.Info.PortState, rate)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
