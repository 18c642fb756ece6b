package smp_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

var lftID = new(mad.LinearForwardingTable).Spec().ID

func TestLFTIncludesATopThatIsAMultipleOf64(t *testing.T) {
	fab, c := open(t, sim.XDR())
	spine := fab.Node("spine0")
	spine.SetRoute(128, 144)
	table, err := c.LFT(t.Context(), mad.ToLID(spine.LID()))
	check(t, err)
	var want []uint8
	for lid := range umad.LID(129) {
		want = append(want, spine.Route(lid))
	}
	if diff := cmp.Diff(smp.LFT{Ports: want}, table); diff != "" || table.Ports[128] != 144 {
		t.Error(diff)
	}
	if _, err := c.LFT(t.Context(), lidOf(fab, "host1")); err == nil || !strings.Contains(err.Error(), "not a switch") {
		t.Errorf("a host gave %v", err)
	}
}

func TestFailedBlockIsAHole(t *testing.T) {
	fab, c := open(t, sim.NDR())
	leaf := fab.Node("leaf1")
	leaf.SetRoute(70, 2)
	leaf.SetRoute(200, 1)
	fab.Inject(sim.Rule{Attr: lftID, Drop: true, Match: func(m mad.Message) bool { return m.Header().Modifier == 1 }})
	table, err := c.LFT(t.Context(), mad.ToLID(leaf.LID()))
	var partial *umad.PartialError
	if !errors.As(err, &partial) || !errors.Is(err, mad.ErrTimeout) || !strings.Contains(err.Error(), leaf.GUID().String()+": LIDs 0x40-0x7f") {
		t.Fatalf("got %v", err)
	}
	for lid, want := range map[umad.LID]bool{1: true, 63: true, 65: false, 70: false, 128: true, 200: true, 999: true} {
		if port, known := table.Port(lid); known != want || (known && port != leaf.Route(lid)) || (!known && port != smp.NoPort) {
			t.Errorf("LID %v: port %d, known %v", lid, port, known)
		}
	}
	text, err := json.Marshal(table)
	if err != nil || strings.Count(string(text), "null") != 64 || !strings.HasSuffix(string(text), ",255,1]}") {
		t.Errorf("JSON %s, %v", text, err)
	}
}

func switches(t *testing.T, fab *sim.Fabric, c *smp.Client, names ...string) (all []smp.Switch) {
	for _, name := range names {
		sw, err := c.Switch(t.Context(), lidOf(fab, name))
		check(t, err)
		all = append(all, sw)
	}
	return all
}

func TestSilentSwitchIsGivenUp(t *testing.T) {
	fab, c := open(t, sim.NDR())
	for _, name := range []string{"leaf0", "leaf1"} {
		fab.Node(name).SetRoute(20000, 1)
	}
	all := switches(t, fab, c, "leaf0", "leaf1")
	fab.Node("leaf1").Hang()
	fab.ResetCounts()
	tables, err := c.LFTs(t.Context(), all, smp.LIDRange{})
	if diff := cmp.Diff([]smp.LIDRange{{First: 0, Last: 20000}}, tables[1].Unread); diff != "" || err == nil {
		t.Errorf("%v: %s", err, diff)
	}
	if _, known := tables[1].Port(20001); known {
		t.Error("a silent switch is known to have no entry above its old top")
	}
	if lost := fab.Counts().Timeouts; lost > 5*mad.DefaultAttempts || tables[0].Unread != nil || tables[0].Ports[20000] != 1 {
		t.Errorf("%d timeouts; the other table lacks %v", lost, tables[0].Unread)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fab.ResetCounts()
	if tables, err = c.LFTs(ctx, all, smp.LIDRange{}); !errors.Is(err, context.Canceled) || tables[0].Unread == nil || fab.Counts().MADs != 0 {
		t.Errorf("a cancelled read gave %v after %d MADs", err, fab.Counts().MADs)
	}
}

func TestLFTRange(t *testing.T) {
	fab, c := open(t, sim.NDR())
	fab.Node("leaf0").SetRoute(130, 2)
	fab.Node("leaf0").SetRoute(900, 1)
	all := switches(t, fab, c, "leaf0")
	fab.ResetCounts()
	tables, err := c.LFTs(t.Context(), all, smp.LIDRange{First: 127, Last: 130})
	check(t, err)
	want := []smp.LIDRange{{First: 0, Last: 126}, {First: 131, Last: 900}}
	if diff := cmp.Diff(want, tables[0].Unread); diff != "" || tables[0].Ports[130] != 2 || fab.Counts().MADs != 2+3 { // two blocks, SwitchInfo, and the GUID before and after
		t.Errorf("%d MADs: %s", fab.Counts().MADs, diff)
	}
}

func TestMFT(t *testing.T) {
	fab, c := open(t, sim.XDR())
	spine := fab.Node("spine1")
	spine.SetMulticastRoute(0xc000)
	spine.SetMulticastRoute(0xc001, 0, 15, 16, 144)
	spine.SetMulticastRoute(0xc020, 1, 129)
	table, err := c.MFT(t.Context(), mad.ToLID(spine.LID()))
	check(t, err)
	want := map[umad.LID][]uint8{0xc001: {0, 15, 16, 144}, 0xc020: {1, 129}}
	if diff := cmp.Diff(want, table.Groups); diff != "" {
		t.Error(diff)
	}

	// Without one of its masks, a group's other ports would pass for all of them.
	fab.Inject(sim.Rule{Drop: true, Match: func(m mad.Message) bool { return m.Header().Modifier == 8<<28|1 }})
	table, err = c.MFT(t.Context(), mad.ToLID(spine.LID()))
	if ports, known := table.Ports(0xc020); known || ports != nil || !errors.As(err, new(*umad.PartialError)) || !errors.Is(err, mad.ErrPartial) {
		t.Errorf("ports %v, known %v, %v", ports, known, err)
	}
	if text, err := json.Marshal(table); err != nil || !strings.Contains(string(text), `{"49153":[0,15,16,144]}`) {
		t.Errorf("JSON %s, %v", text, err)
	}
}
