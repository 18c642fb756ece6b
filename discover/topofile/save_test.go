package topofile_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/topofile"
)

func writing(text string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, werr := io.WriteString(w, text)
		return errors.Join(werr, err)
	}
}

func wantFile(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestSaveIsAtomic(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "fabric.json")
	if err := topofile.Save(name, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	full := errors.New("disk full")
	if err := topofile.Save(name, writing("half", full)); !errors.Is(err, full) {
		t.Errorf("got %v, want the writer's error", err)
	}
	wantFile(t, name, "old")

	err := topofile.Save(name, func(w io.Writer) error {
		defer wantFile(t, name, "old")
		return writing("new", nil)(w)
	})
	if err != nil {
		t.Fatal(err)
	}
	wantFile(t, name, "new")
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder holds %v, want one file", left)
	}
}

func TestSaveKeepsModeAndLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix permissions and symbolic links")
	}
	dir := t.TempDir()
	file, link := filepath.Join(dir, "monday"), filepath.Join(dir, "latest")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Symlink("monday", link)); err != nil {
		t.Fatal(err)
	}
	if err := topofile.Save(link, writing("new", nil)); err != nil {
		t.Fatal(err)
	}
	wantFile(t, file, "new")
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info.Mode(), err)
	}
}

func TestSaveNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "missing", "fabric.json")
	if err := topofile.Save(name, writing("", nil)); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), name) {
		t.Errorf("got %v, want ErrNotExist for %s", err, name)
	}
	if err := topofile.Save(dir, writing("", nil)); err == nil {
		t.Error("a folder was replaced")
	}
}

func TestSaveRefusesAWriteProtectedFile(t *testing.T) {
	name := saveFile(t, "baseline", "old")
	if err := os.Chmod(name, 0o444); err != nil {
		t.Fatal(err)
	}
	if err := topofile.Save(name, writing("new", nil)); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v, want ErrPermission", err)
	}
	wantFile(t, name, "old")
}
