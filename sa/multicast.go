package sa

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/internal/readback"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A JoinState is the set of ways in which a port belongs to a multicast group.
type JoinState uint8

// The memberships. A group that was created by a join lasts as long as it has a
// full member of either kind.
const (
	FullMember JoinState = 1 << iota
	NonMember
	SendOnlyNonMember
	SendOnlyFullMember
)

// Join makes the local port a [FullMember] of a multicast group, and returns
// the membership with the group's MLID and parameters.
//
// The functions assign further fields, as in a query. JoinState selects another
// membership, and PortGID joins for another port. A group that does not exist
// is created if they assign QKey, PKey, SL, FlowLabel and TClass; a zero mgid
// then lets the SA choose one. Otherwise the error matches
// [StatusInsufficientComponents].
//
// Memberships belong to the port, not to the program: they outlast it, and are
// shared with the port's other users, such as IPoIB.
//
// An unanswered join of a named group is sent again, which changes nothing more.
// With a zero mgid each join creates a group, so it is sent once and then fails
// with [mad.ErrOutcomeUnknown]. No query settles that, since a new group of the
// port's may be another program's.
func (c *Client) Join(ctx context.Context, mgid umad.GID, with ...func(*MCMemberRecord)) (MCMemberRecord, error) {
	req, want, err := c.membership(mad.MethodSet, mgid, with)
	switch {
	case err != nil:
		return MCMemberRecord{}, err
	case want.MGID.IsZero():
		return c.create(ctx, req)
	case !want.MGID.IsMulticast():
		return MCMemberRecord{}, notMulticast(want.MGID)
	}
	req.Attempts = c.pp.Attempts()
	return exchange[MCMemberRecord](ctx, c, req)
}

// create sends a join that lets the SA choose the MGID.
func (c *Client) create(ctx context.Context, req mad.Request) (MCMemberRecord, error) {
	// The one attempt must not be spent on a manager that has moved, so the port
	// is asked where the manager is.
	if _, err := c.pp.Resolve(ctx, mad.ToSM()); err != nil {
		return MCMemberRecord{}, fmt.Errorf("join a new group: %w", err)
	}
	m, err := exchange[MCMemberRecord](ctx, c, req)
	if errors.Is(err, mad.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w; before joining again, look for a new group among the MCMemberRecords of this PortGID", err)
	}
	return m, err
}

// Leave undoes [Client.Join], and takes the same JoinState and PortGID. If the
// port is not such a member, the error matches [StatusInvalidRequest].
//
// If the leave goes unanswered, Leave reads the membership back. It succeeds if
// the port is not such a member, whether or not it was one, and otherwise sends
// the leave again. What stays in doubt matches [mad.ErrOutcomeUnknown].
func (c *Client) Leave(ctx context.Context, mgid umad.GID, with ...func(*MCMemberRecord)) error {
	req, want, err := c.membership(mad.MethodDelete, mgid, with)
	if err != nil {
		return err
	}
	if !want.MGID.IsMulticast() {
		return notMulticast(want.MGID)
	}
	var sendErr error
	send := func() error {
		_, sendErr = exchange[MCMemberRecord](ctx, c, req)
		return sendErr
	}
	hidden := false // the port is a member, and the SA does not show of which kinds
	gone := func() (bool, error) {
		if errors.Is(sendErr, mad.ErrNoSM) {
			return false, mad.ErrNoSM
		}
		m, err := Get(ctx, c, func(r *MCMemberRecord) { r.MGID, r.PortGID = want.MGID, want.PortGID })
		if errors.Is(err, StatusNoRecords) {
			return true, nil
		}
		hidden = err == nil && m.JoinState == 0
		return !hidden && m.JoinState&want.JoinState == 0, err
	}
	err = readback.Write(c.pp.Attempts(), send, gone)
	if hidden && errors.Is(err, StatusInvalidRequest) {
		// The repetition may have been refused because the first leave was made.
		return opError(req, fmt.Errorf("%w; %w: the port is still in the group, and only the SM_Key shows as what kind of member",
			mad.ErrTimeout, mad.ErrOutcomeUnknown))
	}
	return err
}

// Rejoin registers a membership anew: it leaves the group, if the port is in
// it, and joins again. Should the group end with the leave, the join creates it
// with the parameters that it had, though perhaps with another MLID.
//
// Once begun, the two steps are not cut short by the end of ctx.
func (c *Client) Rejoin(ctx context.Context, mgid umad.GID, with ...func(*MCMemberRecord)) (MCMemberRecord, error) {
	_, want, err := c.membership(mad.MethodSet, mgid, with)
	if err != nil {
		return MCMemberRecord{}, err
	}
	if !want.MGID.IsMulticast() {
		return MCMemberRecord{}, notMulticast(want.MGID)
	}
	group, err := Table(ctx, c, func(r *MCMemberRecord) { r.MGID = want.MGID })
	if len(group) == 0 {
		if err != nil {
			return MCMemberRecord{}, err
		}
		return c.Join(ctx, mgid, with...)
	}

	// The join is checked first, so that a bad one cannot follow the leave.
	again := slices.Insert(slices.Clone(with), 0, group[0].copyParameters)
	if _, _, err := c.membership(mad.MethodSet, mgid, again); err != nil {
		return MCMemberRecord{}, err
	}
	ctx = context.WithoutCancel(ctx)
	left := c.Leave(ctx, mgid, with...)
	unsure := errors.Is(left, mad.ErrOutcomeUnknown)
	if left != nil && !unsure && !errors.Is(left, StatusInvalidRequest) {
		return MCMemberRecord{}, left
	}
	m, err := c.Join(ctx, mgid, again...)
	switch {
	case err != nil && left == nil:
		err = fmt.Errorf("left group %v, and could not join it again: %w", want.MGID, err)
	case err != nil && unsure:
		err = fmt.Errorf("could not join group %v again: %w; as for the leave, %w", want.MGID, err, mad.ErrOutcomeUnknown)
	}
	return m, err
}

// copyParameters assigns to r what it takes to create a group like that of m.
func (m *MCMemberRecord) copyParameters(r *MCMemberRecord) {
	r.QKey, r.PKey, r.SL, r.TClass, r.FlowLabel = m.QKey, m.PKey, m.SL, m.TClass, m.FlowLabel
	r.HopLimit, r.MTU, r.Rate, r.PacketLifeTime = m.HopLimit, m.MTU, m.Rate, m.PacketLifeTime
}

// membership returns the request for a join or a leave, and the record in it. The
// caller's fields replace the defaults.
func (c *Client) membership(method mad.Method, mgid umad.GID, with []func(*MCMemberRecord)) (mad.Request, MCMemberRecord, error) {
	port := c.pp.Local().GID
	req, err := newRequest(method, slices.Insert(slices.Clone(with), 0, func(r *MCMemberRecord) {
		r.MGID, r.PortGID, r.JoinState = mgid, port, FullMember
	}))
	var m MCMemberRecord
	if err == nil {
		m.Decode(req.Attr.(*payload).data)
	}
	return req, m, err
}

func notMulticast(gid umad.GID) error {
	return fmt.Errorf("%w: %v is not a multicast GID", mad.ErrBadRequest, gid)
}
