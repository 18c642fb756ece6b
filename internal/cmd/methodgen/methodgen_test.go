package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestGeneratedFilesAreFresh(t *testing.T) {
	files, err := outdated("../../..")
	if err != nil {
		t.Fatal(err)
	}
	for name := range files {
		t.Errorf("%s is out of date: run go generate ./internal/cmd/methodgen", name)
	}
}

// generated runs the command on a package mad with the given declarations, in
// place of an earlier result, and returns the methods that it leaves.
func generated(t *testing.T, src string) (methods []string, err error) {
	t.Helper()
	root := t.TempDir()
	for name, content := range map[string]string{"mad.go": "package mad\n" + src, outputName: "func (o Old) Format("} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if err := run(root); err != nil {
		return nil, err
	}
	out, _ := os.ReadFile(filepath.Join(root, outputName)) // there may be none
	for _, m := range regexp.MustCompile(`func \((?:\w+ )?(\S+)\) (\w+)`).FindAllStringSubmatch(string(out), -1) {
		methods = append(methods, m[1]+"."+m[2])
	}
	return methods, nil
}

func TestMethodsFollowShapesAndDirectives(t *testing.T) {
	const (
		number = "type N uint8\nfunc (N) String() string\n"
		key    = "type Key uint64\nfunc (Key) Format()\n"
	)
	for src, want := range map[string][]string{
		"type N uint8":                           nil,
		"type n uint8\nfunc (n) String() string": nil,
		number:                                   {"N.Format"},
		number + "func (N) Format()":             nil,
		number + "func (*N) UnmarshalText()":     {"N.Format", "N.MarshalText"},
		"//ib:text enum a number\n" + number:     {"*N.UnmarshalText", "N.Format", "N.MarshalText"},
		"type T struct{}\nconst NumT Number = 1": {"*T.Number"},
		"type T struct{}\nconst NumT = 1":        nil,

		key + "type A struct{ K Key }\ntype B struct{ A []A }\ntype C struct{ A *A; C []C }": {"*A.Format", "*B.Format"},
		"//ib:json errors\ntype E[H any] struct{ Err error }":                                {"E[H].MarshalJSON", "*E[H].UnmarshalJSON"},
	} {
		got, err := generated(t, src)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s\n%v %s", src, err, diff)
		}
	}
}

func TestBadDirectivesAreRefused(t *testing.T) {
	for src, want := range map[string]string{
		"//ib:format\ntype T uint8":                           "mad.T: unknown directive",
		"//ib:format loud\ntype T uint8":                      "mad.T: unknown directive",
		"//ib:text enum\ntype T uint8":                        "number of words",
		"//ib:format opaque\ntype T uint8\nfunc (T) Format()": "a second Format",
	} {
		if _, err := generated(t, src); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", src, err, want)
		}
	}
}
