package madtest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/mad"
)

type codec interface {
	Encode(b []byte)
	Decode(b []byte)
	Layout() []mad.Field
}

// validate returns nil for a value that has no range check.
func validate(value codec) error {
	if v, ok := value.(mad.Validator); ok {
		return v.Validate()
	}
	return nil
}

// A table says how one struct compares with libibmad. Every field of ours, and
// every field in c, must be accounted for.
//
// Fields are named as in Layout. Names are equal if they differ only in case and
// underscores, and element 3 of our array X is libibmad's X3. In a key of names
// or differs, or an entry of lacks, a final * matches any ending.
type table struct {
	value codec
	// c lists the enumerators of libibmad's fields. "A..B" is A to B inclusive,
	// and may cover the empty *_LAST_F entries.
	c string
	// base is the bit of our struct from which libibmad counts.
	base int
	// names gives libibmad's name for a field of ours, where it differs. For an
	// array it is the stem, or the name of a field that covers the whole array.
	// If the key ends in *, the rest of our name follows: {"NodeInfo.*": ""}.
	names map[string]string
	// lacks lists our fields that libibmad does not have.
	lacks []string
	// ignores lists libibmad's fields, by name, that we do not have.
	ignores []string
	// differs explains each field of ours that libibmad puts in another place.
	differs map[string]string
}

var tables []table

// register adds to the tables, from an init function. A struct may be in several.
func register(more ...table) { tables = append(tables, more...) }

func (tb table) name() string { return strings.TrimPrefix(fmt.Sprintf("%T", tb.value), "*") }

// fresh returns a new zero value of the table's struct.
func (tb table) fresh() codec {
	return reflect.New(reflect.TypeOf(tb.value).Elem()).Interface().(codec)
}

// size returns the length of the struct's encoding.
func (tb table) size() int {
	if a, ok := tb.value.(mad.Attribute); ok {
		return a.Spec().Size
	}
	return 256
}

func TestEveryGeneratedStructHasATable(t *testing.T) {
	registered := map[string]bool{}
	for _, tb := range tables {
		typ := reflect.TypeOf(tb.value).Elem()
		registered[typ.PkgPath()+"."+typ.Name()] = true
	}
	// An unexported struct cannot be named here: its own package tests it.
	method := regexp.MustCompile(`(?m)^func \(\*([A-Z]\w*)\) Layout\(\)`)
	root, found := os.DirFS(filepath.Join("..", "..")), 0
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (name == ".git" || d.Name() == "testdata"):
			return fs.SkipDir
		case d.Name() != "codec_gen.go":
			return nil
		}
		src, err := fs.ReadFile(root, name)
		for _, m := range method.FindAllSubmatch(src, -1) {
			found++
			if typ := fmt.Sprintf("github.com/go-infiniband/ib/%s.%s", path.Dir(name), m[1]); !registered[typ] {
				t.Errorf("%s is in no table", typ)
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d generated structs: %v", found, err)
	}
}
