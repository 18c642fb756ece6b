package discover_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

var seeds = flag.Uint64("seeds", 60, "how many random fabrics each property is tried on")

// randomFabric returns a connected graph of switches with parallel links, links
// from a switch to itself, routers, and hosts of one or two ports.
func randomFabric(t *testing.T, r *rand.Rand) *discover.Fabric {
	s := sketch{t: t}
	origin := s.node(umad.NodeCA, 1, "origin")
	type socket struct {
		node   *discover.Node
		number uint8
	}
	var free []socket
	take := func() socket {
		i := r.IntN(len(free))
		taken := free[i]
		free = slices.Delete(free, i, i+1)
		return taken
	}
	plug := func(n *discover.Node, number uint8) {
		at := take()
		s.cable(n, number, at.node, at.number)
	}
	free = append(free, socket{origin, 1})
	for i := range 1 + r.IntN(8) {
		n := s.node(umad.NodeSwitch, []uint8{4, 4, 8}[r.IntN(3)], fmt.Sprint("switch", i))
		for j, port := range r.Perm(int(n.Info.NumPorts)) {
			if j == 0 {
				plug(n, uint8(port+1))
			} else {
				free = append(free, socket{n, uint8(port + 1)})
			}
		}
	}
	for i := 0; len(free) > 2; i++ {
		switch r.IntN(6) {
		case 0:
			take()
		case 1, 2:
			at := take()
			plug(at.node, at.number)
		case 3:
			n := s.node([]umad.NodeType{umad.NodeCA, umad.NodeRouter}[r.IntN(2)], 2, fmt.Sprint("dual", i))
			plug(n, 1)
			plug(n, 2)
		default:
			plug(s.node(umad.NodeCA, 1, fmt.Sprint("host", i)), 1)
		}
	}
	return s.fabric()
}

// A trial is a random fabric, with its truth before any fault.
type trial struct {
	*testing.T
	*rand.Rand
	fab    *sim.Fabric
	truth  *discover.Fabric
	client *smp.Client
}

// victim returns any node but the origin.
func (tr trial) victim() *sim.Node {
	nodes := slices.DeleteFunc(slices.Collect(tr.fab.Nodes()), func(n *sim.Node) bool { return n == tr.fab.Origin() })
	return nodes[tr.IntN(len(nodes))]
}

// cable returns one end of any link but the origin's.
func (tr trial) cable() *sim.Port {
	var ends []*sim.Port
	for a, b := range tr.truth.Links() {
		if b != tr.truth.Origin {
			ends = append(ends, tr.fab.Node(a.Node.GUID.String()).Port(a.Number))
		}
	}
	if len(ends) == 0 {
		tr.Skip("the fabric has one link")
	}
	return ends[tr.IntN(len(ends))]
}

func (tr trial) checkLinksAmong(f *discover.Fabric, possible []string) {
	tr.Helper()
	for _, link := range linkNames(f) {
		if !slices.Contains(possible, link) {
			tr.Errorf("the link %s never existed", link)
		}
	}
}

func forRandomFabrics(t *testing.T, property func(trial)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 0))
				fab, c := openClient(t, randomFabric(t, r))
				property(trial{t, r, fab, fab.Topology(), c})
			})
		})
	}
}

// scan also checks what must hold after any fault.
func (tr trial) scan(opts *discover.Options) (*discover.Fabric, error) {
	tr.Helper()
	f, err := discover.Scan(tr.Context(), tr.client, opts)
	if partial, ok := errors.AsType[*discover.PartialError](err); err != nil && (!ok || len(partial.Holes) == 0) {
		tr.Fatalf("Scan: %v, want none or a list of holes", err)
	}
	checkSound(tr, f)
	return f, err
}

func TestScanIsTrueOrSaysThatItIsPartial(t *testing.T) {
	forRandomFabrics(t, func(tr trial) {
		for range tr.IntN(4) {
			rule := sim.Rule{Node: tr.victim(), Seed: tr.Uint64(), Skip: tr.IntN(3) * tr.IntN(8), Limit: tr.IntN(2) * tr.IntN(30)}
			switch tr.IntN(8) {
			case 0:
				rule.Drop, rule.Transit = true, true
			case 1:
				rule.Drop, rule.Transit, rule.Rate = true, true, tr.Float64()
			case 2:
				rule.Drop, rule.Attr = true, []mad.AttrID{attrDescription, attrNodeInfo, attrSwitchInfo, attrPortInfo}[tr.IntN(4)]
			case 3:
				rule.Node, rule.DropReply, rule.Rate = nil, true, 0.3
			case 4:
				rule.Duplicate = true
			case 5:
				rule.Delay, rule.Rate = time.Duration(tr.Int64N(int64(2*mad.DefaultTimeout))), 0.5
			case 6:
				rule.Status = mad.StatusUnsupportedAttribute
			case 7:
				rule.Edit = func(m mad.Message) { clear(m.Data()) }
				rule.Attr = attrNodeInfo
			}
			tr.fab.Inject(rule)
		}
		f, err := tr.scan(nil)
		tr.checkLinksAmong(f, linkNames(tr.truth))
		if err == nil {
			checkEqual(tr, tr.truth, f)
		}
	})
}

