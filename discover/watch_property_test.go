package discover_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A gremlin breaks and repairs a fabric at random.
type gremlin struct {
	*testing.T
	*rand.Rand
	fab     *sim.Fabric
	nodes   []*sim.Node // all but the origin
	ports   []*sim.Port // the external ones
	repairs []func()
}

// forWatchedFabrics tries a property on random classic graphs, and on planarized
// trees with and without rings and prisms. Some switches have no table of states.
func forWatchedFabrics(t *testing.T, property func(*gremlin)) {
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := &gremlin{T: t, Rand: rand.New(rand.NewPCG(seed, 1))}
				if seed%3 == 0 {
					g.fab = newSim(t, sim.FatTree{
						Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 2 << g.IntN(2), Ring: g.IntN(2) == 0, PrismLeaves: g.IntN(2),
					})
				} else {
					g.fab = newSim(t, randomFabric(t, g.Rand))
				}
				for n := range g.fab.Nodes() {
					eachPort(n, func(p *sim.Port) { g.ports = append(g.ports, p) })
					if n != g.fab.Origin() {
						g.nodes = append(g.nodes, n)
					}
					if isSwitch(n) && g.IntN(4) == 0 {
						n.Port(0).Edit(func(i *mad.PortInfo) { i.CapabilityMask2 &^= mad.Cap2SwitchPortStateTable })
					}
				}
				property(g)
			})
		})
	}
}

func isSwitch(n *sim.Node) bool { return n.Info().NodeType == umad.NodeSwitch }

func (g *gremlin) node() *sim.Node { return g.nodes[g.IntN(len(g.nodes))] }
func (g *gremlin) port() *sim.Port { return g.ports[g.IntN(len(g.ports))] }

// breakLinks takes a link or a node down.
func (g *gremlin) breakLinks() {
	if n := g.node(); g.IntN(3) == 0 {
		g.Log("kill", n)
		n.Kill()
		g.repairs = append(g.repairs, func() { g.Log("revive", n); n.Revive() })
		return
	}
	p := g.port()
	g.Log("cut", p)
	p.Cut()
	g.repairs = append(g.repairs, func() {
		if !p.Rate().IsValid() {
			g.Log("restore", p)
			p.Restore()
		}
	})
}

func (g *gremlin) hang(n *sim.Node) {
	g.Log("hang", n)
	n.Hang()
	g.repairs = append(g.repairs, func() { g.Log("revive", n); n.Revive() })
}

func (g *gremlin) repair() {
	if len(g.repairs) > 0 {
		i := g.IntN(len(g.repairs))
		g.repairs[i]()
		g.repairs = slices.Delete(g.repairs, i, i+1)
	}
}

// flap changes links that are up and leaves them up, which shows in no state.
func (g *gremlin) flap() {
	a, b := g.port(), g.port()
	x, y := a.Peer(), b.Peer()
	betweenHosts := func(p, q *sim.Port) bool { return !isSwitch(p.Node()) && !isSwitch(q.Node()) }
	switch {
	case !a.Rate().IsValid():
	case g.IntN(2) == 0 || a == b || x == b || !b.Rate().IsValid() || betweenHosts(a, y) || betweenHosts(b, x):
		g.Log("degrade", a)
		a.Degrade(speed.Rate{Speed: []speed.Speed{speed.QDR, speed.EDR, speed.HDR}[g.IntN(3)]})
	default:
		g.Log("swap", a, "and", b)
		a.Connect(y)
		b.Connect(x)
	}
}

// With no full scan to help, checks find whatever shows in a state, or in a switch's silence.
func TestChecksKeepAWatchCurrentThoughTrapsAreLost(t *testing.T) {
	forWatchedFabrics(t, func(g *gremlin) {
		loseTraps(g.fab, g.Float64(), g.Uint64())
		w := startWatch(g.T, hostOf(g.fab), &discover.WatchOptions{ScanInterval: never})
		for step := 0; step < 8 && !g.Failed(); step++ {
			breaking := g.IntN(2) == 0
			for range 1 + g.IntN(3) {
				switch n := g.node(); {
				case !breaking:
					g.repair()
				case g.IntN(4) == 0 && isSwitch(n):
					g.hang(n)
				default:
					g.breakLinks()
				}
				time.Sleep(time.Duration(g.IntN(3)) * time.Second)
			}
			w.checkCurrent(2 * aCheck)
		}
	})
}

// With neither checks nor scans, traps tell all that happens to links.
func TestTrapsAloneKeepAWatchCurrent(t *testing.T) {
	forWatchedFabrics(t, func(g *gremlin) {
		// No trap can come by a local link that is down.
		local := g.fab.Origin().Port(1)
		g.ports = slices.DeleteFunc(g.ports, func(p *sim.Port) bool { return p == local || p == local.Peer() })
		g.nodes = slices.DeleteFunc(g.nodes, func(n *sim.Node) bool { return n == local.Peer().Node() })
		if len(g.nodes) == 0 {
			g.Skip("the fabric has one link")
		}
		w := startWatch(g.T, hostOf(g.fab), &discover.WatchOptions{Interval: never})
		for step := 0; step < 10 && !g.Failed(); step++ {
			[]func(){g.breakLinks, g.repair, g.repair, g.flap}[g.IntN(4)]()
			w.checkCurrent(time.Minute)
		}
	})
}

func TestWatchComesToEqualAFreshScan(t *testing.T) {
	forWatchedFabrics(t, func(g *gremlin) {
		loseTraps(g.fab, g.Float64(), g.Uint64())
		// Slow replies let the faults fall in the middle of looks.
		g.fab.Inject(sim.Rule{Delay: 20 * time.Millisecond, Rate: 0.5, Seed: g.Uint64()})
		const scanInterval = 3 * time.Minute
		w := startWatch(g.T, hostOf(g.fab), &discover.WatchOptions{ScanInterval: scanInterval})
		origin := g.fab.Origin()
		events := []func(){
			g.breakLinks, g.breakLinks, g.repair, g.repair, g.repair, g.flap, g.flap, g.fab.StopSM, g.fab.Reroute,
			func() { g.hang(g.node()) },
			func() { g.node().SetDescription(fmt.Sprint("node", g.Uint32())) },
			func() { g.fab.MoveSM(g.node()) },
			func() { origin.Port(1).SetLID(umad.LID(0x100 + g.IntN(0x100))) },
			func() { origin.RemoveDevice(); g.repairs = append(g.repairs, origin.RestoreDevice) },
		}
		for range 40 {
			events[g.IntN(len(events))]()
			time.Sleep(time.Duration(g.ExpFloat64() * float64([]time.Duration{time.Second / 10, 10 * time.Second}[g.IntN(2)])))
		}
		origin.RestoreDevice()
		w.checkCurrent(2 * (scanInterval + aCheck))
	})
}
