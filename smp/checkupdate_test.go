package smp_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func readSimPort(t *testing.T, c *smp.Client, p *sim.Port) smp.Port {
	t.Helper()
	port, err := c.Port(t.Context(), mad.ToLID(p.LID()), p.Number())
	check(t, err)
	return port
}

func checkUpdate(t *testing.T, c *smp.Client, p *sim.Port, edit func(*mad.PortInfo)) error {
	t.Helper()
	return c.CheckPortUpdate(t.Context(), readSimPort(t, c, p), func(p *smp.Port) error {
		edit(p.Info)
		return nil
	})
}

func disableLink(i *mad.PortInfo) { i.PortPhysicalState = umad.PhysDisabled }

func TestWhatAPortWouldIgnoreOrCannotTakeIsRefused(t *testing.T) {
	fab, c := open(t, sim.NDR())
	leaf, host := fab.Node("leaf1"), fab.Node("host3").Port(1)
	for want, test := range map[string]struct {
		port *sim.Port
		edit func(*mad.PortInfo)
	}{
		"MTUCap: it is read-only":  {host, func(i *mad.PortInfo) { i.MTUCap-- }},
		"LID: a switch keeps":      {leaf.Port(1), func(i *mad.PortInfo) { i.LID = 99 }},
		"only a switch's external": {host, func(i *mad.PortInfo) { i.FilterRawInbound = true }},
		"has no link":              {leaf.Port(0), disableLink},
		"only to Down":             {host, func(i *mad.PortInfo) { i.PortState = umad.StateInit }},
		"set to LinkUp":            {host, func(i *mad.PortInfo) { i.PortPhysicalState = umad.PhysLinkUp }},
		"width 12X":                {host, func(i *mad.PortInfo) { i.LinkWidthEnabled = 8 }},
		"those speeds":             {host, func(i *mad.PortInfo) { i.LinkSpeedExtEnabled2 = 1 }},
		"VL0-7":                    {host, func(i *mad.PortInfo) { i.OperationalVLs = mad.VLs8 }},
		"an MTU":                   {host, func(i *mad.PortInfo) { i.NeighborMTU = 6 }},
		"must be unicast":          {host, func(i *mad.PortInfo) { i.LID = 0xc000 }},
		"multiple of 4":            {host, func(i *mad.PortInfo) { i.LID, i.LMC = 102, 2 }},
	} {
		if err := checkUpdate(t, c, test.port, test.edit); !errors.Is(err, mad.ErrBadRequest) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyTheLocalLinksCutOff(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fab, c := open(t, tree)
		local := fab.Node("host0")
		for node := range fab.Nodes() {
			for number := range node.Info().NumPorts {
				p := node.Port(number + 1)
				if p.Peer() == nil {
					continue
				}
				var want error
				if node == local || p.Peer().Node() == local {
					want = smp.ErrCutsOff
				}
				if err := checkUpdate(t, c, p, disableLink); !errors.Is(err, want) {
					t.Errorf("%v: got %v, want %v", p, err, want)
				}
			}
		}
		if sets := fab.Counts().Sets; sets != 0 {
			t.Errorf("%d Sets", sets)
		}
	}
}

func TestTheOnlyWayToASwitchCutsOff(t *testing.T) {
	fab, c := open(t, sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2})
	leaf := fab.Node("leaf1")
	uplink := leaf.Port(readSimPort(t, c, leaf.Port(0)).Node.LocalPortNum)
	if err := checkUpdate(t, c, uplink, disableLink); !errors.Is(err, smp.ErrCutsOff) {
		t.Errorf("the far end: %v", err)
	}
	check(t, checkUpdate(t, c, uplink.Peer(), disableLink))
}

func TestRatesThatThePeerLacksCutOff(t *testing.T) {
	fab, c := open(t, sim.NDR())
	local := fab.Node("host0").Port(1)
	only1X := func(i *mad.PortInfo) { i.LinkWidthEnabled = 1 }
	check(t, checkUpdate(t, c, local.Peer(), only1X))
	local.Edit(func(i *mad.PortInfo) { i.LinkWidthEnabled = 2 })
	if err := checkUpdate(t, c, local.Peer(), only1X); !errors.Is(err, smp.ErrCutsOff) {
		t.Error(err)
	}
}

