package kernelrig

import "sync"

// Firmware runs the calls that the kernel makes to one adapter: local MADs, and
// the queries behind sysfs. The adapter's links do not depend on it.
type Firmware struct {
	mu    sync.Mutex
	hung  bool
	spare int // how many calls still pass once it is hung
	held  []func()
}

// HangAfter answers so many more calls, and holds the rest until Resume. The
// driver fails a call after 30 seconds.
func (f *Firmware) HangAfter(calls int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hung, f.spare = true, calls
}

// Held returns how many calls are waiting.
func (f *Firmware) Held() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.held)
}

// Resume answers the calls that were held, and later ones at once.
func (f *Firmware) Resume() {
	f.mu.Lock()
	held := f.held
	f.hung, f.held = false, nil
	f.mu.Unlock()
	for _, call := range held {
		call()
	}
}

func (f *Firmware) run(call func()) {
	f.mu.Lock()
	hung := f.hung && f.spare <= 0
	f.spare--
	if hung {
		f.held = append(f.held, call)
	}
	f.mu.Unlock()
	if !hung {
		call()
	}
}
