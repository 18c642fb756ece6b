package madtest

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/go-infiniband/ib/"

// libraryTypes returns every exported type of the public packages.
func libraryTypes(t *testing.T) (all []*types.Named) {
	t.Helper()
	args := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}
	for _, top := range []string{"umad", "mad", "smp", "sa", "discover", "dr", "speed"} {
		args = append(args, module+top+"/...")
	}
	out, err := exec.Command("go", args...).Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	files := map[string]string{}
	var public []string
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[path] = file
		if strings.HasPrefix(path, module) && !strings.Contains(path, "/internal/") {
			public = append(public, path)
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range public {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if obj, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && obj.Exported() && !obj.IsAlias() {
				all = append(all, obj.Type().(*types.Named))
			}
		}
	}
	if len(all) < 100 {
		t.Fatalf("found only %d types", len(all))
	}
	return all
}

// typeName returns a name such as "mad.Key", or nothing for a type without one.
func typeName(typ types.Type) string {
	if named, ok := types.Unalias(typ).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Name() + "." + named.Obj().Name()
	}
	return ""
}

func hasMethod(typ types.Type, name string) bool {
	return types.NewMethodSet(typ).Lookup(nil, name) != nil
}
