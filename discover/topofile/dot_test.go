package topofile_test

import (
	"encoding/xml"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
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

func redLabels(dot string) (labels []string) {
	for line := range strings.Lines(dot) {
		if _, rest, ok := strings.Cut(line, `label="`); ok && strings.Contains(line, "#d00000") {
			label, _, _ := strings.Cut(rest, `"`)
			labels = append(labels, strings.TrimSpace(label))
		}
	}
	slices.Sort(labels)
	return labels
}

func TestDOTCallsAPlaneDownThatItsSwitchPortShowsDown(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("host2").Port(3).Cut()
	want := []string{`host2 mlx5_0\n600 Gb/s\nplane 3 down`}
	if diff := cmp.Diff(want, redLabels(written(t, writeDOT, fab.Topology()))); diff != "" {
		t.Error(diff)
	}
}

func TestDOTShowsFaults(t *testing.T) {
	if got := redLabels(written(t, writeDOT, planes(false))); got != nil {
		t.Errorf("a healthy fabric has the faults %q", got)
	}
	want := []string{`cut\n600 Gb/s\nplane 4 unseen`, "ports 2-2: 1xNDR, not 1xXDR", "ports 2-5: Init"}
	for _, hide := range []bool{false, true} {
		dot := written(t, func(w io.Writer, f *discover.Fabric) error {
			return topofile.WriteDOT(w, f, &topofile.DOTOptions{HideHealthyHosts: hide})
		}, planes(true))
		if diff := cmp.Diff(want, redLabels(dot)); diff != "" {
			t.Error(diff)
		}
		if strings.Contains(dot, "0x0002c90300000001") == hide {
			t.Errorf("with HideHealthyHosts %v, the healthy host is wrongly shown or hidden", hide)
		}
	}
}

func TestDOTHoldsALinkToWhatItsEndsSupport(t *testing.T) {
	var r rack
	for name, best := range map[string]speed.Speed{"old": speed.HDR, "degraded": speed.NDR} {
		p := r.cable(name, "sw "+name, "4xHDR")
		for end, best := range map[*discover.Port]speed.Speed{p: best, p.Peer: speed.NDR} {
			end.Speeds().SetSupported(speed.Rates{Widths: speed.WidthsOf(speed.X4), Speeds: speed.UpTo(best)})
			end.Info.PortState = umad.StateActive
			end.Known |= discover.KnownPortInfo
			end.EndPort().Known |= discover.KnownPortInfo
		}
	}
	if diff := cmp.Diff([]string{"ports 1-1: 4xHDR, not 4xNDR"}, redLabels(written(t, writeDOT, r.fabric()))); diff != "" {
		t.Error(diff)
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
	}
	if err := xml.Unmarshal(out, &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{awkwardName, "plane 3", "plane 4 unseen", "700 Gb/s", " 2 links"} {
		if !slices.Contains(svg.Labels, want) {
			t.Errorf("the drawing lacks %q; it has %q", want, svg.Labels)
		}
	}
	if !slices.Contains(svg.Legend, "plane 4") {
		t.Errorf("got the legend %q", svg.Legend)
	}
}
