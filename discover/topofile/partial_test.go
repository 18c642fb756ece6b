package topofile_test

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// unseen returns what f says of its own limits. Ports go by their own GUIDs, which
// every format has.
func unseen(f *discover.Fabric) (lines []string) {
	name := func(p *discover.Port) string {
		if p == nil {
			return ""
		}
		return fmt.Sprint(p.GUID, "/", p.Number)
	}
	for p := range f.Ports() {
		if p.Number != 0 && p.Peer == nil && (p.IsUp() || p.IsDown()) {
			lines = append(lines, fmt.Sprint(name(p), " up:", p.IsUp(), " ", p.Rate()))
		}
	}
	for _, h := range f.Holes {
		lines = append(lines, fmt.Sprint(h.Node != nil, name(h.Port), h.What, describeCause(h.Err, f.Stopped)))
	}
	for _, d := range f.Duplicates {
		lines = append(lines, "duplicate behind "+name(d.Behind))
	}
	slices.Sort(lines)
	return append(lines, describeCause(f.Stopped, nil), f.Time.UTC().String())
}

func TestPartialScansComeBackPartial(t *testing.T) {
	for fault, cause := range map[string]func(fab *sim.Fabric, stop func()){
		"a hung host":   func(fab *sim.Fabric, _ func()) { fab.Node("host3").Hang() },
		"a hung switch": func(fab *sim.Fabric, _ func()) { fab.Node("leaf1").Hang() },
		"unread attributes": func(fab *sim.Fabric, _ func()) {
			fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Status: mad.StatusInvalidValue, Match: func(m mad.Message) bool {
				return m.Header().AttrID != new(mad.NodeInfo).Spec().ID
			}})
		},
		"an unread port 0": func(fab *sim.Fabric, _ func()) {
			fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Status: mad.StatusInvalidValue, Match: func(m mad.Message) bool {
				return m.Header().AttrID == new(mad.PortInfo).Spec().ID && uint8(m.Header().Modifier) == 0
			}})
		},
		"an interruption": func(fab *sim.Fabric, stop func()) {
			fab.Inject(sim.Rule{Node: fab.Node("leaf1"), Match: func(mad.Message) bool { stop(); return false }})
		},
		"a plane out of sight": func(fab *sim.Fabric, _ func()) {
			if len(fab.Topology().Planes()) == 0 {
				fab.Node("spine0").Hang()
			} else {
				fab.KillPlane(2)
			}
		},
	} {
		for _, tree := range []sim.FatTree{sim.NDR(), sim.XDR()} {
			fab, pp := sim.Open(t, tree)
			ctx, stop := context.WithCancel(t.Context())
			cause(fab, stop)
			scanned, err := discover.Scan(ctx, smp.New(pp), nil)
			stop()
			if !errors.Is(err, mad.ErrPartial) {
				t.Fatalf("%s: the scan gave %v", fault, err)
			}
			for format, write := range formats {
				got := readAny(t, written(t, write, scanned))
				if got.Err() == nil || len(got.Holes) != len(scanned.Holes) {
					t.Errorf("%s as %s: got %v, want %v", fault, format, got.Err(), err)
				}
				if format == "ports" && scanned.Stopped != nil {
					continue // a node with no port read has no line
				}
				if diff := cmp.Diff(unseen(scanned), unseen(got)); diff != "" {
					t.Errorf("%s as %s:\n%s", fault, format, diff)
				}
				if changes := discover.Diff(got, scanned); len(changes) > 0 {
					t.Errorf("%s as %s differs from itself: %v", fault, format, changes)
				}
			}
		}
	}
}

func TestPortsBeyondTheHopLimitAreNotDown(t *testing.T) {
	_, pp := sim.Open(t, sim.NDR())
	near := must(discover.Scan(t.Context(), smp.New(pp), &discover.Options{Hops: 1}))
	for format, write := range formats {
		for p := range read(t, written(t, write, near)).Ports() {
			if p.IsDown() {
				t.Errorf("%s: %v is down", format, p)
			}
		}
	}
}

func TestCompleteScansHaveNoNotes(t *testing.T) {
	_, pp := sim.Open(t, sim.XDR())
	f := must(discover.Scan(t.Context(), smp.New(pp), nil))
	for _, write := range []writer{writeText, writePorts} {
		if file := written(t, write, f); strings.Contains(file, "{") {
			t.Errorf("got\n%.400s", file)
		}
	}
	for _, write := range []writer{topofile.WriteCache, topofile.WriteSnapshot} {
		if got := read(t, written(t, write, f)).Time; !got.Equal(f.Time) {
			t.Errorf("the time is %v, want %v", got, f.Time)
		}
	}
}

