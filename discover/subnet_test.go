package discover_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A gpuHost has the adapters mlx5_0, 2 and 4 in one fabric, and mlx5_1 and 3 in
// another with the same names, LIDs and prefix. No ring joins their planes.
type gpuHost struct {
	even, odd *sim.Fabric
	adapters  []*sim.Node
}

func newGPUHost(t *testing.T) (h gpuHost) {
	tree := sim.FatTree{Leaves: 3, Spines: 1, HostsPerLeaf: 2, Rails: 3, Planes: 2}
	h.even, _ = sim.Open(t, tree)
	tree.Index = 1
	h.odd, _ = sim.Open(t, tree)
	a, b := h.even.Adapters("host1"), h.odd.Adapters("host1")
	h.adapters = []*sim.Node{a[0], b[0], a[1], b[1], a[2]}
	return h
}

func openAllPairs(t *testing.T, host *umad.Host) []*mad.PortPair {
	t.Helper()
	pairs, err := mad.OpenAll(&mad.Config{Host: host})
	if err != nil {
		t.Fatal(err)
	}
	for _, pp := range pairs {
		t.Cleanup(func() { _ = pp.Close() })
	}
	return pairs
}

func (h gpuHost) open(t *testing.T) []*mad.PortPair {
	return openAllPairs(t, h.even.Host(h.adapters...))
}

// describeSubnets gives the devices' numbers by subnet, and after each "!" those that a hole names.
func describeSubnets(subnets []discover.Subnet, err error) string {
	var words []string
	for _, s := range subnets {
		word := ""
		for _, pp := range s.Pairs {
			word += pp.Pair().GSI.Device
		}
		words = append(words, word)
	}
	if partial, ok := errors.AsType[*umad.PartialError](err); ok {
		for _, h := range partial.Holes {
			what := strings.Fields(h.What)
			words = append(words, "!"+what[0]+what[2])
		}
	} else if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(strings.Join(words, " "), "mlx5_", "")
}

func TestSubnets(t *testing.T) {
	for name, c := range map[string]struct {
		fault          func(gpuHost)
		asked, scanned string
		cause          error
	}{
		"sound":           {func(gpuHost) {}, "024 13", "024 13", nil},
		"no manager":      {func(h gpuHost) { h.odd.StopSM() }, "024 !subnet1 !subnet3", "024 13", mad.ErrNoSM},
		"no SMI device":   {func(h gpuHost) { h.adapters[0].RemoveSMI() }, "240 13", "240 13", nil},
		"a plane is down": {func(h gpuHost) { h.adapters[0].Port(2).Cut() }, "240 13", "240 13", nil},
		"a rail is down": {func(h gpuHost) {
			h.adapters[0].Port(1).Cut()
			h.adapters[0].Port(2).Cut()
		}, "13 24 !subnet0", "13 24 !subnet0", discover.ErrLocalLinkDown},
		"no way to scan": {func(h gpuHost) {
			h.adapters[1].RemoveSMI()
			h.adapters[3].RemoveSMI()
		}, "024 13", "024 !subnet1 !subnet3", umad.ErrNoSMI},
		"each sees another plane": {func(h gpuHost) {
			h.adapters[1].Port(1).Cut()
			h.adapters[3].Port(2).Cut()
		}, "024 13", "024 13 !fabric1", discover.ErrPlaneDown},
		"the first leaf passes no SMP": {func(h gpuHost) {
			for _, name := range []string{"leaf0/U1", "leaf0/U2"} {
				h.odd.Inject(sim.Rule{Node: h.odd.Node(name), Class: mad.ClassSubn, Drop: true})
			}
		}, "024 13", "024 31 !fabric3", mad.ErrTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			h := newGPUHost(t)
			c.fault(h)
			pairs := h.open(t)
			subnets, askErr := discover.Subnets(t.Context(), pairs)
			if got := describeSubnets(subnets, askErr); got != c.asked {
				t.Errorf("Subnets: got %s, want %s: %v", got, c.asked, askErr)
			}
			subnets, scanErr := discover.ScanSubnets(t.Context(), pairs)
			if got := describeSubnets(subnets, scanErr); got != c.scanned {
				t.Errorf("ScanSubnets: got %s, want %s: %v", got, c.scanned, scanErr)
			}
			if err := errors.Join(askErr, scanErr); !errors.Is(err, c.cause) {
				t.Errorf("got %v, want %v", err, c.cause)
			}
			for _, s := range subnets {
				if s.Fabric.Origin.GUID != s.Pairs[0].Pair().GSI.GUID {
					t.Errorf("the scan is from %v, and not from the first pair", s.Fabric.Origin)
				}
			}
		})
	}
}

