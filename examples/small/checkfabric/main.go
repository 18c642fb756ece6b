// Checkfabric lists the faults of a fabric, and what it could not check. It exits
// with 0 only if there is neither.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func main() {
	flag.Usage = func() { fmt.Println("Lists the faults of the fabric.\nExample: checkfabric --sim") }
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

	ctx, c := context.Background(), smp.New(pp)
	fabric, err := discover.Scan(ctx, c, nil)
	if fabric == nil { // beside a fabric, an error only lists its holes: go on
		must(err)
	}
	findings, unchecked := health.Check(ctx, c, fabric, nil) // it repeats those holes
	for _, f := range findings {
		fmt.Println(f)
	}
	fmt.Printf("%d nodes, %d findings\n", fabric.Len(), len(findings))
	must(unchecked)
	if len(findings) > 0 {
		must(errors.New("the fabric has faults"))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
