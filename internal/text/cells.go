package text

import (
	"bufio"
	"encoding/csv"
	"errors"
	"strings"
)

// Separators holds what spreadsheets put between cells.
const Separators = ",;\t"

// A Splitter takes rows of CSV apart. Its Separator must be one of [Separators].
type Splitter struct {
	Separator rune
	buffer    bufio.Reader
}

// Cells returns the cells of one row, without their quotes and the space around
// them. A quote that is out of place counts as text.
func (s *Splitter) Cells(row string) []string {
	cells := strings.Split(row, string(s.Separator))
	if strings.Contains(row, `"`) {
		cells, _ = s.read(row, true) // with lazy quotes, a string gives no error
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

// Open reports whether row ends inside a quoted cell, which then goes on in the next
// line. A row of several lines stays open unless all its quotes are in place, so that
// two stray ones do not swallow the rows between them.
func (s *Splitter) Open(row string) bool {
	if strings.Count(row, `"`)%2 == 0 && !strings.Contains(row, "\n") {
		return false
	}
	_, err := s.read(row, false)
	return errors.Is(err, csv.ErrQuote)
}

func (s *Splitter) read(row string, lazy bool) ([]string, error) {
	s.buffer.Reset(strings.NewReader(row))
	r := csv.NewReader(&s.buffer)
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = s.Separator, lazy, s.Separator != '\t'
	return r.Read()
}
