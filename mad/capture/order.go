package capture

import (
	"slices"
	"time"

	"github.com/go-infiniband/ib/umad"
)

const (
	// pause is how long a program may be silent before it is taken to be waiting.
	pause = time.Millisecond
	// firstPatience outlasts the time after which the engine sets a request aside
	// and sends others.
	firstPatience = 400 * time.Millisecond
)

// A pacer decides when a [Replay] releases the answers that it holds.
//
// The recorded order cannot always be kept: which of its queued requests a
// program sends first is a race, and the one whose answer is next may be stuck
// behind a full window. So the earliest answer goes out of turn if the window is
// as full as it ever was, or the program has paused.
//
// That never passes an event's after, on which results depend. Only a program that
// stays silent for patience is taken to have left the recording. Patience then
// halves, so that such a program loses less than a second in all.
type pacer struct {
	held    []held // in recorded order
	count   [2]int // of held, like script.peak
	next    int    // the event whose turn it is; earlier ones may go at any time
	waived  int    // events before this one are no longer waited for as an after
	reached int    // one past the latest event replayed

	// turn is the file whose reader has not yet come back for more. The other
	// files wait for it, since their readers would race with it.
	turn     *conn
	active   time.Time // when the program last did something
	patience time.Duration
	timer    *time.Timer
}

// A held is an answer whose request has been sent.
type held struct {
	*event
	conn   *conn
	packet umad.Packet
	window int
	due    time.Time // it goes then at the latest, when the kernel would give up
}

func (r *Replay) hold(h held, timeout time.Duration) {
	r.active = time.Now()
	h.due = r.active.Add(timeout)
	i, _ := slices.BinarySearchFunc(r.held, h.index+1, func(other held, index int) int { return other.index - index })
	r.held = slices.Insert(r.held, i, h)
	r.count[h.window]++
}

// drop forgets the answers that nobody waits for any more.
func (r *Replay) drop(unwanted func(held) bool) {
	for i := len(r.held) - 1; i >= 0; i-- {
		if unwanted(r.held[i]) {
			r.remove(i)
		}
	}
	r.advance()
}

func (r *Replay) remove(i int) held {
	h := r.held[i]
	r.held = slices.Delete(r.held, i, i+1)
	r.count[h.window]--
	h.replayed = true
	r.reached = max(r.reached, h.index+1)
	return h
}

func (r *Replay) release(i int) {
	h := r.remove(i)
	h.conn.enqueue(h.packet)
}

// endTurn notes that the reader of c has dealt with all that it got.
func (r *Replay) endTurn(c *conn) {
	if r.turn == c {
		r.turn, r.active = nil, time.Now()
		r.advance()
	}
}

// firstFree returns the earliest held answer that need not wait for another, or -1.
func (r *Replay) firstFree() int {
	return slices.IndexFunc(r.held, func(h held) bool { return h.after == nil || h.after.replayed || h.after.index < r.waived })
}

// moveTo gives the turn to an event, or the first after it that is still to come.
func (r *Replay) moveTo(index int) {
	for ; r.next < len(r.events); r.next++ {
		e := r.events[r.next]
		if e.file != "" && r.announce(e) {
			e.replayed, r.reached = true, max(r.reached, r.next+1)
		}
		if !e.replayed && r.next >= index {
			return
		}
	}
}

// advance releases what need not wait, and sets the timer for the rest.
func (r *Replay) advance() {
	for {
		r.moveTo(0)
		i := r.firstFree()
		if i < 0 {
			break
		}
		h := &r.held[i]
		if r.turn != nil && r.turn != h.conn || h.index > r.next && r.count[h.window] < r.peak[h.window] {
			break
		}
		r.release(i)
	}
	switch {
	case len(r.held) > 0 && r.timer == nil:
		r.timer = time.AfterFunc(pause, r.tick)
	case len(r.held) == 0 && r.timer != nil && r.timer.Stop():
		r.timer = nil
	}
}

// tick releases what has waited too long.
func (r *Replay) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = nil
	now := time.Now()
	silence, free := now.Sub(r.active), r.firstFree()
	switch {
	case len(r.held) == 0:
	case free >= 0 && r.turn == nil && silence >= pause:
		// What is passed over may never be asked for. A timeout, though, was
		// recorded long after its request, and says nothing of that.
		if !r.held[free].timedOut {
			r.moveTo(r.held[free].index)
		}
		r.release(free)
	case silence >= r.patience:
		r.patience /= 2
		r.waived = max(r.waived, r.held[0].index)
		r.release(0)
	}
	for i := 0; i < len(r.held); {
		if now.After(r.held[i].due) {
			r.release(i)
		} else {
			i++
		}
	}
	r.advance()
}
