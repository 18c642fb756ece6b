package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
)

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibwatch", "--interval", "1s") }

// watch runs ibwatch on the classic fabric, while one step happens each minute.
func watch(t *testing.T, steps func(*sim.Fabric) []func(), flags ...string) (lines []string) {
	synctest.Test(t, func(t *testing.T) {
		fab, _ := sim.Open(t, sim.NDR())
		ctx, interrupt := context.WithCancel(t.Context())
		go func() {
			for _, step := range append(steps(fab), interrupt) {
				time.Sleep(time.Minute + time.Second)
				step()
			}
		}()
		got := clitest.RunArgs(ctx, fab.Host(), run, append([]string{"ibwatch"}, flags...)...)
		if got.Status != 0 || got.Stderr != "" {
			t.Errorf("got %+v", got)
		}
		lines = strings.Split(strings.TrimSuffix(got.Stdout, "\n"), "\n")
	})
	return lines
}

// varying matches the GUIDs of nodes, and the request that failed.
var varying = regexp.MustCompile(` \(0x\w+\)|: mlx5_0: .*`)

func TestEachEventIsOneLine(t *testing.T) {
	names := filepath.Join(t.TempDir(), "names")
	if err := os.WriteFile(names, []byte("0x0002c90300800010 \"rack 2\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	lines := watch(t, func(fab *sim.Fabric) []func() {
		host := fab.Node("host3")
		return []func(){
			host.Port(1).Cut,
			func() { host.Hang(); host.Port(1).Restore() },
			host.Revive,
			func() { fab.Node("host2").SetDescription("two\nlines \x1b[2J") },
			fab.StopSM,
			func() { fab.MoveSM(fab.Origin()) },
			fab.Origin().RemoveDevice,
			fab.Origin().RestoreDevice,
		}
	}, "--node-name-map", names)
	for i, line := range lines {
		stamp, rest, _ := strings.Cut(line, " ")
		if _, err := time.Parse(time.RFC3339, stamp); err != nil {
			t.Error(err)
		}
		lines[i] = varying.ReplaceAllString(rest, "")
	}
	want := []string{
		`watching from mlx5_0 port 1: nodes: 8, links: 8`,
		`"rack 2" port 2: link was to "host3 mlx5_0" port 1, is none`,
		`"rack 2" port 2: state was Active, is Down`,
		`"host3 mlx5_0": removed`,
		`"host3 mlx5_0" port 1: link was to "rack 2" port 2, is none`,
		`"rack 2" port 2: state was Down, is Active`,
		`not seen: "rack 2" port 2: far end: the node behind the link has hung, or is protected by an M_Key that was not given`,
		`"rack 2" port 2: link to "host3 mlx5_0" port 1 is revealed`,
		`"host3 mlx5_0": revealed`,
		`no longer a hole: "rack 2" port 2: far end`,
		`"two\nlines \x1b[2J": description was "host2 mlx5_0", is "two\nlines \x1b[2J"`,
		`no traps arrive, so changes show at the next check`,
		`traps arrive again`,
		`the fabric is out of sight: mlx5_0 port 1, with port GUID 0x0002c90300100001: the InfiniBand device has been removed`,
		`watching from mlx5_0 port 1: nodes: 8, links: 8`,
		`"host3 mlx5_0" port 1: state was Init, is Active`, // it was hung when it came up
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Error(diff)
	}
}

func TestJSONHasAnObjectOnEachLine(t *testing.T) {
	var got []string
	for _, line := range watch(t, func(fab *sim.Fabric) []func() { return []func(){fab.Node("host3").Kill} }, "--json", "--no-traps") {
		var e struct {
			Time   time.Time
			Event  string
			Change struct {
				Kind    string
				OldNode struct{ Description string }
			}
		}
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Time.IsZero() {
			t.Errorf("%v in %s", err, line)
		}
		got = append(got, strings.TrimSpace(e.Event+" "+e.Change.Kind+" "+e.Change.OldNode.Description))
	}
	want := []string{"watching", "change link leaf1", "change state leaf1", "change removed host3 mlx5_0", "change link host3 mlx5_0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMistakes(t *testing.T) {
	clitest.Expect(t, clitest.Run(t, run, "ibwatch --sim xdr --interval 0s"), 2, "--interval is 0s")
	clitest.Expect(t, clitest.Run(t, run, "ibwatch --sim xdr --interval 5"), 2, "--interval")
	clitest.Expect(t, clitest.Run(t, run, "ibwatch --sim xdr --scan-interval -1m"), 2, "--scan-interval is -1m")
	clitest.Expect(t, clitest.Run(t, run, "ibwatch --sim xdr host1"), 2)
	clitest.Expect(t, clitest.Run(t, run, "ibwatch"), 255, "--sim xdr")
}
