package topofile

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/internal/text"
)

// This file takes ibdiagnet2.db_csv apart into sections, rows and numbers.
// databasefabric.go builds the graph from them, and databaseevidence.go the rest.
//
// The file holds keys, and in a damaged row they can be in any column. So no
// problem repeats a cell: it names the line and the column.

var (
	// sectionMark matches the first or last line of a section, with any empty
	// cells that a spreadsheet has added.
	sectionMark = regexp.MustCompile(`^"?(START|END)_([A-Z][A-Za-z0-9_]{0,63})[",;\s]*$`)
	// indexPromise matches the comment that says where the last section starts.
	indexPromise = regexp.MustCompile(`INDEX_TABLE offset:[\s\d]*[,;\t] *line: *(\d+)`)
	pauseFlag    = regexp.MustCompile(`--pm_pause_time[ =]+(\d{1,7})\b`)
)

// A database is an ibdiagnet2.db_csv, as far as it has been read.
type database struct {
	account
	databaseGraph
	databaseReadings

	lines   *lineReader
	section *section        // nil between sections
	whole   map[string]bool // the sections that have begun: true once they have ended
}

// A section is the one that is being read.
type section struct {
	name string
	// take reads a row. It is nil in a section that is passed over.
	take func(*row)
	// problems is where those of its rows go.
	problems *problems
	splitter text.Splitter
	columns  []string       // nil before the row of names
	places   map[string]int // of the columns that were asked for; -1 if there is none
}

// A row is a line of a section.
type row struct {
	*section
	line   int
	cells  []string
	absent int // how many of the values that were asked for it lacks
}

// startsDatabase reports whether line is the first of a section.
func startsDatabase(line string) bool {
	return strings.Contains(line, "START_") && sectionMark.MatchString(line)
}

// readDatabase reads from the current line, which starts a section. indexLine is
// the line of the last section, if a comment above has given it.
func readDatabase(lines *lineReader, indexLine int) (*health.Evidence, error) {
	d := &database{lines: lines, whole: map[string]bool{}}
	d.pause = time.Second // ibdiagnet's default
	for more := true; more && d.line(lines.Text); {
		more = lines.Next()
	}
	if lines.Err != nil {
		return nil, lines.Err
	}
	if d.numNodes == 0 {
		return nil, d.nothing("the database has no node in a section NODES")
	}
	if d.section != nil {
		d.add(lines.Number, "the file is cut short in section %s", d.section.name)
	} else if lines.Number < indexLine && !d.whole["INDEX_TABLE"] {
		d.add(lines.Number, "the file is cut short: its first lines say that it goes on to line %d", indexLine)
	}
	return d.evidence(d.fabric()), nil
}

// line reads one line, and reports whether to go on.
func (d *database) line(line string) bool {
	var mark []string
	if strings.Contains(line, "START_") || strings.Contains(line, "END_") {
		mark = sectionMark.FindStringSubmatch(line)
	}
	switch s := d.section; {
	case mark != nil && mark[1] == "START":
		d.lines.skip()
		return d.begin(mark[2])
	case mark != nil && s != nil && s.name == mark[2]:
		d.whole[s.name], d.section = true, nil
	case mark != nil && s == nil:
		d.add(d.lines.Number, "section %s has no start, and is left out", mark[2])
		d.lines.skip()
	case s == nil || strings.Trim(line, text.Separators+` "`) == "":
		d.lines.skip()
	case s.take != nil:
		d.row(line)
	}
	return true
}

// begin starts a section, and reports false if it belongs to a second database.
func (d *database) begin(name string) bool {
	if d.section != nil {
		d.add(d.lines.Number, "section %s has no end, and may have lost rows", d.section.name)
	}
	s := &section{name: name, problems: &d.problems, places: map[string]int{}}
	d.section = nil
	switch name {
	case "RUN_INFO":
		s.take, s.problems = d.takeRun, new(problems) // what it lacks is simply absent
	case "NODES":
		s.take = d.takeNode
	case "PORTS":
		s.take = d.takePort
	case "SWITCHES":
		s.take = d.takeSwitch
	case "LINKS":
		s.take = d.takeLink
	case "PORT_HIERARCHY_INFO":
		s.take, s.problems = d.takePlace, new(problems) // likewise
	case "SM_INFO":
		s.take, s.problems = d.takeManager, &d.managerProblems
	case "PM_INFO":
		s.take, s.problems = d.totals.taker(d), &d.counterProblems
	case "PM_DELTA":
		s.take, s.problems = d.rises.taker(d), &d.counterProblems
	case "NODES_INFO":
		s.take, s.problems = d.takeFirmware, &d.firmwareProblems
	case "TEMP_SENSING":
		s.take, s.problems = d.takeTemperature, &d.sensorProblems
	}
	if _, again := d.whole[name]; again && s.take != nil {
		d.add(d.lines.Number, secondFabric)
		return false
	}
	d.section, d.whole[name] = s, false
	return true
}

