package mad

import "fmt"

// A writeQueue holds a batch's writes to one address. They go one at a time, so
// that a busy or slow receiver cannot change their order, and only after the
// address has been confirmed. One confirmation serves all that are waiting when
// it ends.
type writeQueue struct {
	id      writeTarget
	waiting []*call
	// The first cleared of the waiting may go to the confirmed address.
	cleared   int
	confirmed Addr
}

type writeTarget struct {
	to    Addr
	class Class
	key   Key
}

// queueWrite parks c until it is its turn.
func (b *Batch) queueWrite(c *call) {
	id := writeTarget{c.To, c.Class, c.Key}
	q, active := b.writes[id]
	if !active {
		if b.writes == nil {
			b.writes = make(map[writeTarget]*writeQueue)
		}
		q = &writeQueue{id: id}
		b.writes[id] = q
	}
	c.park()
	q.waiting = append(q.waiting, c)
	if !active {
		b.nextWrite(q)
	}
}

// nextWrite sends the next write of q, which has none in flight.
func (b *Batch) nextWrite(q *writeQueue) {
	switch {
	case len(q.waiting) == 0:
		delete(b.writes, q.id)
	case q.cleared > 0:
		c := q.waiting[0]
		q.waiting = q.waiting[1:]
		q.cleared--
		c.queue = q
		b.resume(c, q.confirmed)
	case q.id.to.GUID() == 0 && q.id.to.route != routeVia:
		q.cleared, q.confirmed = len(q.waiting), q.id.to // it names whoever answers
		b.nextWrite(q)
	default:
		b.confirm(&q.waiting[0].Request, func(to Addr, err error) {
			if err != nil {
				for _, c := range q.waiting {
					b.refuse(c, fmt.Errorf("not sent: %w", err))
				}
				q.waiting = nil
			}
			q.cleared, q.confirmed = len(q.waiting), to
			b.nextWrite(q)
		})
	}
}

// wrote goes on after a write of q has ended.
func (b *Batch) wrote(q *writeQueue, err error) {
	if err != nil {
		q.cleared = 0 // time has passed, and something is amiss
	}
	b.nextWrite(q)
}
