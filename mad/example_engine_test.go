package mad_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
)

// simulated opens a planarized fabric. On a real host, call mad.Open(nil).
func simulated() *mad.PortPair {
	fab, err := sim.New(sim.XDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		log.Fatal(err)
	}
	return pp
}

func ExamplePortPair_Get() {
	pp := simulated()
	defer pp.Close()

	var name mad.NodeDescription
	if err := pp.Get(context.Background(), mad.ToPath(mad.NewPath(3)), &name, 0); err != nil {
		log.Fatal(err)
	}
	fmt.Println("plane 3 leads to", name)

	err := pp.Get(context.Background(), mad.ToPath(mad.NewPath(3, 99)), &name, 0)
	fmt.Println(errors.Is(err, mad.ErrTimeout), err)
	// Output:
	// plane 3 leads to MF0;leaf0:Q3400_RA/U3
	// true smi0: SubnGet(NodeDescription) to path 0,3,99: no reply (4 attempts)
}

func ExampleBatch() {
	pp := simulated()
	defer pp.Close()

	spine := mad.ToPath(mad.NewPath(1, 5))
	up := 0 // callbacks run inside Wait, so they need no lock
	b := pp.Batch(context.Background())
	for port := range uint32(144) {
		info := new(mad.PortInfo)
		b.Go(mad.Request{To: spine, Attr: info, Modifier: port + 1}, func(err error) {
			if err != nil {
				log.Print(err)
			} else if info.PortState.IsUp() {
				up++
			}
		})
	}
	b.Wait()
	fmt.Println(up, "ports are up")
	// Output: 2 ports are up
}

func ExamplePortPair_ProbePlanes() {
	fab, err := sim.New(sim.XDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	fab.Node("host0").Port(1).Cut()
	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		log.Fatal(err)
	}
	defer pp.Close()

	planes, err := pp.ProbePlanes(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("sysfs says", pp.Pair().SMI[0].State)
	for _, p := range planes {
		fmt.Println("plane", p.Plane, p.Info.PortState)
	}
	// Output:
	// sysfs says Active
	// plane 1 Down
	// plane 2 Active
	// plane 3 Active
	// plane 4 Active
}

func ExamplePortPair_Listen() {
	pp := simulated()
	defer pp.Close()

	greeting := mad.Spec{Class: mad.VendorClass(0x40, 1, 0x123456), ID: 0x0010, Name: "Greeting"}
	listener, err := pp.Listen(greeting.Class, mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		if q.AttrID != greeting.ID {
			return nil, mad.StatusUnsupportedAttribute
		}
		return &mad.Raw{Data: fmt.Appendf(nil, "hello, LID %v", q.From.LID)}, nil
	}), mad.MethodGet)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	reply := mad.Raw{Attr: greeting}
	if err := pp.Get(context.Background(), mad.ToLID(pp.Local().LID), &reply, 0); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", bytes.TrimRight(reply.Data, "\x00"))
	// Output: hello, LID 1
}

func ExampleConfig_observer() {
	fab, err := sim.New(sim.XDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer fab.Close()
	fab.Inject(sim.Rule{Drop: true, Limit: 1})

	// A real observer would feed a histogram with x.RoundTrip, or add a span to ctx.
	observe := func(_ context.Context, x mad.Exchange) {
		if x.Attr == "NodeDescription" {
			fmt.Printf("%s plane %d, to %v: %d attempts, timed out: %t\n", x.Device, x.Plane, x.To, x.Attempts, errors.Is(x.Err, mad.ErrTimeout))
		}
	}
	pp, err := mad.Open(&mad.Config{Host: fab.Host(), Observer: observe})
	if err != nil {
		log.Fatal(err)
	}
	defer pp.Close()

	for _, path := range []mad.Path{mad.NewPath(3), mad.NewPath(2, 99)} {
		_ = pp.Get(context.Background(), mad.ToPath(path), new(mad.NodeDescription), 0) // the observer sees the error
	}
	// Output:
	// smi0 plane 3, to path 0,3: 2 attempts, timed out: false
	// smi0 plane 2, to path 0,2,99: 4 attempts, timed out: true
}

func ExampleParseAddr() {
	leaf, err := mad.ParseAddr("lid 5")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(leaf.Then(mad.NewPath(2)))
	fmt.Println(mad.ToGUID(0x0002c90300100002).OnPlane(3))
	// Output:
	// lid 5 then 0,2
	// guid 0x0002c90300100002 plane 3
}