func (d *database) row(line string) {
	s := d.section
	if s.columns == nil && line[0] != '#' {
		s.splitter.Separator = ','
		if i := strings.IndexAny(line, text.Separators); i >= 0 {
			s.splitter.Separator = rune(line[i])
		}
		s.columns = withoutPadding(s.splitter.Cells(line))
		return
	}
	before := s.problems.count()
	r := &row{section: s, line: d.lines.Number}
	if line[0] != '#' {
		r.cells = s.splitter.Cells(line)
	}
	switch {
	case r.cells == nil:
		d.lines.skip()
	case !d.lines.Ended:
		// Its last number may have lost digits. That the section has no end is reported.
	case len(r.cells) < len(s.columns) || len(withoutPadding(r.cells)) > len(s.columns):
		r.refuse("it has %d cells for %d columns", len(r.cells), len(s.columns))
	default:
		s.take(r)
	}
	if s.problems.count() > before {
		d.lines.skip()
	}
}

// withoutPadding drops the empty cells at the end of a row.
func withoutPadding(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// refuse reports that the row is left out, and why.
func (r *row) refuse(format string, args ...any) {
	r.problems.add(r.line, "a row of "+r.name+" is left out: "+format, args...)
}

// text returns the cell in the named column, and reports whether it has a value.
func (r *row) text(column string) (string, bool) {
	i, asked := r.places[column]
	if !asked {
		i = slices.IndexFunc(r.columns, func(name string) bool { return strings.EqualFold(name, column) })
		r.places[column] = i
	}
	if i < 0 || strings.EqualFold(r.cells[i], "N/A") {
		r.absent++
		return "", false
	}
	return r.cells[i], true
}

// number sets *to from the named column, and reports whether that has a value.
// One that is no number of the given bits is a problem, and counts as absent.
func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64](r *row, column string, bits int, to *T) bool {
	cell, ok := r.text(column)
	if !ok {
		return false
	}
	v, ok := text.ParseUint[uint64](cell)
	switch {
	case cell == "" || cell == "-1" || cell == "ERR" || v >= math.MaxUint64-1:
	case !ok || v>>bits != 0:
		r.problems.add(r.line, "%s of %s is not a whole number of %d bits, and is left out", column, r.name, bits)
	default:
		*to = T(v)
		return true
	}
	r.absent++
	return false
}

// flag is [number] for one bit.
func (r *row) flag(column string, to *bool) bool {
	var bit uint8
	ok := number(r, column, 1, &bit)
	*to = bit == 1
	return ok
}

// has reports whether the row has every value that read asks for.
func (r *row) has(read func()) bool {
	before := r.absent
	read()
	return r.absent == before
}

// takeRun reads the pause between the readings of the counters, and a date such as
// "2026-01-15 08:00:00 UTC +0000". One without an offset names no moment.
func (d *database) takeRun(r *row) {
	args, _ := r.text("Args")
	if m := pauseFlag.FindStringSubmatch(args); m != nil {
		d.pause, _ = time.ParseDuration(m[1] + "s")
	}
	date, _ := r.text("Date")
	if words := strings.Fields(date); len(words) > 2 {
		t, err := time.Parse(time.DateTime+" -0700", strings.Join([]string{words[0], words[1], words[len(words)-1]}, " "))
		if year := t.Year(); err == nil && 1970 < year && year < 9999 {
			d.time = t.UTC()
		}
	}
	d.lines.skip()
}

// promisedLine returns the line at which a comment puts a database's last section, or else old.
func promisedLine(comment string, old int) int {
	m := indexPromise.FindStringSubmatch(comment)
	if m == nil {
		return old
	}
	line, _ := strconv.Atoi(m[1])
	return cmp.Or(line, old)
}

// node returns the node that a column names, or else refuses the row.
func (d *database) node(r *row, column string) *discover.Node {
	var id discover.PortID
	number(r, column, 64, &id.Node)
	n := d.graph.Node(id.Node)
	if n == nil {
		r.refuse("%s names no node of NODES", column)
	}
	return n
}

// port returns the port that two columns name, or else refuses the row.
func (d *database) port(r *row, nodeColumn, portColumn string) (id discover.PortID, ok bool) {
	n := d.node(r, nodeColumn)
	if n == nil {
		return id, false
	}
	id.Node = n.GUID
	if !number(r, portColumn, 8, &id.Number) || id.Number > n.Info.NumPorts || id.Number == 0 && !n.IsSwitch() {
		r.refuse("%s names no port of its node", portColumn)
		return id, false
	}
	return id, true
}
