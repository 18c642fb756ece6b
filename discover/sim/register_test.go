package sim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
)

// byBlock reads the first block of a register.
func byBlock(t testing.TB, pp *mad.PortPair, to mad.Addr, r reg.Register) error {
	var block regmad.Block
	r.Encode(block.Data[:])
	err := pp.Get(t.Context(), to, &block, uint32(r.Spec().ID))
	r.Decode(block.Data[:])
	return err
}

func byTLV(t testing.TB, pp *mad.PortPair, to mad.Addr, r reg.Register, smp bool) error {
	tlv := regmad.TLV{SMP: smp, ID: r.Spec().ID, Data: make([]byte, r.Spec().Size)}
	r.Encode(tlv.Data)
	if err := pp.Set(t.Context(), to, &tlv, 0); err != nil {
		return err
	}
	r.Decode(tlv.Data)
	if tlv.Status != 0 {
		return tlv.Status
	}
	return nil
}

func read[R reg.Register](t *testing.T, pp *mad.PortPair, n *sim.Node, r R) R {
	t.Helper()
	wantErr(t, r.Spec().Name, byBlock(t, pp, mad.ToLID(n.LID()), r), nil)
	return r
}

func page(port uint8) reg.PDDR   { return reg.PDDR{Port: port, Numbering: reg.IBNumber} }
func group(port uint8) reg.PPCNT { return reg.PPCNT{Port: port, Numbering: reg.IBNumber} }

func TestCarriersOfRegisters(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf := fab.Node("leaf0")
	to, gone := mad.ToLID(leaf.LID()), mad.StatusUnsupportedAttribute
	for _, c := range []struct {
		firmware sim.Firmware
		want     [3]error
	}{
		{},
		{sim.Firmware{NoSMP: true}, [3]error{0: gone}},
		{sim.Firmware{NoTLV: true}, [3]error{1: gone}},
		{sim.Firmware{NoBlocks: true}, [3]error{2: gone}},
		{sim.Firmware{Lacks: []reg.ID{0x900a}}, [3]error{regmad.StatusNoRegister, regmad.StatusNoRegister, regmad.BlockNoRegister}},
	} {
		leaf.SetFirmware(c.firmware)
		got := [3]reg.MTMP{{Sensor: 1}, {Sensor: 1}, {Sensor: 1}}
		for i, err := range []error{byTLV(t, pp, viaPorts(1), &got[0], true), byTLV(t, pp, to, &got[1], false), byBlock(t, pp, to, &got[2])} {
			wantErr(t, fmt.Sprintf("carrier %d under %+v", i, c.firmware), err, c.want[i])
			wantEqual(t, "a temperature is given", got[i].Temperature == 28*8, err == nil)
		}
		var general mlx.ExtendedGeneralInfo
		var caps mlx.SMPCapabilities
		wantErr(t, "capabilities", errors.Join(pp.Get(t.Context(), to, &general, 0), pp.Get(t.Context(), viaPorts(1), &caps, mlx.SMPCapabilitiesModifier)), nil)
		wantEqual(t, "capabilities", [2]bool{caps.Registers, general.Registers}, [2]bool{!c.firmware.NoSMP, !c.firmware.NoBlocks})
	}
}

func TestRegisterBySMPNeedsTheMKey(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf := fab.Node("leaf0")
	leaf.Port(0).SetMKey(7, 0)
	read(t, pp, leaf, new(reg.MTCAP))
	wantErr(t, "firmware", pp.Get(t.Context(), viaPorts(1), new(mlx.SMPFirmwareInfo), mlx.SMPFirmwareModifier), nil)
	wantEqual(t, "violations by Gets", leaf.Port(0).Info().MKeyViolations, 0)
	wantErr(t, "Set", byTLV(t, pp, viaPorts(1), new(reg.MTCAP), true), mad.ErrTimeout)
	wantEqual(t, "violations", leaf.Port(0).Info().MKeyViolations, 1)
}

func TestRoutingAndFirmwareBySMP(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	leaf := fab.Node("leaf0")
	sim.EditRegister(leaf, func(r *reg.MGIR) { r.Version, r.Uptime = [3]uint32{35, 1, 2}, 9 })
	for _, on := range []bool{false, true} {
		leaf.SetFirmware(sim.Firmware{AdaptiveRouting: on, PrivateLFTs: !on})
		ar, tables, hardware, firmware := new(mlx.ARInfo), new(mlx.PrivateLFTInfo), new(mlx.SMPHardwareInfo), new(mlx.SMPFirmwareInfo)
		for attr, modifier := range map[mad.Attribute]uint32{ar: 0, tables: 0, hardware: mlx.SMPHardwareModifier, firmware: mlx.SMPFirmwareModifier} {
			wantErr(t, attr.Spec().Name, pp.Get(t.Context(), viaPorts(1), attr, modifier), nil)
		}
		wantEqual(t, "answers", []any{ar.Enabled, tables.ActiveMode == 0, hardware.Uptime, firmware.Version}, []any{on, on, uint32(9), [3]uint32{35, 1, 2}})
	}
	info, err := mlx.New(pp).GeneralInfo(t.Context(), mad.ToLID(leaf.LID()))
	wantErr(t, "GeneralInfo", err, nil)
	wantEqual(t, "firmware", info.Firmware().String(), "35.1.2")
}

