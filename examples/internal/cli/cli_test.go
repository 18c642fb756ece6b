package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const everything = cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.Combined | cli.SMPort | cli.PKeyIndex |
	cli.MKeys | cli.ShowKeys | cli.Verbose | cli.NameMap | cli.Window

// parse returns the App after a command line with every common flag.
func parse(t *testing.T, line string) (app *cli.App, result testenv.Result) {
	t.Helper()
	result = clitest.Run(t, func(_ context.Context, a *cli.App) error {
		app = a
		_, err := a.Parse(cli.Usage{About: "Does it.", Example: "tool --sim xdr", Args: "[A [B]]", Max: 2, Common: everything})
		return err
	}, "tool "+line)
	return app, result
}

func write(t *testing.T, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// windows returns text as a PowerShell redirect saves it.
func windows(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestFlagsFillTheConfig(t *testing.T) {
	app, result := parse(t, "a -C smi0 -P2 --time 010 --routing direct --plane 2 -o 8 -s 0x10 -y 0x77 -Kvv b")
	got := app.Config
	got.Host = nil
	want := mad.Config{
		Device: "smi0", Port: 2, Timeout: 10 * time.Millisecond, Routing: mad.RoutingDirect, Plane: 2, SMPWindow: 8,
		SMLID: 16, MKeys: mad.Key(0x77),
	}
	if diff := cmp.Diff(want, got); diff != "" || result.Status != 0 || !app.ShowKeys || app.Verbose != 2 {
		t.Errorf("%+v, -K %v, -v %d\n%s", result, app.ShowKeys, app.Verbose, diff)
	}
}

func TestUsageErrors(t *testing.T) {
	for line, want := range map[string]string{
		"--nonsense":                   "unknown flag",
		"--s 1":                        "unknown flag",
		"a b c":                        "too many arguments",
		"-t 0":                         "from 1 to",
		"-P 256":                       "from 0 to 255",
		"--plane 0":                    "from 1 to 255",
		"-s 0xc000":                    "from 1 to 49151",
		"--routing fast":               "auto, direct or lid",
		"-G -D":                        "exclude each other",
		"-y 1 --m_key_dir .":           "exclude each other",
		"--sim=":                       "--sim is empty",
		"--sim-host a":                 "need --sim",
		"--sim ibsim:a --sim-routes .": "running ibsim",
	} {
		if _, got := parse(t, line); got.Status != cli.ExitUsage || !strings.Contains(got.Stderr, want) || got.Stdout != "" {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}

func TestOnlyHonouredFlagsAreAccepted(t *testing.T) {
	var count *int
	command := func(_ context.Context, app *cli.App) error {
		count = app.Flags.IntP("count", "C", 0, "the command's own")
		_, err := app.Parse(cli.Usage{Common: cli.Port})
		fmt.Fprint(app.Stdout, app.Config.Device)
		return err
	}
	if got := clitest.Run(t, command, "tool -C 3 --Ca mlx5_1"); got.Stdout != "mlx5_1" || *count != 3 {
		t.Errorf("a letter of the command's own: %+v, count %d", got, *count)
	}
	for _, flag := range []string{"-G", "-K", "-v", "-y1", "--node-name-map=x"} {
		if got := clitest.Run(t, command, "tool "+flag); got.Status != cli.ExitUsage {
			t.Errorf("%s: %+v", flag, got)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	for line, want := range map[string]string{"-h": "Does it.\n\nUsage:   tool [flags] [A [B]]\nExample: tool --sim xdr\n", "--version": "tool "} {
		if _, got := parse(t, line); got.Status != 0 || !strings.HasPrefix(got.Stdout, want) || got.Stderr != "" {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestMessagesRepeatNoKey(t *testing.T) {
	config := write(t, t.TempDir(), "ibdiag.conf", "m_key=0xfeedfacez\n")
	for _, line := range []string{"-y 0xfeedfacez", "-y 0xfeedface -h", "-z " + config, "-Zy0xfeedface", "--m_kye=0xfeedface"} {
		if _, got := parse(t, line); strings.Contains(got.Stdout+got.Stderr, "feedface") || got.Stdout+got.Stderr == "" {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestConfigFile(t *testing.T) {
	const text = "# defaults\nCA=mlx5_3\nPort = 2\ntimeout=50 # ms\nm_key=0x11\nsa_key=0x22\n\nnd_format=%h\n"
	for _, saved := range []string{text, "\ufeff" + text, windows(text), strings.ReplaceAll(text, "\n", "\r"), strings.Replace(text, "mlx5_3", `"mlx5_3"`, 1)} {
		app, result := parse(t, "-P 1 -z "+write(t, t.TempDir(), "ibdiag.conf", saved))
		c := app.Config
		if c.Device != "mlx5_3" || c.Port != 1 || c.Timeout != 50*time.Millisecond || c.MKeys != mad.Key(0x11) || app.SAKey != 0x22 {
			t.Errorf("%q gave %+v", saved, c)
		}
		if result.Status != 0 || !strings.Contains(result.Stderr, `line 8 of the configuration file sets "nd_format"`) {
			t.Errorf("%q: %+v", saved, result)
		}
	}
	for text, want := range map[string]string{"\nPort=x": "line 2: Port", "mlx5_0": "line 1: want name=value", strings.Repeat("\n", 2<<20): "too large"} {
		if _, got := parse(t, "-z "+write(t, t.TempDir(), "bad", text)); got.Status != cli.ExitFailed || !strings.Contains(got.Stderr, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestReadFile(t *testing.T) {
	const binary = "\x2b\x83\xe7\x8f\xff\xfe\x00\xc3"
	for saved, want := range map[string]string{binary: binary, "": "", "x": "x", "\ufeffé\n": "é\n", windows("é\n"): "é\r\n"} {
		got, err := cli.ReadFile(write(t, t.TempDir(), "file", saved), io.ReadAll)
		if string(got) != want || err != nil {
			t.Errorf("%q read as %q, %v", saved, got, err)
		}
	}
}

func TestNameMapWithADoubtfulLine(t *testing.T) {
	app, got := parse(t, "--node-name-map "+write(t, t.TempDir(), "names", windows("0x10 \"leaf\"\n0x10 \"spine\"\n")))
	if app.Names[0x10] != "leaf" || got.Status != 0 || !strings.Contains(got.Stderr, "line 2") {
		t.Errorf("names %v, %+v", app.Names, got)
	}
}

func TestCheckTarget(t *testing.T) {
	command := func(_ context.Context, app *cli.App) error {
		args, err := app.Parse(cli.Usage{Max: -1, Common: everything})
		if err != nil {
			return err
		}
		target, rest := app.CutTarget(args)
		fmt.Fprint(app.Stdout, target, rest)
		return app.CheckTarget(target)
	}
	for line, want := range map[string]string{
		"12 1": "12[1]", "-L 0x10": "0x10[]", "-G 0x2c9": "0x2c9[]", "-D 0,1,200": "0,1,200[]", "-c 6 0,2 3": "6 0,2[3]", "cafe": "cafe[]",
	} {
		if got := clitest.Run(t, command, "tool "+line); got.Stdout != want || got.Status != 0 {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
	for line, want := range map[string]string{
		"0": "from 1 to 49151", "49152": "from 1 to 49151", "0x0002c90300001234": "needs -G", "0,1": "needs -D",
		"-G 0": "GUID 0", "-D 0,300": "300", "-c 6": "-c takes",
		"12x": "from 1 to 49151", "b8cef60300001234": "needs -G", "-G host1": "GUID", "-D host1": "host1",
	} {
		if got := clitest.Run(t, command, "tool "+line); got.Status != cli.ExitUsage || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}

func TestExitStatus(t *testing.T) {
	hole, failure := errors.New("hole"), errors.New("bad \x1b[2J")
	for _, c := range []struct {
		err    error
		status int
		stderr string
	}{
		{cli.Partial(nil), 0, ""},
		{cli.ErrFindings, 1, ""},
		{cli.Usagef("what?"), 2, "tool: what?\ntool: see tool --help\n"},
		{errors.Join(cli.ErrFindings, cli.Partial(hole)), 3, "tool: hole\n"},
		{fmt.Errorf("scan: %w", cli.Partial(hole)), 3, "tool: scan: hole\n"},
		{errors.Join(cli.Partial(hole), failure), 255, "tool: hole\ntool: bad \\x1b[2J\n"},
		{fmt.Errorf("%w and %w", hole, hole), 255, "tool: hole and hole\n"},
	} {
		got := clitest.Run(t, func(_ context.Context, app *cli.App) error {
			app.Progress("no terminal shows this")
			fmt.Fprint(app.Stdout, "so far")
			return c.err
		}, "tool")
		if diff := cmp.Diff(testenv.Result{Status: c.status, Stdout: "so far", Stderr: c.stderr}, got); diff != "" {
			t.Errorf("%v:\n%s", c.err, diff)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutputFails(t *testing.T) {
	var stderr strings.Builder
	status := cli.Run(t.Context(), cli.Env{Args: []string{"tool"}, Stdout: fullDisk{}, Stderr: &stderr}, func(_ context.Context, app *cli.App) error {
		return app.Print(nil, func(w io.Writer) { fmt.Fprintln(w, "result") })
	})
	if status != cli.ExitFailed || stderr.String() != "tool: no space left\n" {
		t.Errorf("status %d, %q", status, &stderr)
	}
}

func TestNoDeviceSuggestsTheSimulator(t *testing.T) {
	got := clitest.Run(t, func(_ context.Context, app *cli.App) error {
		_, err := mad.Open(&app.Config)
		return err
	}, "tool")
	if got.Status != cli.ExitFailed || !strings.Contains(got.Stderr, "--sim xdr") {
		t.Errorf("%+v", got)
	}
}
