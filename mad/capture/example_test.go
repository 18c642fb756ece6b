package capture_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A scan is recorded, and then repeated without the fabric.
func Example() {
	fab, err := sim.New(sim.XDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	rec := capture.Record(&file, fab.Host()) // nil for this machine
	scan := func(host *umad.Host) {
		pp, err := mad.Open(&mad.Config{Host: host})
		if err != nil {
			log.Fatal(err)
		}
		defer pp.Close()
		f, err := discover.Scan(context.Background(), smp.New(pp), nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(slices.Collect(f.Nodes())), "nodes")
	}
	scan(rec.Host())
	if err := rec.Close(); err != nil {
		log.Fatal(err)
	}
	fab.Close()

	replay, err := capture.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	scan(replay.Host())
	// Output:
	// 20 nodes
	// 20 nodes
}
