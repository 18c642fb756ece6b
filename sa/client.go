package sa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// The defaults of the [Options].
const (
	// DefaultTableTimeout is the time after which the kernel gives a transfer up.
	DefaultTableTimeout  = 40 * time.Second
	DefaultRenewInterval = 10 * time.Second
)

// Options adjust a [Client]. The zero value of each field selects its default.
type Options struct {
	// SMKey makes the client trusted: the SA then shows it keys, P_Key tables
	// and the members of groups. OpenSM calls it sa_key, and does not answer a
	// request that has a wrong one.
	SMKey mad.Key
	// TableTimeout is the longest that the transfer of one table may take.
	TableTimeout time.Duration
	// RenewInterval is how often a [Subscription] checks that the SA still has it.
	RenewInterval time.Duration
}

// A Client talks to the subnet administrator. It is safe for concurrent use.
type Client struct {
	pp                          *mad.PortPair
	smKey                       *mad.Key // a pointer, since fmt would print an unexported key
	tableTimeout, renewInterval time.Duration
}

// New returns a client that sends through pp. The options may be nil.
func New(pp *mad.PortPair, opts *Options) *Client {
	opts = cmp.Or(opts, new(Options))
	return &Client{
		pp:            pp,
		smKey:         new(opts.SMKey),
		tableTimeout:  cmp.Or(opts.TableTimeout, DefaultTableTimeout),
		renewInterval: cmp.Or(opts.RenewInterval, DefaultRenewInterval),
	}
}

// PortPair returns the pair that c sends through.
func (c *Client) PortPair() *mad.PortPair { return c.pp }

func (c *Client) do(ctx context.Context, req mad.Request) (mad.Message, error) {
	req.To, req.Class, req.Key = mad.ToSM(), mad.ClassSA, *c.smKey
	reply, err := c.pp.Do(ctx, req)
	return reply, c.explain(req, err)
}

// ClassPortInfo returns the SA's versions and capabilities.
func (c *Client) ClassPortInfo(ctx context.Context) (mad.ClassPortInfo, error) {
	var info mad.ClassPortInfo
	_, err := c.do(ctx, mad.Request{Attr: &info})
	return info, err
}

// Get returns the one record that has the fields which the functions assign;
// the package comment has their rules. If there is none, the error matches
// [StatusNoRecords], and if there are several, [StatusTooManyRecords]. Of several
// paths between two ports the SA picks one.
func Get[R Record](ctx context.Context, c *Client, where ...func(*R)) (R, error) {
	var none R
	req, held, err := newQuery(ctx, c, where)
	if err != nil {
		return none, err
	}
	if held == 0 {
		return exchange[R](ctx, c, req)
	}
	switch records, err := table[R](ctx, c, req, held); {
	case errors.Is(err, ErrTruncated):
		// There is no partial result here, so the error must not promise one.
		return none, opError(req, fmt.Errorf("%w: the table to pick the record from was cut short", mad.ErrBadReply))
	case err != nil:
		return none, err
	case len(records) == 0:
		return none, opError(req, StatusNoRecords)
	case len(records) > 1:
		return none, opError(req, StatusTooManyRecords)
	default:
		return records[0], nil
	}
}

// newQuery returns the Get to send, and the components to compare in its result.
func newQuery[R Record](ctx context.Context, c *Client, where []func(*R)) (req mad.Request, held uint64, err error) {
	req, err = newRequest(mad.MethodGet, where)
	if err != nil {
		return req, 0, err
	}
	held, err = c.withhold(ctx, &req)
	return req, held, err
}

// opError describes a failure that showed only in the records of the reply.
func opError(req mad.Request, cause error) error {
	return &mad.OpError{
		Class: mad.ClassSA, Method: req.Method, Attr: req.Attr.Spec().Name, Modifier: req.Modifier,
		To: mad.ToSM(), Attempts: 1, Err: cause,
	}
}

// exchange sends a request that is answered by one record.
func exchange[R Record](ctx context.Context, c *Client, req mad.Request) (R, error) {
	var r R
	reply, err := c.do(ctx, req)
	if err != nil {
		return r, err
	}
	codecOf(&r).Decode(reply.Data())
	return r, nil
}

