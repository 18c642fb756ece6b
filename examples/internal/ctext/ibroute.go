package ctext

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A SwitchTable is one forwarding table with the switch that it is from.
type SwitchTable struct {
	Switch      smp.Switch
	Description string
	LFT         *smp.LFT `json:",omitempty"`
	MFT         *smp.MFT `json:",omitempty"`
	// Label is the address that was asked for. Without one the heading has the
	// route that a scan found.
	Label mad.Addr `json:"-"`
}

// Routes prints forwarding tables as ibroute and dump_fts do. An entry that was
// not read has no line.
type Routes struct {
	// LIDs is the range that was asked for.
	LIDs smp.LIDRange
	// All includes the entries that lead nowhere, Brief leaves out what each LID
	// is, and Verbose adds the size of a multicast table.
	All, Brief, Verbose bool
	// Fabric tells what each LID is, and Unknown is the text for one that it
	// lacks. Brief needs neither.
	Fabric  *discover.Fabric
	Unknown string
	Names   topofile.NameMap
}

// Print prints the table that t holds.
func (r *Routes) Print(w io.Writer, t *SwitchTable) {
	var count int
	noun := "lids"
	if t.MFT != nil {
		count, noun = r.multicast(w, t), "mlids"
	} else {
		count = r.unicast(w, t)
	}
	if !r.All {
		noun = "valid " + noun
	}
	fmt.Fprintf(w, "%d %s dumped \n", count, noun)
}

func (r *Routes) heading(w io.Writer, what string, lids smp.LIDRange, t *SwitchTable) {
	address := Address(t.Label)
	if path, _ := t.Switch.Addr.Path(); !t.Label.IsValid() {
		address = fmt.Sprint("DR path slid 0; dlid 0; ", path)
	}
	fmt.Fprintf(w, "%s [%v] of switch %s guid %v (%s):\n",
		what, lids, address, t.Switch.GUID, r.Names.Name(t.Switch.GUID, t.Description))
}

func (r *Routes) unicast(w io.Writer, t *SwitchTable) (count int) {
	lids := r.LIDs
	if lids.Last == 0 || lids.Last > t.LFT.Top() {
		lids.Last = t.LFT.Top()
	}
	r.heading(w, "Unicast lids", lids, t)
	fmt.Fprint(w, "  Lid  Out   Destination\n       Port     Info \n")
	var (
		line  []byte
		named *discover.Port // the last port printed in full
	)
	for lid := lids.First; lid <= lids.Last; lid++ {
		port, known := t.LFT.Port(lid)
		valid := port <= t.Switch.NumPorts && port != smp.NoPort
		if !known || (!valid && !r.All) {
			continue
		}
		// A large fabric has tens of millions of these lines, so fmt is kept out.
		line = appendPadded(append(line[:0], "0x"...), uint64(lid), 16, 4)
		line = append(appendPadded(append(line, ' '), uint64(port), 10, 3), ' ')
		if !r.Brief {
			line, named = r.appendDestination(line, lid, valid, named)
		}
		line = append(line, '\n')
		_, _ = w.Write(line) // the command's buffer reports errors when it is flushed
		count++
	}
	return count
}

func appendPadded(b []byte, v uint64, base, width int) []byte {
	var room [16]byte
	digits := strconv.AppendUint(room[:0], v, base)
	return append(append(b, "0000"[:width-len(digits)]...), digits...)
}

// appendDestination says what a LID is. The further LIDs of the port that was
// named last are only counted.
func (r *Routes) appendDestination(b []byte, lid umad.LID, valid bool, named *discover.Port) ([]byte, *discover.Port) {
	p := r.Fabric.PortByLID(lid)
	switch further := p != nil && p == named; {
	case further && valid:
		return fmt.Appendf(b, ": (path #%d out of %d: portguid %v)", lid-p.LID()+1, 1<<p.LMC(), p.GUID), p
	case further:
		return fmt.Appendf(b, ": (path #%d - illegal port)", lid-p.LID()), p
	case lid == 0 && !valid:
		return append(b, ": (path #0 - illegal port)"...), named
	case !valid:
		return append(b, ": (illegal port)"...), named
	case p == nil:
		return fmt.Appendf(b, ": (%s)", r.Unknown), named
	}
	name := r.Names.Name(p.Node.GUID, p.Node.RawDescription())
	return fmt.Appendf(b, ": (%s portguid %v: '%s')", NodeType(p.Node.Type), p.GUID, name), p
}

func (r *Routes) multicast(w io.Writer, t *SwitchTable) (count int) {
	r.heading(w, "Multicast mlids", t.MFT.LIDs, t)
	ports := int(t.Switch.NumPorts) + 1
	if r.Brief {
		fmt.Fprint(w, " MLid       Port Mask\n")
	} else {
		portRuler(w, ports)
	}
	if r.Verbose {
		info := &t.Switch.Info
		fmt.Fprintf(w, "Switch multicast mlid capability is %d top is %#x\n", info.MulticastFDBCap, uint16(info.MulticastFDBTop))
	}
	for lid := t.MFT.LIDs.First; lid <= t.MFT.LIDs.Last; lid++ {
		out, known := t.MFT.Ports(lid)
		if !known || (len(out) == 0 && !r.All) {
			continue
		}
		row := portMarks
		if r.Brief {
			row = portMasks
		}
		fmt.Fprintf(w, "%#04x      %s\n", uint16(lid), row(out, ports))
		count++
	}
	return count
}

func portRuler(w io.Writer, ports int) {
	tens, ones := slices.Repeat([]byte("  "), ports), slices.Repeat([]byte("  "), ports)
	for p := range ports {
		ones[2*p] = '0' + byte(p%10)
		if p%10 == 0 {
			tens[2*p] = '0' + byte(p/10%10)
		}
	}
	if ports > 10 {
		fmt.Fprintf(w, "            %s\n", tens)
	}
	fmt.Fprintf(w, "     Ports: %s\n MLid\n", ones)
}

func portMarks(out []uint8, ports int) []byte {
	row := slices.Repeat([]byte("  "), ports)
	for _, p := range out {
		row[2*int(p)] = 'x'
	}
	return row
}

func portMasks(out []uint8, ports int) (row []byte) {
	masks := make([]uint16, (ports+15)/16)
	for _, p := range out {
		masks[p/16] |= 1 << (p % 16)
	}
	for _, m := range masks {
		row = fmt.Appendf(row, "%04x", m)
	}
	return row
}
