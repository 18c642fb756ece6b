package topofile_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/umad"
	"github.com/google/go-cmp/cmp"
)

// The nodes of testdata/fabric.txt.
const (
	leaf   umad.GUID = 0x0002c90300000010
	spine  umad.GUID = 0x0002c90300000020
	host   umad.GUID = 0x0002c90300000100
	odd    umad.GUID = 0x0002c90300000200
	router umad.GUID = 0x0002c90300000300
)

var fixtureLinks = []string{"10/1-100/1", "10/2-100/2", "10/3-200/1", "10/7-20/1", "20/4-300/1"}

func TestReadText(t *testing.T) {
	f := read(t, fixture("fabric.txt"))
	if diff := cmp.Diff(fixtureLinks, links(f)); diff != "" {
		t.Error(diff)
	}
	p := f.Node(host).Port(2)
	for what, c := range map[string][2]any{
		"origin":             {f.Origin == p, true},
		"port GUID":          {p.GUID, host + 2},
		"last LID of an LMC": {f.PortByLID(11) == p, true},
		"FDR10":              {p.Rate().String(), "4xFDR10"},
		"XDR":                {f.Node(spine).Port(1).Rate().String(), "4xXDR"},
		"unknown speed":      {f.Node(odd).Port(1).Rate().String(), "4x???"},
		"quotes and #":       {f.Node(leaf).Description, `leaf "one" # rack 4`},
		"router":             {f.Node(router).Type, umad.NodeRouter},
		"unlisted port":      {f.Node(leaf).Port(8).Info.PortState, umad.StateDown},
		"unseen port":        {f.Node(router).Port(2) == nil, true},
		"whole PortInfo":     {p.Known.Has(discover.KnownPortInfo), false},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: got %v, want %v", what, c[0], c[1])
		}
	}
}

func TestWriteTextGivesTheFileBack(t *testing.T) {
	want := fixture("fabric.txt")
	opts := &topofile.TextOptions{Time: time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC)}
	write := func(w io.Writer, f *discover.Fabric) error { return topofile.WriteText(w, f, opts) }
	if diff := cmp.Diff(want, written(t, write, read(t, want))); diff != "" {
		t.Error(diff)
	}
	want = strings.NewReplacer("2xHDR", "2xHDR s=1 w=16 v=3", "FDR10", "FDR10 s=4 w=2 v=4", "???", "??? s=0 w=2 v=1",
		"XDR", "XDR s=4 w=2 v=5", "DDR", "DDR s=2 w=8 v=2", "#\n# Init", "#\n# Total MADs used: 7\n# Init").Replace(want)
	opts.Full, opts.Comments = true, []string{"Total MADs used: 7"}
	if diff := cmp.Diff(want, written(t, write, read(t, want))); diff != "" {
		t.Error(diff)
	}
}

