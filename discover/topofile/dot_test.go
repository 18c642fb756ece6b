package topofile_test

import (
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
	"github.com/google/go-cmp/cmp"
)

const awkwardName = `<b>"x"</b> &lt; \N\l é`

// planes returns three hosts on four planes, each with a leaf and a spine.
func planes(faults bool) *discover.Fabric {
	r := rack{planes: 4}
	for plane := 1; plane <= 4; plane++ {
		leaf, spine := fmt.Sprint("sw-leaf/U", plane), fmt.Sprint("sw-spine/U", plane)
		for _, host := range []string{awkwardName, "slow", "cut"} {
			switch {
			case faults && host == "slow" && plane == 2:
				r.cable(host, leaf, "1xNDR")
			case !faults || host != "cut" || plane != 4:
				r.cable(host, leaf, "1xXDR")
			}
		}
		r.cable(leaf, spine, "4xXDR")
		p := r.cable(leaf, spine, "4xXDR")
		if faults && plane == 1 {
			p.Info.PortState = umad.StateInit
			p.Known |= discover.KnownState
		}
	}
	return r.fabric()
}

func drawn(t testing.TB, f *discover.Fabric, opts *topofile.DOTOptions) string {
	t.Helper()
	return written(t, func(w io.Writer, f *discover.Fabric) error { return topofile.WriteDOT(w, f, opts) }, f)
}

// A picture is the labels of a drawing's boxes, and its red lines by the first lines of those.
type picture struct{ Boxes, Red, Lines []string }

var (
	boxStatement  = regexp.MustCompile(`^\t\t("[^"]*") \[label="((?:[^"\\]|\\.)*)"`)
	lineStatement = regexp.MustCompile(`^\t("[^"]*") -- ("[^"]*")`)
)

func pictureOf(dot string) (p picture) {
	names := map[string]string{}
	for statement := range strings.Lines(dot) {
		red := strings.Contains(statement, "#d00000")
		if m := boxStatement.FindStringSubmatch(statement); m != nil {
			label := strings.ReplaceAll(m[2], `\n`, " | ")
			names[m[1]], _, _ = strings.Cut(label, " | ")
			if red {
				p.Red = append(p.Red, label)
			} else {
				p.Boxes = append(p.Boxes, label)
			}
		} else if m := lineStatement.FindStringSubmatch(statement); m != nil && red {
			stroke := " === "
			if strings.Contains(statement, "dashed") {
				stroke = " - - "
			}
			p.Lines = append(p.Lines, names[m[1]]+stroke+names[m[2]])
		}
	}
	return p
}

func TestDOTShowsWhatInspectFinds(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	if got := pictureOf(drawn(t, fab.Topology(), nil)); len(got.Boxes) != 20 || got.Red != nil || got.Lines != nil {
		t.Errorf("a healthy fabric is drawn as %q", got)
	}
	fab.Node("host2").Port(3).Cut()
	fab.Node("host1").Port(2).SetState(umad.StateInit)
	want := picture{
		Red:   []string{"host1 mlx5_0 | 800 Gb/s | port-not-active: plane 2 to leaf0", "host2 mlx5_0 | 600 Gb/s | plane-down: plane 3 to leaf1"},
		Lines: []string{"MF0;leaf0:Q3400_RA/U2 === host1 mlx5_0", "MF0;leaf1:Q3400_RA/U3 - - host2 mlx5_0"},
	}
	for hide, boxes := range map[bool]int{false: 18, true: 16} {
		got := pictureOf(drawn(t, fab.Topology(), &topofile.DOTOptions{HideHealthyHosts: hide}))
		if len(got.Boxes) != boxes {
			t.Errorf("with HideHealthyHosts %v, the healthy boxes are %q", hide, got.Boxes)
		}
		if diff := cmp.Diff(want, picture{Red: got.Red, Lines: got.Lines}); diff != "" {
			t.Error(diff)
		}
	}
	if got := pictureOf(drawn(t, fab.Topology(), &topofile.DOTOptions{Findings: []health.Finding{}})); got.Red != nil || got.Lines != nil {
		t.Errorf("with no findings, the faults are %q", got)
	}
}

