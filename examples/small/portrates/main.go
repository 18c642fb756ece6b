// Portrates polls the counters of every host, and prints what each one sends.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
)

func main() {
	flag.Usage = func() {
		fmt.Println("Prints what each host sends, every second, N times.\nExample: portrates --sim -n 1")
	}
	simulate, n := flag.Bool("sim", false, "use a simulated XDR fabric"), flag.Int("n", 10, "rounds")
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

	fabric, holes := discover.Scan(context.Background(), smp.New(pp), nil)
	if fabric == nil {
		must(holes)
	}
	sweeper, last := health.NewSweeper(pp), map[health.PortID]perf.Counters{}
	for range *n + 1 {
		result, unread := sweeper.Sweep(context.Background(), fabric, &health.SweepOptions{Nodes: (*discover.Node).IsHost})
		for r := range result.Readings() {
			if rate, ok := r.Counters.Since(last[r.ID]).Rate(perf.XmitBytes); ok {
				fmt.Printf("%s sends %.3f of %v Gb/s\n", r.Port.Node.Description, rate*8/1e9, r.DataGbps)
			}
			last[r.ID] = r.Counters
		}
		holes = errors.Join(holes, unread) // the other ports go on
		time.Sleep(time.Second)
	}
	must(holes)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
