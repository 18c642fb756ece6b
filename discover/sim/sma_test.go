package sim_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// editPort writes a PortInfo without the checks of UpdatePort.
func editPort(t *testing.T, pp *mad.PortPair, to mad.Addr, port uint8, edit func(*mad.PortInfo)) error {
	_, err := smp.Update(t.Context(), smp.New(pp), to, 1<<31|uint32(port), func(info *mad.PortInfo) error {
		edit(info)
		return nil
	})
	return err
}

func TestPortStateMachine(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.StopSM()
	p := fab.Node("leaf0").Port(2)
	for _, step := range []struct {
		set        mad.PortInfo
		err        error
		near, peer string
	}{
		{mad.PortInfo{PortState: umad.StateArmed}, mad.StatusInvalidValue, "Active LinkUp 4xNDR", "Active LinkUp 4xNDR"},
		{mad.PortInfo{PortState: umad.StateDown}, nil, "Init LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortState: umad.StateActive}, mad.StatusInvalidValue, "Init LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortState: umad.StateInit}, mad.StatusInvalidValue, "Init LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortState: umad.StateArmed}, nil, "Armed LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortState: umad.StateActive}, nil, "Active LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortPhysicalState: umad.PhysLinkUp}, mad.StatusInvalidValue, "Active LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortPhysicalState: umad.PhysDisabled}, nil, "Down Disabled none", "Down Polling none"},
		{mad.PortInfo{PortState: umad.StateDown}, nil, "Down Disabled none", "Down Polling none"},
		{mad.PortInfo{PortPhysicalState: umad.PhysPolling}, nil, "Init LinkUp 4xNDR", "Init LinkUp 4xNDR"},

		// What is enabled counts from the next training.
		{mad.PortInfo{LinkWidthEnabled: mad.LinkWidth1X, LinkSpeedExtEnabled: mad.LinkSpeedEDR}, nil, "Init LinkUp 4xNDR", "Init LinkUp 4xNDR"},
		{mad.PortInfo{PortPhysicalState: umad.PhysPolling}, nil, "Init LinkUp 1xEDR", "Init LinkUp 1xEDR"},
		{mad.PortInfo{PortState: umad.StateDown, LinkSpeedExtEnabled: mad.LinkSpeedExtDisabled}, nil, "Init LinkUp 1xQDR", "Init LinkUp 1xQDR"},
		{mad.PortInfo{PortState: umad.StateDown, LinkWidthEnabled: mad.LinkWidth12X}, mad.StatusInvalidValue, "Init LinkUp 1xQDR", "Init LinkUp 1xQDR"},
		{
			mad.PortInfo{PortState: umad.StateDown, LinkWidthEnabled: mad.LinkWidthAll, LinkSpeedExtEnabled: mad.LinkSpeedExtAll},
			nil, "Init LinkUp 4xNDR", "Init LinkUp 4xNDR",
		},
	} {
		set := step.set
		wantErr(t, "Set", pp.Set(t.Context(), viaPorts(1), &set, 2), step.err)
		if got, want := []string{linkText(p), linkText(p.Peer())}, []string{step.near, step.peer}; !slices.Equal(got, want) {
			t.Fatalf("after %+v: got %q, want %q", step.set, got, want)
		}
	}
}

func TestNoCommonWidthKeepsALinkDown(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	wantErr(t, "host", editPort(t, pp, viaPorts(1, 2), 1, func(i *mad.PortInfo) { i.LinkWidthEnabled = mad.LinkWidth4X }), nil)
	wantErr(t, "switch", editPort(t, pp, viaPorts(1), 2, func(i *mad.PortInfo) {
		i.LinkWidthEnabled, i.PortPhysicalState = mad.LinkWidth1X, umad.PhysPolling
	}), nil)
	wantEqual(t, "link", linkText(fab.Node("host1").Port(1)), "Down Polling none")
}

