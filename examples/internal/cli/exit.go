package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/umad"
)

// The exit statuses.
const (
	ExitComplete = 0
	ExitFindings = 1
	ExitUsage    = 2
	ExitPartial  = 3
	ExitFailed   = 255
)

// ErrFindings ends a command whose result is complete and shows a fault, such as
// counters over their thresholds. It is not printed.
var ErrFindings error = &statusError{ExitFindings, errors.New("there are findings")}

// errHandled ends a command after --help or --version.
var errHandled = errors.New("nothing left to do")

type statusError struct {
	status int
	error
}

func (e *statusError) Unwrap() error { return e.error }

// Usagef returns the error for a command line that makes no sense. Quote
// the user's words with %q: whatever may be a key in them is then left out.
func Usagef(format string, args ...any) error {
	return &statusError{ExitUsage, discreet{fmt.Errorf(format, args...)}}
}

// Partial marks err as the list of holes in a result that was printed all the
// same. It returns nil for nil.
func Partial(err error) error {
	if err == nil {
		return nil
	}
	return &statusError{ExitPartial, err}
}

// exitStatus returns the worst status among the errors joined in err.
func exitStatus(err error) (status int) {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As does, with another result
	case nil:
		return ExitComplete
	case *statusError:
		return err.status
	case interface{ Unwrap() []error }:
		for _, member := range err.Unwrap() {
			status = max(status, exitStatus(member))
		}
	case interface{ Unwrap() error }:
		status = exitStatus(err.Unwrap())
	}
	if status == ExitComplete {
		return ExitFailed
	}
	return status
}

// report prints err with any advice, and returns its exit status.
func (a *App) report(err error) int {
	a.printError(err)
	status := exitStatus(err)
	switch {
	case status == ExitUsage:
		a.Warnf("see %s --help", a.Flags.Name())
	case errors.Is(err, umad.ErrNoDevice) && a.options.sim == "":
		a.Warnf("to try it without hardware, add --sim xdr")
	}
	return status
}

// printError gives each error of an errors.Join a message of its own.
func (a *App) printError(err error) {
	if err == nil || err == ErrFindings { //nolint:errorlint // wrapped, it has something to say
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && err.Error() == fmt.Sprint(errors.Join(joined.Unwrap()...)) {
		for _, member := range joined.Unwrap() {
			a.printError(member)
		}
	} else if errors.Is(err, context.Canceled) && exitStatus(err) == ExitFailed {
		a.Warnf("interrupted: %v", err)
	} else {
		a.Warnf("%v", err)
	}
}
