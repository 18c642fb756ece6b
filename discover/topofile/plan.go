package topofile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/internal/text"
)

// ReadPlan reads what a fabric should be, for [health.CheckOptions.Expect]. That is
// any saved fabric that [Read] takes, or a cabling plan that a spreadsheet has saved
// as CSV, with commas, semicolons or tabs. A plan has one of these sets of columns,
// among any others, and may have several tables:
//
//   - StartDevice, StartPort, EndDevice, EndPort and perhaps LinkType, as in UFM's NDT;
//   - A-Node, A-Port, Z-Node, Z-Port and perhaps Protocol, as in NVIDIA's point-to-point sheet;
//   - Name, HCA/Port, Name and Port in that order, as in the older form of that sheet.
//
// Rows that cannot be read stay in the plan with their [health.Cable.Err], so that a
// check names them. The plan then comes with a [*discover.PartialError] that has a
// [Problem] for each. Other errors about the file match [ErrFormat] or [ErrTooLarge].
func ReadPlan(r io.Reader) (*health.Plan, error) {
	in := bufio.NewReaderSize(text.Limit(r, MaxFileSize), bufferSize)
	start, err := in.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")) {
		return nil, formatError("this is a workbook or an archive; save the sheet with the cables as CSV")
	}
	isPlan, almost := findPlanHeader(start)
	if isPlan {
		return readCables(text.Limit(in, MaxPlanSize))
	}
	e, err := readAny(in)
	switch {
	case err == nil:
		return &health.Plan{Fabric: e.Fabric}, e.Fabric.Err()
	case errors.Is(err, ErrFormat) && almost != nil:
		return nil, formatError("%v", almost)
	case errors.Is(err, ErrFormat) && strings.HasSuffix(err.Error(), noNode):
		return nil, formatError("want a saved fabric, or a cabling plan with a row of column names: %s", planColumnNames)
	}
	return nil, err
}

const planColumnNames = "StartDevice, StartPort, EndDevice and EndPort; A-Node, A-Port, Z-Node and Z-Port; " +
	"or Name, HCA/Port, Name and Port in that order"

// planColumns says where a table has its values.
type planColumns struct {
	separator rune
	ends      [4]int // a node, its port, the other node and its port
	kind      int    // Protocol or LinkType, or -1
}

// columnNoise matches what does not count in the name of a column.
var columnNoise = regexp.MustCompile(`^#?\s*fields\s*:|[^a-z/]`)

// parsePlanHeader reads a row of column names. If it has only some of them, the
// error says so.
func parsePlanHeader(line string, splitter *text.Splitter) (columns *planColumns, err error) {
	lower := strings.ToLower(line)
	if !strings.Contains(lower, "port") || !strings.Contains(lower, "device") && !strings.Contains(lower, "node") && !strings.Contains(lower, "name") {
		return nil, nil
	}
	for _, splitter.Separator = range text.Separators {
		names := splitter.Cells(lower)
		c := &planColumns{separator: splitter.Separator}
		for i, name := range names {
			names[i] = strings.Replace(columnNoise.ReplaceAllString(name, ""), "nodename", "node", 1)
		}
		c.kind = slices.IndexFunc(names, func(name string) bool { return name == "protocol" || name == "linktype" })
		for _, form := range [...][4]string{{"StartDevice", "StartPort", "EndDevice", "EndPort"}, {"A-Node", "A-Port", "Z-Node", "Z-Port"}} {
			var lacking []string
			for i, name := range form {
				c.ends[i] = slices.Index(names, columnNoise.ReplaceAllString(strings.ToLower(name), ""))
				if c.ends[i] < 0 {
					lacking = append(lacking, name)
				}
			}
			if lacking == nil {
				return c, nil
			}
			if len(lacking) < 3 {
				err = fmt.Errorf("the row of column names lacks %s", strings.Join(lacking, " and "))
			}
		}
		if c.findOlderForm(names) {
			return c, nil
		}
	}
	return nil, err
}

// findOlderForm looks for two columns of ports, each after a column of names.
func (c *planColumns) findOlderForm(names []string) bool {
	var ends []int
	name := -1
	for i, column := range names {
		switch column {
		case "name":
			name = i
		case "port", "hca/port":
			ends, name = append(ends, name, i), -1
		}
	}
	if len(ends) != len(c.ends) || slices.Contains(ends, -1) {
		return false
	}
	c.ends = [4]int(ends)
	return true
}

// findPlanHeader reports whether the start of a file has a plan's column names.
func findPlanHeader(start []byte) (found bool, almost error) {
	var splitter text.Splitter
	for lines := text.NewLines(bytes.NewReader(start)); lines.Next() && !startsDatabase(lines.Text) && !namesNode(lines.Text); {
		columns, err := parsePlanHeader(lines.Text, &splitter)
		if columns != nil {
			return true, nil
		}
		if err != nil {
			almost = Problem{Line: lines.Number, Reason: err.Error()}
		}
	}
	return false, almost
}

// A planReader reads the tables of a cabling plan.
type planReader struct {
	problems
	plan     health.Plan
	columns  *planColumns // nil above the first table
	splitter text.Splitter
}