func TestDOTShowsTheCallersFindings(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	f := fab.Topology()
	port := func(name string, number uint8) *discover.Port { return f.Node(fab.Node(name).GUID()).Port(number) }
	at := func(kind health.Kind, p *discover.Port, others ...*discover.Port) health.Finding {
		return health.Finding{Kind: kind, Node: p.Node, Port: p, Peer: p.Peer, Others: others}
	}
	name := func(short string) string { return port(short, 1).Node.Description }
	leaf0, leaf1, spine0, spine1 := name("leaf0"), name("leaf1"), name("spine0"), name("spine1")
	slow := at(health.LinkSlow, port("leaf0", 5))
	slow.Rate, slow.Best = must(speed.ParseRate("1xSDR")), must(speed.ParseRate("4xNDR"))
	for _, test := range []struct {
		finding health.Finding
		want    picture
	}{
		{slow, picture{Red: []string{leaf0 + " | link-slow: port 5 to spine0, 1xSDR, not 4xNDR"}, Lines: []string{spine0 + " === " + leaf0}}},
		{at(health.DuplicateLID, port("host0", 1), port("host3", 1)), picture{Red: []string{"host0 mlx5_0 | duplicate-lid", "host3 mlx5_0 | duplicate-lid"}}},
		{at(health.OldCounts, port("host0", 1)), picture{}},
		{
			health.Finding{Kind: health.UplinksMissing, Node: port("leaf1", 1).Node, Have: 2, Want: 4, Others: []*discover.Port{port("spine1", 1)}},
			picture{Red: []string{"uplinks-missing", leaf1 + " | uplinks-missing: has 2, not 4"}, Lines: []string{spine1 + " - - " + leaf1, "uplinks-missing - - " + leaf1}},
		},
		{
			health.Finding{Kind: health.NodeMissing, Detail: "n9 is not in the fabric; it should be cabled to", Others: []*discover.Port{port("leaf0", 1)},
				Also: []health.Finding{{Kind: health.TooHot, Node: port("spine0", 1).Node}}},
			picture{Red: []string{spine0 + " | too-hot", "node-missing | n9 is not in the fabric"}, Lines: []string{leaf0 + " - - node-missing"}},
		},
	} {
		got := pictureOf(drawn(t, f, &topofile.DOTOptions{Findings: []health.Finding{test.finding}}))
		if diff := cmp.Diff(test.want, picture{Red: got.Red, Lines: got.Lines}); diff != "" {
			t.Errorf("%v:\n%s", test.finding.Kind, diff)
		}
	}
}

// largeFabrics returns fabrics that must be folded, with faults at every so many hosts.
func largeFabrics(t *testing.T) map[string]*discover.Fabric {
	t.Helper()
	simulate := func(tree sim.FatTree, every int) *discover.Fabric {
		fab, _ := sim.Open(t, tree)
		hosts := max(1, tree.Pods) * tree.Leaves * tree.HostsPerLeaf / max(1, tree.Rails)
		for host := every - 1; host < hosts; host += every {
			p := fab.Node(fmt.Sprint("host", host, " mlx5_0")).Port(uint8(1 + host%max(1, tree.Planes)))
			if tree.Planes > 1 && host%3 == 0 {
				p.Cut()
			} else {
				p.SetState(umad.StateInit)
			}
		}
		fab.Node("spine1").Port(2).Degrade(speed.Rate{Speed: speed.HDR})
		return fab.Topology()
	}
	var chain rack
	link := func(i int) string { return fmt.Sprint("sw", i, strings.Repeat("W", 55)) }
	chain.cable("host", link(0), "4xNDR")
	for i := range 60 {
		chain.cable(link(i), link(i+1), "4xNDR")
	}
	xdr := sim.FatTree{Leaves: 56, Spines: 72, HostsPerLeaf: 72, Planes: 4, Ring: true}
	return map[string]*discover.Fabric{
		"two levels":       simulate(sim.FatTree{Leaves: 32, Spines: 9, HostsPerLeaf: 18}, 100),
		"rails":            simulate(sim.FatTree{Leaves: 64, Spines: 32, HostsPerLeaf: 32, Rails: 8}, 40),
		"three levels":     simulate(sim.FatTree{Pods: 8, Leaves: 16, Spines: 16, Cores: 64, HostsPerLeaf: 16}, 300),
		"XDR":              simulate(xdr, 701),
		"XDR, many faults": simulate(sim.FatTree{Leaves: 16, Spines: 8, HostsPerLeaf: 36, Planes: 4, Ring: true}, 5),
		"a chain":          chain.fabric(),
	}
}