func TestASetIsAnsweredBeforeItsLinkGoesDown(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	wantErr(t, "Set", editPort(t, pp, viaPorts(1, 2), 1, func(i *mad.PortInfo) { i.PortPhysicalState = umad.PhysDisabled }), nil)
	wantEqual(t, "link", linkText(fab.Node("host1").Port(1)), "Down Disabled none")
}

func TestFDR10CanBeDisabled(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2, Rate: speed.Rate{Speed: speed.FDR10}})
	p := fab.Node("leaf0").Port(2)
	for enable, want := range []string{"4xFDR10", "4xQDR"} {
		wantErr(t, "Set", pp.Set(t.Context(), viaPorts(1), &mad.MlnxExtPortInfo{StateChangeEnable: uint8(enable)}, 2), nil)
		p.Restore()
		wantEqual(t, "rate", p.Rate().String(), want)
	}
}

func TestPlanesShareTheirAddress(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	wantErr(t, "Set", editPort(t, pp, viaPorts(2, 2), 2, func(i *mad.PortInfo) { i.LID, i.HOQLife = 99, 5 }), nil)
	other := fab.Node("host1").Port(4).Info()
	wantEqual(t, "LID and HOQLife of another plane", []int{int(other.LID), int(other.HOQLife)}, []int{99, 0})
}

func TestSwitchPortsHaveNoAddress(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	wantErr(t, "Set", editPort(t, pp, viaPorts(1), 2, func(i *mad.PortInfo) { i.LID, i.MKey = 99, 1 }), nil)
	info := fab.Node("leaf0").Port(2).Info()
	wantEqual(t, "LID, key and capabilities", []int{int(info.LID), int(info.MKey), int(info.CapabilityMask)}, []int{0, 0, 0})
	wantEqual(t, "the switch's LID", fab.Node("leaf0").LID(), 5)
}

func TestTablesKeepWhatIsSet(t *testing.T) {
	_, pp := sim.Open(t, sim.XDR())
	leaf, spine, host := viaPorts(1), viaPorts(1, 5), viaPorts(1, 2)
	for _, c := range []struct {
		to              mad.Addr
		modifier, other uint32
		set             mad.Attribute
	}{
		{leaf, 700, 699, &mad.LinearForwardingTable{Ports: [64]uint8{5: 3}}},
		{spine, 9<<28 | 2, 8<<28 | 2, &mad.MulticastForwardingTable{PortMasks: [32]uint16{31: 7}}},
		{leaf, 2 << 16, 1 << 16, &mad.PKeyTable{PKeys: [32]umad.PKey{31: 0x8001}}},
		{host, 3, 2, &mad.PKeyTable{PKeys: [32]umad.PKey{1: 0x8001}}},
		{spine, 144<<8 | 1, 1<<8 | 144, &mad.SLToVLTable{VLs: [16]uint8{15, 2}}},
		{leaf, 3<<16 | 2, 1<<16 | 2, &mad.VLArbitrationTable{Entries: [32]mad.VLWeight{7: {VL: 1, Weight: 9}}}},
	} {
		spec := c.set.Spec()
		want := make([]byte, 64)
		c.set.Encode(want)
		wantErr(t, spec.Name, pp.Set(t.Context(), c.to, c.set, c.modifier), nil)
		got, other := mad.Raw{Attr: spec}, mad.Raw{Attr: spec}
		wantErr(t, spec.Name, pp.Get(t.Context(), c.to, &got, c.modifier), nil)
		wantErr(t, spec.Name, pp.Get(t.Context(), c.to, &other, c.other), nil)
		wantEqual(t, spec.Name, got.Data, want)
		wantEqual(t, spec.Name+" changed elsewhere", slices.Equal(other.Data, want), false)
	}

	guids := mad.GUIDInfo{GUIDs: [8]umad.GUID{0xbad, 0xa11a5}}
	wantErr(t, "GUIDInfo", pp.Set(t.Context(), host, &guids, 0), nil)
	wantEqual(t, "GUIDs", guids.GUIDs, [8]umad.GUID{0x0002c90300100002, 0xa11a5})

	fec := mad.PortInfoExtended{EDRFECModeEnabled: 1 << mad.FECReedSolomon}
	wantErr(t, "PortInfoExtended", pp.Set(t.Context(), leaf, &fec, 1), nil)
	wantEqual(t, "EDR's modes", []uint16{fec.EDRFECModeSupported, fec.EDRFECModeEnabled}, []uint16{5, 4})
}