func TestSilentNodesAndTheGuards(t *testing.T) {
	fab, c := open(t, sim.XDR())
	hung, other := fab.Node("host3"), fab.Node("host2").Port(1)
	lid := hung.LID()
	hung.Hang()
	check(t, checkUpdate(t, c, hung.Port(1).Peer(), disableLink))
	if err := checkUpdate(t, c, other, func(i *mad.PortInfo) { i.LID = lid }); !errors.Is(err, smp.ErrLIDInUse) {
		t.Errorf("the LID of a silent host: %v", err)
	}
	fab.Node("leaf0/U4").Hang()
	check(t, checkUpdate(t, c, other.Peer(), disableLink))
}

func TestLIDsInUse(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fab, c := open(t, tree)
		host := fab.Node("host3").Port(1)
		for lid, want := range map[umad.LID]error{
			host.LID(): nil, 500: nil, fab.Node("host0").LID(): smp.ErrLIDInUse, fab.Node("spine1").LID(): smp.ErrLIDInUse,
		} {
			if err := checkUpdate(t, c, host, func(i *mad.PortInfo) { i.LID = lid }); !errors.Is(err, want) {
				t.Errorf("LID %v: got %v, want %v", lid, err, want)
			}
		}
	}
}

func TestPeer(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fab, c := open(t, tree)
		for _, name := range []string{"host0", "host3", "leaf0", "spine1"} {
			p := fab.Node(name).Port(1)
			peer, err := c.Peer(t.Context(), readSimPort(t, c, p))
			if err != nil || peer.Node.NodeGUID != p.Peer().Node().GUID() || peer.Number != p.Peer().Number() {
				t.Errorf("%v: port %d of %v, error %v", p, peer.Number, peer.Node.NodeGUID, err)
			}
		}
		if _, err := c.Peer(t.Context(), readSimPort(t, c, fab.Node("leaf0").Port(0))); !errors.Is(err, smp.ErrLinkDown) {
			t.Errorf("port 0: %v", err)
		}
	}
}

func TestFECAsksOnlyANodeThatHasIt(t *testing.T) {
	for rate, want := range map[speed.Speed]error{speed.NDR: nil, speed.QDR: errors.ErrUnsupported} {
		tree := sim.NDR()
		tree.Rate = speed.Rate{Width: speed.X4, Speed: rate}
		fab, c := open(t, tree)
		if info, err := c.FEC(t.Context(), lidOf(fab, "leaf1"), 1); !errors.Is(err, want) || (info.CapabilityMask != 0) != (want == nil) {
			t.Errorf("%v: %+v, error %v", rate, info, err)
		}
	}
}

func ExampleClient_CheckPortUpdate() {
	pp := simulated()
	defer pp.Close()
	ctx, c := context.Background(), smp.New(pp)

	port, err := c.Port(ctx, mad.ToPath(mad.NewPath(3)), 1) // where the host's third plane is plugged in
	if err != nil {
		log.Fatal(err)
	}
	disable := func(p *smp.Port) error {
		p.Info.PortPhysicalState = umad.PhysDisabled
		return nil
	}
	err = c.CheckPortUpdate(ctx, port, disable)
	if err == nil {
		_, err = c.UpdatePort(ctx, port.Addr, port.Number, disable)
	}
	fmt.Println(err)
	// Output: the change would cut off the local host: the local port is cabled to this one
}

func ExampleClient_Peer() {
	pp := simulated()
	defer pp.Close()
	ctx, c := context.Background(), smp.New(pp)

	port, err := c.Port(ctx, mad.ToPath(mad.NewPath(3)), 2)
	if err != nil {
		log.Fatal(err)
	}
	peer, err := c.Peer(ctx, port)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("LID", peer.Info.LID, "port", peer.Number)
	// Output: LID 2 port 3
}

func ExampleClient_HostPlane() {
	pp := simulated()
	defer pp.Close()
	ctx, c := context.Background(), smp.New(pp)

	port, err := c.Port(ctx, mad.ToPath(mad.NewPath(3)), 2)
	if err != nil {
		log.Fatal(err)
	}
	host, ok, err := c.HostPlane(ctx, port)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v: plane %d, beside %d\n", ok, host.Plane, host.OthersUp)
	// Output: true: plane 3, beside [1 2 4]
}
