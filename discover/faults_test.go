package discover_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func holeNames(e *discover.PartialError) []string {
	var names []string
	for _, h := range e.Holes {
		name := strings.Fields(h.Node.Description + " ?")[0]
		if h.Port != nil {
			name += fmt.Sprint("/", h.Port.Number)
		}
		names = append(names, name+" "+h.What)
	}
	return names
}

func ofPort(number uint32) func(mad.Message) bool {
	return func(m mad.Message) bool { return m.Header().Modifier == number }
}

func TestDeadNodesTimeOutSideBySide(t *testing.T) {
	for _, tt := range []struct {
		dead         string
		hosts, holes int
	}{{"leaf7", 620, 20}, {"spine3", 640, 32}, {"host99", 639, 1}} {
		t.Run(tt.dead, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fab, err := sim.New(sim.FatTree{Leaves: 32, Spines: 20, HostsPerLeaf: 20}, &sim.Options{RealTime: true})
				if err != nil {
					t.Fatal(err)
				}
				defer fab.Close()
				fab.Node(tt.dead).Hang()
				start := time.Now()
				f, partial := scanPartial(t, smp.New(fab.Origin().Open(t, nil)), nil)
				// The clock is synctest's, and moves only while all wait.
				if took := time.Since(start); took > 6*time.Second {
					t.Errorf("the scan took %v", took)
				}
				if hosts := len(slices.Collect(f.Hosts())); hosts != tt.hosts || len(partial.Holes) != tt.holes {
					t.Errorf("found %d hosts and %d holes, want %d and %d", hosts, len(partial.Holes), tt.hosts, tt.holes)
				}
				if lost := fab.Counts().Timeouts; lost > 6*tt.holes {
					t.Errorf("%d MADs went to %d silent links", lost, tt.holes)
				}
				if !errors.Is(partial, mad.ErrTimeout) {
					t.Errorf("%v is not a timeout", partial)
				}
			})
		})
	}
}

func TestSilentSwitchIsNotAskedAgainAndAgain(t *testing.T) {
	fab, c := openClient(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 60})
	leaf := fab.Node("leaf1")
	fab.Inject(sim.Rule{Node: leaf, Skip: 1, Drop: true, Transit: true})
	f, partial := scanPartial(t, c, nil)
	if lost := fab.Counts().Timeouts; lost > 16 {
		t.Errorf("%d MADs went unanswered, want far fewer than the switch's 64 attributes", lost)
	}
	if len(partial.Holes) != 64 || f.Node(leaf.GUID()) == nil {
		t.Errorf("want the switch, and a hole for each attribute; got %v", partial)
	}
	if msg := partial.Error(); !strings.Contains(msg, "64 holes") || !strings.Contains(msg, " more with this cause") {
		t.Errorf("the error is %q", msg)
	}
}

func TestOtherRoutesAreTried(t *testing.T) {
	// Each spine in turn answers for itself but stops forwarding, part of the
	// way through the scan. Only links to it may then be missing.
	for _, spine := range []string{"spine0", "spine1", "spine2"} {
		for skip := range 24 {
			fab, c := openClient(t, smallTree())
			broken := fab.Node(spine)
			fab.Inject(sim.Rule{Node: broken, Skip: skip, Drop: true, Transit: true})
			f, err := discover.Scan(t.Context(), c, nil)
			checkSound(t, f)
			if hosts := len(slices.Collect(f.Hosts())); hosts != 8 {
				t.Errorf("%s dead after %d MADs: %d hosts, %v", spine, skip, hosts, err)
			}
			if partial, ok := errors.AsType[*discover.PartialError](err); ok {
				for _, h := range partial.Holes {
					if h.Node.GUID != broken.GUID() && (h.Port == nil || fab.Node(h.Node.GUID.String()).Port(h.Port.Number).Peer().Node() != broken) {
						t.Errorf("%s dead after %d MADs: %v", spine, skip, h)
					}
				}
			}
		}
	}
}