// partial is the fabric in the files testdata/partial-*, which use every note and
// member. They stand for those that users keep: never rewrite them.
func partial() *discover.Fabric {
	r := rack{planes: 2}
	origin := r.cable("node1 mlx5_0", "sw0", "1xXDR")
	other := r.cable("node2 mlx5_0", "sw0", "1xXDR").Node
	down, silent, twin, unread := r.port("node1 mlx5_0"), r.port("sw0"), r.port("sw0"), r.port("sw0")
	for _, p := range []*discover.Port{origin, origin.Peer, other.Port(1), other.Port(1).Peer, silent, twin} {
		p.Info.PortState, p.Info.PortPhysicalState = umad.StateActive, umad.PhysLinkUp
		p.Known |= discover.KnownState
		p.SetRate(speed.Rate{Width: speed.X1, Speed: speed.XDR})
	}
	down.Info.PortState, down.Info.PortPhysicalState = umad.StateDown, umad.PhysPolling
	down.Known |= discover.KnownState
	other.Description, other.Known = "", 0
	f := r.b.Fabric(origin)
	f.Time, f.Stopped = time.Date(2025, 3, 4, 5, 6, 7, 8, time.UTC), context.Canceled
	f.Duplicates = []discover.Duplicate{{GUID: other.GUID, Number: 1, Behind: twin}}
	at := func(p *discover.Port, what string, err error) discover.Hole {
		return discover.Hole{Node: p.Node, Port: p, What: what, Err: err}
	}
	f.Holes = []discover.Hole{
		at(silent, "far end", fmt.Errorf("%w: %w", discover.ErrPeerSilent, mad.ErrTimeout)),
		at(twin, "far end", discover.ErrDuplicateGUID),
		at(unread, "PortInfo", f.Stopped),
		at(down, "plane 2", discover.ErrPlaneDown),
		at(down, "fabric", discover.ErrLocalLinkDown),
		{Node: other, What: "NodeDescription", Err: mad.StatusInvalidValue},
		{What: "part of the file", Err: topofile.Problem{File: "f", Line: 7, Reason: "torn"}},
	}
	return f
}

var pinned = map[string]writer{
	"partial-v2.json": topofile.WriteSnapshot, "partial-v1.cache": topofile.WriteCache, "partial-v1.ports": writePorts,
	"partial-v1.txt": func(w io.Writer, f *discover.Fabric) error {
		return topofile.WriteText(w, f, &topofile.TextOptions{Time: f.Time})
	},
}

