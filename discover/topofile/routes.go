package topofile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// ReadRoutes reads the unicast forwarding tables that ibroute or dump_fts
// printed, or that OpenSM dumped, and returns them by switch GUID. Multicast
// tables are passed over.
//
// A table that is cut short, lacks lines or contradicts another keeps its
// certain entries, lists the others as Unread, and is named in a
// [*discover.PartialError].
func ReadRoutes(r io.Reader) (map[umad.GUID]smp.LFT, error) {
	rr := routeReader{tables: map[umad.GUID]*routeTable{}}
	if err := rr.read(r); err != nil {
		return nil, err
	}
	return rr.result()
}

// ReadRoutesFS is [ReadRoutes] for the named file, or for all files in and
// below the named folder but those whose names start with a dot.
func ReadRoutesFS(fsys fs.FS, name string) (map[umad.GUID]smp.LFT, error) {
	rr := routeReader{tables: map[umad.GUID]*routeTable{}}
	err := fs.WalkDir(fsys, name, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path != name && strings.HasPrefix(d.Name(), ".") && d.IsDir():
			return fs.SkipDir
		case path != name && strings.HasPrefix(d.Name(), "."), d.IsDir():
			return nil
		}
		if path != name && !d.Type().IsRegular() {
			// Follow a link to a file, but do not wait on a pipe.
			if info, err := fs.Stat(fsys, path); err != nil || !info.Mode().IsRegular() {
				return err
			}
		}
		f, err := fsys.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		rr.file = path
		if err = rr.read(f); path != name && errors.Is(err, ErrFormat) {
			rr.add(0, "%v", err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rr.result()
}

// An entryState says what a dump tells of one LID. A higher one overrides.
type entryState uint8

const (
	entryUnread entryState = iota
	entryKnown
	entryContested
)

// A routeTable is one switch's table, as one heading and its entries give it.
type routeTable struct {
	place   Problem // of the heading
	guid    umad.GUID
	first   int
	ports   []uint8 // by LID, up to the heading's last
	state   []entryState
	entries int
	damaged bool // one of its lines was left out
}

type routeReader struct {
	problems
	tables  map[umad.GUID]*routeTable
	started int // tables, with repeats

	lines    *lineReader
	current  *routeTable
	skipping bool // entries belong to a multicast table, or to one that was reported
}

func (r *routeReader) result() (map[umad.GUID]smp.LFT, error) {
	if len(r.tables) == 0 {
		return nil, r.nothing("no unicast forwarding table found")
	}
	lfts := make(map[umad.GUID]smp.LFT, len(r.tables))
	for guid, t := range r.tables {
		lfts[guid] = t.lft()
	}
	return lfts, r.err()
}

func (r *routeReader) read(file io.Reader) error {
	r.lines, r.current, r.skipping = newLineReader(text.Limit(file, MaxRoutesSize)), nil, false
	found := false
	for r.lines.Next() {
		c := cursor{rest: r.lines.Text}
		switch {
		case c.accept("0x"):
			if r.entry(&c) {
				continue
			}
		case c.accept("Unicast"):
			r.finish(nil)
			found = r.start(&c) || found
		case c.accept("Multicast"):
			r.finish(nil)
			found, r.skipping = true, true
		case c.atDigit() && strings.Contains(c.rest, "lids dumped"):
			r.finish(&c)
		}
		r.lines.skip()
	}
	r.finish(nil)
	if r.lines.Err == nil && !found {
		return r.nothing(`want the output of ibroute or dump_fts, whose tables start with "Unicast lids"`)
	}
	return r.lines.Err
}

// start reads the rest of a table's heading, and reports whether it could:
//
//	Unicast lids [0x0-0x91] of switch Lid 3 guid 0x0002c90300a1b2c0 (leaf):
func (r *routeReader) start(c *cursor) bool {
	bound := func() int {
		if c.accept("0x") {
			return int(c.hex("a LID", 16))
		}
		return int(c.decimal("a LID", 16))
	}
	c.expect("lids")
	c.expect("[")
	first := bound()
	c.expect("-")
	last := bound()
	c.until("guid")
	guid := c.guid()
	c.expect("(") // or else the GUID may be cut short
	if c.err == nil && last > int(umad.MaxUnicastLID) {
		c.err = fmt.Errorf("LID %#x is not a unicast LID", last)
	}
	if c.err != nil {
		r.add(r.lines.Number, "%v; the table is left out", c.err)
		r.skipping = true
		return false
	}
	r.started++
	if r.started > MaxTables {
		r.lines.Fail(text.TooLarge(MaxTables, "forwarding tables"))
	}
	r.current = &routeTable{
		place: Problem{File: r.file, Line: r.lines.Number, Reason: "the first"}, guid: guid, first: first,
		ports: slices.Repeat([]uint8{smp.NoPort}, last+1), state: make([]entryState, last+1),
	}
	return true
}

// entry reads the rest of a line such as "0x0004 007 : (...)", and reports
// whether it added a route.
func (r *routeReader) entry(c *cursor) bool {
	if r.skipping {
		return false
	}
	lid := int(c.number("a LID", isHexDigit, 16, 16))
	c.space()
	if len(c.rest) < len("007") {
		c.want("a port number of three digits") // the line may be cut short
	}
	port := c.portNumber()
	if !c.atEnd() && !c.accept(":") && !c.accept("#") {
		c.want(`":" or the end of the line`)
	}
	switch t, line := r.current, r.lines.Number; {
	case c.err != nil:
		r.add(line, "%v; the line is left out", c.err)
		if t != nil {
			t.damaged = true
		}
	case t == nil:
		r.add(line, `entries follow no "Unicast lids" heading, and are left out`)
		r.skipping = true
	case lid < t.first || lid >= len(t.ports):
		r.add(line, "LID %#x is outside the range on line %d, and is left out", lid, t.place.Line)
	case t.state[lid] == entryUnread:
		t.ports[lid], t.state[lid] = port, entryKnown
		t.entries++
		return true
	case t.ports[lid] != port:
		r.add(line, "LID %#x has another port earlier in this table; neither is kept", lid)
		t.ports[lid], t.state[lid] = smp.NoPort, entryContested
	}
	return false
}

// finish ends the current table at its closing line, or nil if it has none.
func (r *routeReader) finish(closing *cursor) {
	t := r.current
	r.current, r.skipping = nil, false
	if t == nil {
		return
	}
	last, whole := len(t.ports)-1, false
	if closing == nil {
		r.add(t.place.Line, `the table of switch %v has no closing "lids dumped" line, so it may be cut short`, t.guid)
	} else if n := int(closing.decimal("a count", 31)); n != t.entries && (closing.accept("valid") || n != last) {
		// OpenSM, which does not say "valid", gives the last LID for the count.
		r.add(r.lines.Number, "the table of switch %v should have %d entries, and has %d", t.guid, n, t.entries)
	} else {
		whole = !t.damaged
	}
	if t.first > 1 {
		r.add(t.place.Line, "the table of switch %v lacks the LIDs below %#x", t.guid, t.first)
	}
	if whole {
		// The tools print only the LIDs that have a route.
		end := last + 1
		if last > 0 && last%64 == 0 && t.state[last] == entryUnread {
			r.add(t.place.Line, "the table of switch %v lacks its last LID, %#x: rdma-core leaves out one that is a multiple of 64", t.guid, last)
			end = last
		}
		for lid := t.first; lid < end; lid++ {
			t.state[lid] = max(t.state[lid], entryKnown)
		}
	}
	if earlier := r.tables[t.guid]; earlier == nil {
		r.tables[t.guid] = t
	} else if n := earlier.merge(t); n > 0 {
		r.add(t.place.Line, "switch %v has two tables that differ in %d entries, which are left out (%v)", t.guid, n, earlier.place)
	}
}

// merge adds another table of the same switch to t, and returns the number of
// entries on which they differ.
func (t *routeTable) merge(other *routeTable) (differ int) {
	for len(t.ports) < len(other.ports) {
		t.ports, t.state = append(t.ports, smp.NoPort), append(t.state, entryUnread)
	}
	for lid, state := range other.state {
		if state == entryKnown && t.state[lid] == entryKnown && t.ports[lid] != other.ports[lid] {
			t.ports[lid], t.state[lid] = smp.NoPort, entryContested
			differ++
		} else if state > t.state[lid] {
			t.ports[lid], t.state[lid] = other.ports[lid], state
		}
	}
	return differ
}

func (t *routeTable) lft() smp.LFT {
	lft := smp.LFT{Ports: t.ports}
	// LID 0 is never routed, and a dump may start at 1.
	for lid := umad.LID(1); int(lid) < len(t.state); lid++ {
		switch n := len(lft.Unread); {
		case t.state[lid] == entryKnown:
		case n > 0 && lft.Unread[n-1].Last == lid-1:
			lft.Unread[n-1].Last = lid
		default:
			lft.Unread = append(lft.Unread, smp.LIDRange{First: lid, Last: lid})
		}
	}
	return lft
}