func TestNodesWithoutRegisters(t *testing.T) {
	topology, err := topofile.Read(strings.NewReader(`
Ca 1 "H-0000000000000010" # "host"
[1](11) "S-0000000000000020"[1] # lid 1 lmc 0 "switch" lid 2 4xNDR

Switch 3 "S-0000000000000020" # "switch" enhanced port 0 lid 2 lmc 0
[1] "H-0000000000000010"[1](11) # "host" lid 1 4xNDR
[2] "H-0000000000000030"[1](31) # "other" lid 3 4xQDR
[3] "H-0000000000000040"[1](41) # "Mellanox Technologies Aggregation Node" lid 4 4xNDR

vendid=0x1175
devid=0x7322
Ca 1 "H-0000000000000030" # "other"
[1](31) "S-0000000000000020"[2] # lid 3 lmc 0 "switch" lid 2 4xQDR

vendid=0x2c9
devid=0xcf09
Ca 1 "H-0000000000000040" # "Mellanox Technologies Aggregation Node"
[1](41) "S-0000000000000020"[3] # lid 4 lmc 0 "switch" lid 2 4xNDR
`))
	wantErr(t, "topology", err, nil)
	_, pp := sim.Open(t, topology)
	for _, to := range []mad.Addr{mad.ToLID(3), mad.ToLID(4)} {
		for _, err := range []error{
			byBlock(t, pp, to, new(reg.MGIR)), byTLV(t, pp, to, new(reg.MTCAP), false), byTLV(t, pp, to, new(reg.MTCAP), true),
			pp.Get(t.Context(), to, new(mlx.SMPCapabilities), mlx.SMPCapabilitiesModifier),
		} {
			wantErr(t, to.String(), err, mad.StatusUnsupportedAttribute)
		}
	}
	wantErr(t, "port 2", byBlock(t, pp, mad.ToLID(2), &reg.PDDRModule{PDDR: page(2)}), nil)
	wantErr(t, "the port of the SHARP node", byBlock(t, pp, mad.ToLID(2), &reg.PDDRModule{PDDR: page(3)}), regmad.BlockBadParameter)
}

func TestLocalPortsAreNotIBPorts(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf := fab.Node("leaf0")
	for local := uint8(1); local <= 6; local++ {
		ib := uint8(read(t, pp, leaf, &reg.PLIB{Port: local}).IBPort)
		byLocal := read(t, pp, leaf, &reg.PPCNTStatistics{PPCNT: reg.PPCNT{Port: local}})
		if byIB := read(t, pp, leaf, &reg.PPCNTStatistics{PPCNT: group(ib)}); ib == local || byIB.LaneErrors != byLocal.LaneErrors {
			t.Errorf("local port %d has %v, and its IB port %d has %v", local, byLocal.LaneErrors, ib, byIB.LaneErrors)
		}
	}
	to := mad.ToLID(leaf.LID())
	wantErr(t, "port 7", byBlock(t, pp, to, &reg.PLIB{Port: 7}), regmad.BlockBadParameter)
	leaf.SetFirmware(sim.Firmware{NoIBNumbers: true})
	wantErr(t, "IB number", byBlock(t, pp, to, &reg.PPCNTStatistics{PPCNT: group(1)}), regmad.BlockBadParameter)
}

func TestRegistersFollowTheLink(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf := fab.Node("leaf0")
	type state struct {
		Active          reg.Rates
		Code            uint16
		Type, Reason    uint8
		Light, RawError bool
	}
	for _, c := range []struct {
		change func()
		want   state
	}{
		{func() {}, state{reg.Rates{Widths: 4, Speeds: 0x80}, 0, 2, 0, true, true}},
		{func() { leaf.Port(6).Degrade(speed.Rate{Width: speed.X2, Speed: speed.HDR}) }, state{reg.Rates{Widths: 2, Speeds: 0x40}, 34, 2, 1, true, true}},
		{leaf.Port(6).Cut, state{Code: 57, Type: 2, Reason: 4}},
		{func() { leaf.Port(6).Connect(nil) }, state{Code: 57, Type: 2, Reason: 23}}, // port 5 holds the module in
		{func() { leaf.Port(5).Connect(nil) }, state{Code: 1024, Type: 4, Reason: 23}},
	} {
		c.change()
		fab.Reroute()
		module := read(t, pp, leaf, &reg.PDDRModule{PDDR: page(6), PowerUnit: 1})
		wantEqual(t, "state", state{
			read(t, pp, leaf, &reg.PDDROperation{PDDR: page(6)}).Active, read(t, pp, leaf, &reg.PDDRDiagnosis{PDDR: page(6)}).Code,
			module.Type, read(t, pp, leaf, &reg.PDDRLinkDown{PDDR: page(6)}).LocalReason,
			module.RxPower[4] != 0, read(t, pp, leaf, &reg.PPCNTStatistics{PPCNT: group(6)}).RawBER.Exponent != 255,
		}, c.want)
	}
}

