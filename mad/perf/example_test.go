package perf_test

import (
	"context"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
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

func ExampleClient_Counters() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	old := fab.Node("leaf0")
	old.SetPerfCapabilities(0)
	old.Port(1).SetCounter(perf.LinkDowned, 1000)
	old.Port(1).SetCounter(perf.RcvBytes, 4096)

	counters, err := perf.New(pp).Counters(context.Background(), mad.ToLID(old.LID()), 1)
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range []perf.Counter{perf.RcvBytes, perf.SymbolErrors, perf.LinkDowned, perf.XmitWait} {
		fmt.Println(c, counters.Get(c))
	}
	// Output:
	// PortRcvBytes 4096
	// SymbolErrorCounter 0
	// LinkDownedCounter 255+
	// PortXmitWait absent
}

func ExampleCounters_Since() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	ctx, c, port := context.Background(), perf.New(pp), fab.Node("host1").Port(1)

	agent, err := c.Agent(ctx, mad.ToLID(port.LID()))
	if err != nil {
		log.Fatal(err)
	}
	var last perf.Counters
	for _, packets := range []uint64{100, 250, 30} { // before the third reading, someone resets the port
		port.SetCounter(perf.XmitPackets, packets)
		now, err := c.Read(ctx, agent, 1, perf.TrafficCounters)
		if err != nil {
			log.Fatal(err)
		}
		delta := now.Since(last)
		fmt.Println(delta.Increase(perf.XmitPackets), delta.Reset.Has(perf.XmitPackets))
		last = now
	}
	// Output:
	// absent false
	// 150 false
	// 30 true
}

func ExampleCounters_Invalid() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	port := fab.Node("host1").Port(1)
	port.SetCounter(perf.RcvErrors, 1<<64-40)

	counters, err := perf.New(pp).Counters(context.Background(), mad.ToLID(port.LID()), 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(counters.Invalid(), counters.Get(perf.RcvErrors))
	// Output: PortRcvErrors invalid
}

func ExampleClient_ExtendedSpeeds() {
	fab, pp := open()
	defer fab.Close()
	defer pp.Close()
	ctx, c, leaf := context.Background(), perf.New(pp), fab.Node("leaf0")
	leaf.Port(1).SetPerfAttribute(&perf.PortExtendedSpeedsCounters{UnknownBlockCounter: 3})

	agent, err := c.Agent(ctx, mad.ToLID(leaf.LID()))
	if err != nil {
		log.Fatal(err)
	}
	physical, err := c.ExtendedSpeeds(ctx, agent, 1, smp.New(pp))
	if err != nil {
		log.Fatal(err)
	}
	if physical.RSFEC != nil {
		fmt.Println(physical.RSFEC.PortFECUncorrectableBlockCounter, "uncorrectable blocks")
	} else {
		fmt.Println(physical.Plain.UnknownBlockCounter, "unknown blocks")
	}
	// Output: 3 unknown blocks
}
