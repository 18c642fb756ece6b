package sim_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
	"github.com/go-infiniband/ib/sa"
)

func prismTree() sim.FatTree {
	return sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1, Planes: 4, PrismLeaves: 2, PrismSpines: 1}
}

func TestTrafficKeepsToItsPlaneOnAPrism(t *testing.T) {
	fab, pp := sim.Open(t, prismTree())
	near, far := fab.Node("host0"), fab.Node("host1")
	near.Port(1).Cut()
	near.Port(2).Cut()
	far.Port(3).Cut()
	fab.Reroute()
	if _, err := ping.New(pp, 0).Ping(t.Context(), mad.ToLID(far.LID())); err != nil {
		t.Errorf("with plane 4 in common: %v", err)
	}
	far.Port(4).Cut()
	fab.Reroute()
	if _, err := ping.New(pp, 0).Ping(t.Context(), mad.ToLID(far.LID())); !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("with no plane in common: %v", err)
	}
}

func count[R sa.Record](t *testing.T, c *sa.Client, where func(*R)) int {
	t.Helper()
	records, err := sa.Table(t.Context(), c, where)
	if err != nil {
		t.Fatal(err)
	}
	return len(records)
}

func TestTheSAShowsOnePortForEachAggregate(t *testing.T) {
	for aggregateLinks, links := range map[bool]int{false: 4, true: 1} {
		fab, err := sim.New(prismTree(), &sim.Options{AggregateLinks: aggregateLinks})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		c := sa.New(fab.Origin().Open(t, nil), &sa.Options{SMKey: sim.DefaultSAKey})
		host, leaf := fab.Node("host1").LID(), fab.Node("leaf1").LID()
		wantEqual(t, "a host's records", []int{
			count(t, c, func(r *sa.NodeRecord) { r.LID = host }),
			count(t, c, func(r *sa.PortInfoRecord) { r.EndPortLID = host }),
			count(t, c, func(r *sa.PKeyRecord) { r.LID, r.Block = host, 1 }),
			count(t, c, func(r *sa.SLToVLRecord) { r.LID = host }),
			count(t, c, func(r *sa.LinkRecord) { r.FromLID = host }),
		}, []int{1, 1, 1, 1, links})
		wantEqual(t, "a prism's records", []int{
			count(t, c, func(r *sa.PortInfoRecord) { r.EndPortLID = leaf }),
			count(t, c, func(r *sa.SLToVLRecord) { r.LID = leaf }),
			count(t, c, func(r *sa.LinkRecord) { r.FromLID = leaf }),
		}, []int{3, 9, 2 * links})
		path, err := sa.Get(t.Context(), c, func(r *sa.PathRecord) { r.SLID, r.DLID = fab.Origin().LID(), host })
		wantEqual(t, "the path's rate", fmt.Sprint(path.Rate.Gbps(), err), "800 <nil>")
	}
}
