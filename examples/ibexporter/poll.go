package main

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
)

// An exporter reads the fabric at its own pace, and scrapes see what it last read. So
// the load on the switches does not depend on who scrapes, or how often.
type exporter struct {
	*options
	log  *slog.Logger
	mads madStats

	state     atomic.Pointer[state]
	changing  sync.Mutex // held to replace the state
	rendering sync.Mutex // lets one scrape at a time render, and is not held while a client reads

	// The rest belongs to the goroutine that calls update.
	sweeper  *health.Sweeper // of the pair in the state
	counters counters
	slow     *slowRun // the last that began, or nil if the next is due at once
}

func newExporter(o *options, log *slog.Logger) *exporter {
	e := &exporter{options: o, log: log}
	e.change(func(s *state) { s.view = new(view) })
	return e
}

// update shows what the watch has seen, and then polls if it is time to.
func (e *exporter) update(ctx context.Context, u discover.Update) {
	last, v := e.state.Load().view, &view{Update: u}
	v.Changes = nil // they point into the fabric before
	if v.reached() {
		v.managers, v.managersErr = readManagers(ctx, u.Pair, u.Fabric, &e.watch.SA)
	}
	if u.TrapErr != nil && last.TrapErr == nil {
		e.log.Warn("no traps arrive, so changes show at the next poll", "error", u.TrapErr)
	}
	upset := u.Pair != last.Pair || v.reached() != last.reached()
	if upset {
		e.stopSlowPoll()
		e.sweeper = health.NewSweeper(u.Pair)
	}
	e.change(func(s *state) {
		s.view = v
		if upset {
			s.slow = nil
		}
	})
	if !u.Periodic && !upset {
		return
	}
	e.poll(ctx, v)
	if v.reached() && e.slowPollIsDue(u.Time) {
		e.startSlowPoll(ctx, u.Fabric)
	}
}

func (e *exporter) poll(ctx context.Context, v *view) {
	swept := new(health.Result)
	var err error
	if v.Fabric != nil {
		swept, err = e.sweeper.Sweep(ctx, v.Fabric, &health.SweepOptions{SwitchPorts: e.counters.inUse})
	}
	if err := errors.Join(v.scanErr(), v.managersErr, err); err != nil && ctx.Err() == nil {
		e.log.Warn("the poll is incomplete", "error", err)
	}
	e.counters.add(swept, v.Time)
	p := &poll{holes: len(holesOf(err)), counters: render(func(w *writer) { e.counters.write(w, v.Time) })}
	p.timing = timing{v.Time, time.Since(v.Time)}
	e.change(func(s *state) { s.poll = p })
}

// mayLackKeys reports whether something did not answer, as a node with a new key would not.
func (e *exporter) mayLackKeys() bool {
	s := e.state.Load()
	return s.view.scanErr() != nil || s.slow != nil && s.slow.err() != nil
}
