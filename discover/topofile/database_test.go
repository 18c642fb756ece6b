package topofile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
)

func readEvidence(file string) (*health.Evidence, error) {
	return topofile.ReadEvidence(strings.NewReader(file))
}

// readings returns what evidence has beside its fabric.
func readings(e *health.Evidence) (lines []string) {
	for _, m := range e.Managers {
		lines = append(lines, fmt.Sprintf("%s LID %d: %v, priority %d", portID(m.Port), m.LID, m.State, m.Priority))
	}
	for p := range e.Fabric.Ports() {
		if label, ok := e.Labels[p.ID()]; ok {
			lines = append(lines, portID(p)+" is "+label)
		}
		now, ok := e.Counters[p.ID()]
		if !ok {
			continue
		}
		line := fmt.Sprint(portID(p), ": ", now, "; rose:")
		for c := range perf.AllCounters.All() {
			if rise := now.Since(e.Earlier[p.ID()]).Increase(c); rise.Count > 0 {
				line += fmt.Sprint(" ", c, "=", rise)
			}
		}
		lines = append(lines, line)
	}
	for _, r := range e.Chassis {
		lines = append(lines, fmt.Sprintf("%s: %v %v %v", r.Node.Description, r.Chassis.Firmware, r.Chassis.PSID, r.Chassis.Sensors))
	}
	return lines
}