func TestSMPRefusals(t *testing.T) {
	_, pp := sim.Open(t, sim.NDR())
	leaf, host := viaPorts(1), viaPorts(1, 2)
	for want, requests := range map[mad.Status][]mad.Request{
		mad.StatusUnsupportedAttribute: {
			{To: host, Attr: new(mad.SwitchInfo)},
			{To: host, Attr: new(mad.LinearForwardingTable)},
			{To: leaf, Attr: &mad.Raw{Attr: mad.Spec{Class: mad.ClassSubn, ID: 0x77}}},
			{To: leaf, Attr: new(mad.NodeInfo), Method: mad.MethodSet},
			{To: leaf, Attr: new(mad.NodeDescription), Method: mad.MethodSet},
		},
		mad.StatusUnsupportedMethod: {{To: leaf, Attr: new(mad.NodeInfo), Method: mad.MethodDelete}},
		mad.StatusInvalidValue: {
			{To: leaf, Attr: new(mad.PortInfo), Modifier: 7},
			{To: host, Attr: new(mad.PortInfo), Modifier: 2},
			{To: host, Attr: &mad.PortInfo{LID: 0xc000}, Method: mad.MethodSet},
			{To: host, Attr: &mad.PortInfo{OperationalVLs: mad.VLs15}, Method: mad.MethodSet},
			{To: leaf, Attr: &mad.SwitchInfo{LinearFDBTop: 0xc000}, Method: mad.MethodSet},
			{To: leaf, Attr: new(mad.LinearForwardingTable), Modifier: 768},
			{To: leaf, Attr: new(mad.MulticastForwardingTable), Modifier: 1 << 28},
			{To: leaf, Attr: new(mad.PKeyTable), Modifier: 1},
			{To: host, Attr: new(mad.GUIDInfo), Modifier: 1},
			{To: leaf, Attr: new(mad.SLToVLTable), Modifier: 7 << 8},
			{To: leaf, Attr: new(mad.VLArbitrationTable), Modifier: 2<<16 | 1},
		},
	} {
		for _, r := range requests {
			_, err := pp.Do(t.Context(), r)
			wantErr(t, r.Attr.Spec().Name, err, want)
		}
	}
}

func TestPortStateChange(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	var info mad.SwitchInfo
	wantErr(t, "Get", pp.Get(t.Context(), viaPorts(1), &info, 0), nil)
	wantEqual(t, "at first", info.PortStateChange, false)
	fab.Node("host1").Kill()
	wantErr(t, "Set", pp.Set(t.Context(), viaPorts(1), &info, 0), nil)
	wantEqual(t, "after a change and a Set of false", info.PortStateChange, true)
	wantErr(t, "Set", pp.Set(t.Context(), viaPorts(1), &info, 0), nil)
	wantEqual(t, "after a Set of true", info.PortStateChange, false)
}

