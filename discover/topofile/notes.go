package topofile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// Notes say what rdma-core's formats cannot: which parts of a fabric were not
// seen. They are comment lines, each a key and a JSON object, which are at the
// top of a text and after the last record of a cache. The C tools read neither.
const notesVersion = 1

// maxNote keeps a note within the 1,024 bytes that ibsim reads as one line.
const maxNote = 1000

// A form is a format that takes notes.
type form string

const (
	formText  form = "text"
	formPorts form = "ports"
	formCache form = "cache"
)

// A scanNote opens the notes, and counts those that follow.
type scanNote struct {
	Version int       `json:"version"`
	Form    form      `json:"form"`
	Time    time.Time `json:"time,omitzero"`
	Notes   int       `json:"notes"`
}

// A portsNote gives the state of a run of ports, which the format would lose or
// take for another.
type portsNote struct {
	Node  storedGUID `json:"node"`
	First uint8      `json:"first"`
	Last  uint8      `json:"last"`
	State string     `json:"state"`
	GUID  storedGUID `json:"guid,omitzero"`
	LID   uint16     `json:"lid,omitzero"`
	Rate  string     `json:"rate,omitempty"`
}

// The states of a portsNote.
const (
	stateUnseen = "unseen" // the graph has no such Port
	stateUnread = "unread" // it has, with nothing Known
	stateUp     = "up"     // with no peer
	stateDown   = "down"   // of an adapter, whose record lists only links
)

// An undescribedNote names a node whose description was not read.
type undescribedNote struct {
	Node storedGUID `json:"node"`
}

// writeNotes writes f's notes. The text of a complete scan has none.
func writeNotes(out *bufio.Writer, f *discover.Fabric, in form) {
	id := byNodeGUID
	if in == formPorts {
		id = byPortGUID
	}
	var lines []string
	written := map[string]bool{}
	add := func(line string) {
		if !written[line] {
			lines, written[line] = append(lines, line), true
		}
	}
	if f.Stopped != nil {
		s := storeCause(f.Stopped)
		add(note("Stopped", s, &s.Cause, &s.File))
	}
	for _, h := range f.Holes {
		s := storeHole(h, f.Stopped, id)
		add(note("Hole", s, &s.Cause, &s.File, &s.What))
	}
	for _, d := range f.Duplicates {
		if n := f.Node(d.GUID); n != nil && d.Behind != nil {
			behind := &storedRef{id(d.Behind.Node, d.Behind), d.Behind.Number}
			add(note("Duplicate", &storedDuplicate{id(n, n.Port(d.Number)), d.Number, behind}))
		}
	}
	partial := f.Err() != nil
	for n := range f.Nodes() {
		for p := range n.Ports() {
			if partial && !n.Known.Has(discover.KnownDescription) {
				add(note("Undescribed", &undescribedNote{id(n, p)}))
			}
		}
		for _, run := range portsNotes(n, id) {
			// Only in the default text is a port with no line taken for down.
			if run.State == stateUp || run.State == stateUnseen && in == formText || run.State != stateUnseen && partial {
				add(note("Ports", &run))
			}
		}
	}
	if len(lines) == 0 && (in != formCache || f.Time.IsZero()) {
		return
	}
	out.WriteString(note("Scan", &scanNote{notesVersion, in, f.Time.UTC(), len(lines)}))
	for _, line := range lines {
		out.WriteString(line)
	}
}

// note returns the line for v, having shortened v's texts until it fits.
func note[T storable](key string, v T, texts ...*string) string {
	for most := maxNote; ; most /= 2 {
		for _, text := range texts {
			if runes := []rune(*text); len(runes) > most {
				*text = string(runes[:most]) + "..."
			}
		}
		if line := fmt.Sprintf("# %s: %s\n", key, marshal(v)); len(line) <= maxNote || most == 0 {
			return line
		}
	}
}

// portsNotes returns the runs of n's ports that are neither cabled and read,
// nor down on a switch.
func portsNotes(n *discover.Node, id identity) (runs []portsNote) {
	for number := range int(n.Info.NumPorts) + 1 {
		p := n.Port(uint8(number))
		run := portsNote{First: uint8(number), Last: uint8(number)}
		switch {
		case p == nil && n.IsSwitch():
			run.State = stateUnseen
		case p == nil:
			continue
		case p.Known == 0:
			run.State = stateUnread
		case isLooseEnd(p):
			run.State = stateUp
		case p.IsDown() && p.Peer == nil && !n.IsSwitch():
			run.State = stateDown
		default:
			continue
		}
		run.Node = id(n, p)
		if p != nil {
			run.LID, run.Rate = summarize(p)
		}
		if !n.IsSwitch() {
			run.GUID = storedGUID(p.GUID)
		}
		if last := len(runs) - 1; last >= 0 && runs[last].continuedBy(run) {
			runs[last].Last = run.Last
		} else {
			runs = append(runs, run)
		}
	}
	return runs
}

