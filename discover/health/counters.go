package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/perf"
)

// A counterCheck judges the counters of a fabric's ports, one after the other.
type counterCheck struct {
	Thresholds
	found []Finding
	old   map[perf.Counter][]Count // that do not rise
	waits []Count

	elapsed  time.Duration // between the readings of the last port that has two
	compared int           // ports that have two readings
	Coverage
}

var (
	errOneReading = errors.New("there is no earlier reading")
	errSaturated  = errors.New("the counter has stopped at its maximum")
	errNoneAlike  = errors.New("no port has an earlier reading: is that of another fabric, or of a later time?")
)

func judgeCounters(e *Evidence, opts *CheckOptions) ([]Finding, Coverage) {
	c := &counterCheck{Thresholds: opts.Thresholds, old: map[perf.Counter][]Count{}}
	earlier := e.Earlier
	if opts.Since != nil {
		earlier = opts.Since
	}
	for n := range e.Fabric.Nodes() {
		for _, r := range blankReadings(n) {
			now, ok := e.Counters[r.ID]
			if !ok {
				continue
			}
			r.Counters = now
			var delta perf.Delta
			if before, ok := earlier[r.ID]; ok && !now.Time.Before(before.Time) {
				delta = now.Since(before)
				c.elapsed = delta.Elapsed
				c.compared++
			} else if earlier != nil {
				c.Unchecked = append(c.Unchecked, hole(r.Port, "rise of the counters", errOneReading))
			}
			c.judge(&r, delta)
		}
	}
	switch {
	case earlier == nil:
		c.pass("rise of the counters", errOneReading)
	case c.compared == 0 && len(e.Counters) > 0:
		c.Coverage = Coverage{Holes: []discover.Hole{{What: "rise of the counters", Err: errNoneAlike}}}
	}
	slices.SortStableFunc(c.found, highestFirst)
	for counter := range perf.ErrorCounters.All() {
		if ports := c.old[counter]; ports != nil {
			c.found = append(c.found, oldCounts(ports))
		}
	}
	if c.waits != nil {
		c.found = append(c.found, Finding{
			Kind: Congestion, Counts: sortCounts(c.waits), Elapsed: c.elapsed,
			Detail: fmt.Sprintf("%v rose on %s in %v:", perf.XmitWait, plural(len(c.waits), "port"), rounded(c.elapsed)),
		})
	}
	return c.found, c.Coverage
}

func oldCounts(ports []Count) Finding {
	return Finding{
		Kind: OldCounts, Counts: sortCounts(ports),
		Detail: fmt.Sprintf("%s is above zero on %s:", ports[0].Name, plural(len(ports), "port")),
	}
}

// judge takes in one port. delta is zero if there is no earlier reading.
func (c *counterCheck) judge(r *Reading, delta perf.Delta) {
	var rises, invalid []Count
	kind := CounterRising
	for counter := range c.Counters().All() {
		v, rise := r.Counters.Get(counter), delta.Increase(counter).Count
		limit, limited := c.Limits[counter]
		if limited && (v.Count > limit || v.Saturated) {
			c.found = append(c.found, r.over(counter, c.Thresholds))
		}
		switch name := counter.String; {
		case counter == perf.XmitWait && rise > 0:
			c.waits = append(c.waits, Count{r.Port, name(), rise})
		case counter == perf.XmitWait:
		case v.Invalid:
			invalid = append(invalid, Count{Port: r.Port, Name: name()})
		case rise > 0:
			rises = append(rises, Count{r.Port, name(), rise})
			if counter == perf.LinkDowned || counter == perf.LinkErrorRecoveries {
				kind = LinkFlapping
			}
		case limited || v.Count == 0:
		case v.Saturated && counter == perf.SymbolErrors:
			saturated := atWhole(CounterSaturated, r.Port)
			saturated.Excess = &Excess{Counter: counter, Value: v}
			c.found = append(c.found, saturated)
		default:
			c.old[counter] = append(c.old[counter], Count{r.Port, name(), v.Count})
			if v.Saturated {
				c.Unchecked = append(c.Unchecked, hole(r.Port, "rise of "+name(), errSaturated))
			}
		}
	}
	if rises != nil {
		f := atWhole(kind, r.Port)
		f.Counts, f.Elapsed = sortCounts(rises), delta.Elapsed
		f.Detail = fmt.Sprintf("%s in %v", joinCounts(rises, "%s rose by %d"), rounded(delta.Elapsed))
		c.found = append(c.found, f)
	}
	if invalid != nil {
		f := atWhole(CounterInvalid, r.Port)
		f.Counts = invalid
		f.Detail = joinCounts(invalid, "%[1]s is below zero") + ", which hides any errors until it is reset"
		c.found = append(c.found, f)
	}
}

// joinCounts gives format the name and the number of each count.
func joinCounts(counts []Count, format string) string {
	parts := make([]string, len(counts))
	for i, c := range counts {
		parts[i] = fmt.Sprintf(format, c.Name, c.Count)
	}
	return strings.Join(parts, " and ")
}

// highestFirst orders findings by their first count.
func highestFirst(a, b Finding) int {
	first := func(f Finding) uint64 {
		if len(f.Counts) == 0 {
			return 0
		}
		return f.Counts[0].Count
	}
	return cmp.Compare(first(b), first(a))
}

// rounded returns d in whole seconds, and at least one.
func rounded(d time.Duration) time.Duration { return max(d.Round(time.Second), time.Second) }
