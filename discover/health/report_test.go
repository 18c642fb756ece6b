package health_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// Whatever is broken, a report is not clean, loses nothing by folding, and hides no
// finding in a milder one.
func TestAnyFaultsGiveASoundReport(t *testing.T) {
	trees := []sim.FatTree{
		{Leaves: 4, Rails: 2, Spines: 2, HostsPerLeaf: 3},
		{Pods: 2, Leaves: 2, Spines: 2, Cores: 2, HostsPerLeaf: 1},
		{Leaves: 3, Spines: 2, HostsPerLeaf: 1, Planes: 4, Ring: true, SpinePorts: 4},
		{Leaves: 3, Spines: 2, HostsPerLeaf: 1, Planes: 2, PrismLeaves: 2, PrismSpines: 1},
	}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		fab, pp := sim.Open(t, trees[seed%4])
		truth := fab.Topology()
		var ports []*sim.Port
		for p := range truth.Links() {
			ports = append(ports, fab.Node(p.Node.GUID.String()).Port(p.Number))
		}
		r.Shuffle(len(ports), func(i, j int) { ports[i], ports[j] = ports[j], ports[i] })
		for i, p := range ports[:1+r.IntN(4)] {
			switch fault := r.IntN(6); {
			case fault == 0 && i > 0:
				swap(p, ports[len(ports)-i])
			case fault == 1:
				p.Node().Kill()
			case fault == 2:
				p.Node().Hang()
			case fault == 3:
				p.Degrade(speed.Rate{Speed: speed.QDR})
			case fault == 4:
				p.SetState(umad.StateInit)
			default:
				p.Cut()
			}
		}
		if seed%3 > 0 {
			fab.Reroute()
		}
		report := judge(t, pp, health.CheckOptions{Expect: &health.Plan{Fabric: truth}})
		if len(report.Faults()) == 0 {
			t.Errorf("seed %d: no fault, error %v", seed, report.Err())
		}
		var told []string
		for _, f := range report.Findings {
			for _, part := range append(f.Also, f) {
				part.Also, part.Diagnosis = nil, nil
				told = append(told, describe([]health.Finding{part})...)
				if part.Kind.Severity() > f.Kind.Severity() {
					t.Errorf("seed %d: %v is folded into %v", seed, part, f)
				}
			}
		}
		for _, line := range describe(health.Inspect(report.Evidence.Fabric)) {
			if !slices.Contains(told, line) {
				t.Errorf("seed %d: the report lacks %q", seed, line)
			}
		}
	}
}

func TestAPlanLeavesOneFindingForOneCause(t *testing.T) {
	tree := sim.FatTree{Leaves: 4, Rails: 2, Spines: 3, HostsPerLeaf: 5, Planes: 4, Ring: true}
	for want, inject := range map[health.Kind][]func(*sim.Fabric){
		health.LinkMissing: {func(f *sim.Fabric) { onPlanes(f, "leaf1", 6, (*sim.Port).Cut) }},
		health.NodeMissing: {
			func(f *sim.Fabric) { onPlanes(f, "spine1", 0, func(p *sim.Port) { p.Node().Kill() }) },
			func(f *sim.Fabric) { onPlanes(f, "leaf3", 0, func(p *sim.Port) { p.Node().Kill() }) },
			func(f *sim.Fabric) { f.Node("leaf2/U3").Kill() },
		},
		health.LinkMiscabled: {func(f *sim.Fabric) {
			for plane := range uint8(4) {
				swap(f.Node("host2 mlx5_0").Port(plane+1), f.Node("host2 mlx5_1").Port(plane+1))
			}
		}},
		health.PlaneDown: {func(f *sim.Fabric) { f.KillPlane(2) }},
	} {
		for i, inject := range inject {
			fab, pp := sim.Open(t, tree)
			plan := &health.Plan{Fabric: fab.Topology()}
			inject(fab)
			fab.Reroute()
			if found := judge(t, pp, health.CheckOptions{Expect: plan}).Faults(); len(found) != 1 || found[0].Kind != want {
				t.Errorf("%v %d: %q", want, i, describe(found))
			}
		}
	}
}

// roundTrips checks a fabric with a round trip of 1 ms, under a fake clock. It returns
// the time over the least that the windows allow for its MADs.
func roundTrips(t *testing.T, tree sim.FatTree) (fill float64) {
	inRealTime(t, tree, func(t *testing.T, fab *sim.Fabric, pp *mad.PortPair) {
		f := scan(t, pp)
		fab.Inject(sim.Rule{Delay: time.Millisecond})
		fab.ResetCounts()
		start := time.Now()
		if found, err := check(t.Context(), smp.New(pp), f, nil); len(found) > 0 || err != nil {
			t.Errorf("%q, error %v", describe(found), err)
		}
		counts := fab.Counts()
		least := float64(counts.GMPs)/mad.DefaultGMPWindow + float64(counts.DirectSMPs)/mad.DefaultSMPWindow
		fill = float64(time.Since(start)/time.Millisecond) / least
		t.Logf("%v, %.3f of a full window's round trips, %+v", time.Since(start), fill, counts)
	})
	return fill
}

func TestACheckIsBoundByRoundTrips(t *testing.T) {
	if fill := roundTrips(t, sim.FatTree{Leaves: 12, Spines: 6, HostsPerLeaf: 16, Planes: 4}); fill > 1.1 {
		t.Errorf("%.2f of a full window's round trips", fill)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, leaves := range []int{14, 56} {
		tree := sim.FatTree{Leaves: leaves, Spines: 72, HostsPerLeaf: 72, Planes: 4, Ring: true}
		fab, pp := sim.Open(b, tree)
		f, opts := scan(b, pp), &health.CheckOptions{Interval: time.Nanosecond}
		var e *health.Evidence
		b.Run(fmt.Sprint(72*leaves, "hosts/Gather"), func(b *testing.B) {
			fab.ResetCounts()
			for b.Loop() {
				e = health.Gather(b.Context(), smp.New(pp), f, opts)
			}
			b.ReportMetric(float64(fab.Counts().GMPs)/float64(b.N), "GMPs/op")
			b.ReportMetric(float64(fab.Counts().DirectSMPs)/float64(b.N), "SMPs/op")
		})
		b.Run(fmt.Sprint(72*leaves, "hosts/Judge"), func(b *testing.B) {
			if e == nil {
				e = health.Gather(b.Context(), smp.New(pp), f, opts)
			}
			for b.Loop() {
				if r := e.Judge(opts); len(r.Findings) > 0 || r.Err() != nil {
					b.Fatal(describe(r.Findings), r.Err())
				}
			}
		})
	}
}
