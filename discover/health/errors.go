package health

import (
	"errors"

	"github.com/go-infiniband/ib/discover"
)

// The reasons for which a sweep does not ask a port at all.
var (
	// ErrNoLID means that no subnet manager has given the port an address.
	ErrNoLID = errors.New("the port has no LID: has a subnet manager configured it?")
	// ErrDuplicateLID means that another port might answer in its place.
	ErrDuplicateLID = errors.New("another port has the same LID")
)

// ErrInvalidCount is the cause of a hole for counters that are in a reading's
// [perf.Counters.Invalid].
var ErrInvalidCount = errors.New("the node gives a value below zero, which hides any errors until it is reset")

var errNotScanned = errors.New("the fabric does not say how to reach the node")

// A PartialError lists the ports that are missing from the result that comes
// with it. For a table, or the total of a switch, the port is port 0.
type PartialError = discover.PartialError

func hole(p *discover.Port, what string, err error) discover.Hole {
	return discover.Hole{Node: p.Node, Port: p, What: what, Err: err}
}