func TestReadDatabase(t *testing.T) {
	e := must(readEvidence(fixture("fabric.db_csv")))
	f := e.Fabric
	var ports []string
	for p := range f.Ports() {
		ports = append(ports, fmt.Sprint(portID(p), " ", portID(p.Peer), " ", p.LID(), p.Rate(), p.BestRate(), p.Known == discover.KnownPortInfo))
	}
	if diff := cmp.Diff([]string{
		"10/0  1 4xNDR none true", "10/1 100/1 1 4xNDR 4xNDR true", "10/2 200/1 1 4xFDR10 4xFDR10 true", "10/3  1 none none true",
		"100/1 10/1 8 4xNDR 4xNDR true", "200/1 10/2 3 4xFDR10 4xFDR10 true",
	}, ports); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{
		"10/0 LID 1: Master, priority 12", "100/1 LID 8: Standby, priority 7",
		"10/1 is 1/1",
		"10/1: SymbolErrorCounter=0 LinkDownedCounter=300 PortRcvErrors=90 PortXmitBytes=36000000000; rose: LinkDownedCounter=1 PortRcvErrors=3 PortXmitBytes=40",
		"10/2 is 1/2", "10/2: SymbolErrorCounter=0 LinkDownedCounter=0 PortRcvErrors=0 PortXmitBytes=28; rose:", "10/3 is 2/1",
		"100/1: SymbolErrorCounter=65535+ LinkDownedCounter=0 PortRcvErrors=invalid PortXmitBytes=0; rose:",
		"200/1: SymbolErrorCounter=4 PortRcvErrors=0 PortXmitBytes=100; rose: SymbolErrorCounter=1",
		"MF0;leaf:MQM9700/U1: 31.2012.1024 XX_1 [{0  61 0 0}]", "a, b mlx5_0: 0.0.0  []", "c mlx4_0: 2.42.5 XX_3 []",
	}, readings(e)); diff != "" {
		t.Error(diff)
	}
	if want := time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC); !f.Time.Equal(want) {
		t.Errorf("the time is %v", f.Time)
	}

	if id := f.PortByLID(3).ID(); e.Counters[id].Since(e.Earlier[id]).Elapsed != 10*time.Minute {
		t.Errorf("the counters were read at %v and %v", e.Earlier[id].Time, e.Counters[id].Time)
	}

	const base = 0x0002c90300000000
	host, leaf := f.Node(base+0x100), f.Node(base+0x10)
	if diff := cmp.Diff([]any{
		mad.NodeInfo{
			BaseVersion: 1, ClassVersion: 1, NodeType: 1, NumPorts: 1, SystemImageGUID: base + 0x108, NodeGUID: base + 0x100, PortGUID: base + 0x101,
			PartitionCap: 8, DeviceID: 4129, Revision: 160, LocalPortNum: 1, VendorID: 713,
		},
		mad.SwitchInfo{
			LinearFDBCap: 49152, RandomFDBCap: 4, MulticastFDBCap: 1024, LinearFDBTop: 11, DefaultPort: 5, DefaultMulticastPrimaryPort: 6,
			DefaultMulticastNotPrimaryPort: 7, LifeTimeValue: 19, OptimizedSLToVLMappingProgramming: 2, LIDsPerPort: 8, PartitionEnforcementCap: 9,
			InboundEnforcementCap: true, FilterRawInboundCap: true, EnhancedPort0: true, MulticastFDBTop: 49153,
		},
		mad.PortInfo{
			GIDPrefix: 0xfe80 << 48, LID: 8, MasterSMLID: 1, CapabilityMask: 0xc04a, DiagCode: 9, MKeyLeasePeriod: 60, LocalPortNum: 1,
			LinkWidthEnabled: 3, LinkWidthSupported: 19, LinkWidthActive: 2, LinkSpeedSupported: 5, PortState: 4, PortPhysicalState: 5,
			LinkDownDefaultState: 2, MKeyProtectBits: 1, LMC: 2, LinkSpeedEnabled: 1, NeighborMTU: 4, MasterSMSL: 13, VLCap: 4, InitType: 12,
			VLHighLimit: 11, VLArbitrationHighCap: 10, VLArbitrationLowCap: 15, InitTypeReply: 6, MTUCap: 5, VLStallCount: 7, HOQLife: 14,
			OperationalVLs: 3, PartitionEnforcementInbound: true, FilterRawOutbound: true, MKeyViolations: 17, PKeyViolations: 16,
			QKeyViolations: 20, GUIDCap: 19, MulticastPKeyTrapSuppressionEnabled: 2, SubnetTimeout: 18, RespTimeValue: 22, LocalPhyErrors: 3,
			OverrunErrors: 8, MaxCreditHint: 21, LinkRoundTripLatency: 23, CapabilityMask2: 1074,
			LinkSpeedExtActive: 8, LinkSpeedExtSupported: 15, LinkSpeedExtEnabled: 8,
		},
		discover.KnownDescription | discover.KnownNodeInfo | discover.KnownSwitchInfo,
	}, []any{host.Info, *leaf.SwitchInfo, host.Port(1).Info, leaf.Known}); diff != "" {
		t.Error(diff)
	}
}

func TestDatabaseAsPeopleSaveIt(t *testing.T) {
	clean := fixture("fabric.db_csv")
	want := must(readEvidence(clean))
	for name, file := range map[string]string{
		"CR LF and a mark":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"after a prompt":     "$ cat ibdiagnet2.db_csv\n" + clean + "$ \n",
		"padded":             strings.ReplaceAll(clean, "\n", ",,,\n"),
		"no last line break": strings.TrimSpace(clean),
		"semicolons":         strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(clean, ",", ";"), "a; b", "a, b"), "MF0,", "MF0;"),
		"other case":         strings.ReplaceAll(clean, "NodeGUID", "nodeguid"),
		"columns exchanged":  regexp.MustCompile(`(?m)^(NodeGUID|0x\w+),(CurrentTemperature|61|N/A)$`).ReplaceAllString(clean, "$2,$1"),
	} {
		got, err := readEvidence(file)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := diffFabrics(want.Fabric, got.Fabric) + cmp.Diff(readings(want), readings(got)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestDatabaseClaimsOnlyWhatItHolds(t *testing.T) {
	for column, known := range map[string]discover.Known{
		",NMTU,":          discover.KnownLID | discover.KnownLMC | discover.KnownState | discover.KnownRate | discover.KnownVLCap,
		",CapMsk2":        discover.KnownLID | discover.KnownLMC | discover.KnownState | discover.KnownRate | discover.KnownVLCap,
		",LID,":           discover.KnownLMC | discover.KnownState | discover.KnownRate | discover.KnownVLCap,
		",LinkSpeedActv,": discover.KnownLID | discover.KnownLMC | discover.KnownState | discover.KnownVLCap,
	} {
		f := read(t, strings.Replace(fixture("fabric.db_csv"), column, ",Other"+column[1:], 1))
		p := f.Node(0x0002c90300000100).Port(1)
		if p.Known != known || p.Peer.Known.Has(discover.KnownPortInfo) || known.Has(discover.KnownRate) != (p.Peer.Rate().Speed == speed.NDR) {
			t.Errorf("without %s: the ends know %#x and %#x, at %v", column, p.Known, p.Peer.Known, p.Peer.Rate())
		}
	}
	bare := read(t, regexp.MustCompile(`(?s)START_SWITCHES.*END_SWITCHES|NodeDesc|DeviceID`).ReplaceAllString(fixture("fabric.db_csv"), "Other"))
	if known := bare.Node(0x0002c90300000010).Known; known != 0 {
		t.Errorf("a bare switch knows %#x", known)
	}
}

func TestDatabaseProblems(t *testing.T) {
	clean := fixture("fabric.db_csv")
	for _, c := range []struct {
		from, to, want string
		fabricIsWhole  bool
	}{
		{`(?s)END_PM_DELTA.*`, "", "cut short in section PM_DELTA", false},
		{`(?s)START_LINKS.*`, "", "no section LINKS", false},
		{`(?s)line: +0(.*)START_SM_INFO.*`, "line: 99$1", "goes on to line 99", false},
		{`END_LINKS`, "", "section LINKS has no end", false},
		{`START_TEMP_SENSING`, "", "section TEMP_SENSING has no start", false},
		{`$`, "\n" + clean, "a second topology", false},
		{`(?m)^0x\w+10,0x\w+,3,0x.*`, "", "PORTS has no state for 1 of its ports", false},
		{`(?m)^0x\w+200,1,.*`, "", "the link is up, and the file does not say what is behind it", false},
		{`10,2\n`, "10,1\n", "has another link", false},
		{`10,2\n`, "10,3\n", "one of its ends is down", false},
		{`10,2\n`, "10,4\n", "PortNum2 names no port", false},
		{`,2052,`, ",67108864,", "not a known speed", false},
		{`,4711,3,12`, ",4711,3", "7 cells for 8 columns", true},
		{`,9000000000,`, ",9E+09,", "PortXmitDataExtended of PM_INFO is not a whole number", true},
		{`(?m)^.*,0,0,0,7,7,0,0,0$`, "", "PM_INFO has no row", true},
		{`,61\n`, ",hot\n", "not a number of degrees", true},
	} {
		file := regexp.MustCompile(c.from).ReplaceAllString(clean, c.to)
		e, err := readEvidence(file)
		partial, ok := errors.AsType[*discover.PartialError](err)
		if !ok || !strings.Contains(fmt.Sprint(partial.Holes), c.want) || (e.Fabric.Err() == nil) != c.fabricIsWhole {
			t.Errorf("%s: got %v, want %q", c.from, err, c.want)
		}
		if e != nil && e.Managers != nil && len(e.Managers) != 2 {
			t.Errorf("%s: a damaged file claims to list all managers: %v", c.from, e.Managers)
		}
	}
}

// Only between two sections, with no index to miss, can a cut pass for the end of a file.
func TestDatabaseThatIsCutShortIsPartial(t *testing.T) {
	clean := fixture("fabric.db_csv")
	whole := readings(must(readEvidence(clean)))
	betweenSections := regexp.MustCompile(`END_\w+\s*(S|ST|STA|STAR|START|START_)?$`)
	for size := 0; size < len(clean); size += 3 {
		e, err := readEvidence(clean[:size])
		checkResult(t, e != nil, err)
		if err == nil && (!betweenSections.MatchString(clean[:size]) || size < strings.Index(clean, "END_LINKS")) {
			t.Fatalf("no error for a file that ends in %q", clean[size-30:size])
		}
		if e == nil {
			continue
		}
		for _, line := range readings(e) {
			start, _, _ := strings.Cut(line, "; rose")
			start, _, _ = strings.Cut(start, " [")
			if !slices.ContainsFunc(whole, func(line string) bool { return strings.HasPrefix(line, start) }) {
				t.Fatalf("a file of %d bytes gives %s", size, start)
			}
		}
	}
}

func TestNoKeyLeavesADatabase(t *testing.T) {
	key := regexp.MustCompile(fmt.Sprint(`(?i)feedface|facecafe|`, 0xfeedfacecafe))
	clean := strings.Split(fixture("fabric.db_csv"), "\n")
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		lines := slices.Clone(clean)
		for range rng.IntN(4) {
			i := rng.IntN(len(lines))
			cells := strings.Split(lines[i], ",")
			at := rng.IntN(min(len(cells), 5))
			lines[i] = [...]string{
				"", strings.Join(cells[at:], ","), strings.Join(slices.Insert(cells, at, "0"), ","), strings.ReplaceAll(lines[i], "cafe", "cafez"),
			}[rng.IntN(4)]
		}
		e, err := readEvidence(strings.Join(lines, "\n"))
		shown := fmt.Sprint(err)
		if partial, ok := errors.AsType[*discover.PartialError](err); ok {
			shown += fmt.Sprint(partial.Holes)
		}
		if e != nil {
			shown += written(t, topofile.WriteSnapshot, e.Fabric) + fmt.Sprint(readings(e)) + string(must(json.Marshal(e.Managers)))
			for p := range e.Fabric.Ports() {
				shown += fmt.Sprint(uint64(p.Info.MKey))
			}
		}
		if key.MatchString(shown) {
			t.Fatalf("a key is in:\n%s", shown)
		}
	}
}

// databaseOf writes the least that describes a planarized fabric, with one error on each host's plane.
func databaseOf(f *discover.Fabric, plane func(*discover.Port) uint8) string {
	var nodes, ports, places, links, counters strings.Builder
	for n := range f.Nodes() {
		fmt.Fprintf(&nodes, "%q,%d,%d,%v,%v,713,%d,%v\n", n.Description, n.Info.NumPorts, n.Type, n.GUID, n.Info.SystemImageGUID, n.Info.DeviceID, n.Info.PortGUID)
		for p := range n.Ports() {
			fmt.Fprintf(&ports, "%v,%v,%d,%d,%d,%d,1,0x1000004\n", n.GUID, p.GUID, p.Number, p.LID(), p.Info.PortState, p.Info.PortPhysicalState)
			fmt.Fprintf(&places, "%v,%d,%d\n", n.GUID, p.Number, plane(p))
			fmt.Fprintf(&counters, "%v,%d,1\n", n.GUID, p.Number)
		}
	}
	for a, z := range f.Links() {
		fmt.Fprintf(&links, "%v,%d,%v,%d\n", a.Node.GUID, a.Number, z.Node.GUID, z.Number)
	}
	section := func(name, columns string, rows *strings.Builder) string {
		return fmt.Sprintf("START_%s\n%s\n%vEND_%[1]s\n", name, columns, rows)
	}
	return section("NODES", "NodeDesc,NumPorts,NodeType,NodeGUID,SystemImageGUID,VendorID,DeviceID,PortGUID", &nodes) +
		section("PORTS", "NodeGuid,PortGuid,PortNum,LID,PortState,PortPhyState,LinkWidthActv,LinkSpeedActv", &ports) +
		section("LINKS", "NodeGuid1,PortNum1,NodeGuid2,PortNum2", &links) +
		section("PORT_HIERARCHY_INFO", "NodeGUID,PortNum,Plane", &places) +
		section("PM_INFO", "NodeGUID,PortNumber,PortRcvErrors", &counters)
}

func TestDatabaseOfPlanes(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	truth := fab.Topology()
	e := must(readEvidence(databaseOf(truth, func(*discover.Port) uint8 { return 0 })))
	if diff := cmp.Diff(links(truth), links(e.Fabric)); diff != "" || len(e.Fabric.Planes()) != 4 {
		t.Errorf("planes %v:\n%s", e.Fabric.Planes(), diff)
	}
	for host := range e.Fabric.AggregatePorts() {
		if errs := e.Counters[health.PortID{Node: host.Node.GUID, Number: 1}].Get(perf.RcvErrors); host.DataGbps() != 800 || errs.Count != 4 {
			t.Errorf("%v has %v Gb/s and %v errors", host.Node, host.DataGbps(), errs)
		}
	}

	// What the switches state comes before what the hosts suggest.
	reversed := read(t, databaseOf(truth, func(p *discover.Port) uint8 { return (5 - p.Plane()) % 5 }))
	if plane := reversed.Node(fab.Node("spine0/U1").GUID()).Plane(); plane != 4 {
		t.Errorf("a switch that states plane 4 is in plane %d", plane)
	}
}

func TestDatabaseReplays(t *testing.T) {
	saved := must(readEvidence(fixture("fabric.db_csv")))
	_, pp := sim.Open(t, saved)
	c := smp.New(pp)
	f := must(discover.Scan(t.Context(), c, nil))
	if changes := discover.Diff(saved.Fabric, f); changes != nil {
		t.Error(changes)
	}
	live := health.Gather(t.Context(), c, f, &health.CheckOptions{Interval: time.Nanosecond, SkipRoutes: true})
	if diff := cmp.Diff(readings(saved)[:2], readings(live)[:2]); diff != "" {
		t.Error(diff)
	}
	for id, counters := range saved.Counters {
		for c := range perf.ErrorCounters.All() {
			if want, got := counters.Get(c), live.Counters[id].Get(c); want != (perf.Value{}) && got != want {
				t.Errorf("%v of %v is %v, want %v", c, id, got, want)
			}
		}
	}
	leaf := must(health.NewSweeper(pp).Chassis(t.Context(), f, nil)).Readings[0].Chassis
	if got := fmt.Sprint(leaf.Firmware, leaf.PSID, leaf.Sensors[0].Celsius); got != "31.2012.1024 XX_1 61" {
		t.Errorf("the switch has %s", got)
	}
}

func FuzzReadDatabase(f *testing.F) {
	f.Add(fixture("fabric.db_csv"))
	f.Add("START_NODES\nNodeGUID,NodeType,NumPorts\n1,2,2\n2,1,4\nSTART_LINKS\nNodeGuid1,PortNum1,NodeGuid2,PortNum2\n1,1,2,1\n" +
		"START_PORT_HIERARCHY_INFO\nNodeGUID,PortNum,Plane\n1,1,2\nSTART_SM_INFO\nNodeGUID,PortNumber,SmState,Priority\n2,3,3,0\n")
	f.Fuzz(func(t *testing.T, file string) {
		fuzzRead(t, file)
		e, err := readEvidence(file)
		checkResult(t, e != nil, err)
		if e == nil {
			return
		}
		e.Judge(&health.CheckOptions{Expect: &health.Plan{Fabric: e.Fabric}})
		if fab, err := sim.New(e, nil); err == nil {
			fab.Close()
		}
	})
}

func BenchmarkReadDatabase(b *testing.B) {
	fab, _ := sim.Open(b, sim.FatTree{Leaves: 56, Spines: 72, HostsPerLeaf: 72, Planes: 4, Ring: true})
	file := databaseOf(fab.Topology(), (*discover.Port).Plane)
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		must(readEvidence(file))
	}
}
