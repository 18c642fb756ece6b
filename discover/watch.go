package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
)

// The defaults of the [WatchOptions].
const (
	DefaultWatchInterval = 30 * time.Second
	DefaultScanInterval  = 10 * time.Minute
)

// WatchOptions adjust [Watch]. The zero value of each field selects its default.
type WatchOptions struct {
	// Interval is the time from the end of one check of all switches to the next.
	Interval time.Duration
	// ScanInterval is the time after which a check is a full scan.
	ScanInterval time.Duration
	// NoTraps leaves the port's one subscription to another program. Changes then
	// show at the next check.
	NoTraps bool
	// SA adjusts the client that subscribes to traps, and that reads the fabric on
	// a host without an SMI device.
	SA sa.Options
}

// An Update is the result of one look at a watched fabric.
type Update struct {
	// Time is when the look began.
	Time time.Time
	// Periodic says that the look covered the whole fabric because it was the
	// first, or the interval had passed. It is the time for a sweep of counters.
	Periodic bool

	// Fabric is the fabric as it is now known, with its holes, or nil if Err is set.
	// It is the same value as before if nothing had to be read again. Its Time is
	// that of the last full scan, since some of its attributes are that old.
	Fabric *Fabric
	// Changes is the [Diff] from the last update that had a fabric. The first has none.
	Changes []Change
	// Err says why there is no fabric, such as [umad.ErrDeviceGone]. The watch goes on.
	Err error

	// Pair is the watch's own pair, or nil while the device is away. Any goroutine
	// may send through it. The watch closes it when it ends, or before an update
	// that has another.
	Pair *mad.PortPair
	// TrapErr says why no traps arrive, such as [mad.ErrNoSM], so that changes show
	// only at the next check. It is nil with [WatchOptions.NoTraps].
	TrapErr error
}

// Watch opens the pair that cfg selects, scans its subnet, and yields updates until
// ctx ends or the loop is left. Either argument may be nil. It changes nothing on
// the fabric, and needs no subnet manager.
//
// An update follows each check, even if nothing has changed, and each trap that
// led to a change. The work is done between the turns of the loop, so a slow
// consumer gets fewer updates, each with more changes.
//
// The watch stays with the port that it first opened, by its GUID, and opens it
// again after a reset. While that port has no SMI device, each look is a [FromSA].
//
// The error is for a watch that cannot begin, because of its options or because
// the pair does not open, and ends the sequence. Later failures are in [Update.Err].
func Watch(ctx context.Context, cfg *mad.Config, opts *WatchOptions) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		w, err := newWatcher(cfg, opts)
		if err != nil {
			yield(Update{}, fmt.Errorf("watch: %w", err))
			return
		}
		defer w.port.close()
		for {
			u := w.look(ctx)
			if ctx.Err() != nil || !yield(u, nil) {
				return
			}
			w.port.nextEvent(ctx, time.Now().Add(w.opts.Interval))
		}
	}
}

type watcher struct {
	opts   WatchOptions
	port   *watchedPort
	fabric *Fabric // the last that was yielded
	due    time.Time
}

func newWatcher(cfg *mad.Config, opts *WatchOptions) (*watcher, error) {
	o := *cmp.Or(opts, new(WatchOptions))
	if min(o.Interval, o.ScanInterval, o.SA.RenewInterval, o.SA.TableTimeout) < 0 {
		return nil, errors.New("an interval or a timeout must not be negative")
	}
	o.Interval = cmp.Or(o.Interval, DefaultWatchInterval)
	o.ScanInterval = cmp.Or(o.ScanInterval, DefaultScanInterval)
	port, err := openWatchedPort(cfg, o.SA)
	return &watcher{opts: o, port: port}, err
}

func (w *watcher) look(ctx context.Context) Update {
	u := Update{Time: time.Now(), Periodic: !time.Now().Before(w.due)}
	if u.Periodic {
		defer func() { w.due = time.Now().Add(w.opts.Interval) }()
	}
	if u.Err = w.port.reopen(); u.Err != nil {
		return u
	}
	if !w.opts.NoTraps {
		u.TrapErr = w.port.subscribe(ctx)
	}
	var f *Fabric
	var err error
	if w.port.hasSMI() {
		f, err = Scan(ctx, smp.New(w.port.pp), nil)
	} else {
		f, err = FromSA(ctx, w.port.sa)
	}
	if isGone(err) {
		w.port.close()
		f = nil
	}
	u.Pair = w.port.pp
	if f == nil {
		u.Err = err
		return u
	}
	if w.fabric != nil {
		u.Changes = Diff(w.fabric, f)
	}
	u.Fabric, w.fabric = f, f
	return u
}
