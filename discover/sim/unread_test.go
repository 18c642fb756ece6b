package sim_test

import (
	"errors"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestUnreadRoutesAreNotAbsent(t *testing.T) {
	whole, _ := sim.Open(t, sim.NDR())
	leaf, far := whole.Node("leaf0"), whole.Node("host3").LID()
	table := smp.LFT{Unread: []smp.LIDRange{{First: far, Last: far}}}
	for lid := range umad.LID(20) {
		table.Ports = append(table.Ports, leaf.Route(lid))
	}
	table.Ports[far] = smp.NoPort
	fab, err := sim.New(sim.NDR(), &sim.Options{Routes: map[umad.GUID]smp.LFT{leaf.GUID(): table}})
	if err != nil {
		t.Fatal(err)
	}
	defer fab.Close()
	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		t.Fatal(err)
	}
	defer pp.Close()
	read := func() (known bool, err error) {
		lft, err := smp.New(pp).LFT(t.Context(), mad.ToPath(mad.NewPath(1)))
		_, known = lft.Port(far)
		return known, err
	}
	if known, err := read(); known || !errors.Is(err, mad.ErrPartial) {
		t.Errorf("the entry is known: %v, with %v", known, err)
	}
	if _, err := smp.New(pp).NodeInfo(t.Context(), mad.ToLID(far)); err != nil {
		t.Errorf("the entry does not forward: %v", err)
	}
	fab.Reroute()
	if known, err := read(); !known || err != nil {
		t.Errorf("after Reroute, the entry is known: %v, with %v", known, err)
	}
}
