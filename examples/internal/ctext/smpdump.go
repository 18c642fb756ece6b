package ctext

import (
	"fmt"
	"io"

	"github.com/go-infiniband/ib/mad"
)

// A RawSMP is a reply: its data in hexadecimal or as text, or an error status.
type RawSMP struct {
	Data   string               `json:",omitempty"`
	Text   *mad.NodeDescription `json:",omitempty"`
	Status uint16
}

// Smpdump prints the reply from an address as smpdump does.
func Smpdump(w io.Writer, from mad.Addr, r RawSMP) {
	if r.Text != nil {
		fmt.Fprintln(w, r.Text.String())
	}
	for i := 4; i <= len(r.Data); i += 4 {
		separator := " "
		if i%32 == 0 {
			separator = "\n"
		}
		fmt.Fprint(w, r.Data[i-4:i], separator)
	}
	if from.LID() == 0 {
		r.Status |= 0x8000 // C counts a direct route's direction bit as status
	}
	if r.Status != 0 {
		fmt.Fprintf(w, "SMP status: 0x%x\n", r.Status)
	}
}
