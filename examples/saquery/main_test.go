package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// squeeze turns the dots and the space of a dump into single spaces.
func squeeze(text string) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`\.{2,}`).ReplaceAllString(text, " ")), " ")
}

func TestQueries(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	leaf, guid := fab.Node("leaf0").LID(), fab.Node("host2").Port(1).GUID()
	names := filepath.Join(t.TempDir(), "names")
	if err := os.WriteFile(names, fmt.Appendf(nil, "%v \"mapped\"\n", fab.Node("host2").GUID()), 0o600); err != nil {
		t.Fatal(err)
	}
	host2 := fab.Node("host2").Description().Text()
	for _, tt := range []struct {
		args  []string
		count int // of want
		want  string
	}{
		{nil, 20, "NodeRecord dump"},
		{[]string{"nr", "3"}, 1, "port_guid " + guid.String()},
		{[]string{host2}, 1, "lid 3 "},
		{[]string{"-N", host2}, 1, "NodeDescription"},
		{[]string{"-L", host2}, 1, "3"},
		{[]string{"-G", host2}, 1, guid.String()},
		{[]string{"-l", "mapped", "--node-name-map", names}, 1, "3"},
		{[]string{"-O", "3", "--node-name-map", names}, 1, "mapped"},
		{[]string{"NR", "mapped", "--node-name-map", names}, 1, "mapped"},
		{[]string{"-O", "host2"}, 1, host2},
		{[]string{"-U", guid.String()}, 1, host2},
		{[]string{"-D"}, 5, ` "`},
		{[]string{"-s"}, 1, "EndPortLid 1 "},
		{[]string{"-c"}, 1, "Class version 2"},
		{[]string{"PIR", "3"}, 1, "LinkSpeedExtActive2: 212.5 Gbps"},
		{[]string{"PIR", "/144"}, 8, "PortNum 144"},
		{[]string{"--src-to-dst", "1:" + host2}, 1, "dlid 3 slid 1"},
		{[]string{"-p", "--slid", "1", "--dlid", "3"}, 1, "rate 0x97"},
		{[]string{"PR", "--slid", "1", "--dlid", "3", "-R", "0x57"}, 1, "rate 0x96"},
		{[]string{"-x", "1", fmt.Sprint(leaf)}, 1, "FromLID 1 FromPort 1 ToPort 1"},
		{[]string{"SL2VL", fmt.Sprintf("%v/0/1", leaf)}, 1, "InPort 0 OutPort 1"},
		{[]string{"VLAR", "3/1/1"}, 1, "LID 3 Port 1 Block 1"},
		{[]string{"PKTR", "3/1/0", "--smkey", "1"}, 1, "0xffff 0x0000"},
		{[]string{"LFTR", fmt.Sprint(leaf)}, 1, "Number 0 255 1 1 2 2"},
		{[]string{"MFTR", fmt.Sprint(leaf)}, 1, "0xc000 0x00"},
		{[]string{"GIR", "3/0"}, 1, "GUID 0 " + guid.String()},
		{[]string{"SWIR"}, 16, "MulticastFDBTop 0xC000"},
		{[]string{"SMIR"}, 1, "SMState 3"},
		{[]string{"-g"}, 1, "MGID ff12:401b:ffff::ffff:ffff"},
		{[]string{"MCMR", "--mlid", "0xc000", "--smkey", "1"}, 4, "JoinState 0x1"},
		{[]string{"-m", "0xc000", "--smkey", "1"}, 1, "(" + host2 + ")"},
		{[]string{"-m"}, 1, "NodeDescription <unknown>"},
		{[]string{"-I"}, 0, "dump"},
		{[]string{"-S"}, 0, "dump"},
	} {
		got := clitest.RunArgs(t.Context(), fab.Host(nil), run, append([]string{"saquery"}, tt.args...)...)
		if n := strings.Count(squeeze(got.Stdout), tt.want); got.Status != 0 || n != tt.count {
			t.Errorf("%q: exit %d, %d of %q, want %d\n%.600s%s", tt.args, got.Status, n, tt.want, tt.count, got.Stdout, got.Stderr)
		}
	}
	if c := fab.Counts(); c.LIDRoutedSMPs != 0 || c.Sets != 0 {
		t.Errorf("queries sent %+v", c)
	}
}