func TestEachModuleHasItsOwnSerial(t *testing.T) {
	prisms := sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Planes: 4, PrismLeaves: 2, PrismSpines: 2, LeafPorts: 6, SpinePorts: 4}
	for name, tree := range map[string]sim.FatTree{"NDR": sim.NDR(), "XDR": sim.XDR(), "prisms": prisms} {
		fab, pp := sim.Open(t, tree)
		serials := map[[16]byte]bool{}
		for n := range fab.Nodes() {
			for port := range n.Info().NumPorts {
				r := &reg.PDDRModule{PDDR: page(port + 1)}
				if n.Planarized() {
					r.PDDR = reg.PDDR{Port: 1, Plane: port + 1}
				}
				if read(t, pp, n, r).Type == 2 {
					serials[r.Serial] = true
				}
			}
		}
		// Four hosts, two cages on each leaf, and one at each end of each spine.
		wantEqual(t, "modules of "+name, len(serials), 4+2*2+2*2)
	}
}

func TestPlanesInRegisters(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	host, spine := fab.Node("host3"), fab.Node("spine1/U3")
	host.Port(2).Cut()
	host.Port(3).SetCounter(perf.RcvBytes, 400)
	host.Port(4).SetCounter(perf.RcvBytes, 40)
	sim.EditRegister(host.Port(4), func(r *reg.PPCNTCounters) { r.XmitWait = 5 })
	for plane, want := range [][3]uint64{{1, 440, 5}, {1, 0, 0}, {2, 0, 0}, {1, 400, 0}, {1, 40, 5}} {
		state := read(t, pp, host, &reg.PAOS{Port: 1, Plane: uint8(plane)}).Operational
		c := read(t, pp, host, &reg.PPCNTCounters{PPCNT: reg.PPCNT{Port: 1, Plane: uint8(plane)}})
		wantEqual(t, fmt.Sprint("plane ", plane), [3]uint64{uint64(state), c.RcvBytes, c.XmitWait}, want)
	}
	wantErr(t, "plane 5", byBlock(t, pp, mad.ToLID(host.LID()), &reg.PAOS{Port: 1, Plane: 5}), regmad.BlockBadParameter)
	wantEqual(t, "host", read(t, pp, host, &reg.PPCR{Port: 1}), &reg.PPCR{Port: 1, Planes: 4})
	wantEqual(t, "port 144", read(t, pp, spine, &reg.PPCR{Port: 145}), &reg.PPCR{Port: 145, Plane: 3, Aggregate: 144, Planes: 4})
	wantEqual(t, "its label", read(t, pp, spine, &reg.PLLP{Port: 145}), &reg.PLLP{Port: 145, Cage: 72, LogCagePorts: 1, CagePort: 2, Wiring: 2})
	wantEqual(t, "port 145", read(t, pp, spine, &reg.PPCR{Port: 146}), &reg.PPCR{Port: 146})
	wantEqual(t, "its label", read(t, pp, spine, &reg.PLLP{Port: 146}), &reg.PLLP{Port: 146, LogCagePorts: 1, Management: true, Wiring: 3})
}

func TestPrismInRegisters(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 3, Planes: 4, PrismLeaves: 1})
	leaf := fab.Node("leaf0")
	leaf.Port(7).Cut() // local port 8
	wantEqual(t, "plane", read(t, pp, leaf, &reg.PPCR{Port: 8}), &reg.PPCR{Port: 8, Plane: 3, Aggregate: 5, Planes: 4})
	wantEqual(t, "label", read(t, pp, leaf, &reg.PLLP{Port: 8}), &reg.PLLP{Port: 8, Cage: 1, LogCagePorts: 1, CagePort: 2, Wiring: 2})
	wantEqual(t, "lane", read(t, pp, leaf, &reg.PMLP{Port: 8}).Lanes[0], reg.Lane{Rx: 6, Tx: 6})
	for lane, power := range read(t, pp, leaf, &reg.PDDRModule{PDDR: page(7), PowerUnit: 1}).RxPower {
		wantEqual(t, fmt.Sprint("lane ", lane, " is dark"), power == 0, lane == 6)
	}
}

