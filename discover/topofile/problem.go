package topofile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// A Problem is a part of a file that cannot be relied on. It is the cause of a
// [discover.Hole]. A reader lists the first 10,000 that it finds, by file and
// line, and then one that counts the rest.
type Problem struct {
	// File names the file, when [ReadRoutesFS] opened it.
	File string `json:",omitempty"`
	// Line counts from 1. It is 0 where a format has no lines.
	Line int `json:",omitzero"`
	// Reason says what is wrong, and what the reader did about it.
	Reason string
}

// Error returns the place and the reason.
func (p Problem) Error() string {
	s := p.Reason
	if p.Line > 0 {
		s = fmt.Sprintf("line %d: %s", p.Line, s)
	}
	if p.File != "" {
		s = p.File + ": " + s
	}
	return s
}

const maxProblems = 10_000

// problems collects the problems of a file.
type problems struct {
	file    string
	found   []Problem
	omitted int
}

func (p *problems) add(line int, format string, args ...any) {
	if len(p.found) == maxProblems {
		p.omitted++
		return
	}
	p.found = append(p.found, Problem{p.file, line, fmt.Sprintf(format, args...)})
}

func (p *problems) count() int { return len(p.found) + p.omitted }

// holes returns a hole for each problem.
func (p *problems) holes() (holes []discover.Hole) {
	sorted := slices.SortedStableFunc(slices.Values(p.found), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if p.omitted > 0 {
		sorted = append(sorted, Problem{Reason: fmt.Sprintf("%d more problems are not listed", p.omitted)})
	}
	for _, problem := range sorted {
		holes = append(holes, discover.Hole{What: "part of the file", Err: problem})
	}
	return holes
}

// err returns a *discover.PartialError, or nil if there is no problem.
func (p *problems) err() error { return umad.Partial("file", p.holes()...) }

// nothing returns the error for a file that gave no result at all. The first
// problem, if there is one, says why better than the reader's own reason.
func (p *problems) nothing(reason string) error {
	if len(p.found) > 0 {
		return formatError("%s; %v", reason, p.found[0])
	}
	return formatError("%s", reason)
}
