package ib_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const module = "github.com/go-infiniband/ib"

// layers lists the library's packages from the bottom up, with what each may
// import. A package may also import whatever those may.
var layers = [][]string{
	{"internal/enum"},
	{"internal/text"},
	{"internal/vote"},
	{"internal/group"},
	{"internal/nodename"},
	{"internal/format"},
	{"internal/wire"},
	{"umad", "internal/enum", "internal/format", "internal/text"},
	{"mad", "internal/wire", "umad"},
	{"mad/bulk", "mad"},
	{"mad/perf", "mad"},
	{"internal/readback", "mad"},
	{"mad/cc", "internal/readback"},
	{"mad/mlx/reg", "mad"},
	{"internal/regmad", "mad/mlx/reg"},
	{"mad/mlx", "internal/readback", "internal/regmad", "mad/perf", "speed"},
	{"mad/ping", "mad"},
	{"mad/trap", "mad"},
	{"speed", "mad"},
	{"internal/planes", "speed"},
	{"internal/sysfs", "speed"},
	{"internal/samask", "mad"},
	{"smp", "mad/bulk", "mad/trap", "internal/planes"},
	{"sa", "internal/readback", "internal/samask", "mad/trap"},
	{"mad/capture", "sa", "mad/cc"},
	{"dr", "smp"},
	{"discover", "dr", "sa", "internal/nodename", "internal/vote"},
	{"discover/health", "discover", "mad/mlx", "internal/group"},
	{"discover/topofile", "discover/health"},
	{"discover/sim", "internal/sysfs", "discover/topofile", "discover/health", "mad/cc", "mad/mlx", "mad/ping"},
	{"discover/sim/ibsim", "internal/sysfs"},
}

func mayImport(from, to string) bool {
	i := slices.IndexFunc(layers, func(l []string) bool { return l[0] == from })
	return i >= 0 && slices.ContainsFunc(layers[i][1:], func(p string) bool { return p == to || mayImport(p, to) })
}

// allowed reports whether the code of a folder, tests apart, may have an import.
func allowed(dir, imported string) bool {
	ours, isOurs := strings.CutPrefix(imported, module+"/")
	first, _, _ := strings.Cut(imported, "/")
	isLibrary := slices.ContainsFunc(layers, func(l []string) bool { return l[0] == dir })
	switch {
	case imported == "C":
		return false
	case !strings.Contains(first, "."), imported == "golang.org/x/sys/unix":
		return true
	case isLibrary:
		return isOurs && mayImport(dir, ours)
	case strings.HasPrefix(dir, "internal/"), strings.HasSuffix(dir, "/clitest"):
		return true // the generator, and support for tests
	case !strings.HasPrefix(dir, "examples/"):
		return false
	case dir == "examples/internal/cli" && ours == "internal/text":
		return true // so that the tools' own files and numbers read as the library's do; it knows no InfiniBand
	case isOurs:
		return !strings.HasPrefix(ours, "internal/")
	case dir == "examples/ibexporter":
		return true // a module of its own
	}
	return dir == "examples/internal/cli" && (imported == "github.com/spf13/pflag" || strings.HasPrefix(imported, "golang.org/x/text/"))
}

func TestImportsPointDown(t *testing.T) {
	var tops []string
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (d.Name() == "testdata" || strings.HasPrefix(name, ".") && name != "."):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		if top, _, nested := strings.Cut(name, "/"); nested && !slices.Contains(tops, top) {
			tops = append(tops, top)
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); !allowed(path.Dir(name), imported) {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"discover", "dr", "examples", "internal", "mad", "sa", "smp", "speed", "umad"}
	if diff := cmp.Diff(want, tops); diff != "" {
		t.Errorf("top-level folders of Go code: %s", diff)
	}
}