// The steps of a subnet manager, by SMPs alone.
func TestBringingUpAnUnconfiguredFabric(t *testing.T) {
	fab := startFabric(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2}, &sim.Options{Unconfigured: true})
	pp := fab.Origin().Open(t, nil)
	local := pp.Local()
	wantEqual(t, "state and LIDs", []int{int(local.State), int(local.LID), int(local.SMLID)}, []int{int(umad.StateInit), 0, 0})
	wantScanIsTruth(t, fab, pp)

	ports := []struct {
		to     mad.Addr
		number uint8
	}{{viaPorts(), 1}, {viaPorts(1, 2), 1}, {viaPorts(1), 0}, {viaPorts(1), 1}, {viaPorts(1), 2}}
	for _, state := range []umad.PortState{umad.StateArmed, umad.StateActive} {
		for i, p := range ports {
			wantErr(t, "PortInfo", editPort(t, pp, p.to, p.number, func(info *mad.PortInfo) {
				info.LID, info.MasterSMLID, info.PortState = umad.LID(10+i), 10, state
			}), nil)
		}
	}
	table := mad.LinearForwardingTable{Ports: [64]uint8{10: 1, 11: 2}}
	wantErr(t, "LFT", pp.Set(t.Context(), viaPorts(1), &table, 0), nil)
	wantEqual(t, "reaches above the top", gmpReaches(t, pp, mad.ToLID(11)), false)
	wantErr(t, "SwitchInfo", pp.Set(t.Context(), viaPorts(1), &mad.SwitchInfo{LinearFDBTop: 12}, 0), nil)
	wantEqual(t, "reaches", gmpReaches(t, pp, mad.ToLID(11)), true)

	traps := collectTraps(t, pp)
	fab.Node("host1").Kill()
	wantEqual(t, "issuer of the trap", (<-traps).IssuerLID, 12)
}

func TestMKeyLevels(t *testing.T) {
	const key = 0x5ec2e7
	for level, want := range []struct {
		err error
		key uint64
	}{{nil, key}, {nil, 0}, {mad.ErrTimeout, 0}, {mad.ErrTimeout, 0}} {
		fab := startFabric(t, sim.NDR(), nil)
		p := fab.Node("host1").Port(1)
		p.SetMKey(key, uint8(level))
		pp := fab.Origin().Open(t, &mad.Config{Attempts: 1})
		var info mad.PortInfo
		wantErr(t, "Get", pp.Get(t.Context(), viaPorts(1, 2), &info, 1), want.err)
		wantEqual(t, "key", uint64(info.MKey), want.key)
		wantErr(t, "Set", pp.Set(t.Context(), viaPorts(1, 2), new(mad.PortInfo), 1), mad.ErrTimeout)
		wantEqual(t, "violations", int(p.Info().MKeyViolations), 1+level/2)

		pp = fab.Origin().Open(t, &mad.Config{MKeys: mad.Key(key)})
		wantErr(t, "with the key", editPort(t, pp, viaPorts(1, 2), 1, func(i *mad.PortInfo) { i.LID = 99 }), nil)
		wantEqual(t, "LID and key", []int{int(p.LID()), int(p.Info().MKey)}, []int{99, key})
	}
}

func TestMKeyLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, pp := sim.Open(t, sim.NDR())
		p := fab.Node("leaf0").Port(0)
		p.Edit(func(i *mad.PortInfo) { i.MKey, i.MKeyProtectBits, i.MKeyLeasePeriod = 1, 2, 60 })
		get := func(key mad.Key) error {
			_, err := pp.Do(t.Context(), mad.Request{To: viaPorts(1), Attr: new(mad.NodeInfo), Key: key})
			return err
		}
		wantErr(t, "the first violation", get(2), mad.ErrTimeout)
		time.Sleep(59 * time.Second)
		wantErr(t, "the right key", get(1), nil)
		time.Sleep(59 * time.Second)
		wantErr(t, "the second violation", get(2), mad.ErrTimeout)
		time.Sleep(61 * time.Second)
		wantErr(t, "after the lease", get(2), nil)
	})
}

func TestAKeyForEveryPort(t *testing.T) {
	fab := startFabric(t, sim.XDR(), nil)
	fab.SetMKeys(2)
	keys, err := smp.ReadKeyFiles(fab.KeyFiles())
	wantErr(t, "key files", err, nil)
	different := map[mad.Key]bool{0: true}
	for _, key := range keys.Keys {
		different[key] = true
	}
	wantEqual(t, "different keys", len(different), 1+20)
	wantScanIsTruth(t, fab, fab.Origin().Open(t, &mad.Config{MKeys: keys}))
	for p := range fab.Topology().Ports() {
		wantEqual(t, "key in the topology", uint64(p.Info.MKey), 0)
	}
}
