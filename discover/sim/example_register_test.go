package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

func ExampleEditRegister() {
	fab, err := sim.New(sim.NDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer fab.Close()
	leaf := fab.Node("leaf0")
	sim.EditRegister(leaf, func(r *reg.MGIR) { r.Version = [3]uint32{31, 2012, 1024} })

	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		log.Fatal(err)
	}
	defer pp.Close()
	info, err := mlx.New(pp).GeneralInfo(context.Background(), mad.ToLID(leaf.LID()))
	fmt.Println(info.Firmware(), err)
	// Output: 31.2012.1024 <nil>
}
