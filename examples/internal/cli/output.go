package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-infiniband/ib/internal/text"
)

// Print writes a command's result: value as JSON after --json, and otherwise
// whatever write does. Errors of writing are reported when the command ends.
func (a *App) Print(value any, write func(w io.Writer)) error {
	a.stderr.clearProgress()
	if !a.JSON {
		write(a.Stdout)
		return nil
	}
	encoder := json.NewEncoder(a.Stdout)
	if !a.Compact {
		encoder.SetIndent("", "  ")
	}
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Warnf writes a line to standard error, after the command's name. It is safe
// for concurrent use, and escapes what could drive a terminal.
func (a *App) Warnf(format string, args ...any) {
	fmt.Fprintf(a.stderr, "%s: %s\n", a.Flags.Name(), text.Message(fmt.Sprintf(format, args...)))
}

// Progress shows a line that the next one replaces, if standard error is a
// terminal. It may be called very often, and from any goroutine. Nothing shows
// for work that ends quickly.
func (a *App) Progress(format string, args ...any) {
	const interval = 200 * time.Millisecond
	c := a.stderr
	if !c.terminal {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.updated.IsZero() {
		c.updated = now
	}
	if now.Sub(c.updated) >= interval {
		fmt.Fprint(c.w, eraseLine, text.Message(fmt.Sprintf(format, args...)))
		c.updated, c.showing = now, true
	}
}

const eraseLine = "\r\x1b[K"

// A console is standard error, shared by messages, logs and the progress line.
type console struct {
	w        io.Writer
	terminal bool

	mu      sync.Mutex
	updated time.Time
	showing bool
}

// Write puts p in place of the progress line.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	return c.w.Write(p)
}

func (c *console) clearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
}

func (c *console) erase() {
	if c.showing {
		fmt.Fprint(c.w, eraseLine)
		c.showing = false
	}
}
