package sa

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/umad"
)

const (
	// maxQueued holds an event for every port that a subnet can have.
	maxQueued = 1 << 16
	// A report is recognized as a repetition for at least remembered further ones.
	remembered = 1024
)

// An Event is a trap that the SA reported.
type Event struct {
	// Trap says what happened, such as a [*trap.PortUp].
	Trap trap.Trap
	// IssuerLID and IssuerGID are the port that raised the trap. For ports and
	// groups that come and go it is the subnet manager's.
	IssuerLID umad.LID
	IssuerGID umad.GID
}

// String names the trap, its details and its issuer.
func (e Event) String() string {
	if e.Trap == nil {
		return "no event"
	}
	details := strings.TrimPrefix(fmt.Sprintf("%+v", e.Trap), "&")
	return fmt.Sprintf("%v %s from LID %v", e.Trap.Number(), details, e.IssuerLID)
}

// MarshalJSON adds the trap's number to the fields, since traps such as
// [trap.PortUp] and [trap.PortDown] differ in nothing else.
func (e Event) MarshalJSON() ([]byte, error) {
	type fields Event
	out := struct {
		Number trap.Number `json:",omitempty"`
		fields
	}{fields: fields(e)}
	if e.Trap != nil {
		out.Number = e.Trap.Number()
	}
	return json.Marshal(out)
}

// A Subscription is a stream of the subnet's events. It is safe for concurrent
// use.
//
//ib:format opaque
type Subscription struct {
	c        *Client
	numbers  []trap.Number
	listener *mad.Listener

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup
	close        func() error

	// Only the renewing goroutine uses these, and Close once that has ended.
	madeOn umad.Port   // the local port when the subscription was last made
	marker trap.Number // zero until an SA withholds the port's records

	// Only the listener uses this, and it serves one report at a time.
	smLID umad.LID

	mu sync.Mutex
	// The last reports. When recent is full it replaces older, which is dropped.
	recent, older map[report]bool

	lapse error // why the last renewal failed, or nil

	queue []queued
	wake  chan struct{} // has a token whenever queue has an item
}

// A report is what stays the same when the SA repeats one.
type report struct {
	tid    uint64
	notice mad.Notice
}

type queued struct {
	event Event
	gap   error
}

// Subscribe asks the SA to report the given traps from the whole subnet, by
// default [trap.NumPortUp] and [trap.NumPortDown]. [trap.NumAny] asks for all.
// To name a trap about a bad key takes [Options.SMKey]. ctx bounds only this call.
//
// Reports are acknowledged as they arrive. If the subscription is lost, as when
// the subnet manager moves or restarts or the local LID changes, it is made again,
// and [Subscription.Next] marks the gap. A port can have one Subscription at a
// time, since the kernel gives its reports to one receiver. Close it before the
// client's pair.
func (c *Client) Subscribe(ctx context.Context, numbers ...trap.Number) (*Subscription, error) {
	switch {
	case c.renewInterval < 0:
		return nil, errors.New("subscribe: the renew interval must not be negative")
	case len(numbers) == 0:
		numbers = []trap.Number{trap.NumPortUp, trap.NumPortDown}
	case slices.Contains(numbers, trap.NumAny):
		numbers = []trap.Number{trap.NumAny}
	}
	s := &Subscription{c: c, numbers: slices.Compact(slices.Sorted(slices.Values(numbers))), wake: make(chan struct{}, 1)}
	listener, err := c.pp.Listen(mad.ClassSA, mad.HandlerFunc(s.receive), mad.MethodReport)
	if err != nil {
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	s.listener, s.madeOn = listener, c.pp.Local()
	for i, n := range s.numbers {
		if err := s.inform(ctx, n, true); err != nil {
			made := s.numbers[:i]
			if errors.Is(err, mad.ErrNoSM) {
				made = nil // there is no one to tell
			} else if errors.Is(err, mad.ErrOutcomeUnknown) {
				made = s.numbers[:i+1]
			}
			return nil, errors.Join(fmt.Errorf("subscribe to %v: %w", n, err), s.end(made))
		}
	}

	ctx, s.stopRenewing = context.WithCancel(context.WithoutCancel(ctx))
	s.renewing.Go(func() { s.renewUntil(ctx) })
	s.close = sync.OnceValue(func() error {
		s.stopRenewing()
		s.renewing.Wait()
		if s.marker != 0 {
			return s.end(append(slices.Clone(s.numbers), s.marker))
		}
		return s.end(s.numbers)
	})
	return s, nil
}

// inform makes or removes the subscription to one trap. It may be sent again,
// since an SA keeps one of equal subscriptions.
func (s *Subscription) inform(ctx context.Context, n trap.Number, subscribe bool) error {
	const (
		anyLID, anyType, anyProducer = 0xffff, 0xffff, 0xffffff
		gsiQP                        = 1
		aboutOneSecond               = 18
	)
	_, err := s.c.do(ctx, mad.Request{Method: mad.MethodSet, Attempts: s.c.pp.Attempts(), Attr: &mad.InformInfo{
		LIDRangeBegin: anyLID, IsGeneric: true, Subscribe: subscribe, Type: anyType, TrapNumber: uint16(n),
		QPN: gsiQP, RespTimeValue: aboutOneSecond, ProducerType: anyProducer,
	}})
	return err
}

// receive queues a report, and returns its notice as the acknowledgement.
func (s *Subscription) receive(ctx context.Context, q *mad.Query) (mad.Attribute, error) {
	if q.From.LID != s.smLID {
		sm, err := s.c.pp.Resolve(ctx, mad.ToSM())
		s.smLID = sm.LID()
		if err != nil || q.From.LID != s.smLID {
			return nil, mad.ErrNoReply
		}
	}
	r := report{tid: q.TID}
	if err := q.Decode(&r.notice); err != nil {
		return nil, err
	}
	// A program that died may have left subscriptions to other traps.
	wanted := s.numbers[0] == trap.NumAny ||
		r.notice.IsGeneric && slices.Contains(s.numbers, trap.Number(r.notice.TrapNumber))
	if wanted && s.remember(r) {
		s.push(queued{event: Event{trap.Parse(&r.notice), r.notice.IssuerLID, r.notice.IssuerGID}})
	}
	return &r.notice, nil
}

// remember keeps r among the last reports, and reports whether it is new.
func (s *Subscription) remember(r report) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent[r] || s.older[r] {
		return false
	}
	if len(s.recent)%remembered == 0 {
		s.recent, s.older = map[report]bool{}, s.recent
	}
	s.recent[r] = true
	return true
}

