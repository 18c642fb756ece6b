package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// A Table lines up rows for people to read. Unlike text/tabwriter, it keeps its
// columns across the free lines between rows. The zero Table is empty.
type Table struct {
	rows   [][]string // nil for a free line
	lines  []string
	widths []int
	used   []int // how many rows have a value in each column
}

// Row adds a row. An empty cell prints as "-", and a column that is empty in all
// rows but one, its heading, is left out.
func (t *Table) Row(cells ...string) {
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths, t.used = append(t.widths, 1), append(t.used, 0)
		}
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cell))
		t.used[i] += min(len(cell), 1)
	}
	t.rows, t.lines = append(t.rows, cells), append(t.lines, "")
}

// Line adds a line that has no columns.
func (t *Table) Line(text string) {
	t.rows, t.lines = append(t.rows, nil), append(t.lines, text)
}

// Print writes the table.
func (t *Table) Print(w io.Writer) {
	for i, row := range t.rows {
		line := t.lines[i]
		for column, cell := range row {
			if t.used[column] > 1 {
				line += fmt.Sprintf("%-*s  ", t.widths[column], cmp.Or(cell, "-"))
			}
		}
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
}
