package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// SocketName returns an ibsim socket name that no other test uses.
func SocketName() string { return "test" + rand.Text()[:12] }

// Ibsim is a running ibsim. Its clients attach to the first node of its
// topology. It has ten client slots, one of which goes to OpenSM.
type Ibsim struct {
	// Name is the socket name, as in --sim ibsim:NAME.
	Name string

	folder  string
	console io.Writer
	sim, sm *daemon
}

// StartIbsim runs ibsim on a topology in ibnetdiscover's format until the test
// ends. The fabric has no routes and no active port before [Ibsim.StartSM].
func StartIbsim(t testing.TB, topology string) *Ibsim {
	t.Helper()
	program := Program(t, "ibsim")
	s := &Ibsim{Name: SocketName(), folder: t.TempDir()}
	file := filepath.Join(s.folder, "topology")
	if err := os.WriteFile(file, []byte(topology), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := child(context.Background(), s.folder, s.Name, program, "-s", "-N", "16000", "-S", "1500", "-P", "90000", file)
	var err error
	if s.console, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	s.sim = startDaemon(t, cmd, filepath.Join(s.folder, "ibsim.log"))
	// ibsim prompts before it binds its sockets, but reads its console only after.
	s.sim.await(t, prompt, 1)
	s.Console(t, "# ready?")
	return s
}

// StartSubnet is [StartIbsim] followed by [Ibsim.StartSM].
func StartSubnet(t testing.TB, topology string, smFlags ...string) *Ibsim {
	t.Helper()
	s := StartIbsim(t, topology)
	s.StartSM(t, smFlags...)
	return s
}

// StartSM runs OpenSM on the first node, with extra flags such as "-l", "2",
// and waits for the subnet to come up. OpenSM sweeps again only on a trap.
func (s *Ibsim) StartSM(t testing.TB, flags ...string) {
	t.Helper()
	log := filepath.Join(t.TempDir(), "opensm.log")
	argv := append([]string{Program(t, "opensm"), "-f", log, "-d2", "-s", "0"}, flags...)
	cmd := child(context.Background(), s.folder, s.Name, argv...)
	cmd.Env = append(cmd.Env, preload(t), "OSM_TMP_DIR="+s.folder, "OSM_CACHE_DIR="+s.folder)
	s.sm = startDaemon(t, cmd, log)
	s.sm.await(t, "SUBNET UP", 1)
}

// StopSM kills OpenSM. The fabric keeps its LIDs and routes.
func (s *Ibsim) StopSM() { s.sm.stop() }

// CacheDir returns the folder in which OpenSM keeps guid2lid, guid2mkey and
// neighbors.
func (s *Ibsim) CacheDir() string { return s.folder }

// prompt is what ibsim prints whenever it is ready for a console command.
const prompt = "sim> "

// Console runs one console command, such as `Unlink "leaf0"[1]`, and waits for
// it to finish.
func (s *Ibsim) Console(t testing.TB, line string) {
	t.Helper()
	prompts := strings.Count(s.sim.output(t), prompt)
	if _, err := fmt.Fprintln(s.console, line); err != nil {
		t.Fatalf("ibsim console: %v", err)
	}
	s.sim.await(t, prompt, prompts+1)
}

// C runs a tool of rdma-core 65 on the fabric; see [RunC].
func (s *Ibsim) C(t testing.TB, command string) Result {
	t.Helper()
	return RunC(t, s.Name, command)
}

// A daemon is a program that runs until the test ends and writes to a log.
type daemon struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startDaemon(t testing.TB, cmd *exec.Cmd, log string) *daemon {
	t.Helper()
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	d := &daemon{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the usual end is stop's signal
		close(d.exited)
	}()
	t.Cleanup(d.stop)
	return d
}

func (d *daemon) stop() {
	_ = d.cmd.Process.Kill() // fails only if it has already exited
	<-d.exited
}

func (d *daemon) output(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(d.log)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// await returns once the log holds text n times.
func (d *daemon) await(t testing.TB, text string, n int) {
	t.Helper()
	deadline := time.After(patience)
	for strings.Count(d.output(t), text) < n {
		select {
		case <-d.exited:
			t.Fatalf("%s exited before printing %q:\n%s", d.cmd.Path, text, d.output(t))
		case <-deadline:
			t.Fatalf("%s did not print %q:\n%s", d.cmd.Path, text, d.output(t))
		case <-time.After(10 * time.Millisecond):
		}
	}
}
