package ctext

import (
	"fmt"
	"io"
)

// Sysstat prints the text that an ibsysstat server sent, and ends it with a
// newline even if it has one.
func Sysstat(w io.Writer, text string) {
	fmt.Fprintln(w, text)
}
