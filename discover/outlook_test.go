package discover_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func TestDiffOfWhatIsOutOfSight(t *testing.T) {
	hidden := []string{"leaf1: unreachable", "host2: unreachable", "host3: unreachable"}
	for name, tt := range map[string]struct {
		change func(*sim.Fabric)
		want   []string // of the nodes
	}{
		"a host hangs":   {func(fab *sim.Fabric) { fab.Node("host3").Hang() }, hidden[2:]},
		"a switch hangs": {func(fab *sim.Fabric) { fab.Node("leaf1").Hang() }, hidden},
		"a switch dies":  {func(fab *sim.Fabric) { fab.Node("leaf1").Kill() }, []string{"leaf1: removed", "host2: removed", "host3: removed"}},
		"a host dies beside a hole": {func(fab *sim.Fabric) {
			fab.Node("host1").Kill()
			fab.Node("leaf1").Hang()
		}, []string{hidden[0], "host1: removed", hidden[1], hidden[2]}},
		"one way is dead and the other hangs": {func(fab *sim.Fabric) {
			fab.Node("spine0").Kill()
			fab.Node("spine1").Hang()
		}, []string{hidden[0], "spine0: unreachable", "spine1: unreachable", hidden[1], hidden[2]}},
		"the local link is cut": {func(fab *sim.Fabric) { fab.Origin().Port(1).Cut() }, []string{
			"leaf0: unreachable", hidden[0], "spine0: unreachable", "spine1: unreachable", "host1: unreachable", hidden[1], hidden[2],
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fab, pp := sim.Open(t, sim.NDR())
			before := scanWhole(t, smp.New(pp), nil)
			tt.change(fab)
			after, _ := discover.Scan(t.Context(), smp.New(pp), nil)
			ofNodes := func(lines []string) []string {
				return slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, " port ") })
			}
			if diff := cmp.Diff(tt.want, ofNodes(changeLines(before, after))); diff != "" {
				t.Error(diff)
			}
			back := strings.NewReplacer("unreachable", "revealed", "removed", "added").Replace(strings.Join(tt.want, "\n"))
			if diff := cmp.Diff(back, strings.Join(ofNodes(changeLines(after, before)), "\n")); diff != "" {
				t.Errorf("the other way round:\n%s", diff)
			}
		})
	}
}

func TestDiffOfAPlaneOutOfSight(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	before := scanWhole(t, smp.New(pp), nil)
	fab.KillPlane(3)
	after, _ := discover.Scan(t.Context(), smp.New(pp), nil)
	lines := changeLines(before, after)
	for _, want := range []string{"host0 port 3: link was to leaf0 port 1, is none", "host3 port 3: link to leaf1 port 2 is unreachable"} {
		if !slices.Contains(lines, want) {
			t.Errorf("no %q in %q", want, lines)
		}
	}
	if strings.Contains(fmt.Sprint(lines), "removed") {
		t.Errorf("got %q", lines)
	}
}

func TestDiffOfTheLocalLeafOfOnePlane(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	before := scanWhole(t, smp.New(pp), nil)
	fab.Node("MF0;leaf0:Q3400_RA/U3").Kill()
	after, _ := discover.Scan(t.Context(), smp.New(pp), nil)
	if lines := changeLines(before, after); !slices.Contains(lines, "leaf0: removed") || strings.Contains(fmt.Sprint(lines), "unreachable") {
		t.Errorf("got %q", lines)
	}
}

// However little two scans see of a fabric whose cables stay, nothing differs.
func TestBlindScansShowNoChange(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		fab, pp := sim.Open(t, []sim.FatTree{sim.NDR(), sim.XDR()}[seed%2])
		scan := func() *discover.Fabric {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			last := 5 + rng.IntN(150)*rng.IntN(20)
			f, err := discover.Scan(ctx, smp.New(pp), &discover.Options{Hops: rng.IntN(5), Progress: func(p discover.Progress) {
				if p.Requests >= last {
					stop()
				}
			}})
			if f == nil {
				t.Fatal(err)
			}
			return f
		}
		before := scan()
		fab.Node([]string{"host1", "host3", "leaf1", "spine0"}[rng.IntN(4)]).Hang()
		for _, c := range discover.Diff(before, scan()) {
			if c.Kind != discover.Unreachable && c.Kind != discover.Revealed {
				t.Errorf("seed %d: %v", seed, c)
			}
		}
	}
}

func TestChangeSaysWhereACableWasAndIs(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	before := fab.Topology()
	fab.Node("host3").Port(1).Connect(fab.Node("leaf0").Port(2))
	changes := discover.Diff(before, fab.Topology())
	data, err := json.Marshal(changes[len(changes)-1])
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		Kind             discover.ChangeKind
		OldPeer, NewPeer struct {
			Node   struct{ Description string }
			Number int
		}
	}
	if err := json.Unmarshal(data, &got); err != nil || got.Kind != discover.LinkChanged || got.NewPeer.Number != 2 ||
		!strings.Contains(got.OldPeer.Node.Description, "leaf1") || !strings.Contains(got.NewPeer.Node.Description, "leaf0") {
		t.Errorf("got %s, %v", data, err)
	}
}

func ExampleDiff_unreachable() {
	fab, err := sim.New(sim.NDR(), nil)
	if err != nil {
		panic(err)
	}
	defer fab.Close()
	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		panic(err)
	}
	defer pp.Close()

	before := fab.Topology()
	fab.Node("host1").Kill() // its switch port goes down
	fab.Node("host3").Hang() // its link stays up
	after, err := discover.Scan(context.Background(), smp.New(pp), nil)
	if after == nil {
		panic(err)
	}
	for _, change := range discover.Diff(before, after) {
		if change.Port() == nil {
			fmt.Println(change.Node().Description, change.Kind)
		}
	}
	// Output:
	// host1 mlx5_0 removed
	// host3 mlx5_0 unreachable
}