func TestErrors(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("host2").SetDescription("twin")
	fab.Node("host3").SetDescription("twin")
	for _, tt := range []struct {
		args   string
		status int
		want   string
	}{
		{"NR 70000", cli.ExitUsage, "70000"},
		{"NR 0", cli.ExitUsage, "LID 0"},
		{"NR 1 2", cli.ExitUsage, `argument "2"`},
		{"NR 1/2", cli.ExitUsage, "1/2"},
		{"PIR 1/256", cli.ExitUsage, "8 bits"},
		{"NR --slid 1", cli.ExitUsage, "--slid does not apply"},
		{"-c --sl 1", cli.ExitUsage, "--sl does not apply"},
		{"-p --sl 16", cli.ExitUsage, "PathRecord.SL"},
		{"-p --sgid 1", cli.ExitUsage, "invalid GID"},
		{"-p -r 2", cli.ExitUsage, "0 or 1"},
		{"-g -x", cli.ExitUsage, "more than one"},
		{"-L", cli.ExitUsage, "needs an argument"},
		{"--src-to-dst 1", cli.ExitUsage, "two ends"},
		{"--src-to-dst 1:2 --slid 3", cli.ExitUsage, "both give"},
		{"NR nobody", cli.ExitFailed, `"nobody": no port`},
		{"NR twin", cli.ExitFailed, "several ports"},
		{"PKTR", cli.ExitFailed, "SM_Key"},
		{"NR --smkey 0x5ec2e7", cli.ExitFailed, "wrong SM_Key"},
	} {
		got := clitest.On(t, fab.Host(nil), run, "saquery "+tt.args)
		if got.Status != tt.status || got.Stdout != "" || !strings.Contains(got.Stderr, tt.want) || strings.Contains(got.Stderr, "5ec2e7") {
			t.Errorf("%s: %+v, want exit %d and %q", tt.args, got, tt.status, tt.want)
		}
	}
}

func TestKeysStayHidden(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.Node("host2").Port(1).SetMKey(0x5ec2e7, 2)
	for flags, shown := range map[string]bool{"": false, "--json": false, "-K": true} {
		got := clitest.On(t, fab.Host(nil), run, "saquery --smkey 1 PIR 3/1 "+flags)
		if got.Status != 0 || shown != regexp.MustCompile(fmt.Sprintf("%x|%[1]d", 0x5ec2e7)).MatchString(got.Stdout) {
			t.Errorf("with %q, want the key shown: %t, got %+v", flags, shown, got)
		}
	}
}

func TestJSONWithoutAnSMIDevice(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	host := fab.Node("host3")
	host.RemoveSMI()
	got := clitest.On(t, fab.Host(host), run, "saquery --json --src-to-dst 4:1")
	var paths []sa.PathRecord
	if err := json.Unmarshal([]byte(got.Stdout), &paths); err != nil || len(paths) != 1 {
		t.Fatalf("%v: %+v", err, got)
	}
	if p := paths[0]; p.Rate != sa.Rate800 || p.SGID != umad.NewGID(umad.DefaultSubnetPrefix, host.Port(1).GUID()) {
		t.Errorf("got %+v", p)
	}
}

func TestJSONShowsKeysOnlyOnRequest(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	fab.SM().Port(1).SetMKey(0xfeedbeef, 0)
	for query, field := range map[string]string{"PIR 1/1": `"MKey": "0x00000000feedbeef"`, "-s": "feedbeef", "SMIR": `"SMKey": "0x`} {
		for flag, want := range map[string]bool{"": false, "-K": true} {
			got := clitest.On(t, fab.Host(), run, "saquery --json --smkey 1 "+flag+" "+query)
			if got.Status != 0 || strings.Contains(got.Stdout, field) != want || strings.Contains(got.Stdout, "hidden") == want {
				t.Errorf("%s %s: %+v", flag, query, got)
			}
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "saquery") }
