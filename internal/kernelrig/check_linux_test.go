package kernelrig

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
)

// A check runs one command line with our example and, unless it is oursOnly,
// with rdma-core's tool of the same name. By default both must succeed and print
// the same, and that must not be nothing.
type check struct {
	line string
	form form // by default, exact
	// except matches the lines in which rdma-core is known to be wrong.
	except string
	// flags are given to ours alone.
	flags string
	// prints is text that ours must print, on either stream. It may have placeholders.
	prints string
	status int
	// oursOnly is for what rdma-core cannot do, or has no tool for.
	oursOnly bool
	// sameRequest demands that the last request of both is the same on the wire.
	sameRequest bool
	// sets is for a command that changes the device. Ours says what it changed
	// and rdma-core's does not, so their last Sets are compared, not their text.
	sets bool
}

// same makes plain checks.
func same(lines ...string) (checks []check) {
	for _, line := range lines {
		checks = append(checks, check{line: line})
	}
	return checks
}

// sameRequests makes checks that also compare the last request.
func sameRequests(lines ...string) []check {
	checks := same(lines...)
	for i := range checks {
		checks[i].sameRequest = true
	}
	return checks
}

// check runs the checks in order, so that one can look at what another changed.
func (f *fabric) check(t *testing.T, checks []check) {
	for _, c := range checks {
		t.Run(strings.ReplaceAll(c.line, "/", "|"), func(t *testing.T) { f.checkOne(t, c) })
	}
}

func (f *fabric) checkOne(t *testing.T, c check) {
	var want testenv.Result
	var wantRequest mad.Message
	f.requests() // those of earlier checks
	if !c.oursOnly {
		want = f.run(t, theirs, c.line)
		wantRequest = c.lastRequest(f.requests())
		if want.Status != c.status {
			t.Fatalf("rdma-core exits with %d, want %d: %.300s%.300s", want.Status, c.status, want.Stdout, want.Stderr)
		}
	}

	got := f.run(t, ours, c.line+" "+c.flags)
	requests := f.requests()
	if got.Status != c.status {
		t.Fatalf("exit status %d, want %d: %s%s", got.Status, c.status, got.Stdout, got.Stderr)
	}
	if text := f.expand(c.prints); !strings.Contains(got.Stdout+got.Stderr, text) {
		t.Errorf("the output lacks %q:\n%s%s", text, got.Stdout, got.Stderr)
	}
	if c.oursOnly {
		return
	}
	if diff := firstDifference(c.reduce(want.Stdout), c.reduce(got.Stdout)); !c.sets && (diff != "" || got.Stdout == "") {
		t.Errorf("the output is empty, or differs from rdma-core's %s\n%.300s%.300s", diff, want.Stderr, got.Stderr)
	}
	if request := c.lastRequest(requests); (c.sets || c.sameRequest) && (request == nil || !bytes.Equal(request, wantRequest)) {
		t.Errorf("the request differs:\nrdma-core %x\nours      %x", bytes.TrimRight(wantRequest, "\x00"), bytes.TrimRight(request, "\x00"))
	}
}

func (c check) reduce(output string) []string {
	if c.except != "" {
		output = regexp.MustCompile(`(?m)^.*(`+c.except+`).*\n?`).ReplaceAllString(output, "")
	}
	if c.form == nil {
		return exact(output)
	}
	return c.form(output)
}

// lastRequest returns the request that c compares, less its transaction id.
func (c check) lastRequest(requests []mad.Message) mad.Message {
	for _, m := range slices.Backward(requests) {
		if h := m.Header(); !c.sets || h.Method == mad.MethodSet {
			h.TID = 0
			h.Encode(m)
			return m
		}
	}
	return nil
}

// firstDifference is brief, since the guest's console is slow.
func firstDifference(want, got []string) string {
	if slices.Equal(want, got) {
		return ""
	}
	var diff strings.Builder
	line := func(lines []string, i int) string {
		return cmp.Or(strings.Join(lines[min(i, len(lines)):min(i+1, len(lines))], ""), "(nothing)")
	}
	fmt.Fprintf(&diff, "(%d lines, and ours %d):", len(want), len(got))
	for i, shown := 0, 0; i < max(len(want), len(got)) && shown < 5; i++ {
		if line(want, i) != line(got, i) {
			fmt.Fprintf(&diff, "\n%d - %q\n%[1]d + %[3]q", i+1, line(want, i), line(got, i))
			shown++
		}
	}
	return diff.String()
}
