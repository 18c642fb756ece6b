package testenv

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait for an outside program. It is generous because
// tests share the machine.
const patience = 2 * time.Minute

// Result is what a finished program left behind.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// RunC runs a command line against the ibsim or fabricsim with the given socket
// name. The line is split at spaces. Its first word is a tool of rdma-core 65,
// or the absolute path of a program that uses libibumad.
func RunC(t testing.TB, socket, command string) Result {
	t.Helper()
	return RunCOn(t, socket, "", command)
}

// RunCOn is like [RunC], but attaches to the named node, not the first one.
func RunCOn(t testing.TB, socket, node, command string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return finish(ctx, t, CommandC(ctx, t, socket, node, command), command)
}

// finish runs cmd, which was made with ctx. Any exit status is a result.
func finish(ctx context.Context, t testing.TB, cmd *exec.Cmd, command string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || ctx.Err() != nil) {
		t.Fatalf("%s: %v\n%s", command, errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// CommandC returns the command that [RunCOn] would run, for a test that starts
// it in the background.
func CommandC(ctx context.Context, t testing.TB, socket, node, command string) *exec.Cmd {
	t.Helper()
	words := strings.Fields(command)
	if !filepath.IsAbs(words[0]) {
		words[0] = filepath.Join(RDMACore(t), "sbin", words[0])
	}
	cmd := child(ctx, t.TempDir(), socket, words...)
	cmd.Env = append(cmd.Env, preload(t))
	if node != "" {
		cmd.Env = append(cmd.Env, "SIM_HOST="+node)
	}
	return cmd
}

// child prepares a program that uses the given ibsim socket. It runs in a
// scratch folder because the preload writes a fake sysfs there.
func child(ctx context.Context, folder, socket string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = folder
	cmd.Env = append(os.Environ(), "IBSIM_SOCKNAME="+socket)
	cmd.SysProcAttr = dieWithParent()
	return cmd
}

// preload returns the setting that points libibumad at ibsim.
func preload(t testing.TB) string {
	t.Helper()
	for _, pattern := range []string{"/usr/lib/*/umad2sim/libumad2sim.so", "/usr/lib*/umad2sim/libumad2sim.so"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return "LD_PRELOAD=" + found[0]
		}
	}
	Missing(t, "libumad2sim.so is not installed")
	return ""
}