// forget drops the last reports, since a new SA starts its transaction ids over.
func (s *Subscription) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent, s.older = nil, nil
}

func (s *Subscription) push(item queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.queue); n >= maxQueued {
		if s.queue[n-1].gap != nil {
			return
		}
		item = queued{gap: fmt.Errorf("%w: %d were waiting to be read", ErrEventsMissed, maxQueued)}
	}
	s.queue = append(s.queue, item)
	s.signal()
}

func (s *Subscription) pop() (item queued, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return item, false
	}
	item, s.queue[0] = s.queue[0], queued{}
	s.queue = s.queue[1:]
	if len(s.queue) > 0 {
		s.signal()
	}
	return item, true
}

func (s *Subscription) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Next waits for the next event. Up to 65,536 wait to be read.
//
// An error that matches [ErrEventsMissed] marks a place where events may be
// missing: query the subnet again, and keep calling Next. It comes again at each
// renewal that the SA refuses or ignores. After Close, or that of the pair, Next
// returns the events that had arrived and then an error that matches
// [fs.ErrClosed]; if the device fails, it ends with that failure.
func (s *Subscription) Next(ctx context.Context) (Event, error) {
	for ended := false; ; {
		if err := ctx.Err(); err != nil {
			return Event{}, err
		}
		if item, ok := s.pop(); ok {
			return item.event, item.gap
		}
		if ended {
			if err := s.listener.Close(); err != nil {
				return Event{}, err
			}
			return Event{}, fmt.Errorf("the subscription has ended: %w", fs.ErrClosed)
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
		case <-s.listener.Done():
			ended = true
		}
	}
}

// Err returns why the last renewal failed, or nil while the subscription is
// believed to be in place.
func (s *Subscription) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lapse
}

func (s *Subscription) setErr(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lapse = err
}

// Close removes the subscription from the SA and stops listening. If the SA
// does not answer, it says so, after the pair's usual timeouts.
func (s *Subscription) Close() error { return s.close() }

func (s *Subscription) end(numbers []trap.Number) error {
	var failure error
	for _, n := range numbers {
		// An SA refuses to remove a subscription that it does not have, as when
		// the first removal was made and its reply lost.
		if err := s.inform(context.Background(), n, false); err != nil && !errors.Is(err, StatusInvalidRequest) {
			failure = errors.Join(failure, fmt.Errorf("unsubscribe from %v: %w", n, err))
			if errors.Is(err, mad.ErrTimeout) || errors.Is(err, mad.ErrNoSM) {
				break
			}
		}
	}
	return errors.Join(failure, s.listener.Close())
}