func TestPinnedPartialFiles(t *testing.T) {
	// The words of a cause belong to the release that wrote it.
	words := regexp.MustCompile(`"cause":".*"`)
	for name, write := range pinned {
		file, again := fixture(name), written(t, write, partial())
		if diff := cmp.Diff(words.ReplaceAllString(file, ""), words.ReplaceAllString(again, "")); diff != "" {
			t.Errorf("the stored form of %s has changed:\n%s", name, diff)
		}
		got := readAny(t, again)
		if diff := cmp.Diff(unseen(partial()), unseen(got)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if got.Holes[5].Node.Known.Has(discover.KnownDescription) {
			t.Errorf("%s: a description that was not read is known", name)
		}
	}
}

func TestNotesAsSaved(t *testing.T) {
	for _, name := range []string{"partial-v1.txt", "partial-v1.ports"} {
		want := readAny(t, fixture(name))
		for how, file := range saved(fixture(name)) {
			if diff := diffFabrics(want, readAny(t, file)); diff != "" {
				t.Errorf("%s, %s:\n%s", name, how, diff)
			}
		}
	}
}

func TestDamagedNotesLeaveNoPortDown(t *testing.T) {
	for _, c := range []struct{ from, to, reason string }{
		{`# Ports: .*\n`, "", "should have"},
		{`# Scan: .*\n`, "", "lack their first line"},
		{`"state":"up".*`, "", "cannot be read"},
		{`"version":1`, `"version":2`, "later release"},
	} {
		for _, name := range []string{"partial-v1.txt", "partial-v1.ports"} {
			f := readAny(t, regexp.MustCompile(c.from).ReplaceAllString(fixture(name), c.to))
			if !strings.Contains(fmt.Sprint(f.Holes), c.reason) {
				t.Errorf("%s without %s: got %v, want %q", name, c.from, f.Err(), c.reason)
			}
			for p := range f.Ports() {
				if p.IsDown() && p.Node.IsSwitch() {
					t.Errorf("%s without %s: %v is down", name, c.from, p)
				}
			}
		}
	}
}

// Without its notes, the cache is what rdma-core writes of a partial scan.
func TestACacheThatLosesItsNotesStaysPartial(t *testing.T) {
	file := fixture("partial-v1.cache")
	for end := strings.Index(file, "# Scan:"); end < len(file)-1; end++ {
		if readAny(t, file[:end]).Err() == nil {
			t.Fatalf("complete when cut at %q", file[end-20:end])
		}
	}
}

func TestARecordThatLostLinesHasNoPortDown(t *testing.T) {
	cut, _, _ := strings.Cut(twoHosts, "[2]")
	garbled := strings.NewReplacer(`[2] "H-`, `[2] H-`, `"S-0002c90300000010"[2]`, "").Replace(twoHosts)
	for _, file := range []string{cut, garbled} {
		if p := readAny(t, file).Node(0x0002c90300000010).Port(2); p.IsDown() {
			t.Errorf("%v is down in %s", p, file)
		}
	}
}

func TestProblemsTravelOn(t *testing.T) {
	excerpt, _, _ := strings.Cut(twoHosts, `Ca 1 "H-0002c90300000200"`)
	for format, write := range formats {
		got, _ := errors.AsType[topofile.Problem](readAny(t, written(t, write, readAny(t, excerpt))).Err())
		if got.Line != 4 || !strings.Contains(got.Reason, "no record") {
			t.Errorf("%s: got %+v", format, got)
		}
	}
}

func TestExportsSayThatTheScanWasPartial(t *testing.T) {
	dot := written(t, writeDOT, partial())
	slurm := written(t, func(w io.Writer, f *discover.Fabric) error { _, err := topofile.WriteSlurm(w, f, nil); return err }, partial())
	if !strings.Contains(dot, "partial scan") || !strings.Contains(dot, "holes: 3") || !strings.Contains(slurm, "# The scan was partial") {
		t.Errorf("got\n%s\n%s", dot, slurm)
	}
}

func TestTheSecondOfTwoFabricsIsReported(t *testing.T) {
	small, large := sim.NDR(), sim.XDR()
	for _, trees := range [][2]sim.FatTree{{small, large}, {large, small}} {
		one, pp := sim.Open(t, trees[0])
		other, otherPair := sim.Open(t, trees[1])
		other.Node("host3").Hang()
		second, _ := discover.Scan(t.Context(), smp.New(otherPair), nil)
		for _, first := range []*discover.Fabric{one.Topology(), must(discover.Scan(t.Context(), smp.New(pp), nil))} {
			for a, writeFirst := range formats {
				for b, writeSecond := range formats {
					for _, gap := range []string{"", "$ cat next\n", "\ufeff"} {
						f := readAny(t, written(t, writeFirst, first)+gap+written(t, writeSecond, second))
						if f.Len() != first.Len() || len(f.Holes) != 1 || !strings.Contains(f.Holes[0].Error(), "left out") {
							t.Errorf("%s, %q and %s: %d of %d nodes, with %v", a, gap, b, f.Len(), first.Len(), f.Err())
						}
					}
				}
			}
		}
	}
}

func TestCToolsReadPartialFiles(t *testing.T) {
	fab, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Rate: speed.Rate{Width: speed.X4, Speed: speed.QDR}})
	fab.Node("host3").Hang()
	f, _ := discover.Scan(t.Context(), smp.New(pp), nil)
	f.Holes = append(f.Holes, discover.Hole{What: "long", Err: errors.New(strings.Repeat("<Switch 1 \"x\"\n", 500))})
	text := written(t, writeText, f)
	for line := range strings.Lines(text) {
		if len(line) > 1000 {
			t.Errorf("a line has %d bytes, more than ibsim reads", len(line))
		}
	}
	replay := testenv.StartIbsim(t, text)
	cache := saveFile(t, "cache", written(t, topofile.WriteCache, f))
	for _, command := range []string{"ibnetdiscover", "ibnetdiscover --load-cache " + cache} {
		if diff := cmp.Diff(links(f), links(read(t, succeeded(t, replay.C(t, command))))); diff != "" {
			t.Errorf("%s:\n%s", command, diff)
		}
	}
	if out := succeeded(t, replay.C(t, "iblinkinfo --load-cache "+cache)); strings.Count(out, "Active/") != 2*len(links(f))+1 {
		t.Errorf("rdma-core does not see the silent link as up:\n%s", out)
	}
}

func FuzzReadNotes(f *testing.F) {
	for name := range pinned {
		f.Add(fixture(name))
	}
	f.Fuzz(fuzzRead)
}

// Whatever the center and the limit, a saved scan claims no more than the scan did.
func TestHopLimitedScansClaimNoLoss(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.NDR(), sim.XDR()} {
		fab, pp := sim.Open(t, tree)
		fab.Node("host2").Port(1).Cut()
		c := smp.New(pp)
		whole := must(discover.Scan(t.Context(), c, nil))
		for _, center := range []mad.Addr{{}, mad.ToLID(fab.Node("host3").LID()), mad.ToPath(mad.NewPath(1))} {
			for hops := 1; hops <= 3; hops++ {
				near, _ := discover.Scan(t.Context(), c, &discover.Options{From: center, Hops: hops})
				for format, write := range formats {
					before, after := readAny(t, written(t, write, whole)), readAny(t, written(t, write, near))
					for _, change := range discover.Diff(before, after) {
						if change.Kind != discover.Unreachable {
							t.Errorf("%d hops from %v as %s: %v", hops, center, format, change)
						}
					}
					if got, want := len(health.Inspect(after)), len(health.Inspect(near)); got > want {
						t.Errorf("%d hops from %v as %s: %d findings, want %d: %v", hops, center, format, got, want, health.Inspect(after)[0])
					}
				}
			}
		}
	}
}