func TestScanFindsAllThatHungNodesLeaveReachable(t *testing.T) {
	forRandomFabrics(t, func(tr trial) {
		dead := []*sim.Node{tr.victim(), tr.victim()}
		for _, n := range dead {
			n.Hang()
		}
		f, err := tr.scan(nil)
		for _, n := range dead {
			n.Kill()
		}
		if want := linkNames(tr.fab.Topology()); err == nil || !slices.Equal(want, linkNames(f)) {
			tr.Errorf("found %v and %v, want %v and holes", linkNames(f), err, want)
		}
	})
}

func TestScanInventsNoLinkWhenCablesMove(t *testing.T) {
	forRandomFabrics(t, func(tr trial) {
		a, b, swap := tr.cable(), tr.cable(), tr.IntN(2) == 0
		f, _ := tr.scan(after(tr.IntN(leastRequests(tr.truth)), func() {
			if x, y := a.Peer(), b.Peer(); swap && a != b {
				a.Connect(y)
				b.Connect(x)
			} else {
				a.Cut()
			}
		}))
		tr.checkLinksAmong(f, slices.Concat(linkNames(tr.truth), linkNames(tr.fab.Topology())))
		if len(f.Duplicates) > 0 {
			tr.Errorf("a moved cable passed for a duplicate: %v", f.Duplicates)
		}
	})
}

func TestScanNamesEveryDuplicate(t *testing.T) {
	forRandomFabrics(t, func(tr trial) {
		a, b := tr.victim(), tr.victim()
		if a == b {
			return
		}
		b.SetGUID(a.GUID())
		if f, err := tr.scan(nil); err == nil {
			tr.Errorf("%v and %v have one GUID, and the scan of %d nodes is complete", a, b, f.Len())
		}
	})
}

// Each twin has a host on the port by which the other is cabled to the spine,
// which no probe from the spine can notice. All ports have the same settings.
func TestTwinSwitchesWhoseLinksDoNotCollide(t *testing.T) {
	s := sketch{t: t}
	origin, spine := s.node(umad.NodeCA, 1, "origin"), s.node(umad.NodeSwitch, 3, "spine")
	s.cable(origin, 1, spine, 3)
	for i := range uint8(2) {
		twin := s.node(umad.NodeSwitch, 2, fmt.Sprint("twin", i))
		twin.Known |= discover.KnownIDs // all zero, so that nothing else tells them apart
		s.cable(spine, 1+i, twin, 1+i)
		s.cable(twin, 2-i, s.node(umad.NodeCA, 1, fmt.Sprint("host", i)), 1)
	}
	fab, c := openClient(t, s.fabric())
	fab.Node("twin1").SetGUID(fab.Node("twin0").GUID())
	for i := range 2 {
		// The spine's probes must both be answered before a twin sends its own.
		fab.Inject(sim.Rule{Node: fab.Node(fmt.Sprint("twin", i)), Attr: attrPortInfo, Delay: 5 * time.Millisecond})
	}
	if f, partial := scanPartial(t, c, nil); len(f.Duplicates) != 1 || !errors.Is(partial, discover.ErrDuplicateGUID) {
		t.Errorf("duplicates %v, with %v", f.Duplicates, partial)
	}
}

func TestPartialScanHoldsWhatIsWithinItsLimit(t *testing.T) {
	forRandomFabrics(t, func(tr trial) {
		center, hops := tr.truth.PortByLID(tr.victim().LID()), 1+tr.IntN(4)
		// Breadth first over end ports, of which only a switch's leads on.
		want, tier := map[umad.GUID]bool{center.Node.GUID: true}, []*discover.Port{center}
		for range hops {
			var next []*discover.Port
			for _, end := range tier {
				for p := range end.Node.Ports() {
					if p.Peer != nil && (p.Node.IsSwitch() || p == center) {
						want[p.Peer.Node.GUID], next = true, append(next, p.Peer)
					}
				}
			}
			tier = next
		}
		tr.fab.Inject(sim.Rule{Delay: time.Millisecond, Rate: 0.3, Seed: tr.Uint64()})
		f, err := tr.scan(&discover.Options{From: mad.ToLID(center.LID()), Hops: hops})
		tr.checkLinksAmong(f, linkNames(tr.truth))
		for n := range tr.truth.Nodes() {
			if found := f.Node(n.GUID) != nil; err != nil || found != want[n.GUID] {
				tr.Errorf("%d hops from %v: found %v is %v, with %v", hops, center, n, found, err)
			}
		}
	})
}

func TestScanSurvivesCorruptReplies(t *testing.T) {
	forRandomFabrics(t, func(tr trial) {
		tr.fab.Inject(sim.Rule{Corrupt: true, Rate: tr.Float64(), Seed: tr.Uint64()})
		// Random bytes can spell a plausible reply, so all that can be asked for
		// is an early end, and the sound graph that scan checks.
		_, _ = tr.scan(&discover.Options{Hops: tr.IntN(2) * tr.IntN(5)})
		if sent := tr.fab.Counts().MADs; sent > 100_000 {
			tr.Errorf("%d MADs for %d nodes", sent, tr.truth.Len())
		}
	})
}