func TestEachSubnetIsScannedOnce(t *testing.T) {
	h := newGPUHost(t)
	pairs := h.open(t)
	cost := func(do func()) sim.Counts {
		before := h.even.Counts()
		do()
		after := h.even.Counts()
		return sim.Counts{DirectSMPs: after.DirectSMPs - before.DirectSMPs, GMPs: after.GMPs - before.GMPs}
	}
	const probes = 3 * 2 // of each local plane, which do not leave the adapter
	asking := cost(func() { _, _ = discover.Subnets(t.Context(), pairs) })
	one := cost(func() { scanWhole(t, smp.New(pairs[0]), nil) })
	var subnets []discover.Subnet
	all := cost(func() { subnets, _ = discover.ScanSubnets(t.Context(), pairs) })
	if asking != (sim.Counts{DirectSMPs: probes, GMPs: 3}) || all != (sim.Counts{DirectSMPs: one.DirectSMPs + probes}) {
		t.Errorf("asking costs %+v, one scan %+v, and scanning all %+v", asking, one, all)
	}
	for i, fab := range []*sim.Fabric{h.even, h.odd} {
		if want, got := linkNames(fab.Topology()), linkNames(subnets[i].Fabric); fmt.Sprint(want) != fmt.Sprint(got) {
			t.Errorf("got the links %v, want %v", got, want)
		}
	}
}

func TestPortsOfOneAdapterInTwoSubnets(t *testing.T) {
	s := &sketch{t: t}
	a, b := s.node(umad.NodeCA, 2, "a mlx5_0"), s.node(umad.NodeCA, 2, "b mlx5_0")
	for port := range uint8(2) {
		sw := s.node(umad.NodeSwitch, 2, fmt.Sprint("switch", port))
		s.cable(a, port+1, sw, 1)
		s.cable(b, port+1, sw, 2)
	}
	fab, _ := sim.Open(t, s.fabric())
	subnets, err := discover.ScanSubnets(t.Context(), openAllPairs(t, fab.Host()))
	if got := describeSubnets(subnets, err); got != "0 0" {
		t.Errorf("got %s: %v", got, err)
	}
}

// A scan does not meet the port of a virtual function, so here the scan is kept from it.
func TestPairThatNoScanMeetsGoesByItsManager(t *testing.T) {
	h := newGPUHost(t)
	h.adapters[3].RemoveSMI()
	h.adapters[3].RequireGRH()
	h.odd.Inject(sim.Rule{Node: h.adapters[3], Class: mad.ClassSubn, Drop: true})
	subnets, err := discover.ScanSubnets(t.Context(), h.open(t))
	if got := describeSubnets(subnets, err); got != "024 13 !fabric1" {
		t.Errorf("got %s: %v", got, err)
	}
}

func TestCancelledSubnetsAreHoles(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	pairs := newGPUHost(t).open(t)
	for _, find := range []func(context.Context, []*mad.PortPair) ([]discover.Subnet, error){discover.Subnets, discover.ScanSubnets} {
		subnets, err := find(ctx, pairs)
		partial, ok := errors.AsType[*umad.PartialError](err)
		if len(subnets) != 0 || !ok || len(partial.Holes) != len(pairs) || !errors.Is(partial.Stopped, context.Canceled) {
			t.Errorf("got %d subnets, %v", len(subnets), err)
		}
	}
}

// Whatever breaks, no subnet mixes two fabrics, and no pair is lost without a word.
func TestSubnetsNeverMixFabrics(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h, rng := newGPUHost(t), rand.New(rand.NewPCG(seed, 0))
			for range rng.IntN(5) {
				port := h.adapters[rng.IntN(5)].Port(uint8(1 + rng.IntN(2)))
				fab := []*sim.Fabric{h.even, h.odd}[rng.IntN(2)]
				leaf := fab.Node(fmt.Sprintf("leaf%d/U%d", rng.IntN(3), 1+rng.IntN(2)))
				[]func(){port.Cut, port.Node().RemoveSMI, leaf.Hang, leaf.Kill, fab.StopSM}[rng.IntN(5)]()
			}
			pairs := h.open(t)
			for _, find := range []func(context.Context, []*mad.PortPair) ([]discover.Subnet, error){discover.Subnets, discover.ScanSubnets} {
				got := describeSubnets(find(t.Context(), pairs))
				named := ""
				for word := range strings.FieldsSeq(got) {
					if strings.ContainsAny(word, "024") && strings.ContainsAny(word, "13") {
						t.Errorf("%s mixes the fabrics", got)
					}
					if !strings.HasPrefix(word, "!fabric") {
						named += word
					}
				}
				for _, device := range strings.Split("01234", "") {
					if strings.Count(named, device) != 1 {
						t.Errorf("%s does not have %s once", got, device)
					}
				}
			}
		})
	}
}
