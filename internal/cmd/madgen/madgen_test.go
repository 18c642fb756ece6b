package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../../.."

func TestGeneratedFilesAreFresh(t *testing.T) {
	if err := run(root, []string{"./..."}, true); err != nil {
		t.Error(err)
	}
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	name = filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(content), 0o666)); err != nil {
		t.Fatal(err)
	}
}

// vendorModule returns the folder of an empty module that requires this one.
func vendorModule(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	sdk, err := filepath.Abs(root)
	sums, err2 := os.ReadFile(filepath.Join(root, "go.sum"))
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	write(t, dir, "go.sum", string(sums))
	write(t, dir, "go.mod", fmt.Sprintf("module acme\ngo 1.26.0\nrequire %s v0.0.0\nreplace %[1]s => %q\n",
		"github.com/go-infiniband/ib", sdk))
	// The go command may add x/sys to go.mod, from what is already downloaded.
	t.Setenv("GOFLAGS", "-mod=mod")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOWORK", "off")
	return dir
}

func TestVendorModule(t *testing.T) {
	dir := vendorModule(t)
	if err := os.CopyFS(dir, os.DirFS("testdata/acme")); err != nil {
		t.Fatal(err)
	}
	for _, args := range []string{"run github.com/go-infiniband/ib/internal/cmd/madgen ./...", "test ."} {
		cmd := exec.CommandContext(t.Context(), "go", strings.Fields(args)...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
	}
}

func TestStaleOutput(t *testing.T) {
	dir := vendorModule(t)
	output := filepath.Join(dir, outputName)
	expect := func(check bool, want string) {
		t.Helper()
		if err := run(dir, nil, check); (err != nil) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Fatalf("got error %v, want %q", err, want)
		}
	}
	write(t, dir, "a.go", "package acme\n//mad:layout size=1\ntype T struct{ A uint8 `mad:\"0,8\"` }\n")
	expect(true, "out of date")
	for _, stale := range []string{"", banner + "<<<<<<< ours\n", banner + "package old\nimport \"acme/gone\"\nfunc (*Gone) Encode()\n"} {
		write(t, dir, outputName, stale)
		expect(true, "out of date")
		expect(false, "")
		expect(true, "")
	}

	write(t, dir, outputName, "package acme // written by a person\n")
	expect(false, "not written by madgen")

	write(t, dir, outputName, banner+"package acme\n")
	write(t, dir, "a.go", "package acme\n")
	expect(false, "")
	if _, err := os.Stat(output); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the output outlives the last directive: %v", err)
	}
	if err := run(dir, []string{"./absent"}, false); err == nil {
		t.Error("a missing package is no error")
	}
}

func TestRejects(t *testing.T) {
	const layout = "//mad:layout size=16\n"
	fields := func(list string) string { return layout + "type T struct{" + list + "}" }
	cases := map[string]string{
		fields("A uint8 'mad:0,8'; B uint8 'mad:7,2'"):                                 "T.B: bits 7 to 8 overlap A (bits 0 to 7)",
		fields("A [4]uint8 'mad:0,4,4'; B bool 'mad:15,1'"):                            "overlap A (bits 0 to 15)",
		fields("A uint16 'mad:120,9'"):                                                 "bits 120 to 128 lie past the size of 16 bytes",
		fields("A uint8 'mad:0,9'"):                                                    "9 bits do not fit in uint8",
		fields("A bool 'mad:0,9'"):                                                     "9 bits do not fit in bool",
		fields("A uint64 'mad:1,64'"):                                                  "at most 8 bytes",
		"//mad:register size=1\ntype T struct{}":                                       "needs id=",
		"//mad:register id=1 size=1 class=1\ntype T struct{}":                          "unknown argument class=",
		"//mad:register id=1 size=1 page=0,2,4\ntype T struct{}":                       "page=0,2,4: want",
		"//mad:register id=1 size=1 page=8,2,1\ntype T struct{}":                       "page=8,2,1: want",
		"//mad:register id=1 size=1 page=0,2,1\ntype T struct{ A bool 'mad:1,1' }":     "overlaps the page",
		fields("A int8 'mad:0,9'"):                                                     "9 bits do not fit in int8",
		fields("A int 'mad:0,32'"):                                                     "int has no wire form",
		fields("A []byte 'mad:0,32'"):                                                  "[]byte has no wire form",
		fields("A Absent 'mad:0,32'"):                                                  "undefined",
		fields("A uint8"):                                                              `T.A: tag "": want mad:"offset,width"`,
		fields("A uint8 'mad:0,0'"):                                                    `tag "0,0"`,
		fields("A uint8 'mad:-1,8'"):                                                   `tag "-1,8"`,
		fields("A [4]uint16 'mad:0,64'"):                                               "offset,element width,length",
		fields("A [4]uint8 'mad:0,8,5'"):                                               "gives 5 elements, but the type is [4]uint8",
		fields("A [2]byte 'mad:4,16'"):                                                 "byte boundary",
		fields("A U 'mad:0,8'") + "\ntype U struct{}":                                  "needs a //mad:layout directive",
		fields("A T 'mad:0,8'"):                                                        "not a plain struct type",
		layout + "type T uint8":                                                        "not a plain struct type",
		layout + "\ntype T struct{}":                                                   "must be in the doc comment of a type",
		layout + layout + "type T struct{}":                                            "two directives",
		"//mad:attribute size=1\ntype T struct{}":                                      "needs id=",
		"//mad:attribute id=1\ntype T struct{}":                                        "needs size=",
		"//mad:attribute id=) size=1\ntype T struct{}":                                 "not a Go expression",
		"//mad:attribute id=1 id=2 size=1\ntype T struct{}":                            "given twice",
		"//mad:layout id=1 size=1\ntype T struct{}":                                    "unknown argument id=",
		"//mad:record size=1\ntype T struct{}":                                         "unknown directive",
		fields("A U 'mad:0,8'") + "\n" + layout + "type U struct{ B uint8 'mad:8,1' }": "needs 16 bits, not 8",
	}
	dir, want := vendorModule(t), map[string]string{}
	for src, message := range cases {
		name := fmt.Sprint("p", len(want))
		want["acme/"+name] = message
		src = strings.NewReplacer("'mad:", "`mad:\"", "'", "\"`").Replace(src)
		write(t, dir, name+"/a.go", "package p\n\n"+src+"\n")
	}
	l, err := newLoader(dir, []string{"./..."})
	if err != nil || len(l.roots) != len(cases) {
		t.Fatal(l, err)
	}
	for _, p := range l.roots {
		_, err := l.generate(p)
		if got := fmt.Sprint(err); !strings.Contains(got, want[p.ImportPath]) || !strings.Contains(got, "a.go:") {
			t.Errorf("got %s, want a position and %q", got, want[p.ImportPath])
		}
	}
}
