package cli

import (
	"context"
	"log/slog"
)

// Log returns the log of a daemon. It goes to standard error, as JSON after --json.
func (a *App) Log() *slog.Logger { return slog.New(a.logHandler(slog.LevelInfo, a.JSON)) }

func (a *App) logHandler(level slog.Level, asJSON bool) slog.Handler {
	opts := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.NewJSONHandler(a.stderr, opts)
	}
	return slog.NewTextHandler(a.stderr, opts)
}

// newLogger returns the logger of -d, or else that of -e.
func (a *App) newLogger() *slog.Logger {
	h := a.logHandler(slog.LevelDebug, false)
	if a.options.debug == 0 {
		h = failures{h}
	}
	return slog.New(h)
}

// failures leaves out the records of MADs that went well.
type failures struct{ slog.Handler }

func (f failures) Handle(ctx context.Context, r slog.Record) error {
	failed := r.Message != "sent" && r.Message != "received"
	for attr := range r.Attrs {
		failed = failed || attr.Key == "status"
	}
	if !failed {
		return nil
	}
	return f.Handler.Handle(ctx, r)
}
