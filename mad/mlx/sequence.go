package mlx

import (
	"errors"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A sequence reads registers of one node in order, where each reply may call for
// more. It stops at the first failure, so a silent node is asked only once.
type sequence struct {
	b     Batch
	agent Agent
	// width is how many reads may be under way; zero is one.
	width int
	// lacks names the parts whose registers the node refused.
	lacks []string

	steps []step
	busy  int
	err   error
	done  func(error) // nil while steps are being started, and after the end
}

// A step reads a register. Its function gets nil, or the node's refusal.
type step struct {
	register reg.Register
	then     func(refusal error)
}

// try adds a step.
func (s *sequence) try(r reg.Register, then func(refusal error)) {
	s.steps = append(s.steps, step{r, then})
}

// read adds a step for a part of the result that the node may lack.
func (s *sequence) read(part string, r reg.Register, then func()) {
	s.try(r, func(refusal error) {
		if refusal == nil {
			then()
		} else {
			s.lack(part)
		}
	})
}

func (s *sequence) lack(part string) {
	if !slices.Contains(s.lacks, part) {
		s.lacks = append(s.lacks, part)
	}
}

// run starts the steps that have room, and calls done after the last. A step that
// fails the sequence sets err.
func (s *sequence) run(done func(error)) {
	s.done = nil
	for s.err == nil && len(s.steps) > 0 && s.busy < max(s.width, 1) {
		next := s.steps[0]
		s.steps = s.steps[1:]
		s.busy++
		s.b.Read(s.agent, next.register, func(err error) { s.answered(next, err) })
	}
	if s.busy == 0 {
		done(s.err)
	} else {
		s.done = done
	}
}

func (s *sequence) answered(st step, err error) {
	s.busy--
	switch {
	case s.err != nil:
	case err == nil || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, mad.StatusInvalidValue):
		st.then(err)
	default:
		s.err = err
	}
	if s.done != nil {
		s.run(s.done)
	}
}