func readCables(r io.Reader) (*health.Plan, error) {
	var all []string
	lines := text.NewLines(r)
	for lines.Next() {
		all = append(all, lines.Text)
		if len(all) > MaxPlanLines {
			lines.Fail(text.TooLarge(MaxPlanLines, "lines in a cabling plan"))
		}
	}
	switch {
	case errors.Is(lines.Err, text.ErrBinary):
		return nil, formatError("%v", lines.Err)
	case lines.Err != nil:
		return nil, lines.Err
	}
	var p planReader
	for i := 0; i < len(all); {
		i += p.read(i+1, all[i:])
	}
	if !slices.ContainsFunc(p.plan.Cables, func(c health.Cable) bool { return c.Err == nil }) {
		return nil, p.nothing("the plan has no InfiniBand cable that can be read")
	}
	return &p.plan, p.err()
}

// read reads the row that starts with the first of lines, and returns how many it took.
func (p *planReader) read(number int, lines []string) (taken int) {
	row := lines[0]
	columns, err := parsePlanHeader(row, &p.splitter)
	switch {
	case columns != nil:
		p.columns = columns
		return 1
	case p.columns == nil:
		return 1 // a title
	case err != nil:
		p.refuse(health.Cable{Line: number}, "%v", err)
		return 1
	}
	p.splitter.Separator = p.columns.separator

	// A remark in quotes may have line breaks.
	const mostLines = 20
	for taken = 1; p.splitter.Open(row); taken++ {
		if taken == min(mostLines, len(lines)) {
			p.refuse(health.Cable{Line: number}, "a quote is never closed")
			return 1
		}
		row += "\n" + lines[taken]
	}
	p.row(number, p.splitter.Cells(row))
	return taken
}

var (
	// asText matches the ways to keep a spreadsheet from changing a cell: '1/3 and ="1/3".
	asText    = regexp.MustCompile(`^'(.*?)'?$|^="(.*)"$`)
	fourCells = regexp.MustCompile(`^(?:[^,;\t]*[,;\t]){3}`)
	// dateLike matches what spreadsheets make of a label such as 1/3 or 1/2/1: 3-Jan,
	// Jan-03, 1/3/2026, 01.02.01, 2026-01-03, or the number of the day.
	dateLike = regexp.MustCompile(`^(?i:\d\d?[-. /]+\pL{3,9}\.?([-. /]+\d+)?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. /]+\d[\d, ]*)$` +
		`|^\d\d?[-./]\d\d?[-./]\d{2,4}( .*)?$|^\d{4}[-./]\d\d?[-./]\d\d?([ T].*)?$|^\d\d?\.\d\d?\.$|^[34]\d{4}$|^\d\d?\p{Han}\d\d?\p{Han}$`)
)

func (p *planReader) row(number int, cells []string) {
	cell := func(i int) string {
		if i < 0 || i >= len(cells) {
			return ""
		}
		if m := asText.FindStringSubmatch(cells[i]); m != nil {
			return m[1] + m[2]
		}
		return cells[i]
	}
	var values [4]string
	filled := 0
	for i, column := range p.columns.ends {
		values[i] = cell(column)
		if values[i] != "" {
			filled++
		}
	}
	c := health.Cable{Line: number, A: health.CableEnd{Node: values[0], Port: values[1]}, Z: health.CableEnd{Node: values[2], Port: values[3]}}
	kind := strings.ToLower(cell(p.columns.kind))
	isComment, isLone := strings.HasPrefix(cell(0), "#"), len(withoutPadding(cells)) == 1
	switch {
	case isLone && !isComment && fourCells.MatchString(cell(0)):
		p.refuse(c, "the row has another separator than the column names")
	case filled == 0 || isComment && filled < len(values) || isLone && strings.HasPrefix(cell(0), "```"):
		// It is empty, a remark, a code fence, or part of a table beside the plan.
	case isComment:
		p.pass(c, "the row is commented out")
	case isLone:
		p.pass(c, "the row is taken for a heading")
	case slices.Contains([]string{"ethernet", "eth", "roce", "nvlink", "nvl", "mgmt", "management", "power", "serial", "console"}, kind):
		p.pass(c, "the cable is not InfiniBand")
	case filled < len(values):
		p.refuse(c, "the row lacks a name or a port")
	case !slices.Contains([]string{"", "data", "ib", "infiniband"}, kind):
		p.refuse(c, "%s is not a known protocol or type of link; want ib or Data", excerpt(cell(p.columns.kind)))
	default:
		p.cable(c)
	}
}

func (p *planReader) cable(c health.Cable) {
	for _, end := range [...]*health.CableEnd{&c.A, &c.Z} {
		if date := end.Port; dateLike.MatchString(date) {
			end.Port = ""
			p.add(c.Line, "port %s %v", excerpt(date), errDate)
			c.Err = fmt.Errorf("a port %w", errDate)
		}
	}
	p.plan.Cables = append(p.plan.Cables, c)
}

var errDate = errors.New("is a date: a spreadsheet has changed a label such as 1/3; format the column as text and enter the labels again")

// refuse keeps a row that cannot be read.
func (p *planReader) refuse(c health.Cable, format string, args ...any) {
	c.Err = fmt.Errorf(format, args...)
	p.add(c.Line, "%v", c.Err)
	p.plan.Cables = append(p.plan.Cables, c)
}

// pass keeps a row that is no cable of the fabric.
func (p *planReader) pass(c health.Cable, why passedOver) {
	c.Err = why
	p.plan.Cables = append(p.plan.Cables, c)
}
