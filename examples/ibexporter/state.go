package main

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
)

// A view is the fabric as the watch last gave it, and its subnet managers.
type view struct {
	discover.Update
	managers    []health.Manager
	managersErr error
}

// reached reports whether anything but the local node is in sight.
func (v *view) reached() bool {
	return v.Fabric != nil && v.Fabric.Len() > 1 && !errors.Is(v.Fabric.Err(), discover.ErrLocalLinkDown)
}

// hasManagersOf reports whether both views have all subnet managers, in the same roles.
func (v *view) hasManagersOf(other *view) bool {
	return v.managersErr == nil && other.managersErr == nil && slices.EqualFunc(v.managers, other.managers, func(a, b health.Manager) bool {
		a.Activity = b.Activity
		return a == b
	})
}

// scanErr says what the fabric lacks.
func (v *view) scanErr() error {
	if v.Fabric == nil {
		return v.Err
	}
	return v.Fabric.Err()
}

// A poll is one reading of all counters.
type poll struct {
	timing
	holes    int
	counters section
}

type timing struct {
	started time.Time
	took    time.Duration
}

// holesOf returns at least one hole for any error.
func holesOf(err error) []discover.Hole {
	if partial, ok := errors.AsType[*discover.PartialError](err); ok && len(partial.Holes) > 0 {
		return partial.Holes
	}
	if err != nil {
		return []discover.Hole{{Err: err}}
	}
	return nil
}

// A state is all that a scrape shows. It is replaced, and never changed.
type state struct {
	view *view
	poll *poll     // nil before the first
	slow *slowPoll // nil before the first, and while the fabric is out of reach

	// These follow from the above. They are rendered for the first scrape that needs
	// them, so that a storm of changes costs no more than one.
	topology, physical, findings func() section
}

// change replaces the state by an edited copy.
func (e *exporter) change(edit func(*state)) {
	e.changing.Lock()
	defer e.changing.Unlock()
	lazily := func(write func(*writer)) func() section {
		return sync.OnceValue(func() section { return render(write) })
	}
	old, next := e.state.Load(), new(state)
	if old != nil {
		*next = *old
	}
	edit(next)
	v, slow := next.view, next.slow
	moved := old == nil || v.Fabric != old.view.Fabric
	if moved {
		next.topology = lazily(func(w *writer) { writeTopology(w, v.Fabric, e.names) })
	}
	if moved || slow != old.slow {
		next.physical = lazily(func(w *writer) { writePhysical(w, slow.evidence(v.Fabric)) })
	}
	if moved || slow != old.slow || !v.hasManagersOf(old.view) {
		next.findings = lazily(func(w *writer) { writeFindings(w, v, slow) })
	}
	e.state.Store(next)
}

// page returns the answer to a scrape. It sends no MAD, and waits for no poll.
func (e *exporter) page() page {
	e.rendering.Lock()
	defer e.rendering.Unlock()
	s := e.state.Load()
	status := render(func(w *writer) {
		e.writeStatus(w, s)
		writeManagers(w, s.view.managers)
		e.mads.write(w)
	})
	p := page{status, s.findings(), s.topology(), s.physical()}
	if s.poll != nil {
		p = append(p, s.poll.counters)
	}
	return p
}

// writeStatus says how complete the other metrics are, and how old.
func (e *exporter) writeStatus(w *writer, s *state) {
	v := s.view
	scanHoles, managerHoles := len(holesOf(v.scanErr())), len(holesOf(v.managersErr))
	w.single("up", "Whether the fabric beyond the local node is in sight.", number(v.reached()))
	w.single("traps_subscribed", "Whether traps tell of changes between polls.", number(v.Fabric != nil && v.TrapErr == nil && !e.watch.NoTraps))
	if v.Fabric != nil {
		w.single("scan_timestamp_seconds", "When all of the topology was last read.", float64(v.Fabric.Time.Unix()))
	}
	w.single("poll_interval_seconds", "The time between polls.", e.watch.Interval.Seconds())
	w.single("poll_complete", "Whether every node, subnet manager and counter was read.",
		number(v.Fabric != nil && s.poll != nil && scanHoles+managerHoles+s.poll.holes == 0))
	if s.poll != nil {
		s.poll.write(w, "poll")
		w.gauge("poll_holes", "How many things could not be read.")
		w.sample(float64(scanHoles), label("stage", "scan"))
		w.sample(float64(managerHoles), label("stage", "managers"))
		w.sample(float64(s.poll.holes), label("stage", "counters"))
	}
	if !e.skipPhysical {
		w.single("slow_poll_interval_seconds", "The time between slow polls.", max(e.watch.ScanInterval, e.watch.Interval).Seconds())
		w.single("slow_poll_complete", "Whether the last slow poll read every register that the devices have.",
			number(s.slow != nil && !s.slow.partial && s.slow.err() == nil))
	}
	if s.slow != nil {
		s.slow.write(w, "slow_poll")
		links, chassis := s.slow.gaps()
		w.gauge("slow_poll_holes", "How many things the last slow poll could not read.")
		w.sample(float64(len(links.Holes)), label("stage", "links"))
		w.sample(float64(len(chassis.Holes)), label("stage", "chassis"))
		w.gauge("slow_poll_unsupported", "How many things it passed over, since a device does not have them.")
		w.sample(float64(len(links.Unchecked)), label("stage", "links"))
		w.sample(float64(len(chassis.Unchecked)), label("stage", "chassis"))
	}
}

func (t timing) write(w *writer, prefix string) {
	w.single(prefix+"_timestamp_seconds", "When the last one started.", float64(t.started.Unix()))
	w.single(prefix+"_duration_seconds", "How long the last one took.", t.took.Seconds())
}