func TestOneFailedRequestLosesNothing(t *testing.T) {
	for _, attr := range []mad.AttrID{attrNodeInfo, attrDescription, attrSwitchInfo, attrPortInfo} {
		for _, node := range []string{"leaf0", "leaf2", "host5"} {
			fab, c := openClient(t, smallTree())
			fab.Inject(sim.Rule{Node: fab.Node(node), Attr: attr, Drop: true, Limit: mad.DefaultAttempts})
			checkEqual(t, fab.Topology(), scanWhole(t, c, nil))
		}
	}
}

func TestLossChangesNothing(t *testing.T) {
	fab, _ := openClient(t, sim.FatTree{Leaves: 8, Spines: 4, HostsPerLeaf: 8, Planes: 2})
	for seed := range uint64(6) {
		// With a single attempt, recovery is left to the scan.
		c := smp.New(fab.Origin().Open(t, &mad.Config{Attempts: []int{1, 0}[seed%2]}))
		remove := fab.Inject(sim.Rule{Drop: true, Rate: 0.05, Seed: seed})
		checkEqual(t, fab.Topology(), scanWhole(t, c, nil))
		remove()
	}
}

func TestUnreadableAttributesAreNamed(t *testing.T) {
	for name, tt := range map[string]struct {
		node string
		rule sim.Rule
		want []string
	}{
		"description":  {"host3", sim.Rule{Attr: attrDescription, Drop: true}, []string{"? NodeDescription"}},
		"refused":      {"leaf1", sim.Rule{Attr: attrSwitchInfo, Status: mad.StatusUnsupportedAttribute}, []string{"leaf1 SwitchInfo"}},
		"a host's":     {"host3", sim.Rule{Attr: attrPortInfo, Drop: true}, []string{"host3/1 PortInfo"}},
		"port 0":       {"leaf1", sim.Rule{Attr: attrPortInfo, Match: ofPort(0), Drop: true}, []string{"leaf1/0 PortInfo"}},
		"above a host": {"leaf1", sim.Rule{Attr: attrPortInfo, Match: ofPort(2), Drop: true}, []string{"leaf1/2 PortInfo"}},
		"all zeros":    {"leaf1", sim.Rule{Attr: attrPortInfo, Match: ofPort(2), Edit: func(m mad.Message) { clear(m.Data()) }}, []string{"leaf1/2 PortInfo"}},
		"every port": {"leaf1", sim.Rule{Attr: attrPortInfo, Drop: true}, []string{
			"leaf1/0 PortInfo", "leaf1/1 PortInfo", "leaf1/2 PortInfo", "leaf1/3 PortInfo", "leaf1/4 PortInfo", "leaf1/5 PortInfo",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fab, c := openClient(t, smallTree())
			tt.rule.Node = fab.Node(tt.node)
			fab.Inject(tt.rule)
			f, partial := scanPartial(t, c, nil)
			if diff := cmp.Diff(tt.want, holeNames(partial)); diff != "" {
				t.Errorf("holes:\n%s", diff)
			}
			if diff := cmp.Diff(linkNames(fab.Topology()), linkNames(f)); diff != "" {
				t.Errorf("links:\n%s", diff)
			}
			for p := range f.Ports() {
				if lane := p.Rate().Speed; lane != 0 && lane != fab.Origin().Port(1).Rate().Speed {
					t.Errorf("%v has the made-up speed %v", p, lane)
				}
			}
			if strings.Contains(partial.Error(), "M_Key") {
				t.Errorf("%v blames keys, but the node answers", partial)
			}
		})
	}
}

func editNodeInfo(edit func(*mad.NodeInfo)) func(mad.Message) {
	return func(m mad.Message) {
		var info mad.NodeInfo
		info.Decode(m.Data())
		edit(&info)
		info.Encode(m.Data())
	}
}

