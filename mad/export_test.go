package mad

// Held counts what the engine keeps for requests: slots, places aside, queues
// and transaction ids. It is zero for a pair that is idle.
func (pp *PortPair) Held() int {
	e := pp.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	held := len(e.inFlight)
	for _, w := range e.windows() {
		held += max(w.inFlight, -w.inFlight) + max(w.aside, -w.aside) + len(w.dests)
	}
	return held
}
