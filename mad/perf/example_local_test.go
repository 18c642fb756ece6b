package perf_test

import (
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// A node agent needs only /sys: no privilege, no device file and no MAD.
func ExampleReadLocal() {
	fab, err := sim.New(sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1, Rails: 2, Planes: 4}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer fab.Close()
	host := fab.Host(fab.Adapters("host0")...) // on a real machine: new(umad.Host)

	limits := health.Thresholds{Limits: map[perf.Counter]uint64{perf.SymbolErrors: 10}, Ignore: perf.SetOf(perf.XmitWait)}
	last := map[string]perf.Counters{}
	poll := func() {
		devices, err := host.Devices()
		if err != nil {
			fmt.Println(err) // beside a partial error, the devices are still of use
		}
		for _, d := range devices {
			if d.SMI || host.ManagesNVLink(d.Name) {
				continue
			}
			for _, port := range d.Ports {
				if port.LinkLayer != umad.LinkInfiniBand {
					continue
				}
				now, err := perf.ReadLocal(host, port)
				if err != nil {
					fmt.Println(err) // what was not read is absent, never zero
				}
				if sent := now.Since(last[port.String()]).Increase(perf.XmitBytes); sent.Present {
					fmt.Printf("%s at %s, %v: sent %v bytes\n", d.Name, d.PCIAddress, d.NetDevices, sent)
				}
				for c := range limits.Exceeded(&now).All() {
					fmt.Printf("%s has %v %v\n", d.Name, c, now.Get(c))
				}
				last[port.String()] = now
			}
		}
	}

	poll()
	fab.Node("host0 mlx5_0").Port(1).AddCounter(perf.XmitBytes, 4096)
	fab.Node("host0 mlx5_1").Port(3).AddCounter(perf.SymbolErrors, 100_000)
	poll()
	// Output:
	// mlx5_0 at 0000:01:00.0, [ib0]: sent 4096 bytes
	// mlx5_1 at 0000:02:00.0, [ib1]: sent 0 bytes
	// mlx5_1 has SymbolErrorCounter 65535+
}
