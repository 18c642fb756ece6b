package topofile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A storedHole is a hole as every format stores it.
type storedHole struct {
	Node storedGUID `json:"node,omitzero"`
	Port *uint8     `json:"port,omitempty"`
	What string     `json:"what"`
	storedCause
}

// A storedCause is an error: its text, and what a program can ask of it.
type storedCause struct {
	Is     []string `json:"is,omitempty"`
	Status uint16   `json:"status,omitzero"`
	File   string   `json:"file,omitempty"`
	Line   int      `json:"line,omitzero"`
	Cause  string   `json:"cause"`
}

// In storedCause.Is, these stand for a Problem and for the fabric's Stopped.
const (
	isProblem = "problem"
	isStopped = "stopped"
)

// storedSentinels names the errors that a cause still matches once it is read
// back. The names are part of the stored form.
var storedSentinels = [...]struct {
	name string
	err  error
}{
	{"peer-silent", discover.ErrPeerSilent},
	{"plane-down", discover.ErrPlaneDown},
	{"local-link-down", discover.ErrLocalLinkDown},
	{"duplicate-guid", discover.ErrDuplicateGUID},
	{"changed", discover.ErrChanged},
	{"no-record", discover.ErrNoRecord},
	{"not-found", discover.ErrNotFound},
	{"ambiguous", discover.ErrAmbiguous},
	{"timeout", mad.ErrTimeout},
	{"bad-reply", mad.ErrBadReply},
	{"bad-request", mad.ErrBadRequest},
	{"no-entry", mad.ErrNoEntry},
	{"loop", mad.ErrLoop},
	{"link-down", mad.ErrLinkDown},
	{"wrong-port", mad.ErrWrongPort},
	{"device-gone", umad.ErrDeviceGone},
	{"canceled", context.Canceled},
	{"deadline", context.DeadlineExceeded},
}

// An identity gives the GUID by which a format knows a node. The port, which may
// be nil, matters to --ports, where each port GUID is a node.
type identity func(*discover.Node, *discover.Port) storedGUID

func byNodeGUID(n *discover.Node, _ *discover.Port) storedGUID { return storedGUID(n.GUID) }

func byPortGUID(n *discover.Node, p *discover.Port) storedGUID {
	if p != nil && p.GUID != 0 {
		return storedGUID(p.GUID)
	}
	for p := range n.Ports() {
		return storedGUID(p.GUID)
	}
	return storedGUID(n.GUID)
}

func storeHole(h discover.Hole, stopped error, id identity) *storedHole {
	s := &storedHole{What: text.OneLine(h.What), storedCause: *storeCause(h.Err)}
	if h.Port != nil {
		s.Node, s.Port = id(h.Port.Node, h.Port), &h.Port.Number
	} else if h.Node != nil {
		s.Node = id(h.Node, nil)
	}
	if stopped != nil && errors.Is(h.Err, stopped) {
		s.Is = append(s.Is, isStopped)
	}
	return s
}

func storeCause(err error) *storedCause {
	if p, ok := err.(Problem); ok { //nolint:errorlint // what wraps a Problem has a text of its own
		return &storedCause{Is: []string{isProblem}, File: text.OneLine(p.File), Line: p.Line, Cause: text.OneLine(p.Reason)}
	}
	s := &storedCause{Cause: text.OneLine(fmt.Sprint(err))}
	for _, sentinel := range storedSentinels {
		if errors.Is(err, sentinel.err) {
			s.Is = append(s.Is, sentinel.name)
		}
	}
	if status, ok := errors.AsType[mad.Status](err); ok {
		s.Status = uint16(status)
	}
	return s
}

// A savedError is a cause that was read back.
type savedError struct {
	text    string
	matches []error
}

func (e *savedError) Error() string   { return e.text }
func (e *savedError) Unwrap() []error { return e.matches }

// restore returns the error that s stands for. It passes over the names that a
// later release adds.
func (s *storedCause) restore(stopped error) error {
	if slices.Contains(s.Is, isProblem) {
		return Problem{text.OneLine(s.File), s.Line, text.OneLine(s.Cause)}
	}
	e := &savedError{text: text.OneLine(s.Cause)}
	for _, sentinel := range storedSentinels {
		if slices.Contains(s.Is, sentinel.name) {
			e.matches = append(e.matches, sentinel.err)
		}
	}
	if s.Status != 0 {
		e.matches = append(e.matches, mad.Status(s.Status))
	}
	if stopped != nil && slices.Contains(s.Is, isStopped) {
		e.matches = append(e.matches, stopped)
	}
	return e
}