// ownRegister is one that the simulator does not have.
type ownRegister struct{ reg.PAOS }

func (*ownRegister) Spec() reg.Spec { return reg.Spec{ID: 0x5fff, Name: "own", Size: 16, Used: 4} }

func TestEditsStayInTheirPlace(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf := fab.Node("leaf0")
	statistics := func(port uint8) *reg.PPCNTStatistics {
		return read(t, pp, leaf, &reg.PPCNTStatistics{PPCNT: group(port)})
	}
	first, second, physical := statistics(1), statistics(2), read(t, pp, leaf, &reg.PPCNTPhysical{PPCNT: group(2)})

	undo := sim.EditRegister(leaf.Port(2), func(r *reg.PPCNTStatistics) { r.Milliseconds = 1 })
	edited := *second
	edited.Milliseconds = 1
	wantEqual(t, "the edited group", statistics(2), &edited)
	wantEqual(t, "another port", statistics(1), first)
	wantEqual(t, "another group", read(t, pp, leaf, &reg.PPCNTPhysical{PPCNT: group(2)}), physical)
	undo()
	wantEqual(t, "after undo", statistics(2), second)

	sim.EditRegister(leaf.Port(2), func(r *ownRegister) { r.Admin = 9 })
	wantEqual(t, "an added register", read(t, pp, leaf, &ownRegister{reg.PAOS{Port: 3}}).Admin, 9)
	wantErr(t, "on another port", byBlock(t, pp, mad.ToLID(leaf.LID()), &ownRegister{reg.PAOS{Port: 2}}), regmad.BlockNoRegister)
}

func TestHandlerFallsThrough(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	leaf := fab.Node("leaf0")
	busyFans := mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		if q.Modifier == uint32(new(reg.MFCR).Spec().ID) {
			return nil, mad.StatusBadVersion
		}
		return nil, sim.ErrFallThrough
	})
	leaf.Handle(mlx.Class, busyFans)
	leaf.Handle(mad.ClassSubn, busyFans)
	wantErr(t, "handled", byBlock(t, pp, mad.ToLID(leaf.LID()), new(reg.MFCR)), mad.StatusBadVersion)
	wantEqual(t, "passed on", read(t, pp, leaf, new(reg.MTCAP)).Count, 2)
	wantScanIsTruth(t, fab, pp)
}

// No request may crash the vendor's agents, or go unanswered.
func FuzzVendorAgents(f *testing.F) {
	for _, id := range []uint32{0x5002, 0x5004, 0x5006, 0x5008, 0x5012, 0x5027, 0x5031, 0x503e, 0x504a, 0x900a, 0x3f0000, 0x920000} {
		for which := range uint8(20) {
			f.Add(which, id, []byte{0, 0, 0, 0, 0, which % 3, which << 5, 0x16, 0, 0, 0, 3})
		}
	}
	fab, pp := sim.Open(f, sim.XDR())
	f.Fuzz(func(t *testing.T, which uint8, modifier uint32, data []byte) {
		c := []struct {
			spec   mad.Spec
			method mad.Method
		}{
			{new(regmad.Block).Spec(), mad.MethodGet},
			{new(regmad.TLV).Spec(), mad.MethodSet},
			{(&regmad.TLV{SMP: true}).Spec(), mad.MethodSet},
			{new(mlx.ConfigSpaceAccess).Spec(), mad.MethodSet},
			{mad.Spec{Class: mad.ClassSubn, ID: 0xff50, Size: 64}, mad.MethodGet},
		}[which%5]
		to := mad.ToLID(fab.Node([]string{"host1", "spine0"}[which%2]).LID())
		if c.spec.Class == mad.ClassSubn {
			to = []mad.Addr{viaPorts(1, 2), viaPorts(1, 5)}[which%2]
		}
		_, err := pp.Do(t.Context(), mad.Request{
			To: to, Method: c.method, Modifier: modifier,
			Attr: &mad.Raw{Attr: c.spec, Data: data[:min(len(data), c.spec.Size)]},
		})
		if _, refused := errors.AsType[mad.Status](err); err != nil && !refused {
			t.Fatal(err)
		}
	})
}

func BenchmarkRegister(b *testing.B) {
	fab, pp := sim.Open(b, sim.NDR())
	to := mad.ToLID(fab.Node("leaf0").LID())
	for _, r := range []reg.Register{new(reg.MTCAP), &reg.PPCNTStatistics{PPCNT: group(1)}, &reg.PDDRModule{PDDR: page(1), PowerUnit: 1}} {
		b.Run(r.Spec().Name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := byBlock(b, pp, to, r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
