package mlx_test

import (
	"context"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

func ExampleClient_Link() {
	fab, err := sim.New(sim.NDR(), nil)
	if err != nil {
		log.Panic(err)
	}
	defer fab.Close()
	pp, err := mad.Open(&mad.Config{Host: fab.Host()}) // nil on hardware
	if err != nil {
		log.Panic(err)
	}
	defer pp.Close()

	ctx, c := context.Background(), mlx.New(pp)
	agent, err := c.Agent(ctx, mad.ToLID(5))
	if err != nil {
		log.Panic(err)
	}
	link, err := c.Link(ctx, agent, 2)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("cage %s: %v, %v, %s\n", link.Label, link.Rate, link.BER(), link.Module.Part)

	sensor := &reg.MTMP{Sensor: 1} // any register can be read as it is
	if err := c.Read(ctx, agent, sensor); err != nil {
		log.Panic(err)
	}
	fmt.Println(sensor.Temperature/8, "°C")
	// Output:
	// cage 1/2: 4xNDR, no errors, SIM-OPTIC-NDR
	// 28 °C
}