func (r portsNote) continuedBy(next portsNote) bool {
	r.First, r.Last = r.Last+1, r.Last+1
	return r == next
}

// notes collects the notes of a file.
type notes struct {
	account
	scan        scanNote
	scanLine    int
	seen        map[string]bool // the notes, since a repeated line adds nothing
	ports       []portsNote
	undescribed []undescribedNote
}

var noteLine = regexp.MustCompile(`^#\s*(Scan|Stopped|Hole|Duplicate|Undescribed|Ports):\s*(\{.*)`)

// note reads a line, and returns its key, or "" if it is not a note.
func (n *notes) note(number int, line string) (key string) {
	m := noteLine.FindStringSubmatch(line)
	if m == nil {
		return ""
	}
	key, value := m[1], []byte(m[2])
	if n.seen[key+m[2]] {
		return key
	}
	var err error
	switch key {
	case "Scan":
		n.scanLine = number
		err = json.Unmarshal(value, &n.scan)
	case "Stopped":
		err = json.Unmarshal(value, &n.stopped)
	case "Hole":
		err = appendJSON(&n.saved, value)
	case "Duplicate":
		err = appendJSON(&n.duplicates, value)
	case "Undescribed":
		err = appendJSON(&n.undescribed, value)
	case "Ports":
		err = appendJSON(&n.ports, value)
	}
	switch {
	case err != nil:
		n.add(number, "the note %s cannot be read, and is left out", excerpt(line))
	case key == "Scan":
	case n.seen == nil:
		n.seen = map[string]bool{key + m[2]: true}
	default:
		n.seen[key+m[2]] = true
	}
	return key
}

func appendJSON[T any](list *[]T, data []byte) error {
	var v T
	if err := json.Unmarshal(data, &v); err != nil {
		return err
	}
	*list = append(*list, v)
	return nil
}

// checkNotes reports notes that are missing or cannot be understood, and whether
// there are none such.
func (n *notes) checkNotes() (whole bool) {
	switch {
	case n.scan.Version > notesVersion:
		n.add(n.scanLine, "the notes on the scan have version %d, from a later release, and are left out", n.scan.Version)
		*n = notes{account: account{problems: n.problems}}
	case n.scan.Version == 0 && len(n.seen) > 0:
		n.add(0, `the notes on the scan lack their first line, "# Scan:"`)
	case n.scan.Notes != len(n.seen):
		n.add(n.scanLine, "the scan should have %d notes on what it lacks, and has %d", n.scan.Notes, len(n.seen))
	default:
		n.time = n.scan.Time
		return true
	}
	return false
}

// applyNotes takes back what the format implied of the nodes and ports that were
// not read. It passes over those that the file lacks.
func (n *notes) applyNotes(b *discover.Builder) {
	for _, u := range n.undescribed {
		if node := b.Node(umad.GUID(u.Node)); node != nil {
			node.Known &^= discover.KnownDescription
		}
	}
	for _, run := range n.ports {
		node := b.Node(umad.GUID(run.Node))
		if node == nil || run.State == stateUnseen {
			continue
		}
		for number := int(run.First); number <= int(run.Last); number++ {
			if p, err := b.AddPort(node, uint8(number)); err == nil {
				run.apply(p)
			}
		}
	}
}

func (r *portsNote) apply(p *discover.Port) {
	p.GUID = cmp.Or(p.GUID, umad.GUID(r.GUID))
	if r.State != stateUp && r.State != stateDown {
		p.Known = 0
		return
	}
	if p.Known.Has(discover.KnownPortInfo) || p.Peer != nil {
		return // the file says more than the note
	}
	setState(p, r.State == stateUp)
	if p.IsEndPort() {
		setAddress(p, umad.LID(r.LID), p.LMC(), false)
	}
	if rate, err := speed.ParseRate(r.Rate); err == nil {
		p.SetRate(rate)
	}
}
