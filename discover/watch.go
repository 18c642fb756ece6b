package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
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
	// first, the one before had failed, or the interval had passed. It is the time
	// for a sweep of counters.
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
// had something read again. The work is done between the turns of the loop, so a
// slow consumer gets fewer updates, each with more changes.
//
// A check reads the states of all switches' ports, and then only what differs.
// What shows in neither a state nor a trap, such as a host that hangs, is found by
// the next full scan.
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
		for ; ctx.Err() == nil; w.wait(ctx) {
			u, news := w.look(ctx)
			if news && ctx.Err() == nil && !yield(u, nil) {
				return
			}
		}
	}
}

// The pace of a watch.
const (
	// gatherTime is the wait after a trap for the others of its event, such as
	// those from the far end of a link and from the other planes.
	gatherTime = 100 * time.Millisecond
	// echoTime is how long after a change a trap may still be about it.
	echoTime = 3 * time.Second
	// A look between checks is followed by a rest of leastRest, or of restPerMAD
	// for each of its requests. That bounds what a storm of traps costs.
	leastRest, restPerMAD = time.Second, time.Millisecond
)

// A watcher is the state of one [Watch]. It has no goroutine: it waits and looks
// in turns, and meanwhile traps queue in its subscription.
//
//  1. Wait. Each trap becomes a lead (watch_leads.go).
//  2. Survey (survey.go). The switches that the leads name, or on a check all, are
//     asked for the states of their ports. Usually nothing differs, and the look ends.
//  3. Rescan (seed.go). A scan starts from all that still holds, and reads the rest.
//
// Whatever those steps cannot explain gets a full scan.
type watcher struct {
	opts WatchOptions
	port *watchedPort

	fabric *Fabric       // the last that was yielded
	pair   *mad.PortPair // through which fabric was read; nil after a failure
	leads  leads         // into fabric
	sent   int           // requests of the look in progress

	wasDeaf bool // no traps could arrive at the last check, or at a look since

	// changed holds the ports of fabric that changed at changedAt, and those that
	// had changed before and are still settling.
	changed   []*Port
	changedAt time.Time

	due     time.Time     // of the next check
	rested  time.Time     // no look comes sooner, except a check
	backoff time.Duration // from a failure, or a port that is settling, to the next look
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

// wait collects leads until it is time to look.
func (w *watcher) wait(ctx context.Context) {
	w.leads = newLeads()
	// Even when a check is overdue, the traps that have queued up are taken.
	deadline := later(w.due, time.Now().Add(min(gatherTime, w.opts.Interval)))
	lookWithin := func(d time.Duration) {
		if t := later(w.rested, time.Now().Add(d)); t.Before(deadline) {
			deadline = t
		}
	}
	for _, p := range w.changed {
		if w.fabric.isSettling(p) {
			w.leads.ask(p.Node)
			lookWithin(w.backoff)
		}
	}
	for {
		event, ok := w.port.nextEvent(ctx, deadline)
		if !ok {
			break
		}
		// After a failure the next look is a full scan, and keeps its own time.
		if w.pair != nil && w.leads.add(w.fabric, event.Trap) {
			lookWithin(gatherTime)
		}
	}
	if time.Since(w.changedAt) < echoTime {
		w.leads.explain(w.changed)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// isSettling reports whether p will soon change with no trap to say so: it awaits
// the subnet manager, or it is a local port that may be training after a reset.
func (f *Fabric) isSettling(p *Port) bool {
	local := f.Origin != nil && p.Node == f.Origin.Node && !p.Node.IsSwitch()
	return p.Known.Has(KnownState) && p.Info.PortState != umad.StateActive && (local || p.IsUp())
}

// look brings the fabric up to date, and reports whether there is anything to tell.
func (w *watcher) look(ctx context.Context) (u Update, news bool) {
	u.Time, w.sent = time.Now(), 0
	u.Periodic = !u.Time.Before(w.due)
	if w.read(ctx, &u) {
		w.read(ctx, &u) // after a reset, the device may be back already
	}
	u.Pair = w.port.pp

	now := time.Now()
	w.backoff = min(max(2*w.backoff, leastRest), w.opts.Interval)
	if u.Err != nil {
		if w.pair != nil {
			w.backoff = min(leastRest, w.opts.Interval)
		}
		w.pair, w.changed, w.due = nil, nil, now.Add(w.backoff)
		return u, true
	}
	if u.Periodic {
		w.due = now.Add(w.opts.Interval)
	} else {
		w.rested = now.Add(max(leastRest, time.Duration(w.sent)*restPerMAD))
	}
	news = u.Periodic || u.Fabric != w.fabric
	if w.fabric != nil && u.Fabric != w.fabric {
		u.Changes = Diff(w.fabric, u.Fabric)
	}
	w.fabric, w.pair = u.Fabric, u.Pair
	w.noteChanges(u.Changes)
	return u, news
}

// noteChanges brings w.changed up to date with a new w.fabric.
func (w *watcher) noteChanges(changes []Change) {
	var ports []*Port
	for _, old := range w.changed {
		p := w.fabric.port(old.ID())
		if p != nil && (len(changes) == 0 && time.Since(w.changedAt) < echoTime || w.fabric.isSettling(p)) {
			ports = append(ports, p)
		}
	}
	for _, c := range changes {
		if c.NewPort != nil {
			ports = append(ports, c.NewPort)
			w.changedAt, w.backoff = time.Now(), leastRest
		}
	}
	slices.SortFunc(ports, (*Port).Compare)
	w.changed = slices.Compact(ports)
}

// port returns the port with the given identity, or nil.
func (f *Fabric) port(id PortID) *Port {
	if n := f.Node(id.Node); n != nil {
		return n.Port(id.Number)
	}
	return nil
}

// read gives u its fabric or its error. If it finds that the device has gone, it
// closes the pair and reports true.
func (w *watcher) read(ctx context.Context, u *Update) (gone bool) {
	u.Err = w.port.reopen()
	switch {
	case w.opts.NoTraps:
	case u.Err != nil:
		u.TrapErr = u.Err
	default:
		u.TrapErr = w.port.subscribe(ctx, u.Periodic || w.port.pp != w.pair)
	}
	if u.Err != nil {
		return false
	}
	deaf := w.opts.NoTraps || u.TrapErr != nil
	w.leads.managers = deaf || w.wasDeaf
	w.wasDeaf = deaf || w.wasDeaf && !u.Periodic
	f, err := w.current(ctx, u.Periodic)
	gone = isGone(err)
	if gone {
		w.port.close()
	}
	if gone || f == nil {
		u.Err = err
	} else {
		u.Fabric = f
	}
	return gone
}

// current returns the fabric as it is now, by the cheapest means that will do.
// Its results are as those of [Scan].
func (w *watcher) current(ctx context.Context, periodic bool) (*Fabric, error) {
	if !w.port.hasSMI() {
		f, err := FromSA(ctx, w.port.sa)
		if f != nil {
			for range f.Ports() {
				w.sent++ // a record, in place of a request
			}
		}
		return f, err
	}
	c := smp.New(w.port.pp)
	if w.pair == w.port.pp && (!periodic || time.Since(w.fabric.Time) < w.opts.ScanInterval) {
		if f := w.refresh(ctx, c, periodic); f != nil {
			return f, f.Err()
		}
	}
	before := w.sent
	return Scan(ctx, c, &Options{Progress: func(p Progress) { w.sent = before + p.Requests }})
}

// refresh reads again what has changed. It returns nil if that takes a full scan.
func (w *watcher) refresh(ctx context.Context, c *smp.Client, periodic bool) *Fabric {
	f, l := w.fabric, w.leads
	if f.Stopped != nil || errors.Is(f.Err(), ErrChanged) {
		return nil
	}
	l.all = l.all || periodic || l.stray && !l.hasTrapped()
	if periodic {
		l.doubtShortTables(f)
	}
	for {
		v, ok := surveyFabric(ctx, c.PortPair(), f, l)
		w.sent += v.sent
		switch {
		case !ok:
			return nil
		case v.missed && !l.all:
			l.all = true // the cause may be anywhere on the route
			continue
		case !v.missed && len(v.stale) == 0 && (!periodic || !slices.ContainsFunc(f.Holes, mayHeal)):
			return f
		}
		next, sent := rescan(ctx, c, v, periodic)
		w.sent += sent
		if next == nil || l.all || len(next.Holes) <= len(f.Holes) {
			return next
		}
		// The new holes may come from changes whose traps were lost.
		f, l = next, newLeads()
		l.all = true
	}
}

// mayHeal reports whether asking again may close h, though no port changes state.
func mayHeal(h Hole) bool {
	lasting := []error{ErrLocalLinkDown, ErrPlaneDown, ErrDuplicateGUID, errLoopback}
	return !slices.ContainsFunc(lasting, func(cause error) bool { return errors.Is(h.Err, cause) })
}
