package cli_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/umad"
)

func TestCaptureAndReplay(t *testing.T) {
	file := filepath.Join(t.TempDir(), "named like a topology.topo")
	run := func(args ...string) testenv.Result {
		return clitest.RunArgs(t.Context(), &umad.Host{Sysfs: fstest.MapFS{}}, describe, append([]string{"tool"}, args...)...)
	}
	clitest.Expect(t, run("--sim", "xdr", "--capture", file, "-D", "nonsense"), cli.ExitUsage)
	live := run("--sim", "xdr", "--capture", file, "host3")
	clitest.Expect(t, live, cli.ExitComplete, "host3 mlx5_0")

	clitest.Expect(t, run("--sim", file, "--capture", file, "host3"), cli.ExitFailed, "replaces nothing")
	clitest.Expect(t, run("--sim", "xdr", "--capture", "", "host3"), cli.ExitUsage, "--capture is empty")
	clitest.Expect(t, run("--sim", file, "--sim-host", "host1", "host3"), cli.ExitUsage, "no effect with a capture")
	clitest.Expect(t, run("--sim", file, "--ping", "4"), cli.ExitFailed, "not in the capture")
	if diff := cmp.Diff(live, run("--sim", file, "host3")); diff != "" {
		t.Error(diff)
	}

	info, err := os.Stat(file)
	if err == nil {
		err = os.Truncate(file, info.Size()-1)
	}
	if err != nil {
		t.Fatal(err)
	}
	clitest.Expect(t, run("--sim", file, "host3"), cli.ExitPartial, live.Stdout, "cut short")
}

func TestCtrlCFinishesTheCapture(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	file := filepath.Join(t.TempDir(), "capture")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := func(ctx context.Context, app *cli.App) error {
		err := describe(ctx, app)
		cancel()
		return errors.Join(err, ctx.Err())
	}
	clitest.Expect(t, clitest.RunArgs(ctx, fabric.Host(), interrupted, "tool", "--capture", file, "4"), cli.ExitFailed, "interrupted")
	clitest.Expect(t, clitest.RunArgs(t.Context(), fabric.Host(), describe, "tool", "--sim", file, "4"), cli.ExitComplete, "host3")
}