func TestASpineWithAHostIsDrawnAboveTheLeaves(t *testing.T) {
	var r rack
	r.cable("manager", "sw-spine", "4xNDR")
	for i := range 3 {
		r.cable(fmt.Sprint("host", i), fmt.Sprint("sw-leaf", i), "4xNDR")
		r.cable(fmt.Sprint("sw-leaf", i), "sw-spine", "4xNDR")
	}
	tiers := strings.Split(drawn(t, r.fabric(), nil), "rank=same")
	if len(tiers) != 4 || !slices.Equal(pictureOf(tiers[1]).Boxes, []string{"sw-spine"}) {
		t.Errorf("the tiers are %q", tiers[1:])
	}
}

func TestAFoldedDrawingAccountsForEveryHostAndFault(t *testing.T) {
	for name, f := range largeFabrics(t) {
		p := pictureOf(drawn(t, f, nil))
		hosts := 0
		for _, label := range slices.Concat(p.Boxes, p.Red) {
			var count int
			if _, err := fmt.Sscanf(label, "%d adapters", &count); err == nil {
				hosts += count
			} else if strings.HasPrefix(label, "host") {
				hosts++
			}
		}
		if want := len(slices.Collect(f.Hosts())); hosts != want {
			t.Errorf("%s: the boxes hold %d of %d hosts", name, hosts, want)
		}
		red := strings.Join(p.Red, "\n")
		for i, finding := range health.Inspect(f) {
			apart := strings.Contains(red, finding.Node.Description+" |") || finding.Node.IsSwitch()
			if !strings.Contains(red, finding.Kind.String()) || i < 10 && !apart {
				t.Errorf("%s: %v is not in\n%s", name, finding, red)
			}
		}
		all := pictureOf(drawn(t, f, &topofile.DOTOptions{Unfolded: true, Findings: []health.Finding{}}))
		if len(all.Boxes) != f.Len() {
			t.Errorf("%s: unfolded, %d boxes for %d nodes", name, len(all.Boxes), f.Len())
		}
	}
}

func checkSize(t *testing.T, name string, f *discover.Fabric) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "dot"), "-Tsvg")
	var warnings strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(drawn(t, f, nil)), &warnings
	out, err := cmd.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%s: %v\n%s", name, err, &warnings)
	}
	var width, height int
	_, size, _ := strings.Cut(string(out), "<svg ")
	if _, err := fmt.Sscanf(size, `width="%dpt" height="%dpt"`, &width, &height); err != nil || max(width, height) > 4000 {
		t.Errorf("%s is %d by %d points: %v", name, width, height, err)
	}
}

func TestLargeDrawingsFitIn4000Points(t *testing.T) {
	testenv.Program(t, "dot")
	for name, f := range largeFabrics(t) {
		checkSize(t, name, f)
	}
}

func TestDrawingsOfSamplesFitIn4000Points(t *testing.T) {
	for _, name := range []string{
		"ndr-622.txt", "qdr-152.txt", "mixed-with-warnings.txt", "sdr-chassis.txt", "hdr-full-excerpt.txt", "split-ports-excerpt.txt", "plafrim/ports.txt",
	} {
		checkSize(t, name, readAny(t, string(must(os.ReadFile(testenv.Sample(t, name))))))
	}
}

func TestGraphvizRendersDOT(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "dot"), "-Tsvg")
	cmd.Stdin = strings.NewReader(written(t, writeDOT, planes(true)))
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Legend []string `xml:"g>text"`
		Labels []string `xml:"g>g>text"`
		Faults []string `xml:"g>g>g>a>text"` // which have tooltips
	}
	if err := xml.Unmarshal(out, &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{awkwardName, "plane 3", "plane-slow: plane 2 to sw-leaf/U2, 1xNDR, not 1xXDR", "700 Gb/s", " 2 links"} {
		if labels := slices.Concat(svg.Labels, svg.Faults); !slices.Contains(labels, want) {
			t.Errorf("the drawing lacks %q; it has %q", want, labels)
		}
	}
	if !slices.Contains(svg.Legend, "plane 4") {
		t.Errorf("got the legend %q", svg.Legend)
	}
}
