package topofile_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
)

// formats holds the writer of each readable format.
var formats = map[string]writer{
	"text": writeText, "ports": writePorts, "cache": topofile.WriteCache, "snapshot": topofile.WriteSnapshot,
}

// fuzzRead checks that whatever Read returns is a sound graph that every
// writer can take.
func fuzzRead(t *testing.T, file string) {
	f, err := topofile.Read(strings.NewReader(file))
	if checkResult(t, f != nil, err); f == nil {
		return
	}
	for p := range f.Ports() {
		if p.Peer != nil && p.Peer.Peer != p || p.Info.MKey != 0 {
			t.Fatalf("%v has a one-way link or a key", p)
		}
	}
	if diff := diffFabrics(f, readAny(t, written(t, topofile.WriteSnapshot, f))); diff != "" {
		t.Fatal(diff)
	}
	for _, write := range []writer{writeText, writePorts, writeDOT} {
		written(t, write, f)
	}
	// These two may refuse a fabric.
	_ = topofile.WriteCache(io.Discard, f)
	_, _ = topofile.WriteSlurm(io.Discard, f, nil)
}

func TestSamples(t *testing.T) {
	for _, c := range []struct {
		name         string
		nodes, links int
		problems     map[int]string
	}{
		{"ndr-622.txt", 622, 1114, nil},
		{"qdr-152.txt", 152, 192, nil},
		{"mixed-with-warnings.txt", 8, 10, nil},
		{"plafrim/ports.txt", 134, 201, nil},
		{"sdr-chassis.txt", 6, 7, map[int]string{15: "1xSDR", 18: "1xSDR", 26: "1xSDR", 52: "1xSDR"}},
		{"hdr-full-excerpt.txt", 19, 18, map[int]string{10: "no record"}},
		{"split-ports-excerpt.txt", 7, 1, map[int]string{1: "another line claims", 2: "no record", 5: "line 1 cables"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, err := topofile.Read(strings.NewReader(string(must(os.ReadFile(testenv.Sample(t, c.name))))))
			if c.problems != nil {
				wantProblems(t, err, c.problems)
			} else if err != nil {
				t.Fatal(err)
			}
			if f.Len() != c.nodes || len(links(f)) != c.links {
				t.Errorf("got %d nodes and %d links, want %d and %d", f.Len(), len(links(f)), c.nodes, c.links)
			}
		})
	}
}

// endless is a file with no end: line(0), line(1) and so on.
type endless struct {
	line func(int) string
	n    int
	rest string
}

func (e *endless) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if e.rest == "" {
			e.rest = e.line(e.n)
			e.n++
		}
		copied := copy(p[n:], e.rest)
		e.rest, n = e.rest[copied:], n+copied
	}
	return n, nil
}

func repeating(s string) io.Reader { return &endless{line: func(int) string { return s }} }

func numbered(format string) io.Reader {
	return &endless{line: func(i int) string { return fmt.Sprintf(format, i+1) }}
}

var readers = map[string]func(io.Reader) error{
	"topology": func(r io.Reader) error { _, err := topofile.Read(r); return err },
	"names":    func(r io.Reader) error { _, err := topofile.ReadNameMap(r); return err },
	"routes":   func(r io.Reader) error { _, err := topofile.ReadRoutes(r); return err },
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		reader string
		file   io.Reader
		limit  string
	}{
		{"topology", repeating("x"), "65536 bytes in a line"},
		{"names", repeating("x"), "65536 bytes in a line"},
		{"routes", repeating("x" + warning), "65536 bytes in a line"},
		{"topology", repeating("\n"), "4194304 lines"},
		{"topology", numbered("Ca 1 \"H-%016x\"\n"), "262144 nodes"},
		{"topology", numbered("Switch 255 \"S-%016x\"\n"), "4194304 ports"},
		{"topology", io.MultiReader(strings.NewReader(`{"format":"`), repeating("x")), "4194304 bytes in a value"},
		{"topology", strings.NewReader("\x2b\x83\xe7\x8f\x01\x00\x00\x00" + strings.Repeat("\xff", 20)), "262144 nodes"},
		{"topology", io.MultiReader(strings.NewReader("START_NODES\nNodeGUID,NodeType,NumPorts\n"), numbered("%d,1,1\n")), "262144 nodes"},
		{"names", numbered("%#x name\n"), "262144 names"},
		{"routes", numbered("Unicast lids [0x0-0x1] of switch Lid 1 guid %#x (sw):\n"), "16384 forwarding tables"},
	} {
		if err := readers[c.reader](c.file); !errors.Is(err, topofile.ErrTooLarge) || !strings.Contains(err.Error(), c.limit) {
			t.Errorf("%s: got %v, want ErrTooLarge with %q", c.reader, err, c.limit)
		}
	}
}

func TestHugeFileIsRefusedUnread(t *testing.T) {
	f := must(os.Create(filepath.Join(t.TempDir(), "sparse")))
	defer f.Close()
	if err := f.Truncate(topofile.MaxFileSize + 1); err != nil {
		t.Skip(err)
	}
	_, err := topofile.Read(f)
	if at := must(f.Seek(0, io.SeekCurrent)); !errors.Is(err, topofile.ErrTooLarge) || at != 0 {
		t.Errorf("got %v after %d bytes, want ErrTooLarge at once", err, at)
	}
}

func TestManyProblemsAreCounted(t *testing.T) {
	_, err := topofile.Read(strings.NewReader(fixture("fabric.txt") + strings.Repeat("[1] \"\n", 10_005)))
	incomplete, ok := errors.AsType[*discover.PartialError](err)
	if !ok || len(incomplete.Holes) != 10_001 || !strings.Contains(incomplete.Holes[10_000].Error(), "5 more problems") {
		t.Errorf("got %v", err)
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestInputAndOutputErrorsComeBack(t *testing.T) {
	broken := errors.New("input/output error")
	f := threeTiers(4)
	for name, write := range formats {
		if err := write(failingWriter{broken}, f); !errors.Is(err, broken) {
			t.Errorf("writing %s: got %v", name, err)
		}
		file := written(t, write, f)
		for _, n := range []int{0, len(file) / 2} {
			if got, err := topofile.Read(io.MultiReader(strings.NewReader(file[:n]), iotest.ErrReader(broken))); got != nil || !errors.Is(err, broken) {
				t.Errorf("reading %s: got %v after %d bytes", name, err, n)
			}
		}
	}
	for name, read := range readers {
		if err := read(iotest.ErrReader(broken)); !errors.Is(err, broken) {
			t.Errorf("reading %s: got %v", name, err)
		}
	}
}

func benchmarkFormats(b *testing.B, run func(b *testing.B, write writer, hosts int)) {
	for _, name := range []string{"text", "ports", "cache", "snapshot"} {
		for _, hosts := range []int{4_000, 40_000} {
			b.Run(fmt.Sprintf("%s/hosts=%d", name, hosts), func(b *testing.B) {
				b.ReportAllocs()
				run(b, formats[name], hosts)
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	benchmarkFormats(b, func(b *testing.B, write writer, hosts int) {
		file := written(b, write, threeTiers(hosts))
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			read(b, file)
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	benchmarkFormats(b, func(b *testing.B, write writer, hosts int) {
		f := threeTiers(hosts)
		for b.Loop() {
			if err := write(io.Discard, f); err != nil {
				b.Fatal(err)
			}
		}
	})
}
