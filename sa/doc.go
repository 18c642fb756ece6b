// Package sa queries the subnet administrator (SA): the database that the
// subnet manager keeps of nodes, ports, links, paths, tables and multicast
// groups. It also joins groups and subscribes to the subnet's events. It sends
// no SMPs, so it works on a host without an SMI device.
//
// # Queries
//
// [Table] returns all the records of a type that match a query, and [Get] the
// only one. A query is a function that assigns the fields to match:
//
//	c := sa.New(pp, nil)
//	node, err := sa.Get(ctx, c, func(r *sa.NodeRecord) { r.LID = 12 })
//	ports, err := sa.Table(ctx, c, func(r *sa.PortInfoRecord) {
//		r.EndPortLID = 3
//		r.PortNum = 0
//	})
//	links, err := sa.Table[sa.LinkRecord](ctx, c)
//
// The component mask follows from the fields that were assigned, and a zero
// counts like any other value. To find those fields the function is called more
// than once, on records of arbitrary content. It must therefore assign the same
// values each time, and not read the record.
//
// To assign a whole record, as in *r = sa.NodeRecord{LID: 12}, or a whole struct
// in one, is a [mad.ErrBadRequest]: the fields left out would count as zeros.
//
// # Errors
//
// A refusal by the SA matches one of the statuses below, such as
// [StatusNoRecords], with [errors.Is]. Requests go to [mad.ToSM], and so follow
// the subnet manager when it moves. If none runs, they fail with [mad.ErrNoSM],
// by default within 12 seconds. A change that goes unanswered is sent again
// only where that is harmless; one that stays in doubt matches
// [mad.ErrOutcomeUnknown].
package sa

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen
