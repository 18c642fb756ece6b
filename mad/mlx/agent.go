package mlx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// An unsupported is a reason why a sound device gives no answer to a question.
type unsupported string

func (u unsupported) Error() string      { return string(u) }
func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

// ErrUnanswered means that a node answers standard MADs, and is silent to the
// vendor's. It matches [errors.ErrUnsupported], and not [mad.ErrTimeout].
var ErrUnanswered error = unsupported("no answer to the vendor's MADs: a vendor key may be missing, or the node be simulated")

const (
	errRefused    unsupported = "the device does not support the vendor's query of capabilities"
	errNeedsLID   unsupported = "a direct route cannot carry the register: it takes a LID, and so a subnet manager"
	errNoCarrier  unsupported = "the device has no way to send a register of this size"
	errNoRegister unsupported = "the device lacks the register"
)

// IsVendor reports whether a node is built on a chip of Mellanox or NVIDIA.
func IsVendor(node *mad.NodeInfo) bool {
	const mellanox, bull = 0x02c9, 0x119f
	return node.VendorID == mellanox || node.VendorID == bull
}

// An Agent is a node that has answered a query of its capabilities, and knows by
// which carriers its registers can be read. Only [Client.Agent] and [Batch.Agent]
// make one that reads anything.
type Agent struct {
	Addr mad.Addr

	deviceID uint16 // known if class is set
	// class and smp say which of the two queries was answered, and blocks and
	// smpRegisters what the answers offered.
	class, blocks     bool
	smp, smpRegisters bool
	// classErr is why class is not set.
	classErr error
}

// ByLID reports whether the node answers in [Class], which travels by LID.
// Otherwise all is read by SMP.
func (a Agent) ByLID() bool { return a.class }

// CheckLinks returns why a has no way to read links and modules, or nil. Their
// registers fit only the largest carrier.
func (a Agent) CheckLinks() error { return a.check(new(reg.PDDRModule).Spec().Size) }

// check returns why no carrier holds a register of the size, or nil.
func (a Agent) check(size int) error {
	switch {
	case a.blocks, a.class && size <= regmad.MaxGMP, a.smpRegisters && size <= regmad.MaxSMP:
		return nil
	case a.classErr != nil && size > regmad.MaxSMP:
		return a.classErr
	case !a.class && !a.smp:
		return fmt.Errorf("%w: the Agent has answered no query of capabilities", mad.ErrBadRequest)
	}
	return errNoCarrier
}

// A Batch is a [mad.Batch] with the reads of a [Client], which here queue their
// requests and return. Each calls done exactly once, on the caller's goroutine:
// inside Next or Wait, or at once if there is nothing to send.
//
// Unlike the client's, an error that matches [errors.ErrUnsupported] does not name
// the node.
//
//ib:format opaque
type Batch struct {
	*mad.Batch
}

// await runs one operation of a batch to its end.
func await[T any](ctx context.Context, c *Client, to mad.Addr, start func(Batch, func(T, error))) (result T, err error) {
	b := Batch{c.pp.Batch(ctx)}
	start(b, func(v T, e error) { result, err = v, e })
	b.Wait()
	if _, named := errors.AsType[*mad.OpError](err); err != nil && !named {
		err = fmt.Errorf("%v: %w", to, err)
	}
	return result, err
}

// Agent asks a node how its registers can be read, with Gets alone. It asks in
// [Class] first, and by SMP only if that offers no Get for registers. An address
// that is only a direct route needs no subnet manager. One with a GUID is confirmed.
//
// The error matches [errors.ErrUnsupported] if the node refuses both queries, or is
// [ErrUnanswered], which takes all the attempts of each.
func (c *Client) Agent(ctx context.Context, to mad.Addr) (Agent, error) {
	return await(ctx, c, to, func(b Batch, done func(Agent, error)) {
		bySMP := func(a Agent) {
			b.Confirm(mad.ClassSubn, a.Addr, func(routed mad.Addr, err error) {
				if err != nil {
					done(a.unless(err))
					return
				}
				a.Addr = routed
				b.askSMP(a, done)
			})
		}
		if named, beyond := to.Split(); beyond.Len() > 0 || named.LID() == 0 && hasRoute(to) {
			bySMP(Agent{Addr: to, classErr: errNeedsLID})
			return
		}
		b.Confirm(Class, to, func(resolved mad.Addr, err error) {
			if err != nil {
				bySMP(Agent{Addr: to, classErr: err})
				return
			}
			b.askClass(resolved, func(a Agent) {
				if a.blocks {
					done(a, nil)
				} else {
					bySMP(a)
				}
			})
		})
	})
}

