package main

import (
	"runtime"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, flags string) (name string, stop func() testenv.Result) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("ibsim's sockets need Linux")
	}
	name = testenv.SocketName()
	return name, clitest.Start(t, nil, run, "fabricsim --sim xdr --listen "+name+" "+flags)
}

// attach calls f as a client on a node.
func attach(t *testing.T, name, node string, f func(*smp.Client) error) {
	t.Helper()
	client, err := ibsim.Dial(name, node)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	pp, err := mad.Open(&mad.Config{Host: client.Host()})
	if err != nil {
		t.Fatal(err)
	}
	defer pp.Close()
	if err := f(smp.New(pp)); err != nil {
		t.Error(err)
	}
}

func TestStateLastsFromClientToClient(t *testing.T) {
	name, stop := start(t, "--sim-host host1")
	attach(t, name, "", func(c *smp.Client) error {
		if lid := c.PortPair().Pair().GSI.LID; lid != 2 {
			t.Errorf("attached to LID %v, not to host1", lid)
		}
		return c.Set(t.Context(), mad.ToPath(mad.NewPath(1)), &mad.PKeyTable{PKeys: [32]umad.PKey{0xffff, 0x8123}}, 0)
	})
	attach(t, name, "host3", func(c *smp.Client) error {
		var table mad.PKeyTable
		err := c.Get(t.Context(), mad.ToLID(5), &table, 0)
		if table.PKeys[1] != 0x8123 {
			t.Errorf("leaf0 has %v", table.PKeys[:2])
		}
		return err
	})
	if _, err := ibsim.Dial(name, "host9"); err == nil {
		t.Error("a client attached to a node that does not exist")
	}

	clitest.Expect(t, clitest.Run(t, run, "fabricsim --sim ndr --listen "+name), cli.ExitFailed, "another server")
	got := stop()
	clitest.Expect(t, got, 0, "refused a client", "host9")
	if want := "serving 20 nodes as ibsim:" + name + "\n"; got.Stdout != want {
		t.Errorf("printed %q, want %q", got.Stdout, want)
	}
}

func TestCToolsSeeXDR(t *testing.T) {
	name, _ := start(t, "")
	clitest.Expect(t, testenv.RunC(t, name, "iblinkinfo"), 0, "1X         212.5 Gbps Active", "host3 mlx5_0")
	clitest.Expect(t, testenv.RunCOn(t, name, "host2", "smpquery -D nodedesc 0"), 0, "host2 mlx5_0")
}

func TestNeedsAFabric(t *testing.T) {
	clitest.Expect(t, clitest.Run(t, run, "fabricsim"), cli.ExitUsage, "--sim xdr")
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "fabricsim", "--listen", testenv.SocketName()) }
