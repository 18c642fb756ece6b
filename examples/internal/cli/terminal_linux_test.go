package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/go-infiniband/ib/mad"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = terminal.Close() })
	return keyboard, terminal
}

func TestKeyPrompt(t *testing.T) {
	for typed, want := range map[string]mad.Key{"0x5ec7e7\n": 0x5ec7e7, "12\x03": 0} {
		keyboard, terminal := openTerminal(t)
		echoes := func() bool {
			state, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
			return err == nil && state.Lflag&unix.ECHO != 0
		}
		var key *mad.Key
		status := make(chan int)
		go func() {
			env := Env{Args: []string{"tool", "-k", "x"}, Stdin: terminal, Stdout: io.Discard, Stderr: io.Discard}
			status <- Run(t.Context(), env, func(_ context.Context, app *App) error {
				key = app.Key("key", "k", "")
				_, err := app.Parse(Usage{})
				return err
			})
		}()
		for echoes() {
			select {
			case got := <-status:
				t.Fatalf("status %d without a prompt", got)
			case <-time.After(time.Millisecond):
			}
		}
		fmt.Fprint(keyboard, typed)
		if got := <-status; *key != want || (got == ExitUsage) != (want == 0) || !echoes() {
			t.Errorf("typing %q: status %d, key %#x, echo restored: %v", typed, got, uint64(*key), echoes())
		}
	}
}

func TestProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		Run(t.Context(), Env{Args: []string{"tool"}, Stdout: io.Discard, Stderr: &screen}, func(_ context.Context, app *App) error {
			app.stderr.terminal = true
			for i := range 6 {
				app.Progress("%d", i)
				time.Sleep(100 * time.Millisecond)
				if i == 2 {
					app.Warnf("hole")
				}
			}
			return nil
		})
		if got, want := strings.ReplaceAll(screen.String(), eraseLine, "|"), "|2|tool: hole\n|4|"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