// Agent queues what [Client.Agent] does, but trusts the address. It asks in [Class]
// only if that has a LID, and by SMP only if it has a direct route.
func (b Batch) Agent(to mad.Addr, done func(Agent, error)) {
	asked := func(a Agent) {
		if a.blocks || !hasRoute(to) {
			done(a.unless(a.classErr))
		} else {
			b.askSMP(a, done)
		}
	}
	if to.LID().IsUnicast() {
		b.askClass(to, asked)
	} else {
		asked(Agent{Addr: to, classErr: errNeedsLID})
	}
}

func hasRoute(to mad.Addr) bool {
	_, routed := to.Path()
	return routed
}

// unless returns a if it has answered a query, and otherwise an error. err is
// that of the last query.
func (a Agent) unless(err error) (Agent, error) {
	switch {
	case a.class || a.smp:
		return a, nil
	case errors.Is(a.classErr, errNeedsLID), errors.Is(a.classErr, errRefused):
		return Agent{}, err
	}
	return Agent{}, a.classErr
}

func (b Batch) askClass(to mad.Addr, done func(Agent)) {
	info := new(ExtendedGeneralInfo)
	standard := mad.Request{To: to, Class: mad.ClassPerf, Attr: new(mad.ClassPortInfo)}
	b.query(mad.Request{To: to, Attr: info}, standard, patient, func(err error) {
		done(Agent{Addr: to, deviceID: info.DeviceID, class: err == nil, blocks: info.Registers, classErr: err})
	})
}

func (b Batch) askSMP(a Agent, done func(Agent, error)) {
	b.smpCapabilities(a.Addr, patient, func(caps *SMPCapabilities, err error) {
		a.smp, a.smpRegisters = err == nil, caps.Registers
		done(a.unless(err))
	})
}

func (b Batch) smpCapabilities(to mad.Addr, wait patience, done func(*SMPCapabilities, error)) {
	caps := new(SMPCapabilities)
	ask := mad.Request{To: to, Attr: caps, Modifier: SMPCapabilitiesModifier}
	b.query(ask, mad.Request{To: to, Attr: new(mad.NodeInfo)}, wait, func(err error) { done(caps, err) })
}

// A patience says how long a query waits for a node that is quick to answer
// standard MADs. Firmware may take far longer over the vendor's.
type patience bool

const (
	patient patience = true  // as long as any request
	brief   patience = false // an eighth of that, where the answer is only a note
)

// query sends a query of capabilities, to which sound nodes may be silent.
//
// It waits only briefly at first. Then a standard request shows whether the node is
// there, and whether it is quick, before the query is sent again.
func (b Batch) query(ask, standard mad.Request, wait patience, done func(error)) {
	pp := b.PortPair()
	within := func(req mad.Request, attempts int, share time.Duration) mad.Request {
		req.Attempts, req.Timeout = max(attempts, 1), max(pp.Timeout()/share, time.Millisecond)
		return req
	}
	lost := func(err error) bool { return errors.Is(err, mad.ErrTimeout) || errors.Is(err, mad.ErrBadReply) }
	answered := func(err error) {
		if isRefusal(err) {
			err = errRefused
		} else if errors.Is(err, mad.ErrTimeout) {
			err = ErrUnanswered
		}
		done(err)
	}
	askIfThere := func(again mad.Request, err error) {
		if err == nil || isRefusal(err) {
			b.Go(again, answered)
		} else {
			done(err)
		}
	}
	b.Go(within(ask, 1, 32), func(err error) {
		if !lost(err) {
			answered(err)
			return
		}
		b.Go(within(standard, 1, 8), func(err error) {
			switch {
			case lost(err):
				b.Go(standard, func(err error) { askIfThere(ask, err) })
			case wait == patient:
				askIfThere(ask, err)
			default:
				askIfThere(within(ask, pp.Attempts()-1, 8), err)
			}
		})
	})
}

// isRefusal reports whether a node answered that it cannot do what was asked.
func isRefusal(err error) bool {
	status, ok := errors.AsType[mad.Status](err)
	return ok && status&(mad.StatusBusy|mad.StatusRedirect) == 0
}