func TestImpossibleNodeInfoIsAHole(t *testing.T) {
	for name, edit := range map[string]func(*mad.NodeInfo){
		"no GUID":       func(i *mad.NodeInfo) { i.NodeGUID = 0 },
		"no type":       func(i *mad.NodeInfo) { i.NodeType = 9 },
		"no ports":      func(i *mad.NodeInfo) { i.NumPorts = 0 },
		"by port 0":     func(i *mad.NodeInfo) { i.LocalPortNum = 0 },
		"by a far port": func(i *mad.NodeInfo) { i.LocalPortNum = 200 },
	} {
		t.Run(name, func(t *testing.T) {
			fab, c := openClient(t, smallTree())
			fab.Inject(sim.Rule{Node: fab.Node("leaf3"), Attr: attrNodeInfo, Edit: editNodeInfo(edit)})
			f, partial := scanPartial(t, c, nil)
			if f.Len() != 12 || len(partial.Holes) != 3 || !errors.Is(partial, mad.ErrBadReply) {
				t.Errorf("found %d nodes, with %v", f.Len(), partial)
			}
		})
	}
}

func TestSwitchThatChangesItsGUID(t *testing.T) {
	fab, c := openClient(t, smallTree())
	guid := umad.GUID(1)
	fab.Inject(sim.Rule{Node: fab.Node("spine1"), Attr: attrNodeInfo, Edit: editNodeInfo(func(i *mad.NodeInfo) {
		guid++
		i.NodeGUID = guid
	})})
	f, partial := scanPartial(t, c, nil)
	if hosts := len(slices.Collect(f.Hosts())); hosts != 8 || !errors.Is(partial, discover.ErrChanged) {
		t.Errorf("found %d hosts, with %v", hosts, partial)
	}
}

func TestNodesCannotClaimUnboundedMemory(t *testing.T) {
	fab, c := openClient(t, sim.FatTree{Leaves: 35, Spines: 1, HostsPerLeaf: 240})
	fab.Inject(sim.Rule{Attr: attrNodeInfo, Edit: editNodeInfo(func(i *mad.NodeInfo) {
		if i.NodeType == umad.NodeCA {
			i.NumPorts = 255
		}
	})})
	if _, partial := scanPartial(t, c, nil); partial.Stopped == nil || !strings.Contains(partial.Error(), "claim more than") {
		t.Errorf("the scan went on: %v", partial)
	}
}

func TestLoopbackPlugIsNamed(t *testing.T) {
	fab, c := openClient(t, smallTree())
	leaf := fab.Node("leaf2").Info()
	leaf.LocalPortNum = 1
	fab.Inject(sim.Rule{Node: fab.Node("host4"), Attr: attrNodeInfo, Edit: editNodeInfo(func(i *mad.NodeInfo) { *i = leaf })})
	f, partial := scanPartial(t, c, nil)
	if !slices.Equal(holeNames(partial), []string{"leaf2/1 far end"}) || !strings.Contains(partial.Error(), "loopback") || len(f.Duplicates) > 0 {
		t.Errorf("got %v and the duplicates %v", partial, f.Duplicates)
	}
}

func TestDuplicateGUIDs(t *testing.T) {
	for _, tt := range []struct {
		a, b         string
		nodes, links int
	}{{"host2", "host7", 14, 1}, {"host0", "host1", 14, 1}, {"leaf1", "leaf3", 12, 3}, {"spine0", "spine2", 14, 4}, {"leaf0", "host6", 14, 1}} {
		t.Run(tt.a+" "+tt.b, func(t *testing.T) {
			fab, c := openClient(t, smallTree())
			truth, guid := fab.Topology(), fab.Node(tt.a).GUID()
			other := fab.Node(tt.b).GUID()
			fab.Node(tt.b).SetGUID(guid)
			f, partial := scanPartial(t, c, nil)
			if f.Len() != tt.nodes || len(f.Duplicates) != tt.links || len(partial.Holes) != tt.links || !errors.Is(partial, discover.ErrDuplicateGUID) {
				t.Fatalf("found %d nodes and %d duplicates, with %v", f.Len(), len(f.Duplicates), partial)
			}
			// The node in the graph is all one twin, and the holes lead to the other.
			kept, lost := truth.Node(guid), truth.Node(other)
			if f.Node(guid).Description != kept.Description {
				kept, lost = lost, kept
			}
			for p := range f.Node(guid).Ports() {
				if want := kept.Port(p.Number).Peer; p.Peer != nil && (p.Peer.Node.GUID != want.Node.GUID || p.Peer.Number != want.Number) {
					t.Errorf("%v is linked to %v, want %v", p, p.Peer, want)
				}
			}
			for _, d := range f.Duplicates {
				want := lost.Port(d.Number).Peer
				if d.GUID != guid || d.Behind.Peer != nil || d.Behind.Node.GUID != want.Node.GUID || d.Behind.Number != want.Number {
					t.Errorf("a duplicate of %v is behind %v, want behind %v", d.GUID, d.Behind, want)
				}
			}
		})
	}
}

