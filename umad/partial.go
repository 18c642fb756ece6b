package umad

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrPartial is matched by every error that comes beside a usable result with
// holes in it. The error itself is a [PartialErrorOf] some kind of hole.
var ErrPartial = errors.New("partial result")

// A Hole is something that is missing from a result: where, what and why.
//
//ib:json errors
type Hole struct {
	// Node is the GUID by which the node was asked for, or zero if there is none.
	Node GUID `json:",omitempty"`
	// What names the missing thing, such as "ports 32 to 63".
	What string
	Err  error
}

// Error names the node, what is missing and why.
func (h Hole) Error() string {
	if h.Node == 0 {
		return fmt.Sprintf("%s: %v", h.What, h.Err)
	}
	return fmt.Sprintf("%v: %s: %v", h.Node, h.What, h.Err)
}

// Unwrap returns the cause.
func (h Hole) Unwrap() error { return h.Err }

// A PartialError comes with a result that is sound but incomplete.
type PartialError = PartialErrorOf[Hole]

// PartialErrorOf lists what is missing from the result that comes with it. It
// matches [ErrPartial], and the cause of each hole.
//
// H is [Hole], or for results about a whole fabric discover.Hole, which points
// into the graph.
//
//ib:json errors
type PartialErrorOf[H error] struct {
	// Result names what is incomplete, such as "scan".
	Result string
	Holes  []H
	// Stopped is what ended the work early, such as the context's error or the
	// loss of the device. It is nil if the work ran to its end. Otherwise it is
	// also the cause of every hole that was not yet asked for.
	Stopped error `json:",omitempty"`
}

// Partial returns a [*PartialErrorOf] the holes, or nil if there are none.
func Partial[H error](result string, holes ...H) error {
	if len(holes) == 0 {
		return nil
	}
	return &PartialErrorOf[H]{Result: result, Holes: holes}
}

// Error gives a summary, then the first holes on a line each. A long run of
// holes with one cause is cut short.
func (e *PartialErrorOf[H]) Error() string {
	const mostLines, mostAlike = 40, 3
	var b strings.Builder
	count := fmt.Sprintf("%d holes", len(e.Holes))
	if len(e.Holes) == 1 {
		count = "1 hole"
	}
	rest := e.Holes
	if e.Stopped == nil {
		fmt.Fprintf(&b, "%s is partial, with %s", e.Result, count)
	} else {
		fmt.Fprintf(&b, "%s stopped with %s: %v", e.Result, count, e.Stopped)
		rest = slices.DeleteFunc(slices.Clone(rest), func(h H) bool { return errors.Is(h, e.Stopped) })
	}
	for lines := 0; len(rest) > 0 && lines < mostLines; {
		alike := leadingAlike(rest)
		shown := alike
		if alike > mostAlike {
			shown = 1
		}
		for _, h := range rest[:shown] {
			fmt.Fprintf(&b, "\n  %v", h)
		}
		if shown < alike {
			fmt.Fprintf(&b, " (and %d more with this cause)", alike-shown)
		}
		lines += shown
		rest = rest[alike:]
	}
	if len(rest) > 0 {
		fmt.Fprintf(&b, "\n  and %d more", len(rest))
	}
	return b.String()
}

// leadingAlike counts the holes at the start that have the cause of the first.
func leadingAlike[H error](holes []H) int {
	cause := func(h H) string { return fmt.Sprint(errors.Unwrap(h)) }
	first, n := cause(holes[0]), 1
	for n < len(holes) && cause(holes[n]) == first {
		n++
	}
	return n
}

// Is matches [ErrPartial].
func (*PartialErrorOf[H]) Is(target error) bool { return target == ErrPartial }

// Unwrap returns what stopped the work, if anything did, and the holes.
func (e *PartialErrorOf[H]) Unwrap() []error {
	var errs []error
	if e.Stopped != nil {
		errs = append(errs, e.Stopped)
	}
	for _, h := range e.Holes {
		errs = append(errs, h)
	}
	return errs
}
