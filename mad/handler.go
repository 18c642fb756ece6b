package mad

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"reflect"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/umad"
)

// ErrNoReply is returned by a [Handler] to leave a request unanswered.
var ErrNoReply = errors.New("leave the request unanswered")

// A Handler answers the requests of one class.
type Handler interface {
	// ServeMAD returns the attribute of the reply, which may be nil for an
	// empty one. An error that matches a [Status] is sent as that status, with
	// the attribute if there is one. Any other but [ErrNoReply] is sent as
	// [StatusInvalidValue], as is an attribute that fails its [Validator] check.
	// The Query is not valid after ServeMAD returns.
	ServeMAD(ctx context.Context, q *Query) (Attribute, error)
}

// HandlerFunc makes a [Handler] of a function.
type HandlerFunc func(ctx context.Context, q *Query) (Attribute, error)

// ServeMAD calls f.
func (f HandlerFunc) ServeMAD(ctx context.Context, q *Query) (Attribute, error) { return f(ctx, q) }

// A Query is a request as its receiver sees it.
//
//ib:format fields
type Query struct {
	Header
	// Class is the class that the handler serves.
	Class Class
	// From is the sender.
	From umad.Address
	// Message is the whole request, with its key and component mask.
	Message Message
}

// LogValue returns the sender and the form of [Message.String].
func (q Query) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("from", q.From), slog.Any("message", q.Message))
}

// NewQuery describes a message that arrived for a handler of the given class.
func NewQuery(class Class, from umad.Address, m Message) *Query {
	return &Query{Header: m.Header(), Class: class, From: from, Message: m}
}

// Decode reads the request's payload into attr. Its error is the status to
// answer with: the request is for another attribute, or too short.
func (q *Query) Decode(attr Attribute) error {
	spec := attr.Spec()
	data := q.Message.data(q.Class, spec.Offset)
	switch {
	case spec.ID != q.AttrID:
		return StatusUnsupportedAttribute
	case len(data) < spec.Size:
		return StatusInvalidValue
	}
	attr.Decode(data)
	return nil
}

// Answer runs a handler on a query and returns the reply to send, or nil if
// there is none. A [Listener] does this for each request, and so can a test or
// a simulator.
func Answer(ctx context.Context, h Handler, q *Query) Message {
	reply, _ := answer(ctx, h, q)
	return reply
}

// answer also returns an error that the reply's status does not convey.
func answer(ctx context.Context, h Handler, q *Query) (reply Message, failure error) {
	if len(q.Message) < q.Class.DataOffset() || q.Method.IsResponse() {
		return nil, nil
	}
	attr, err := h.ServeMAD(ctx, q)
	if errors.Is(err, ErrNoReply) || q.Method == MethodSend {
		return nil, nil
	}
	var status Status
	if err != nil && !errors.As(err, &status) {
		status, failure = StatusInvalidValue, err
	}
	// A failed func() (*T, error) gives a nil pointer, which is not a nil Attribute.
	if v := reflect.ValueOf(attr); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		attr = new(Raw)
	}
	reply, err = q.reply(attr, status)
	if err != nil {
		reply, _ = q.reply(new(Raw), StatusInvalidValue)
		failure = err
	}
	return reply, failure
}

// reply builds the answer to q. It repeats the request's headers, less its key.
func (q *Query) reply(attr Attribute, status Status) (Message, error) {
	if v, ok := attr.(Validator); ok {
		if err := v.Validate(); err != nil {
			return nil, err
		}
	}
	spec := attr.Spec()
	m, err := newMessage(make([]byte, umad.MADSize), q.Class, spec)
	if err != nil {
		return nil, err
	}
	h := q.Header
	h.Method, h.Status = h.Method.Response(), status
	switch {
	case h.ClassID == wire.ClassDirected:
		h.Status |= wire.DirectionBit
		copy(m[wire.DrSLIDOffset:wire.DrDLIDOffset+2], q.Message[wire.DrSLIDOffset:])
		copy(m[wire.PathOffset:], q.Message[min(wire.PathOffset, len(q.Message)):])
	case q.Class.hasOUI():
		binary.BigEndian.PutUint32(m[wire.OUIOffset:], q.Class.OUI())
	case q.Class.ID() == wire.ClassSA:
		binary.BigEndian.PutUint64(m[wire.SAMaskOffset:], q.Message.ComponentMask())
		m.setRecordSize(spec.Size)
		if raw, ok := attr.(*Raw); ok && raw.RecordSize != 0 {
			m.setRecordSize(raw.RecordSize)
		}
		if q.Method.isTable() && status == 0 {
			// Only its length tells how many records a table has.
			m = m[:q.Class.DataOffset()+spec.Size]
			wire.MarkRMPP(m, 0, 0, 0) // the kernel fills in the rest
		}
	}
	h.Encode(m)
	attr.Encode(m.data(q.Class, spec.Offset))
	return m, nil
}