func TestLinksThatChangeDuringAScan(t *testing.T) {
	uplink := func(fab *sim.Fabric, leaf string, number uint8) *sim.Port { return fab.Node(leaf).Port(number) }
	for name, change := range map[string]func(*sim.Fabric){
		"cut":      func(fab *sim.Fabric) { uplink(fab, "leaf0", 3).Cut() },
		"restored": func(fab *sim.Fabric) { uplink(fab, "leaf2", 4).Restore() },
		"killed":   func(fab *sim.Fabric) { fab.Node("spine0").Kill() },
		"swapped": func(fab *sim.Fabric) {
			a, b := uplink(fab, "leaf0", 3), uplink(fab, "leaf0", 4)
			x, y := a.Peer(), b.Peer()
			a.Connect(y)
			b.Connect(x)
		},
	} {
		t.Run(name, func(t *testing.T) {
			for requests := 1; requests < 110; requests += 3 {
				fab, c := openClient(t, smallTree())
				uplink(fab, "leaf2", 4).Cut()
				possible := linkNames(fab.Topology())
				f, err := discover.Scan(t.Context(), c, after(requests, func() { change(fab) }))
				checkSound(t, f)
				possible = append(possible, linkNames(fab.Topology())...)
				for _, link := range linkNames(f) {
					if !slices.Contains(possible, link) {
						t.Errorf("after %d requests: the link %s never existed", requests, link)
					}
				}
				if hosts := len(slices.Collect(f.Hosts())); hosts != 8 || len(f.Duplicates) > 0 {
					t.Errorf("after %d requests: %d hosts, %v", requests, hosts, err)
				}
			}
		})
	}
}

func TestScanThatIsStopped(t *testing.T) {
	for want, stop := range map[error]func(*sim.Fabric, context.CancelFunc){
		context.Canceled:   func(_ *sim.Fabric, cancel context.CancelFunc) { cancel() },
		umad.ErrDeviceGone: func(fab *sim.Fabric, _ context.CancelFunc) { fab.Origin().RemoveDevice() },
	} {
		fab, c := openClient(t, sim.FatTree{Leaves: 16, Spines: 8, HostsPerLeaf: 16})
		ctx, cancel := context.WithCancel(t.Context())
		var sent int
		f, err := discover.Scan(ctx, c, after(300, func() {
			stop(fab, cancel)
			sent = fab.Counts().MADs
		}))
		cancel()
		partial, ok := errors.AsType[*discover.PartialError](err)
		if !ok || !errors.Is(partial.Stopped, want) || !errors.Is(err, want) || len(partial.Holes) == 0 {
			t.Fatalf("Scan: %v, want holes and %v", err, want)
		}
		checkSound(t, f)
		if truth := fab.Topology(); f.Len() < 10 || f.Len() >= truth.Len() {
			t.Errorf("found %d of %d nodes", f.Len(), truth.Len())
		}
		if more := fab.Counts().MADs - sent; more > mad.DefaultSMPWindow {
			t.Errorf("%d MADs were sent after %v", more, want)
		}
		if strings.Contains(err.Error(), "\n") {
			t.Errorf("the error lists what was never asked: %v", err)
		}
	}
}
