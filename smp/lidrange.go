package smp

import (
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/umad"
)

// A LIDRange is the LIDs from First to Last, both included. As the argument of
// a read, a zero Last means the top of the table.
type LIDRange struct {
	First, Last umad.LID
}

// Contains reports whether lid lies in r.
func (r LIDRange) Contains(lid umad.LID) bool { return r.First <= lid && lid <= r.Last }

// String returns the range in hexadecimal, as the tables are printed.
func (r LIDRange) String() string { return fmt.Sprintf("%#x-%#x", uint16(r.First), uint16(r.Last)) }

func anyContains(ranges []LIDRange, lid umad.LID) bool {
	return slices.ContainsFunc(ranges, func(r LIDRange) bool { return r.Contains(lid) })
}

// blockOf returns the part of r that lies in the block of the given size that
// comes i blocks after the first.
func (r LIDRange) blockOf(i, size int) LIDRange {
	start := (int(r.First)/size + i) * size
	return LIDRange{umad.LID(max(start, int(r.First))), umad.LID(min(start+size-1, int(r.Last)))}
}

// blocks returns how many blocks of the given size r touches.
func (r LIDRange) blocks(size int) int {
	if r.First > r.Last {
		return 0
	}
	return int(r.Last)/size - int(r.First)/size + 1
}
