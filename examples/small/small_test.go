// Package small_test holds the programs below this folder to their promises.
package small_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// outputs gives what the example in each program's help prints: how many lines,
// and the last of them.
var outputs = map[string]output{
	"directroute": {1, "LID 4 is at 0,1,5,144,2: host3 mlx5_0, port 1, Active 1xXDR"},
	"checkfabric": {1, "20 nodes, 0 findings"},
	"portrates":   {4, "host3 mlx5_0 sends 0.000 of 800 Gb/s"},
	"firmware":    {20, "1.0.0 SIM_0000000001 host3 mlx5_0"},
}

type output struct {
	Lines int
	Last  string
}

var help = regexp.MustCompile(`^[A-Z].+\.\nExample: (\w+) (--sim.*)\n$`)

func TestProgramsWorkWhenCopied(t *testing.T) {
	sources, err := filepath.Glob("*/*.go")
	if err != nil || len(sources) != len(outputs) {
		t.Fatalf("want one file for each of %d programs, got %q, %v", len(outputs), sources, err)
	}
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	// Outside the SDK's module path, the compiler refuses an internal package.
	// TestImportsPointDown, at the root, refuses other modules.
	module := t.TempDir()
	const mod = "module example.com/copy\ngo 1.26\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n"
	write(t, filepath.Join(module, "go.mod"), fmt.Sprintf(mod, sdk, root))
	write(t, filepath.Join(module, "go.sum"), read(t, filepath.Join(root, "go.sum")))
	for _, name := range sources {
		text := read(t, name)
		if lines := strings.Count(text, "\n"); lines >= 60 {
			t.Errorf("%s has %d lines, want under 60", name, lines)
		}
		write(t, filepath.Join(module, name), text)
	}
	run(t, module, "go", "build", "-mod=mod", "-buildvcs=false", "-o", "bin/", "./...")

	for name, want := range outputs {
		program := filepath.Join(module, "bin", name)
		text := run(t, module, program, "--help")
		example := help.FindStringSubmatch(text)
		if example == nil || example[1] != name {
			t.Errorf("the help of %s lacks its opening or its example:\n%s", name, text)
			continue
		}
		lines := strings.Split(strings.TrimSpace(run(t, module, program, strings.Fields(example[2])...)), "\n")
		if diff := cmp.Diff(want, output{len(lines), lines[len(lines)-1]}); diff != "" {
			t.Errorf("%s %s (-want +got):\n%s", name, example[2], diff)
		}
	}
}

const sdk = "github.com/go-infiniband/ib"

func run(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