// explain adds to an error what the SM_Key may have to do with it.
func (c *Client) explain(req mad.Request, err error) error {
	switch trusted := *c.smKey != 0; {
	case trusted && isIgnored(err):
		return fmt.Errorf("%w; an SA ignores a wrong SM_Key", err)
	case req.Method == mad.MethodGetTable && isIgnored(err):
		return fmt.Errorf("%w; an SA may give tables only to those who have its SM_Key", err)
	case !trusted && req.Attr.Spec().ID == samask.PKey && errors.Is(err, StatusInvalidRequest):
		return fmt.Errorf("%w; P_Key tables need the SA's SM_Key", err)
	}
	return err
}

// isIgnored reports whether an SA that runs has left a request unanswered.
func isIgnored(err error) bool { return errors.Is(err, mad.ErrTimeout) && !errors.Is(err, mad.ErrNoSM) }

// Table returns the records that have the fields which the functions assign, in
// the SA's order; the package comment has their rules. With no function it
// returns all records. To find none is not an error.
//
// If the table is cut short, it returns the records that arrived, with a
// [*umad.PartialError] that matches [ErrTruncated].
func Table[R Record](ctx context.Context, c *Client, where ...func(*R)) ([]R, error) {
	req, held, err := newQuery(ctx, c, where)
	if err != nil {
		return nil, err
	}
	return table[R](ctx, c, req, held)
}

func table[R Record](ctx context.Context, c *Client, req mad.Request, held uint64) ([]R, error) {
	req.Method = mad.MethodGetTable
	reply, err := c.transfer(ctx, req)
	if errors.Is(err, StatusNoRecords) {
		return []R{}, nil
	} else if err != nil {
		return nil, err
	}
	records, err := decodeTable[R](reply)
	if errors.Is(err, ErrTruncated) {
		missing := fmt.Sprintf("records after the first %d", len(records))
		err = umad.Partial(req.Attr.Spec().Name+" table", umad.Hole{What: missing, Err: opError(req, err)})
	} else if err != nil {
		return nil, opError(req, err)
	}
	return filter(records, req, held), err
}

// transfer sends a GetTable. One timeout must cover the whole reply, whose size
// is not known, and until it ends a lost request looks like a long transfer. So
// each attempt gets longer, for as long as the SA runs and takes the client's key.
func (c *Client) transfer(ctx context.Context, req mad.Request) (reply mad.Message, err error) {
	first := min(2*c.pp.Timeout(), c.tableTimeout)
	for i, timeout := range [...]time.Duration{first, min(4*first, c.tableTimeout), c.tableTimeout} {
		if i == 1 && *c.smKey != 0 {
			_, keyErr := c.ClassPortInfo(ctx)
			if isIgnored(keyErr) {
				break
			}
		}
		req.Timeout, req.Attempts = timeout, 1
		reply, err = c.do(ctx, req)
		if !isIgnored(err) {
			break
		}
	}
	return reply, err
}

func decodeTable[R Record](reply mad.Message) ([]R, error) {
	data, stride := reply.Data(), reply.RecordSize()
	if len(data) == 0 {
		return []R{}, nil
	}
	if size := codecOf(new(R)).Spec().Size; stride < size {
		return nil, fmt.Errorf("%w: its records have %d bytes, not %d", mad.ErrBadReply, stride, size)
	}
	if len(data) < stride {
		return nil, fmt.Errorf("%w: it ends within its first record", mad.ErrBadReply)
	}
	records := make([]R, len(data)/stride)
	for i := range records {
		codecOf(&records[i]).Decode(data[i*stride:])
	}
	switch {
	case reply.RMPPVersion() == 0 && len(reply) >= umad.MADSize:
		return records, fmt.Errorf("%w: it fills one MAD, and came without RMPP", ErrTruncated)
	case len(data)%stride != 0:
		return records, fmt.Errorf("%w: it ends within record %d", ErrTruncated, len(records)+1)
	}
	return records, nil
}
