package clitest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/umad"
)

var helpStart = regexp.MustCompile(`^[A-Z].+(?:\n.+)?\.\n\nUsage: .+\nExample: (?:echo (.+) \| )?(.+ --sim .+)\n`)

// TryHelp fails the test unless a tool's help opens with what it does, and has an
// example with --sim that succeeds without hardware. Extra arguments go to that
// example, and mark it as one that serves until Ctrl-C.
func TryHelp(t *testing.T, command cli.Command, name string, extra ...string) {
	t.Helper()
	help := Run(t, command, name+" --help")
	match := helpStart.FindStringSubmatch(help.Stdout)
	if match == nil || help.Status != 0 || !strings.HasPrefix(match[2], name+" ") {
		t.Fatalf("the help lacks its opening or its example: %+v", help)
	}
	input, line := match[1], match[2]
	host, args := &umad.Host{Sysfs: fstest.MapFS{}}, strings.Fields(line)
	if i := slices.Index(args, "/dev/stdin"); i >= 0 {
		args[i] = filepath.Join(t.TempDir(), "input")
		if err := os.WriteFile(args[i], []byte(input+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var got testenv.Result
	if len(extra) > 0 {
		stop := Start(t, host, command, line+" "+strings.Join(extra, " "))
		got = stop()
	} else {
		got = RunArgs(t.Context(), host, command, args...)
	}
	if got.Status != 0 && got.Status != cli.ExitFindings || got.Stdout+got.Stderr == "" {
		t.Errorf("%s: %+v", line, got)
	}
}
