package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/go-infiniband/ib/mad/capture"
)

// startCapture puts a recorder around Config.Host. It takes no file that holds
// anything, and so none that the command reads.
func (a *App) startCapture() (err error) {
	name := a.options.capture
	if name == "" {
		return nil
	}
	if os.SameFile(RegularFile(name), a.StdoutFile()) {
		return Usagef("--capture needs a file of its own")
	}
	a.recorder, err = capture.Create(name, a.Config.Host)
	if err != nil {
		return fmt.Errorf("--capture: %w", err)
	}
	a.Config.Host = a.recorder.Host()
	return nil
}

// endCapture finishes any capture, given the command's error. After a mistake in
// the command line it leaves the file empty, for the corrected command to take.
func (a *App) endCapture(outcome error) error {
	if a.recorder == nil {
		return nil
	}
	name, err := a.options.capture, a.recorder.Close()
	if exitStatus(outcome) == ExitUsage && RegularFile(name) != nil {
		err = errors.Join(err, os.Truncate(name, 0))
	}
	if err != nil {
		return fmt.Errorf("--capture: %w", err)
	}
	return nil
}
