package main

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTrapsReachASubscriber(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	events, err := sa.New(pp, nil).Subscribe(ctx, trap.NumAny)
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()

	host := fab.Node("host3")
	info := host.Port(1).Info()
	for args, want := range map[string]trap.Trap{
		"": &trap.LocalChange{
			LID: 4, OtherLocalChanges: true, NodeDescriptionChanged: true,
			CapabilityMask: info.CapabilityMask, CapabilityMask2: info.CapabilityMask2,
		},
		"local_link_integrity 3":          &trap.LinkIntegrity{LID: 4, Port: 3},
		"sys_image_guid_change --plane 2": &trap.SystemImageGUIDChange{LID: 4, SystemImageGUID: 0x1234567812345678},
		"mkey_dr":                         sample("mkey_dr", 4, 0),
		"qkey":                            sample("qkey", 4, 0),
	} {
		got := clitest.On(t, fab.Host(host), run, "ibsendtrap "+args)
		if got.Status != 0 || got.Stdout != "" || !strings.Contains(got.Stderr, "sent "+want.Number().String()+" from LID 4") {
			t.Fatalf("%q: %+v", args, got)
		}
		e, err := events.Next(ctx)
		if diff := cmp.Diff(want, e.Trap); err != nil || diff != "" || e.IssuerLID != 4 || e.IssuerGID.GUID() != host.Port(1).GUID() {
			t.Errorf("%q: from %v, %v\n%s", args, e.IssuerGID, err, diff)
		}
	}
	if n := fab.Counts().LIDRoutedSMPs; n != 0 {
		t.Errorf("%d LID-routed SMPs", n)
	}
}

func TestTrapIsSentOnce(t *testing.T) {
	for _, rule := range []sim.Rule{{Method: mad.MethodTrap, Drop: true}, {Attr: new(mad.SMInfo).Spec().ID, DropReply: true, Limit: 1}} {
		fab, _ := sim.Open(t, sim.XDR())
		var traps atomic.Int32
		fab.Inject(sim.Rule{Method: mad.MethodTrap, Match: func(mad.Message) bool { return traps.Add(1) > 0 }})
		fab.Inject(rule)
		got := clitest.On(t, fab.Host(fab.Node("host3")), run, "ibsendtrap pkey")
		if got.Status != 0 || traps.Load() != 1 {
			t.Errorf("%d traps: %+v", traps.Load(), got)
		}
	}
}

func TestUsage(t *testing.T) {
	for _, args := range []string{"nonsense", "pkey 1", "local_link_integrity 256"} {
		if got := clitest.Run(t, run, "ibsendtrap --sim xdr "+args); got.Status != cli.ExitUsage {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

func TestNoManager(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.StopSM()
	got := clitest.On(t, fab.Host(fab.Node("host3")), run, "ibsendtrap")
	if got.Status != cli.ExitFailed || !strings.Contains(got.Stderr, "no subnet manager") {
		t.Errorf("got %+v", got)
	}
}

// The packages of rdma-core leave ibsendtrap out, so OpenSM's log is the judge.
func TestOpenSMUnderstands(t *testing.T) {
	fabric := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2}.String())
	for args, want := range map[string]string{
		"node_desc_change":       "Trap 144 Node description update",
		"local_link_integrity 1": "type:1 num:129",
		"sys_image_guid_change":  "type:4 num:145",
		"mkey_lid":               "Method 0x1, Attribute 0x15, AttrMod 0x12, M_Key 0x1234567812345678",
		"pkey --routing direct":  "Bad P_Key:0x12345678 on SL:0 from LID1:1 QP1:0x101",
		"qkey":                   "Bad Q_Key:0x12345678",
	} {
		if got := clitest.Run(t, run, "ibsendtrap --sim-host h3 --sim ibsim:"+fabric.Name+" "+args); got.Status != 0 {
			t.Fatalf("%s: %+v", args, got)
		}
		for deadline := time.Now().Add(time.Minute); !strings.Contains(fabric.SMLog(t), want); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s: OpenSM did not log %q:\n%s", args, want, fabric.SMLog(t))
			}
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibsendtrap") }
