// Firmware reads a vendor's attribute from every node at once, with mad/bulk.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/smp"
)

func main() {
	flag.Usage = func() { fmt.Println("Lists the firmware of every Mellanox or NVIDIA node.\nExample: firmware --sim") }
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

	fabric, unseen := discover.Scan(context.Background(), smp.New(pp), nil)
	if fabric == nil {
		must(unseen)
	}
	nodes := slices.Collect(fabric.Nodes())
	jobs, infos := make([]bulk.Job, len(nodes)), make([]mlx.GeneralInfo, len(nodes))
	for i, n := range nodes {
		jobs[i] = bulk.Get(n.Port(n.Info.LocalPortNum).Addr(), mad.Request{Attr: &infos[i]})
	}
	unread := bulk.Read(context.Background(), pp, jobs) // it confirms who answers
	for i, n := range nodes {
		if jobs[i].Missed(0) == nil {
			fmt.Println(infos[i].Firmware(), infos[i].PSID, n.Description)
		}
	}
	must(errors.Join(unseen, unread))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
