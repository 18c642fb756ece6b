package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func list(t *testing.T, format string, args ...any) string {
	name := filepath.Join(t.TempDir(), "guids")
	if err := os.WriteFile(name, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestRejoins(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	c := sa.New(pp, &sa.Options{SMKey: sim.DefaultSAKey})
	guid := func(name string) umad.GUID { return fab.Node(name).Port(1).GUID() }
	out := func(r *sa.MCMemberRecord) { r.PortGID = umad.NewGID(umad.DefaultSubnetPrefix, guid("host2")) }
	if err := c.Leave(t.Context(), broadcast, out); err != nil {
		t.Fatal(err)
	}

	file := list(t, "\ufeff# members\r\n%v\r\n\r\n0x99\r\n  %v # not a member", guid("host1"), guid("host2"))
	got := clitest.RunArgs(t.Context(), fab.Host(nil), run, "mcm_rereg_test", file)
	if got.Status != cli.ExitPartial || strings.Count(got.Stderr, "joined ff12:401b:ffff::ffff:ffff, MLID 0xc000") != 2 ||
		!strings.Contains(got.Stderr, "port 0x0000000000000099") {
		t.Errorf("got %+v", got)
	}
	// The simulated SA lists members in the order of their joins.
	members, err := sa.Table[sa.MCMemberRecord](t.Context(), c)
	var order []umad.GUID
	for _, m := range members {
		order = append(order, m.PortGID.GUID())
	}
	if diff := cmp.Diff([]umad.GUID{guid("host0"), guid("host3"), guid("host1"), guid("host2")}, order); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	fab.Inject(sim.Rule{Class: mad.ClassSA, Method: mad.MethodSet, Drop: true})
	got = clitest.RunArgs(t.Context(), fab.Host(nil), run, "mcm_rereg_test", file)
	if got.Status != cli.ExitFailed || !strings.Contains(got.Stderr, "left group") || !strings.Contains(got.Stderr, "last 2 of 3") {
		t.Errorf("with joins lost: %+v", got)
	}
}

func TestBadFileChangesNothing(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	for text, want := range map[string]string{
		"": "no port", "0x1\nhost\n": "line 2: invalid GUID", "0x1\n1234\n": "with 0x",
		strings.Repeat("f", 1<<17): "line 1", strings.Repeat("0x1\n", 50000): "more ports",
	} {
		got := clitest.RunArgs(t.Context(), fab.Host(nil), run, "mcm_rereg_test", list(t, "%s", text))
		if got.Status != cli.ExitFailed || !strings.Contains(got.Stderr, want) || fab.Counts().GMPs != 0 {
			t.Errorf("%.20q: %+v, want %q", text, got, want)
		}
	}
}

func FuzzReadGUIDs(f *testing.F) {
	f.Add("0x1\n# comment\n0002:c903:0000:0001\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if guids, err := readGUIDs(strings.NewReader(text)); (err == nil) != (len(guids) > 0) {
			t.Errorf("%d GUIDs and the error %v", len(guids), err)
		}
	})
}

func TestOnOpenSM(t *testing.T) {
	fabric := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2}.String())
	guid := umad.GUID(testenv.HostGUID(3) + 1)
	for range 2 { // first as a stranger to the group, then as a member
		if got := clitest.Run(t, run, "mcm_rereg_test --sim ibsim:"+fabric.Name+" "+list(t, "%v\n", guid)); got.Status != 0 {
			t.Errorf("got %+v", got)
		}
		gid := umad.NewGID(umad.DefaultSubnetPrefix, guid).String()
		if got := fabric.C(t, "saquery MCMR --smkey 1"); !strings.Contains(got.Stdout, gid) {
			t.Errorf("%s is not among the members:\n%s", gid, got.Stdout)
		}
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "mcm_rereg_test") }
