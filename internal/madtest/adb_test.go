package madtest

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// An adb is one of mstflint's files of register layouts, by the names of its nodes.
type adb map[string][]adbField

type adbField struct {
	Name       string `xml:"name,attr"`
	Offset     string `xml:"offset,attr"`
	Size       string `xml:"size,attr"`
	Subnode    string `xml:"subnode,attr"`
	Enum       string `xml:"enum,attr"`
	Access     string `xml:"access,attr"`
	Last       string `xml:"high_bound,attr"`
	Selector   string `xml:"union_selector,attr"`
	SelectedBy string `xml:"selected_by,attr"`
}

// readADB reads the file for a kind of device: "switch" or "hca".
func readADB(t *testing.T, kind string) adb {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Mstflint(t), "usr/share/mstflint/prm_dbs", kind, "ext/register_access_table.adb"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Nodes []struct {
			Name   string     `xml:"name,attr"`
			Fields []adbField `xml:"field"`
		} `xml:"node"`
	}
	if err := xml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	db := adb{}
	for _, n := range file.Nodes {
		db[n.Name] = n.Fields
	}
	return db
}

// adbBits converts "0xBYTES.BITS".
func adbBits(s string) int {
	var whole, rest int
	_, _ = fmt.Sscanf(s, "%v.%d", &whole, &rest) // the bits may be left out
	return 8*whole + rest
}

// place returns the field's offset as we count it, and its width. The ADB counts
// within a word from the least significant bit.
func (f adbField) place() (offset, width int) {
	offset, width = adbBits(f.Offset), adbBits(f.Size)
	if word := offset / 32 * 32; width < 32 {
		return word + 32 - offset%32 - width, width
	}
	return offset / 32 * 32, width
}

// names returns what the field's enumeration calls a value.
func (f adbField) names(value uint64) (names []string) {
	for pair := range strings.SplitSeq(f.Enum, ",") {
		name, number, _ := strings.Cut(pair, "=")
		if n, err := strconv.ParseUint(number, 0, 64); err == nil && n == value {
			names = append(names, name)
		}
	}
	return names
}

// A place is where the ADB puts a field.
type place struct {
	path          string // such as ".fw_info.major"
	offset, width int
	leaf, index   bool
}

// An adbRegister is a register with one of its pages.
type adbRegister struct {
	name   string
	size   int
	places []place
	all    []place // of every page
}

// register returns the layout that the encoding of r selects, if there is one.
func (db adb) register(r reg.Register) (adbRegister, bool) {
	names := db["access_reg_summary_ctrl_ext"][0].names(uint64(r.Spec().ID))
	i := slices.IndexFunc(db["access_reg_summary_ext"], func(f adbField) bool { return slices.Contains(names, f.SelectedBy) })
	if i < 0 {
		return adbRegister{}, false
	}
	top, wire := db["access_reg_summary_ext"][i], make([]byte, r.Spec().Size)
	r.Encode(wire)
	return adbRegister{top.SelectedBy, adbBits(top.Size) / 8, db.flatten(db[top.Subnode], "", 0, wire), db.flatten(db[top.Subnode], "", 0, nil)}, true
}

// flatten lists fields and their parts. Of a union it takes the member that wire
// selects, or with no wire all.
func (db adb) flatten(fields []adbField, path string, base int, wire []byte) (all []place) {
	for _, f := range fields {
		offset, width := f.place()
		members := db[f.Subnode]
		if i := slices.IndexFunc(fields, func(g adbField) bool { return f.Selector == "$(parent)."+g.Name }); i >= 0 && wire != nil {
			at, n := fields[i].place()
			chosen := fields[i].names(read(wire, base+at, n))
			members = slices.DeleteFunc(slices.Clone(members), func(m adbField) bool { return !slices.Contains(chosen, m.SelectedBy) })
		}
		p := place{path + "." + f.Name, base + offset, width, f.Subnode == "" && f.Last == "", f.Access == "INDEX"}
		all = append(all, p)
		last, err := strconv.Atoi(f.Last)
		if err != nil {
			all = append(all, db.flatten(members, p.path, p.offset, wire)...)
			continue
		}
		for i, each := 0, width/(last+1); i <= last; i++ {
			element := place{fmt.Sprintf("%s[%d]", p.path, i), p.offset + i*each, each, f.Subnode == "", false}
			all = append(append(all, element), db.flatten(members, element.path, element.offset, wire)...)
		}
	}
	return all
}

// span returns where adjacent fields lie. It reports false unless each name means
// one field.
func (r adbRegister) span(names []string) (offset, width int, ok bool) {
	for i, name := range names {
		found := slices.DeleteFunc(slices.Clone(r.places), func(p place) bool { return !strings.HasSuffix(p.path, "."+name) })
		if len(found) != 1 || i > 0 && found[0].offset != offset+width {
			return 0, 0, false
		}
		if i == 0 {
			offset = found[0].offset
		}
		width += found[0].width
	}
	return offset, width, true
}

// selecting returns a value of the table's register that makes the ADB choose the
// layouts of InfiniBand.
func (tb registerTable) selecting() reg.Register {
	if _, ok := tb.value.(*reg.PDDROperation); ok {
		return &reg.PDDROperation{Protocol: 1}
	}
	return tb.value
}

func TestRegistersAgreeWithTheADB(t *testing.T) {
	for _, kind := range []string{"switch", "hca"} {
		db, compared := readADB(t, kind), 0
		for _, tb := range registers {
			spec := tb.value.Spec()
			theirs, ok := db.register(tb.selecting())
			switch {
			case !ok && kind == "hca" && slices.Contains(strings.Fields("PLIB PLLP MFCR MFSM MFSL FORE"), spec.Name):
				continue
			case !ok || !strings.HasPrefix(spec.Name, theirs.name):
				t.Errorf("%s: %s has the id of %q", kind, spec.Name, theirs.name)
				continue
			// PPHCR has three more bins in mstflint 4.36 than in 4.31.
			case spec.Size != theirs.size && (spec.Name != "PPHCR" || spec.Size != theirs.size+12):
				t.Errorf("%s: %s has %d bytes, want %d", kind, spec.Name, spec.Size, theirs.size)
			}
			for _, f := range tb.fields(t) {
				offset, width, ok := theirs.span(f.theirs)
				switch {
				case spec.Name == "PPHCR" && strings.HasPrefix(f.Name, "Bins") && width == 4:
					offset, width = offset-2, 6 // as in 4.36
				case spec.Name == "PDDRDiagnosis" && f.Name == "Message":
					width = min(width, 220*8-offset) // the first block
				}
				if !ok || offset != f.Offset || width != f.Width {
					t.Errorf("%s: %s.%s is at %d,%d and %s at %d,%d", kind, spec.Name, f.Name, f.Offset, f.Width, f.theirs, offset, width)
				}
				compared++
			}
		}
		t.Logf("%s: compared %d fields", kind, compared)
	}
}
