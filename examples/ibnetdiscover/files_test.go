package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/speed"
)

func contents(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestPartialScansStayPartial(t *testing.T) {
	t.Chdir(t.TempDir())
	fab, _ := sim.Open(t, sim.NDR())
	fab.Node("leaf1").Hang()
	for file, flags := range map[string]string{"text": "", "ports": "-p", "snapshot": "--json", "cache": "--cache"} {
		clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibnetdiscover "+flags+" "+file), cli.ExitPartial)
		for _, use := range []string{"--load-cache", "--sim", "--sim ndr --diff"} {
			clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover "+use+" "+file), cli.ExitPartial, "has hung")
		}
		clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover -p -l --sim "+file), cli.ExitUsage)
	}
}

func TestTheSimulatorDoesNotMendADamagedFile(t *testing.T) {
	t.Chdir(t.TempDir())
	text := clitest.Run(t, run, "ibnetdiscover --sim ndr").Stdout
	if err := os.WriteFile("cut", []byte(text[:strings.LastIndex(text, "vendid")]), 0o600); err != nil {
		t.Fatal(err)
	}
	clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover --sim cut copy"), cli.ExitPartial)
	clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover --load-cache copy"), cli.ExitPartial, "no record of its own")
}

func TestAPartialScanReplacesAFileOnlyByForce(t *testing.T) {
	t.Chdir(t.TempDir())
	fab, _ := sim.Open(t, sim.NDR())
	const line = "ibnetdiscover --cache cache text"
	clitest.Expect(t, clitest.On(t, fab.Host(), run, line), cli.ExitComplete)
	text, cache := contents(t, "text"), contents(t, "cache")
	fab.Node("host3").Hang()
	clitest.Expect(t, clitest.On(t, fab.Host(), run, line), cli.ExitPartial, "text is left as it was", "cache is left as it was", "# Hole")
	if contents(t, "text") != text || contents(t, "cache") != cache {
		t.Error("a file was replaced")
	}
	clitest.Expect(t, clitest.On(t, fab.Host(), run, line+" --force"), cli.ExitPartial)
	if contents(t, "text") == text || contents(t, "cache") == cache {
		t.Error("a file was kept in spite of --force")
	}
}

func TestNoInputIsWrittenOver(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.Run(t, run, "ibnetdiscover --sim ndr --json base")
	const names, routes = "0x1 one\n", "Unicast lids [0x0-0x1] of switch Lid 1 guid 0x0002c90300800000 (sw):\n0x0001 001\n1 valid lids dumped\n"
	err := errors.Join(os.Link("base", "hard"), os.Symlink("base", "soft"), os.Symlink("new", "dangling"), os.Mkdir("routes", 0o700),
		os.WriteFile("names", []byte(names), 0o600), os.WriteFile("routes/sw", []byte(routes), 0o600), os.WriteFile("conf", nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	base := contents(t, "base")
	for _, flags := range []string{
		"--diff base base", "--diff base hard", "--diff soft ./base --force", "--load-cache base soft", "--load-cache base --cache hard",
		"--sim base -l base", "--node-name-map names names", "--node-name-map names --cache names", "-z conf conf",
		"--sim-routes routes routes/sw", "--cache base hard", "--cache out out", "--cache dangling new",
	} {
		clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover --sim ndr "+flags), cli.ExitUsage, "would")
	}
	if diff := cmp.Diff([]string{base, names, routes}, []string{contents(t, "base"), contents(t, "names"), contents(t, "routes/sw")}); diff != "" {
		t.Error(diff)
	}
	clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover --sim xdr --diff base --cache base"), cli.ExitFindings)
	clitest.Expect(t, clitest.Run(t, run, "ibnetdiscover --sim xdr --diff base"), cli.ExitComplete)
}

func TestOutputToTheFileThatStandardOutputAppendsTo(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("log", []byte("earlier\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := os.OpenFile("log", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for flags, want := range map[string]int{"-l log": cli.ExitComplete, "--cache log": cli.ExitUsage, "--diff log": cli.ExitUsage} {
		env := cli.Env{Args: strings.Fields("ibnetdiscover --sim ndr " + flags), Stdout: log, Stderr: new(strings.Builder)}
		if got := cli.Run(t.Context(), env, run); got != want {
			t.Errorf("%s: exit %d, want %d: %s", flags, got, want, env.Stderr)
		}
	}
	if got := contents(t, "log"); !strings.HasPrefix(got, "earlier\nSwitch") {
		t.Errorf("the log holds %q", got)
	}
}

func TestDiffOfRatesAndHoles(t *testing.T) {
	t.Chdir(t.TempDir())
	fab, _ := sim.Open(t, sim.NDR())
	clitest.On(t, fab.Host(), run, "ibnetdiscover base")
	fab.Node("host1").Port(1).Degrade(speed.Rate{Width: speed.X1})
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibnetdiscover --diff base"), cli.ExitFindings, "1xNDR")

	fab.Node("leaf1").Hang()
	got := clitest.On(t, fab.Host(), run, "ibnetdiscover --diff base --diffcheck port")
	clitest.Expect(t, got, cli.ExitPartial, `# unreachable: CA 0x0002c90300100006 "host3 mlx5_0"`)
	if strings.Contains(got.Stdout, "<") {
		t.Errorf("something is shown as removed:\n%s", got.Stdout)
	}
	for _, flags := range []string{"-l", "-p", "--diff base"} {
		var out struct{ Holes []struct{ What, Err string } }
		err := json.Unmarshal([]byte(clitest.On(t, fab.Host(), run, "ibnetdiscover --json "+flags).Stdout), &out)
		if err != nil || len(out.Holes) == 0 || !strings.Contains(out.Holes[0].Err, "has hung") {
			t.Errorf("%s: got %+v, %v", flags, out, err)
		}
	}
}

func TestCaptureIsNoOtherOutput(t *testing.T) {
	file := filepath.Join(t.TempDir(), "capture")
	for _, flags := range []string{"", "--cache "} {
		got := clitest.Run(t, run, "ibnetdiscover --sim ndr --capture "+file+" "+flags+file)
		clitest.Expect(t, got, cli.ExitUsage, "a file of its own")
	}
}
