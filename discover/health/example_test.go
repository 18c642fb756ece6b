package health_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
)

// open stands in for mad.Open(nil) on a real host.
func open() (*sim.Fabric, *mad.PortPair) {
	fab, err := sim.New(sim.XDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	pp, err := mad.Open(&mad.Config{Host: fab.Host(nil)})
	if err != nil {
		log.Fatal(err)
	}
	return fab, pp
}

func ExampleCheck() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	fab.Node("host2").Port(3).Cut()
	fab.Reroute()

	ctx, c := context.Background(), smp.New(pp)
	fabric, err := discover.Scan(ctx, c, nil)
	if err != nil {
		log.Fatal(err)
	}
	findings, err := health.Check(ctx, c, fabric, &health.CheckOptions{SkipCounters: true})
	if err != nil {
		log.Print(err) // what could not be checked
	}
	for _, f := range findings {
		fmt.Println(f.Kind, f.Node.Description, "plane", f.Plane)
		fmt.Println("look at", f.Peer.Node.Description, "port", f.Peer.Number)
	}
	// Output:
	// plane-down host2 mlx5_0 plane 3
	// look at MF0;leaf1:Q3400_RA/U3 port 1
}

func ExampleGather() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	fab.Node("host1").Port(2).Degrade(speed.Rate{Speed: speed.NDR})

	ctx, c := context.Background(), smp.New(pp)
	fabric, err := discover.Scan(ctx, c, nil)
	if fabric == nil {
		log.Fatal(err) // the holes of a partial scan stay in the fabric, and the report has them
	}
	opts := &health.CheckOptions{SkipCounters: true}
	report := health.Gather(ctx, c, fabric, opts).Judge(opts)
	for _, f := range report.Findings {
		fmt.Println(f.Kind.Severity(), f.Kind, f.Node.Description, "explains", len(f.Also), "more")
	}
	for _, o := range report.Outcomes {
		if o.Status == health.NotChecked {
			fmt.Println(o.Topic, "not checked:", o.Unchecked[0].Err)
		}
	}
	fmt.Println("holes:", report.Err())
	// Output:
	// warning plane-slow host1 mlx5_0 explains 3 more
	// plan not checked: no plan was given
	// counters not checked: it was not read
	// holes: <nil>
}

func ExampleSweeper() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	ctx := context.Background()
	fabric, err := discover.Scan(ctx, smp.New(pp), nil)
	if err != nil {
		log.Fatal(err)
	}

	sweeper := health.NewSweeper(pp)
	var totals health.Totals
	for _, count := range []uint64{5, 8, 1} { // before the third sweep, someone resets the port
		fab.Node("host1").Port(1).SetCounter(perf.SymbolErrors, count)

		result, err := sweeper.Sweep(ctx, fabric, nil)
		if err != nil {
			log.Print(err) // the result has every other port
		}
		totals.Add(result)
		for r := range result.Readings() {
			total, _ := totals.Get(r.ID)
			if v := total.Get(perf.SymbolErrors); v.Count > 0 {
				fmt.Println(r.Port.Node.Description, "reads", r.Counters.Get(perf.SymbolErrors), "of", v)
			}
		}
	}
	// Output:
	// host1 mlx5_0 reads 5 of 5
	// host1 mlx5_0 reads 8 of 8
	// host1 mlx5_0 reads 1 of 9
}

// Inspect sends nothing, so it also serves for a fabric read from a file.
func ExampleInspect() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	fab.Node("host1").Port(2).Degrade(speed.Rate{Speed: speed.NDR})

	for _, f := range health.Inspect(fab.Topology()) {
		fmt.Println(f.Kind, f.Node.Description, "plane", f.Plane, "runs at", f.Rate, "not", f.Best)
	}
	// Output:
	// plane-slow host1 mlx5_0 plane 2 runs at 1xNDR not 1xXDR
	// link-degraded host1 mlx5_0 plane 2 runs at 1xNDR not 1xXDR
}

func ExampleResult_Exceeding() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	fab.Node("host1").Port(1).SetCounter(perf.SymbolErrors, 7)
	fab.Node("host2").Port(1).SetCounter(perf.SymbolErrors, 70)

	thresholds, err := health.ReadThresholds(strings.NewReader("SymbolErrorCounter=10"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := health.NewSweeper(pp).Sweep(context.Background(), fab.Topology(), nil)
	if err != nil {
		log.Print(err) // the result has every other port
	}
	for r := range result.Exceeding(thresholds).Readings() {
		fmt.Println(r.Port.Node.Description, thresholds.Exceeded(&r.Counters))
	}
	// Output: host2 mlx5_0 SymbolErrorCounter
}
