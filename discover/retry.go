package discover

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/go-infiniband/ib/mad"
)

// A failure is the record of a job that has not succeeded.
type failure struct {
	count uint8
	err   error
}

// hopeless, as a count of failures, rules out another try.
const hopeless = math.MaxUint8

// attempts returns how often the engine should send j, or 0 for its default.
// What has been silent once is given less time.
func (s *scanner) attempts(j job) int {
	switch {
	case j.kind == confirm:
		return 1
	case j.kind == check || s.failures[j].count > 0:
		return 2
	}
	return 0
}

// patience returns how many times a job may fail. Once the fabric has shown
// that it loses requests, silence says less about a node.
func (s *scanner) patience() uint8 {
	if s.lossy {
		return 5
	}
	return 2
}

// worthTrying reports whether j has not yet failed too often.
func (s *scanner) worthTrying(j job) bool { return s.failures[j].count < s.patience() }

// abandoned reports whether t has fallen silent too often to be read again. It
// has one round more than a job, so that it is tried on two other routes.
func (s *scanner) abandoned(t *site) bool { return t.misses > s.patience() }

func (s *scanner) succeed(j job) {
	t := j.site
	if _, failed := s.failures[j]; failed {
		delete(s.failures, j)
		s.lossy = true
	}
	switch j.kind {
	case probe:
	case check, confirm:
		t.lost = false
	default:
		if t.silent < maxSilent {
			t.silent, t.misses = 0, 0
		}
	}
}

func (s *scanner) fail(j job, err error) {
	t := j.site
	if j.kind == confirm {
		return // its earlier replies remain valid
	}
	s.disturbed = true
	if j.kind == check {
		t.lost, t.err = true, err
		t.misses++
		s.blame(t)
		return
	}
	f := failure{s.failures[j].count + 1, err}
	switch {
	case refused(err):
		f.count = hopeless
	case j.kind == probe:
		// The likelier cause is the far node, so the route gets a second chance.
		if f.count > 1 {
			s.blame(t)
		}
	default:
		t.err = err
		if t.silent == maxSilent-1 {
			t.misses++
		}
		t.silent = min(t.silent+1, maxSilent)
		s.blame(t)
	}
	s.failures[j] = f
}

// refused reports whether err is an error status other than busy, which no
// second try or other route will change.
func refused(err error) bool {
	var status mad.Status
	return errors.As(err, &status) && status&mad.StatusBusy == 0
}

// missing returns the tasks that t still needs, whether or not they can succeed.
func (s *scanner) missing(t *site) []task {
	var tasks []task
	n := t.end.Node
	if !n.Known.Has(KnownDescription) && s.describer(n) == t {
		tasks = append(tasks, task{kind: readDescription})
	}
	if n.IsSwitch() && !n.Known.Has(KnownSwitchInfo) {
		tasks = append(tasks, task{kind: readSwitchInfo})
	}
	for _, p := range t.ownPorts() {
		if p == nil {
			continue
		}
		if p.Known == 0 {
			tasks = append(tasks, task{readPortInfo, p.Number})
			continue
		}
		if mlnx := (task{readMlnxInfo, p.Number}); p.needsMlnxInfo() && !refused(s.failures[job{t, mlnx}].err) {
			tasks = append(tasks, mlnx)
		}
		if t.needsProbe(p) {
			tasks = append(tasks, task{probe, p.Number})
		}
	}
	return tasks
}

// describer returns the site to ask for n's description: of an adapter's ports,
// the one that has failed least.
func (s *scanner) describer(n *Node) *site {
	if n.IsSwitch() {
		return s.siteOf[n.ports[0]]
	}
	var best *site
	failed := func(t *site) int { return int(t.misses) + int(s.failures[job{t, task{kind: readDescription}}].count) }
	for p := range n.Ports() {
		if t := s.siteOf[p]; t != nil && !t.cutOff && (best == nil || failed(t) < failed(best)) {
			best = t
		}
	}
	return best
}

// pending returns the tasks of t that are worth sending, those that have failed
// least first.
func (s *scanner) pending(t *site) []task {
	if t.cutOff || t.lost && s.abandoned(t) {
		return nil
	}
	var tasks []task
	for _, k := range s.missing(t) {
		switch {
		case s.worthTrying(job{t, k}) && (k.kind == probe || !s.abandoned(t)):
			tasks = append(tasks, k)
		case k.kind == readPortInfo:
			// A port that will not tell its state may still lead somewhere.
			blind := task{probe, k.port}
			if t.needsProbe(t.end.Node.ports[k.port]) && s.failures[job{t, blind}].count == 0 {
				tasks = append(tasks, blind)
			}
		}
	}
	slices.SortStableFunc(tasks, func(a, b task) int {
		return cmp.Compare(s.failures[job{t, a}].count, s.failures[job{t, b}].count)
	})
	return tasks
}

// followUp starts the next round, and reports whether it has anything to do.
// A site is asked for more only once it has shown that its route works.
func (s *scanner) followUp() bool {
	if s.disturbed {
		s.reroute(func(t *site) bool { return t.troubled })
	}
	for _, t := range s.sites {
		t.silent = 0
		switch {
		case len(s.pending(t)) > 0:
			s.read(t, check, 0)
		case t.used && !t.cutOff && t.misses == 0 && t.end.Node.IsSwitch() && t.path.Len() > 0:
			s.read(t, confirm, 0)
		}
	}
	return len(s.ready) > 0
}

// resume queues the pending tasks of a site that has passed its check.
func (s *scanner) resume(t *site) {
	for _, k := range s.pending(t) {
		state := job{t, task{readPortInfo, k.port}}
		switch {
		case k.kind != probe:
			t.reads = append(t.reads, k)
		case s.failures[job{t, k}].count > 0 && s.failures[state].count == 0 && !s.abandoned(t):
			// The link may have gone down since. If not, the probe follows.
			t.reads = append(t.reads, state.task)
		default:
			t.probes = append(t.probes, k.port)
		}
	}
}
