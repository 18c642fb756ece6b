package mad

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/umad"
)

// A Listener receives the requests of one class and answers them through a
// [Handler], one at a time and in the order of their arrival.
type Listener struct {
	class   Class
	handler Handler
	log     *slog.Logger
	lanes   []*lane

	serving sync.Mutex
	cancel  context.CancelFunc
	done    chan struct{}

	once sync.Once
	err  error
}

// rmppAckTimeout is how long the kernel waits for each acknowledgement of a
// reply that takes several MADs; it sends the window again rmppRetries times.
const (
	rmppAckTimeout = time.Second
	rmppRetries    = 3
)

// Listen serves a class on the pair: subnet management on every open plane,
// any other class on the GSI port. It receives the given methods, by default
// Get and Set. On one port, only one listener can have a method of a class.
//
// The Listener has devices of its own, and must be closed apart from pp.
func (pp *PortPair) Listen(class Class, h Handler, methods ...Method) (*Listener, error) {
	if err := class.check(); err != nil {
		return nil, err
	}
	if len(methods) == 0 {
		methods = []Method{MethodGet, MethodSet}
	}
	on, keys := []*lane{pp.gsi}, []agentKey{{class: class}}
	if class.isSMP() {
		if pp.smiErr != nil {
			return nil, pp.smiErr
		}
		on, keys = pp.smi, append(keys, agentKey{class: class, directed: true})
	}
	l := &Listener{class: class, handler: h, log: pp.cfg.Logger, done: make(chan struct{})}
	for _, like := range on {
		if err := l.open(pp.cfg.Host, like.port, keys, methods); err != nil {
			return nil, errors.Join(err, closeLanes(l.lanes))
		}
	}

	var ctx context.Context
	ctx, l.cancel = context.WithCancel(context.Background())
	var wg sync.WaitGroup
	for _, lane := range l.lanes {
		wg.Go(func() { l.stop(l.serve(ctx, lane)) })
	}
	go func() {
		wg.Wait()
		close(l.done)
	}()
	return l, nil
}

func (l *Listener) open(host *umad.Host, port umad.Port, keys []agentKey, methods []Method) error {
	lane, err := openLane(host, port)
	if err != nil {
		return err
	}
	l.lanes = append(l.lanes, lane)
	for _, key := range keys {
		if _, err := lane.register(key, methods); errors.Is(err, syscall.EINVAL) {
			return fmt.Errorf("%w: the class is not valid, or another listener has %v already", err, methods)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *Listener) serve(ctx context.Context, lane *lane) error {
	packets := make([]umad.Packet, ioBatch)
	for {
		n, err := lane.conn.Recv(packets)
		if err != nil {
			return fmt.Errorf("listen on %s port %d: %w", lane.port.Device, lane.port.Number, err)
		}
		for i := range packets[:n] {
			if !packets[i].TimedOut {
				l.handle(ctx, lane, &packets[i])
			}
		}
	}
}

func (l *Listener) handle(ctx context.Context, lane *lane, p *umad.Packet) {
	l.serving.Lock()
	defer l.serving.Unlock()
	if ctx.Err() != nil {
		return
	}
	reply, err := answer(ctx, l.handler, NewQuery(l.class, p.Addr, p.Data))
	if reply != nil {
		// The request's address holds the P_Key index, SL and GRH to answer with.
		out := umad.Packet{Agent: p.Agent, Addr: p.Addr, Data: reply}
		if !l.class.isSMP() {
			out.Addr.QKey = wire.GSIQKey
		}
		if len(reply) > umad.MADSize {
			out.Timeout, out.Retries = rmppAckTimeout, rmppRetries
		}
		_, sendErr := lane.conn.Send([]umad.Packet{out})
		err = errors.Join(err, sendErr)
	}
	if err != nil && l.log != nil {
		l.log.WarnContext(ctx, "request failed", "mad", Message(p.Data).String(), "from", p.Addr.LID, "error", err)
	}
}

// stop ends the listener, for the first cause given. It lets the request in
// hand be answered.
func (l *Listener) stop(cause error) {
	l.once.Do(func() {
		l.cancel()
		l.serving.Lock()
		defer l.serving.Unlock()
		l.err = errors.Join(cause, closeLanes(l.lanes))
	})
}

// Done is closed when the listener has stopped, after [Listener.Close] or
// because its device failed.
func (l *Listener) Done() <-chan struct{} { return l.done }

// Close cancels the handler's context, waits for the request in hand to be
// answered, and releases the devices. It returns the failure that had stopped
// the listener, if one had. A handler must not call it.
func (l *Listener) Close() error {
	l.stop(nil)
	<-l.done
	return l.err
}
