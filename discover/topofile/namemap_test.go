package topofile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
)

const cleanNames = `# switches
0x0002c90300a1b2c0 "leaf #1"

0x0002c90300a1b2d0	"spine 1" # rack 4
`

func TestReadNameMap(t *testing.T) {
	want := topofile.NameMap{0x0002c90300a1b2c0: "leaf #1", 0x0002c90300a1b2d0: "spine 1"}
	files := saved(cleanNames)
	for name, second := range map[string]string{
		"no quotes":     "0x0002c90300a1b2d0 spine 1  # rack 4",
		"short GUID":    `0X2C90300A1B2D0 "spine 1"`,
		"bare GUID":     `0002c90300a1b2d0 "spine 1"`,
		"sysfs GUID":    `0002:c903:00a1:b2d0 "spine 1"`,
		"decimal GUID":  `783964686103248 "spine 1"`,
		"comma":         `0x0002c90300a1b2d0,spine 1,,`,
		"quoted cells":  `"0x0002c90300a1b2d0";"spine 1";`,
		"curly quotes":  `0x0002c90300a1b2d0 “spine 1”`,
		"quoted remark": `0x0002c90300a1b2d0 "spine 1" # was "spine 0"`,
		"repeated":      "0x0002c90300a1b2d0 \"spine 1\"\n0x0002c90300a1b2d0 \"spine 1\"",
	} {
		files[name] = "GUID Name\n0x0002c90300a1b2c0 \"leaf #1\"\n" + second
	}
	for name, file := range files {
		got, err := topofile.ReadNameMap(strings.NewReader(file))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestReadNameMapProblems(t *testing.T) {
	for line, reason := range map[string]string{
		`0x0002c90300a1b2c0 "other"`:  `already named "leaf"`,
		`0x0002c90300a1b2zz "typo"`:   "invalid GUID",
		`Ox0002c90300a1b2d0 "letter"`: "invalid GUID",
		`0x10002c90300a1b2d0 "long"`:  "invalid GUID",
		`7.83965E+14,spreadsheet`:     "invalid GUID",
		`"spine" 0x0002c90300a1b2d0`:  "invalid GUID",
		`2481070300123456 "either"`:   "decimal or hexadecimal",
		`0x0002c90300a1b2d0`:          "want a name",
		`0x0002c90300a1b2d0 "cut`:     "closing quote",
	} {
		got, err := topofile.ReadNameMap(strings.NewReader("0x0002c90300a1b2c0 leaf\n" + line + "\n"))
		wantProblems(t, err, map[int]string{2: reason})
		if diff := cmp.Diff(topofile.NameMap{0x0002c90300a1b2c0: "leaf"}, got); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
}

func TestReadNameMapWithoutEntries(t *testing.T) {
	for _, file := range []string{"", "# none yet\n"} {
		if got, err := topofile.ReadNameMap(strings.NewReader(file)); err != nil || len(got) != 0 {
			t.Errorf("%q: got %v, %v; want an empty map", file, got, err)
		}
	}
	for _, file := range []string{"node1 10.0.0.1\n", "0xzz leaf\n", "0\x00x\x00"} {
		if got, err := topofile.ReadNameMap(strings.NewReader(file)); !errors.Is(err, topofile.ErrFormat) || got != nil {
			t.Errorf("%q: got %v, %v; want ErrFormat", file, got, err)
		}
	}
}

func TestName(t *testing.T) {
	names := topofile.NameMap{1: "Zürich\x1b[2J"}
	for _, c := range []struct{ got, want string }{
		{names.Name(1, "unused"), "Zürich [2J"},
		{names.Name(2, "a\x1b[2J\n\xff"), "a [2J  "},
		{topofile.NameMap(nil).Name(1, "host\x00stale"), "host"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func FuzzReadNameMap(f *testing.F) {
	f.Add(cleanNames)
	f.Add(`"0x1";"a""b";`)
	f.Fuzz(func(t *testing.T, file string) {
		names, err := topofile.ReadNameMap(strings.NewReader(file))
		checkResult(t, names != nil, err)
		for guid := range names {
			if name := names.Name(guid, ""); name == "" || strings.ContainsAny(name, "\x1b\r\n") {
				t.Errorf("%v is named %q", guid, name)
			}
		}
	})
}

func TestNameInAnotherEncodingIsReported(t *testing.T) {
	names, err := topofile.ReadNameMap(strings.NewReader("0x1 leaf # K\xf6ln\n0x2 K\xf6ln\n"))
	if len(names) != 1 || !errors.Is(err, mad.ErrPartial) || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("got %v, %v", names, err)
	}
}