func TestDescriptionsCannotForgeLines(t *testing.T) {
	var r rack
	r.cable("a\"\n[2]\t\"S-0002c90300000002\"[9]\x1b[2J\x9b", "sw\r' - '", "4xNDR")
	r.cable(`{"format":"go-infiniband/fabric","version":1,"nodes":[]}`, "sw", "4xNDR")
	f := r.fabric()
	for _, write := range []writer{writeText, writePorts} {
		text := written(t, write, f)
		if strings.ContainsAny(text, "\x1b\r") || strings.Contains(text, "\x9b") {
			t.Errorf("control codes in %q", text)
		}
		if diff := cmp.Diff(links(f), links(read(t, text))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestReadTextAsSaved(t *testing.T) {
	clean := fixture("fabric.txt")
	files := saved(clean)
	sub := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(clean, with) }
	files["tabs to one space"] = sub(` ?\t+`, " ")
	files["port labels"] = sub(`\[(\d)\]`, "[$1](1/$1/1)")
	files["labels after GUIDs"] = sub(`(\[\d\]\(\w+\))`, "$1(1)")
	files["chassis ports"] = sub(`\[(\d)\]`, "[$1][ext $1]")
	files["chassis headings"] = strings.NewReplacer(
		"102\n\n", "102\n\nChassis 1 (guid 0x2c90300000010)\nHostname: sw\n\n# Spine Nodes\n",
		"=0x2c90300000010\n", "=0x2c90300000010\t\t# Chassis 1 (sw) slot 2\n",
		"(2c90300000010)\n", "(2c90300000010)\t# ISR9288 Spine 1 Chip 1\n",
		"12xDDR\n\n", "12xDDR\n\nNon-Chassis Nodes\n\n").Replace(clean)
	files["LID 65535"] = sub(`lid 0`, "lid 65535")
	files["empty LID"] = sub(`lid 0`, "lid ")
	files["upper-case GUIDs"] = sub(`2c903`, "2C903")
	files["progress"] = "DR path slid 0; dlid 0; 0,1 -> new Switch {0002c90300000010} portnum 0 lid 0-0 \"\"\n" + clean
	files["notes"] = sub(`(?m)(XDR|lmc 0)$`, "$1  # checked")
	files["repeated line"] = sub(`(?m)^(\[7\].*\n)`, "$1$1")
	want := read(t, clean)
	for name, file := range files {
		got, err := topofile.Read(iotest.OneByteReader(strings.NewReader(file)))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := diffFabrics(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestReadPorts(t *testing.T) {
	clean := written(t, writePorts, read(t, fixture("fabric.txt")))
	want := read(t, clean)
	// Each adapter port is a node, named by its port GUID.
	if diff := cmp.Diff([]string{"10/1-101/1", "10/2-102/2", "10/3-200/1", "10/7-20/1", "20/4-301/1"}, links(want)); diff != "" {
		t.Error(diff)
	}
	if a, b := want.Node(odd).Description, want.Node(leaf).Description; a != "it's' - 'odd" || b != `leaf "one" # rack 4` {
		t.Errorf("got the descriptions %q and %q", a, b)
	}
	sorted := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
	if diff := cmp.Diff(sorted(clean), sorted(written(t, writePorts, want))); diff != "" {
		t.Error(diff)
	}
	files := saved(clean)
	files["sorted"] = strings.Join(sorted(clean), "")
	files["notes"] = strings.ReplaceAll(clean, "\n", " # checked\n")
	files["twice"] = clean + clean
	files["squeezed"] = regexp.MustCompile(` +`).ReplaceAllString(clean, " ")
	files["empty LID"] = strings.ReplaceAll(clean, "CA     0", "CA      ")
	files["LID 65535"] = strings.ReplaceAll(clean, "CA     0", "CA 65535")
	for name, file := range files {
		if got, err := topofile.Read(strings.NewReader(file)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := diffFabrics(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestPlanesSurviveEveryFormat(t *testing.T) {
	r := rack{planes: 4}
	for i := range 8 {
		r.cable(fmt.Sprint("node", i/4), fmt.Sprint("sw", i%4), "1xXDR")
	}
	f := r.fabric()
	for name, write := range formats {
		var gbps []float64
		for a := range read(t, written(t, write, f)).AggregatePorts() {
			gbps = append(gbps, a.DataGbps())
		}
		if !slices.Equal(gbps, []float64{800, 800}) {
			t.Errorf("%s: got aggregate ports of %v Gb/s", name, gbps)
		}
	}
}

func TestReadIbsimText(t *testing.T) {
	f, err := topofile.Read(strings.NewReader(`
caguid=0x100
Hca 1 "h0"
[1] "leaf"[1]

switchguid=0x10
Switch 4 "leaf" # a remark
[1] "h0"[1]
[2] "h1"[1]
[3] "h2"[1]

Hca 1 "h1"
[1] "leaf"[2]
`))
	wantProblems(t, err, map[int]string{10: `"h2" has no record`})
	if p := f.Node(0x102).Port(1); p.GUID != 0x103 || p.Peer.Node.Description != "leaf" || f.Len() != 3 {
		t.Errorf("got port GUID %v, peer %v and %d nodes", p.GUID, p.Peer, f.Len())
	}
}

func TestReadTextProblems(t *testing.T) {
	clean := fixture("fabric.txt")
	// edit changes one line, and keeps the numbers of the others.
	edit := func(line int, from, to string) string {
		lines := strings.Split(clean, "\n")
		lines[line-1] = regexp.MustCompile(from).ReplaceAllString(lines[line-1], to)
		return strings.Join(lines, "\n")
	}
	for _, c := range []struct {
		name, file string
		lost       []string
		problems   map[int]string
	}{
		{"an excerpt", clean[:strings.Index(clean, "rtguid")], nil, map[int]string{21: "has no record"}},
		{"a missing end", edit(14, ".*", ""), nil, map[int]string{20: "has no line of its own"}},
		{"ends name other ports", edit(14, `"\[1\]`, `"[2]`), []string{"10/7-20/1"},
			map[int]string{14: "another line claims", 20: "line 14 cables to"}},
		{"a port that is taken", edit(14, `"\[1\]`, `"[4]`), []string{"10/7-20/1"},
			map[int]string{14: "line 21 cables to", 20: "line 14 cables to"}},
		{"a port that the peer lacks", edit(14, `"\[1\]`, `"[9]`), []string{"10/7-20/1"},
			map[int]string{14: "4 ports", 20: "line 14 cables to"}},
		{"a port listed twice", edit(15, "^", `[7] "S-0002c90300000020"[2]`), []string{"10/7-20/1"},
			map[int]string{14: "another peer", 15: "another peer on line 14", 20: "more than one peer"}},
		{"a port cabled to itself", edit(15, "^", `[8] "S-0002c90300000010"[8]`), nil, map[int]string{15: "itself"}},
		{"a port beyond the count", edit(15, "^", `[9] "S-0002c90300000020"[2]`), nil, map[int]string{15: "beyond the 8 ports"}},
		{"rates differ", edit(14, "4x", "1x"), nil, map[int]string{14: "1xXDR here and 4xXDR on line 20", 20: "line 14"}},
		{"a future speed", strings.ReplaceAll(clean, "XDR", "GDR"), nil, map[int]string{14: `"4xGDR"`, 20: `"4xGDR"`}},
		{"LIDs differ", edit(14, "lid 2", "lid 3"), nil, map[int]string{14: "LID 3 here and 2 on line 19"}},
		{"port GUIDs differ", edit(11, "101", "109"), nil, map[int]string{11: "port GUID"}},
		{"types differ", edit(21, "R-", "H-"), nil, map[int]string{40: "a Router here and a CA on line 21"}},
		{"a LID too large", edit(14, "lid 2", "lid 65536"), nil, map[int]string{14: "want a LID", 20: "no line of its own"}},
		{"a broken heading", edit(40, "Rt", "Rooter"), nil, map[int]string{21: "no record", 40: "not a line of a topology", 41: "follows no usable"}},
		{"a broken id", edit(38, "c839", "c8390"), nil, map[int]string{38: "device id"}},
		{"another node's ids", edit(39, "300$", "400"), nil, map[int]string{40: "follows the ids"}},
		{"no such origin", edit(4, "100 ", "900 "), nil, map[int]string{4: "no origin"}},
		{"the output of a grep before it", "[7] \"S-0002c90300000020\"[1]\n" + clean, nil, map[int]string{1: "follows no usable"}},
		{"two dumps", clean + edit(14, ".*", ""), nil, map[int]string{43: "second topology"}},
		{"two forms", clean + written(t, writePorts, read(t, clean)), nil, map[int]string{42: "mixes"}},
		{"a duplicate GUID", clean + `Ca 1 "H-0002c90300000200" # "other"`, nil, map[int]string{42: "different record on line 34"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, err := topofile.Read(strings.NewReader(c.file))
			wantProblems(t, err, c.problems)
			want := slices.DeleteFunc(slices.Clone(fixtureLinks), func(l string) bool { return slices.Contains(c.lost, l) })
			if diff := cmp.Diff(want, links(f)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Wherever a file is cut after its first link, the reader either loses
// nothing or says so, and it never invents a link.
func TestCutFileIsNeverTakenForWhole(t *testing.T) {
	whole := read(t, fixture("fabric.txt"))
	for name, write := range formats {
		file := written(t, write, whole)
		want := read(t, file)
		for n := strings.Index(file, "HDR") + 1; n < len(file); n++ {
			got, err := topofile.Read(strings.NewReader(file[:n]))
			if checkResult(t, got != nil, err); got == nil {
				continue
			}
			if err == nil && diffFabrics(want, got) != "" {
				t.Fatalf("%s cut after %q passes for whole", name, file[max(n-20, 0):n])
			}
			for _, link := range links(got) {
				if !slices.Contains(links(want), link) {
					t.Fatalf("%s cut at %d has the link %s", name, n, link)
				}
			}
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for file, reason := range map[string]string{
		"":                    "empty",
		"hello\nworld\n":      "no node found",
		"\xff\xfeS\x00w\x00":  "UTF-16",
		`{"name": "package"}`: "not a snapshot",
		"Switch 999 \"sw\"\n": "line 1: want a port count",
		"ibwarn: [77] mad_rpc_open_port: can't open UMAD port\n":                 "no node found",
		"Ca\t : 0x0002c90300000100 ports 2 devid 0x1021 vendid 0x2c9 \"node\"\n": "without -l",
	} {
		f, err := topofile.Read(strings.NewReader(file))
		if f != nil || !errors.Is(err, topofile.ErrFormat) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: got %v, want ErrFormat with %q", file, err, reason)
		}
	}
}

func FuzzReadText(f *testing.F) {
	f.Add(fixture("fabric.txt"))
	f.Add("caguid=1\nHca 1 \"a\"\n[1](1/1) \"b\"[1][ext 2] # lid lmc 4x???\nswitchguid=2\nSwitch1\"b\"#")
	f.Fuzz(fuzzRead)
}

func FuzzReadPorts(f *testing.F) {
	f.Add(written(f, writePorts, read(f, fixture("fabric.txt"))))
	f.Fuzz(fuzzRead)
}

// A few bad lines never cost the rest of a file.
func TestDamagedLinesLeaveAFabric(t *testing.T) {
	whole := read(t, fixture("fabric.txt"))
	rng := rand.New(rand.NewPCG(1, 2))
	for _, write := range []writer{writeText, writePorts} {
		clean := strings.Split(written(t, write, whole), "\n")
		for range 500 {
			lines := slices.Clone(clean)
			for range 3 {
				i, j := rng.IntN(len(lines)), rng.IntN(len(lines))
				switch line := []byte(lines[i]); {
				case len(line) == 0 || rng.IntN(4) == 0:
					lines[i] = lines[j]
				default:
					const typos = `0129HSR"[] `
					line[rng.IntN(min(len(line), 60))] = typos[rng.IntN(len(typos))]
					lines[i] = string(line)
				}
			}
			file := strings.Join(lines, "\n")
			f, err := topofile.Read(strings.NewReader(file))
			if checkResult(t, f != nil, err); f == nil {
				t.Fatalf("%v, from:\n%s", err, file)
			}
		}
	}
}
