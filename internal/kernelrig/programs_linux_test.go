package kernelrig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/umad"
)

// The folders of the guest that hold programs.
const (
	ours   = "/examples"
	theirs = "/rdma-core"
	system = "/bin"
)

var placeholder = regexp.MustCompile(`\{(?:(guid|gid|file) )?([^}]+)\}`)

// expand replaces {leaf0} by that node's LID, {guid leaf0} by its port GUID,
// {gid leaf0} by its GID, and {file leaf0} by a file that holds the port GUID.
func (f *fabric) expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(s string) string {
		m := placeholder.FindStringSubmatch(s)
		n := f.node(m[2])
		if m[1] == "file" {
			name := path.Join(f.t.TempDir(), "guids")
			if err := os.WriteFile(name, fmt.Appendln(nil, n.PortGUID), 0o600); err != nil {
				f.t.Error(err)
			}
			return name
		}
		return fmt.Sprint(map[string]fmt.Stringer{
			"": n.LID, "guid": n.PortGUID, "gid": umad.NewGID(umad.DefaultSubnetPrefix, n.PortGUID),
		}[m[1]])
	})
}

var takesNoTimeout = regexp.MustCompile(`^(ibstat|ibexporter|fabricsim|ibping -S|ibsysstat -S|checkfabric|directroute|firmware|portrates)`)

// A process is a running program.
type process struct {
	cmd            *exec.Cmd
	cancel         context.CancelFunc
	stdout, stderr bytes.Buffer
}

// start runs a command line, split at spaces, with a program from the folder.
func (f *fabric) start(t *testing.T, folder, line string) *process {
	t.Helper()
	words := strings.Fields(f.expand(line))
	if folder != system && !takesNoTimeout.MatchString(line) {
		words = slices.Insert(words, 1, "-t", "20000") // emulation can outlast the default
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	p := &process{cmd: exec.CommandContext(ctx, path.Join(folder, words[0]), words[1:]...), cancel: cancel}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // usually it has been waited for
	})
	return p
}

func (p *process) wait(t *testing.T) testenv.Result {
	t.Helper()
	if err := p.cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return testenv.Result{Status: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String()}
}

// interrupt ends a program as Ctrl-C does.
func (p *process) interrupt(t *testing.T) testenv.Result {
	t.Helper()
	if err := p.cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	return p.wait(t)
}

func (f *fabric) run(t *testing.T, folder, line string) testenv.Result {
	t.Helper()
	return f.start(t, folder, line).wait(t)
}

// A form reduces a program's output to the part that is its result.
type form func(string) []string

var moving = regexp.MustCompile(`(generated on |activity count |ActCount\.+).*?( priority|$)`)

// exact leaves out only the values that change from one run to the next.
func exact(text string) []string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = moving.ReplaceAllString(lines[i], "$1*$2")
	}
	return lines
}

func anyOrder(text string) []string { return slices.Sorted(slices.Values(exact(text))) }

var foundBy = regexp.MustCompile(`DR path slid \d+; dlid \d+; [\d,]+|\d+ ports checked`)

// records allows any order of the records that start with a pattern, and any
// route to a switch.
func records(start string) form {
	starts := regexp.MustCompile(`^(` + start + `)`)
	return func(text string) []string {
		all := []string{""}
		for _, line := range exact(foundBy.ReplaceAllString(text, "*")) {
			if starts.MatchString(line) {
				all = append(all, "")
			}
			if line != "" {
				all[len(all)-1] += line + "\n"
			}
		}
		slices.Sort(all)
		return strings.Split(strings.Join(all, ""), "\n")
	}
}
