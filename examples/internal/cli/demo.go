package cli

import (
	"context"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
)

// newDemo starts the fabric of --sim demo: eight XDR hosts on two rails, with a
// handful of typical faults.
func newDemo(opts *sim.Options) (*sim.Fabric, error) {
	fab, err := sim.New(sim.FatTree{Leaves: 2, Rails: 2, Spines: 4, HostsPerLeaf: 8, Planes: 4, Ring: true}, opts)
	if err != nil {
		return nil, err
	}
	fab.Node("host2 mlx5_0").Port(3).Cut()

	// One of leaf1's uplinks is broken, and host5's two cables are swapped.
	for plane := range uint8(4) {
		a, b := fab.Node("host5 mlx5_0").Port(plane+1), fab.Node("host5 mlx5_1").Port(plane+1)
		leaf0, leaf1 := a.Peer(), b.Peer()
		a.Connect(leaf1)
		b.Connect(leaf0)
		leaf1.Node().Port(12).Cut()
	}
	if opts.Routes == nil {
		fab.Reroute()
	}

	sim.EditRegister(fab.Node("host7 mlx5_1"), func(r *reg.MGIR) { r.Version = [3]uint32{0, 9, 4} })
	sim.EditRegister(fab.Node("spine1/U2").Port(1), func(r *reg.PPCNTStatistics) {
		r.SymbolBER = reg.BER{Coefficient: 3, Exponent: 9}
	})

	// This host has counted one more error each time that it is asked.
	noisy := fab.Node("host4 mlx5_1")
	noisy.Handle(mad.ClassPerf, mad.HandlerFunc(func(context.Context, *mad.Query) (mad.Attribute, error) {
		noisy.Port(1).AddCounter(perf.RcvErrors, 1)
		return nil, sim.ErrFallThrough
	}))
	return fab, nil
}
