// Package cli holds what every example shares: flags, the choice of a real or
// simulated host, output and exit statuses. It has nothing that a program built
// on the SDK needs.
//
// An example is a [Command]. It defines its own flags, calls [App.Parse], opens
// [App.Config] with mad.Open, and hands its result to [App.Print].
package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/umad"
)

// A Command is the body of an example. Its context ends at Ctrl-C, and its
// error decides the exit status; see [Usagef], [Partial] and [ErrFindings].
type Command func(ctx context.Context, app *App) error

// An App is one run of a [Command].
type App struct {
	// Flags takes the command's own flags, before [App.Parse]. Their letters
	// and names win over those of the common flags.
	Flags *pflag.FlagSet
	// Stdout is flushed when the command returns.
	Stdout *bufio.Writer

	// Writes marks a command that will change its target, which then must not be
	// in doubt. Set it before [App.Target] or [App.LIDTarget].
	Writes bool

	// Compact leaves the indentation out of JSON that only programs will read.
	Compact bool

	// The remaining fields are set by [App.Parse].

	// Config is for mad.Open. Its Host is the simulated one after --sim.
	Config mad.Config
	// Sim is the fabric of --sim if that runs in this process, and else nil.
	Sim *sim.Fabric
	// JSON, ShowKeys and Verbose are --json, -K and the count of -v.
	JSON, ShowKeys bool
	Verbose        int
	// Names is the --node-name-map, or nil.
	Names topofile.NameMap
	// SAKey is the sa_key of the configuration file, or zero.
	SAKey mad.Key

	env      Env
	options  options
	keys     []*keyFlag
	stderr   *console
	cleanups []func() error
	recorder *capture.Recorder
	doubts   []discover.Hole  // one for each partial file that the result rests on
	scanned  *discover.Fabric // where names are looked up
	unsure   []string         // the names that may not be unique
}

// Env is what a [Command] gets from its process.
type Env struct {
	// Args starts with the program's name.
	Args []string
	// Stdin is read only to ask for a key, and only if it is a terminal.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Host is used unless --sim is given. Nil means this machine.
	Host *umad.Host
}

// Main runs a command as the whole process, and exits.
func Main(command Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills the process
	os.Exit(Run(ctx, Env{Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, command))
}

// Run runs a command and returns its exit status.
func Run(ctx context.Context, env Env, command Command) int {
	name := strings.TrimSuffix(filepath.Base(env.Args[0]), ".exe")
	app := &App{
		Flags:  pflag.NewFlagSet(name, pflag.ContinueOnError),
		Stdout: bufio.NewWriterSize(env.Stdout, 64<<10),
		Config: mad.Config{Host: env.Host},
		env:    env,
		stderr: &console{w: env.Stderr, terminal: isTerminal(env.Stderr)},
	}
	app.Flags.SortFlags = false
	app.Flags.SetOutput(io.Discard)

	err := command(ctx, app)
	if errors.Is(err, errHandled) {
		err = nil
	}
	errs := []error{app.withUnsureNames(app.withDoubts(err))}
	app.stderr.clearProgress()
	if flushErr := app.Stdout.Flush(); !errors.Is(err, flushErr) {
		errs = append(errs, flushErr)
	}
	for _, cleanup := range slices.Backward(app.cleanups) {
		errs = append(errs, cleanup())
	}
	errs = append(errs, app.endCapture(err))
	return app.report(errors.Join(errs...))
}
