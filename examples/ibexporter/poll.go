package main

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
)

// A port's counters stay exported for this long after it last answered.
const retention = 24 * time.Hour

// An exporter polls the fabric at its own pace, and scrapes see the last poll. So
// the load on the switches does not depend on who scrapes, or how often.
type exporter struct {
	open func() (*mad.PortPair, error)
	log  *slog.Logger

	pp      *mad.PortPair // nil while the device is away
	sweeper *health.Sweeper

	mu     sync.Mutex
	last   poll
	totals health.Totals
}

// A poll is one look at the fabric.
type poll struct {
	fabric   *discover.Fabric // nil if the scan failed
	findings []health.Finding
	// scanHoles and counterHoles count what was not seen. A failed scan is one hole.
	scanHoles, counterHoles int
	complete                bool
	started                 time.Time
	took                    time.Duration
}

// reached reports whether the poll saw anything but the local node.
func (p *poll) reached() bool {
	return p.fabric != nil && p.fabric.Len() > 1 && !errors.Is(p.fabric.Err(), discover.ErrLocalLinkDown)
}

// countHoles returns at least 1 for any error.
func countHoles(err error) int {
	if err == nil {
		return 0
	}
	if partial, ok := errors.AsType[*discover.PartialError](err); ok {
		return max(1, len(partial.Holes))
	}
	return 1
}

func (e *exporter) connect() error {
	if e.pp != nil {
		return nil
	}
	pp, err := e.open()
	if err != nil {
		return err
	}
	e.pp, e.sweeper = pp, health.NewSweeper(pp)
	return nil
}

func (e *exporter) disconnect() {
	if e.pp != nil {
		_ = e.pp.Close() // the device may be gone already
		e.pp = nil
	}
}

// poll scans the fabric, then reads the counters at the LIDs just found.
func (e *exporter) poll(ctx context.Context) {
	p := poll{started: time.Now()}
	swept := new(health.Result)
	var err, sweepErr error
	p.fabric, err = e.scan(ctx)
	if p.fabric != nil {
		p.findings = health.Inspect(p.fabric)
		swept, sweepErr = e.sweeper.Sweep(ctx, p.fabric, nil)
	}
	if err != nil {
		// The device may have gone, or the keys changed. Opening again is cheap.
		e.disconnect()
	}
	p.scanHoles, p.counterHoles = countHoles(err), countHoles(sweepErr)
	err = errors.Join(err, sweepErr)
	if err != nil && ctx.Err() == nil {
		e.log.Warn("the poll is incomplete", "error", err)
	}
	p.complete, p.took = err == nil, time.Since(p.started)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = p
	e.totals.Add(swept)
	e.totals.Forget(p.started.Add(-retention))
}

// scan may return a fabric and an error, which then names the fabric's holes.
func (e *exporter) scan(ctx context.Context) (*discover.Fabric, error) {
	if err := e.connect(); err != nil {
		return nil, err
	}
	if len(e.pp.Planes()) == 0 { // this host has no SMI device
		return discover.FromSA(ctx, sa.New(e.pp, nil))
	}
	return discover.Scan(ctx, smp.New(e.pp), nil)
}
