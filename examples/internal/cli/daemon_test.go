package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

func TestErrorsOfFilesNameTheFlag(t *testing.T) {
	folder := t.TempDir()
	garbage := write(t, folder, "garbage", "\x00\x01\x02")
	for _, flag := range []string{"--sim", "--node-name-map", "--m_key_dir", "--config"} {
		for _, name := range []string{filepath.Join(folder, "none"), garbage} {
			_, got := parse(t, flag+" "+name)
			clitest.Expect(t, got, cli.ExitFailed, flag)
		}
	}
}

func TestRenamedFlagBeatsTheConfigFileAndIsLogged(t *testing.T) {
	daemon := func(_ context.Context, app *cli.App) error {
		_, err := app.Parse(cli.Usage{Common: cli.Port, Rename: map[string]string{"Ca": "device"}})
		app.Log().Info("open", "device", app.Config.Device)
		return err
	}
	line := "daemon -z " + write(t, t.TempDir(), "conf", "CA=mlx5_1\n")
	clitest.Expect(t, clitest.Run(t, daemon, line), 0, "msg=open device=mlx5_1")
	clitest.Expect(t, clitest.Run(t, daemon, line+" --device mlx5_2 --json"), 0, `"device":"mlx5_2"`)
	clitest.Expect(t, clitest.Run(t, daemon, line+" --Ca mlx5_2"), cli.ExitUsage, "unknown flag: --Ca")
}

func TestLoadKeysAgain(t *testing.T) {
	_, folder := clitest.WithKeys(t)
	app, _ := parse(t, "--m_key_dir "+folder)
	write(t, folder, "guid2vskey", "0x0000000000000010 0x0000000000000077\n")
	if err := app.LoadKeys(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(folder, "guid2mkey")); err != nil {
		t.Fatal(err)
	}
	if app.LoadKeys() == nil || app.Config.MKeys == nil || app.Config.ClassKeys[mlx.Class].Ports[0x10] != mad.Key(0x77) {
		t.Error("want an error, and the keys of the second reading")
	}
}
