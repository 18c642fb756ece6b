package perf

// Totals accumulates the readings of one port into counts that never fall,
// whoever resets the port. The zero Totals is ready to use.
type Totals struct {
	total Counters

	// The rest is a history for each counter, packed, since a fabric has many ports.
	narrow, wide, lead          [numCounters]uint64
	narrowRead, wideRead, stuck Set
}

// A history is what Totals remembers of one counter.
type history struct {
	narrow, wide form // as last read
	// lead is how many events the total has that the narrow form has not shown.
	// The narrow form is read first, so it can show an event one reading late.
	lead uint64
	// stuck says that the narrow form has been saturated ever since the counter
	// was invalid, so that it is no count either.
	stuck bool
}

func (t *Totals) history(c Counter) history {
	return history{form{t.narrow[c], t.narrowRead.Has(c)}, form{t.wide[c], t.wideRead.Has(c)}, t.lead[c], t.stuck.Has(c)}
}

func (t *Totals) remember(c Counter, h history) {
	t.narrow[c], t.wide[c], t.lead[c] = h.narrow.count, h.wide.count, h.lead
	t.narrowRead.put(c, h.narrow.read)
	t.wideRead.put(c, h.wide.read)
	t.stuck.put(c, h.stuck)
}

// put adds c to s, or takes it out.
func (s *Set) put(c Counter, in bool) {
	*s &^= 1 << c
	if in {
		*s |= 1 << c
	}
}

// Add takes in a reading. A counter starts at its first value and then grows by
// each increase. One that the reading lacks, or that is invalid, keeps its total
// and catches up when it is next read. A reading older than the last is ignored.
func (t *Totals) Add(r Counters) {
	if r.Time.Before(t.total.Time) {
		return
	}
	t.stuck |= r.invalid
	for c := range r.present.All() {
		t.take(&r, c)
	}
	t.total.present |= r.present
	t.total.invalid = (t.total.invalid | r.invalid) &^ t.total.present
	t.total.extended = t.total.extended&^r.present | r.Extended() | t.total.invalid
	t.total.Time = r.Time
}

func (t *Totals) take(r *Counters, c Counter) {
	h := t.history(c)
	narrow, wide := r.forms(c)
	saturated := r.saturated.Has(c)
	h.stuck = h.stuck && wide.read && narrow.read && narrow.count == narrowMax[c]
	if h.stuck {
		narrow, saturated = form{}, false
	}
	if !t.total.present.Has(c) {
		h.narrow, h.wide = form{read: narrow.read}, form{read: wide.read}
	}
	t.total.saturated.put(c, saturated)
	t.total.add(c, h.advance(narrow, wide))
	t.remember(c, h)
}

// advance returns how many new events the forms show between them.
func (h *history) advance(narrow, wide form) uint64 {
	a, b := narrow.since(h.narrow), wide.since(h.wide)
	h.narrow, h.wide = narrow, wide
	if !a.known || !b.known {
		h.lead = 0
		return max(a.count, b.count)
	}
	late := min(a.count, h.lead)
	events := max(a.count-late, b.count)
	h.lead += events - a.count
	return events
}

// Reset records that the given counters were set to zero after the last reading,
// so that all of their next value is new. Without it, a counter that has reached
// its earlier value again seems not to have been reset. Call it only for a reset
// that is known to have happened.
func (t *Totals) Reset(which Set) {
	for c := range which.All() {
		h := t.history(c)
		t.remember(c, history{narrow: form{read: h.narrow.read}, wide: form{read: h.wide.read}})
	}
}

// Counters returns the totals, with the time of the last reading. A total is
// saturated while the port's counter is, since it then misses events. It is
// invalid if the counter has never been valid.
func (t *Totals) Counters() Counters { return t.total }
