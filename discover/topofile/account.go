package topofile

import (
	"fmt"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// An account is what a file tells beside its nodes and links: how the scan went,
// and what is wrong with the file itself.
type account struct {
	problems
	time       time.Time
	stopped    *storedCause
	saved      []storedHole
	duplicates []storedDuplicate
}

// finish adds the account to f, and returns what a reader does.
func (a *account) finish(f *discover.Fabric) (*discover.Fabric, error) {
	f.Time = a.time
	if a.stopped != nil {
		f.Stopped = a.stopped.restore(nil)
	}
	for _, d := range a.duplicates {
		if behind := d.Behind.in(f.Node); behind != nil {
			f.Duplicates = append(f.Duplicates, discover.Duplicate{GUID: umad.GUID(d.Node), Number: d.Port, Behind: behind})
		} else {
			a.add(0, "the duplicate of %v is behind no port of the file, and is left out", umad.GUID(d.Node))
		}
	}
	for i := range a.saved {
		f.Holes = append(f.Holes, a.saved[i].restore(f))
	}
	f.Holes = append(f.Holes, a.holes()...)
	if f.Err() == nil {
		f.Holes = looseEnds(f)
	}
	return f, f.Err()
}

// restore returns the hole in f. A place that f lacks becomes part of its What.
func (s *storedHole) restore(f *discover.Fabric) discover.Hole {
	h := discover.Hole{Node: f.Node(umad.GUID(s.Node)), What: text.OneLine(s.What), Err: s.storedCause.restore(f.Stopped)}
	if s.Port != nil && h.Node != nil {
		h.Port = h.Node.Port(*s.Port)
	}
	if s.Port != nil && h.Port == nil {
		h.What = fmt.Sprintf("port %d: %s", *s.Port, h.What)
	}
	if s.Node != 0 && h.Node == nil {
		h.What = fmt.Sprintf("%v: %s", umad.GUID(s.Node), h.What)
	}
	return h
}

// looseEnds returns a hole for each link that is up and leads nowhere. That is
// all that shows of a partial scan in a file that lists no holes, such as a cache
// that rdma-core wrote.
func looseEnds(f *discover.Fabric) (holes []discover.Hole) {
	duplicated := map[*discover.Port]bool{}
	for _, d := range f.Duplicates {
		duplicated[d.Behind] = true
	}
	for p := range f.Ports() {
		if !isLooseEnd(p) {
			continue
		}
		h := discover.Hole{Node: p.Node, Port: p, What: "far end", Err: discover.ErrDuplicateGUID}
		if !duplicated[p] {
			h.Err = Problem{Reason: "the link is up, and the file does not say what is behind it"}
		}
		holes = append(holes, h)
	}
	return holes
}

func isLooseEnd(p *discover.Port) bool { return p.Number != 0 && p.Peer == nil && p.IsUp() }
