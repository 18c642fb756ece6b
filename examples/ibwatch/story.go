package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
)

// An event is one line of output.
type event struct {
	Time time.Time
	// Event is "watching", "failed", "change", "hole", "hole closed", "no traps" or "traps".
	Event  string
	Text   string
	Change *discover.Change `json:",omitempty"`
	Hole   *discover.Hole   `json:",omitempty"`
}

// A story turns updates into events. What stays the same is told once.
type story struct {
	names topofile.NameMap

	fabric  *discover.Fabric // the last, or nil
	failure string           // the last that was told, while it lasts
	deaf    bool             // it was told that no traps arrive
}

func (s *story) tell(u discover.Update) (events []event) {
	add := func(e event) {
		e.Time, e.Text = u.Time, strings.ReplaceAll(e.Text, "\n", "; ") // joined errors take several lines
		events = append(events, e)
	}
	if u.Err != nil {
		if u.Err.Error() != s.failure {
			add(event{Event: "failed", Text: fmt.Sprint("the fabric is out of sight: ", u.Err)})
		}
		s.failure = u.Err.Error()
		return events
	}
	if s.fabric == nil || s.failure != "" || u.Fabric.Scanned() != s.fabric.Scanned() {
		add(event{Event: "watching", Text: summary(u)})
	}
	if u.TrapErr != nil && !s.deaf {
		add(event{Event: "no traps", Text: fmt.Sprint("no traps arrive, so changes show at the next check: ", u.TrapErr)})
	} else if u.TrapErr == nil && s.deaf {
		add(event{Event: "traps", Text: "traps arrive again"})
	}
	for _, c := range u.Changes {
		add(event{Event: "change", Text: s.rename(c.String(), c.Node(), farNode(c.OldPort), farNode(c.NewPort)), Change: &c})
	}
	old, holes := holesOf(s.fabric), holesOf(u.Fabric)
	for _, h := range onlyIn(old, holes) {
		add(event{Event: "hole closed", Text: "no longer a hole: " + s.rename(place(h), h.Node), Hole: &h})
	}
	for _, h := range onlyIn(holes, old) {
		add(event{Event: "hole", Text: "not seen: " + s.rename(h.Error(), h.Node), Hole: &h})
	}
	s.fabric, s.failure, s.deaf = u.Fabric, "", u.TrapErr != nil
	return events
}

func summary(u discover.Update) string {
	links := 0
	for range u.Fabric.Links() {
		links++
	}
	line := fmt.Sprintf("watching from %v: nodes: %d, links: %d", u.Pair.Pair().GSI, u.Fabric.Len(), links)
	if !u.Fabric.Scanned() {
		line += ", as the subnet administrator has them, since the port sends no SMPs"
	}
	return line
}

func farNode(p *discover.Port) *discover.Node {
	if p == nil || p.Peer == nil {
		return nil
	}
	return p.Peer.Node
}

// rename gives the nodes in a line the names of the --node-name-map. Any may be nil.
func (s *story) rename(line string, nodes ...*discover.Node) string {
	var pairs []string
	for _, n := range nodes {
		if n != nil && s.names[n.GUID] != "" {
			named := *n
			named.SetDescription(s.names[n.GUID])
			pairs = append(pairs, n.String(), named.String())
		}
	}
	return strings.NewReplacer(pairs...).Replace(line)
}

// holesOf returns the holes of f, which may be nil, with one for whatever ended its reading early.
func holesOf(f *discover.Fabric) []discover.Hole {
	switch {
	case f == nil:
		return nil
	case f.Stopped == nil:
		return f.Holes
	}
	return append([]discover.Hole{{What: "the rest of the fabric", Err: f.Stopped}}, f.Holes...)
}

// place names a hole without its cause, which has routes that vary.
func place(h discover.Hole) string {
	switch {
	case h.Port != nil:
		return fmt.Sprintf("%v: %s", h.Port, h.What)
	case h.Node != nil:
		return fmt.Sprintf("%v: %s", h.Node, h.What)
	}
	return h.What
}

// onlyIn returns the holes of a in whose places b has none.
func onlyIn(a, b []discover.Hole) (holes []discover.Hole) {
	shared := map[string]bool{}
	for _, h := range b {
		shared[place(h)] = true
	}
	for _, h := range a {
		if !shared[place(h)] {
			holes = append(holes, h)
		}
	}
	return holes
}
