package smp_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, tree sim.FatTree) (*sim.Fabric, *smp.Client) {
	t.Helper()
	fab, pp := sim.Open(t, tree)
	return fab, smp.New(pp)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lidOf(fab *sim.Fabric, name string) mad.Addr { return mad.ToLID(fab.Node(name).LID()) }

func TestEveryAddressReachesItsPort(t *testing.T) {
	for name, tree := range map[string]sim.FatTree{"xdr": sim.XDR(), "ndr": sim.NDR()} {
		fab, c := open(t, tree)
		for node := range fab.Nodes() {
			guid := node.Info().PortGUID
			for _, to := range []mad.Addr{
				mad.ToLID(node.LID()), mad.ToGUID(guid), mad.ToGID(umad.NewGID(umad.DefaultSubnetPrefix, guid)),
			} {
				if info, err := c.NodeInfo(t.Context(), to); err != nil || info.NodeGUID != node.GUID() {
					t.Errorf("%s: %v gave node %v, %v; want %v", name, to, info.NodeGUID, err, node)
				}
			}
		}
		beyond, err := c.NodeDescription(t.Context(), lidOf(fab, "leaf1").Then(mad.NewPath(2)))
		if err != nil || beyond != fab.Node("host3").Description() {
			t.Errorf("%s: a combined route gave %q, %v", name, beyond, err)
		}
		if sm, err := c.SMInfo(t.Context(), mad.ToSM()); err != nil || sm.GUID != fab.SM().Info().PortGUID {
			t.Errorf("%s: the SM is %v, %v", name, sm.GUID, err)
		}
		if counts := fab.Counts(); (counts.LIDRoutedSMPs == 0) != (name == "xdr") || counts.Sets != 0 {
			t.Errorf("%s: sent %+v", name, counts)
		}
	}
}

func TestPortTables(t *testing.T) {
	fab, c := open(t, sim.XDR())
	host := fab.Node("host3")
	keys := append(slices.Repeat([]umad.PKey{0}, 40), 0x8003)
	keys[0] = umad.DefaultPKey
	host.Port(1).SetPKeys(keys...)
	got, err := c.PKeys(t.Context(), mad.ToLID(host.LID()), 1)
	check(t, err)
	if len(got) != int(host.Info().PartitionCap) || !slices.Equal(got[:len(keys)], keys) {
		t.Errorf("P_Keys %v", got)
	}
	if _, err := c.PKeys(t.Context(), mad.ToLID(host.LID()), 9); err == nil || !strings.Contains(err.Error(), "no port 9") {
		t.Errorf("a port that the node lacks gave %v", err)
	}

	guids, err := c.GUIDs(t.Context(), mad.ToLID(host.LID()))
	if err != nil || len(guids) != int(host.Port(1).Info().GUIDCap) || guids[0] != host.Port(1).GUID() {
		t.Errorf("GUIDs %v, %v", guids, err)
	}

	leaf := lidOf(fab, "leaf1")
	check(t, c.Set(t.Context(), leaf, &mad.VLArbitrationTable{Entries: [32]mad.VLWeight{{VL: 3, Weight: 9}}}, 3<<16|2))
	low, high, err := c.VLArbitration(t.Context(), leaf, 2)
	info := fab.Node("leaf1").Port(2).Info()
	if err != nil || len(low) != int(info.VLArbitrationLowCap) || high[0] != (mad.VLWeight{VL: 3, Weight: 9}) || low[0] == high[0] {
		t.Errorf("arbitration %v and %v, %v", low, high, err)
	}

	fab.Inject(sim.Rule{Attr: new(mad.PKeyTable).Spec().ID, Skip: 1, Drop: true})
	if got, err := c.PKeys(t.Context(), mad.ToLID(host.LID()), 1); got != nil || !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("a table with a lost block gave %v, %v", got, err)
	}
}

func TestUpdateWritesOnlyWhatWasEdited(t *testing.T) {
	fab, c := open(t, sim.XDR())
	portInfo := new(mad.PortInfo).Spec().ID
	const reserved = 64 + 52 // a byte whose top three bits PortInfo does not model
	fab.Inject(sim.Rule{Attr: portInfo, Method: mad.MethodGet, Edit: func(m mad.Message) { m[reserved] |= 0xa0 }})
	var sent mad.Message
	fab.Inject(sim.Rule{Method: mad.MethodSet, Drop: true, Match: func(m mad.Message) bool {
		sent = slices.Clone(m)
		return false
	}})

	port := fab.Node("leaf1").Port(2)
	want := port.Info()
	want.HOQLife = 7
	got, err := c.UpdatePort(t.Context(), lidOf(fab, "leaf1"), 2, func(p *smp.Port) error {
		p.Info.HOQLife = 7
		return nil
	})
	check(t, err)
	want.LocalPortNum = got.Info.LocalPortNum
	if diff := cmp.Diff(want, *got.Info); diff != "" || port.Info().HOQLife != 7 {
		t.Errorf("the port changed otherwise: %s", diff)
	}
	var written mad.PortInfo
	written.Decode(sent.Data())
	if sent[reserved]&0xe0 != 0xa0 || sent.Header().Modifier != 1<<31|2 {
		t.Errorf("reserved bits %#x, modifier %#x", sent[reserved], sent.Header().Modifier)
	}
	if written.PortState != 0 || written.PortPhysicalState != 0 || written.LinkSpeedExtEnabled2 != 0 {
		t.Errorf("commands were written back: %+v", written)
	}
}

func TestUpdateFailures(t *testing.T) {
	fab, c := open(t, sim.XDR())
	refuse := errors.New("no")
	_, err := smp.Update(t.Context(), c, lidOf(fab, "leaf1"), 0, func(*mad.SwitchInfo) error { return refuse })
	if !errors.Is(err, refuse) || fab.Counts().Sets != 0 {
		t.Errorf("a refused edit gave %v and %d Sets", err, fab.Counts().Sets)
	}
}
