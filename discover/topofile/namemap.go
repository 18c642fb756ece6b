package topofile

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// A NameMap gives nodes, by node GUID, names to print in place of their
// descriptions. A nil map is valid and empty.
type NameMap map[umad.GUID]string

// Name returns the node's name in m, or else its description, safe to print
// on a terminal. As in rdma-core, a description ends at its first NUL, and
// each of its bytes that is not printable ASCII becomes a space.
func (m NameMap) Name(guid umad.GUID, description string) string {
	if name, ok := m[guid]; ok {
		return text.OneLine(name)
	}
	return text.Blank(description)
}

// guidLike finds a line that was meant to hold a GUID. One that was not is a
// title, a row of column names or a shell prompt.
var guidLike = regexp.MustCompile(`^\W*(?i:[0o]x|[0-9a-f]{8}|[0-9a-f]{4}:[0-9a-f]{4}|[0-9.,]+e\+\d)|0x[[:xdigit:]]{8}`)

// ReadNameMap reads a node-name map in rdma-core's format: on each line a node
// GUID and a name, with comments after "#".
//
//	0x0002c90300a1b2c0 "leaf 1"
//
// The quotes are optional, and a comma or semicolon may follow the GUID. The
// first name for a GUID wins. A different second name, or an entry that
// cannot be read, is named in a [*discover.PartialError] beside the other entries.
func ReadNameMap(r io.Reader) (NameMap, error) {
	var (
		names    = NameMap{}
		problems problems
		stray    int // the first line that is neither entry nor comment
		lines    = newLineReader(text.Limit(r, MaxFileSize))
	)
	for lines.Next() {
		line, before := lines.Text, len(names)
		guid, name, err := parseName(line)
		first, repeated := names[guid]
		switch {
		case strings.HasPrefix(strings.TrimPrefix(line, `"`), "#"):
		case err != nil && guidLike.MatchString(line):
			problems.add(lines.Number, "%v; the line is left out", err)
		case err != nil:
			if stray == 0 {
				stray = lines.Number
			}
		case !utf8.ValidString(name):
			problems.add(lines.Number, "the name %s is not UTF-8 text, and is left out", excerpt(name))
		case repeated && first != name:
			problems.add(lines.Number, "%v is already named %s; %s is left out", guid, excerpt(first), excerpt(name))
		case !repeated && len(names) == MaxNodes:
			lines.Fail(text.TooLarge(MaxNodes, "names"))
		default:
			names[guid] = strings.Clone(name)
		}
		if len(names) == before {
			lines.skip()
		}
	}
	if lines.Err != nil {
		return nil, lines.Err
	}
	if len(names) == 0 && problems.err() != nil {
		return nil, problems.nothing("no line of the node-name map can be read")
	}
	if len(names) == 0 && stray > 0 {
		return nil, formatError(`not a node-name map: line %d is not of the form 0xGUID "name", nor is any other`, stray)
	}
	return names, problems.err()
}

func parseName(line string) (umad.GUID, string, error) {
	end := strings.IndexFunc(line[1:], func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`,;"#“`, r)
	}) + 1
	if end == 0 {
		end = len(line)
	}
	field, c := line[:end], cursor{rest: line[end:]}
	if field[0] == '"' && c.accept(`"`) {
		field = field[1:]
	}
	guid, err := parseMapGUID(field)
	if err != nil {
		return 0, "", err
	}
	separator := ""
	for _, s := range [...]string{",", ";"} {
		if c.accept(s) {
			separator = s
			break
		}
	}
	name := parseMapName(&c, separator)
	if name == "" {
		c.want("a name")
	}
	return guid, name, c.err
}

// parseMapName reads a name. In a row from a spreadsheet, which has a
// separator, a quote inside quotes is doubled and empty cells may follow.
func parseMapName(c *cursor, separator string) string {
	for _, q := range [...][2]string{{`"`, `"`}, {"“", "”"}} {
		if !c.accept(q[0]) {
			continue
		}
		// The name ends at the first quote with nothing but a comment after it.
		for at := 0; ; {
			i := strings.Index(c.rest[at:], q[1])
			if i < 0 {
				c.rest = ""
				c.want("a closing quote with nothing but a comment after it")
				return ""
			}
			name := c.rest[:at+i]
			at += i + len(q[1])
			if after := strings.TrimSpace(strings.TrimLeft(c.rest[at:], ",;")); after == "" || after[0] == '#' {
				if separator != "" {
					name = strings.ReplaceAll(name, `""`, `"`)
				}
				return name
			}
		}
	}
	name, _, _ := strings.Cut(c.rest, "#")
	return strings.TrimSpace(strings.TrimRight(strings.TrimSpace(name), separator))
}

// parseMapGUID reads a GUID as rdma-core does, in hexadecimal after "0x" or in
// decimal, and also in the bare forms that ibnetdiscover and sysfs show.
func parseMapGUID(s string) (umad.GUID, error) {
	const hexDigits = 16
	if s != "" && span(s, isDigit) == len(s) && s[0] != '0' {
		// The shortest GUID with a vendor's prefix, 1<<40, has 13 digits.
		v, err := strconv.ParseUint(s, 10, 64)
		switch {
		case err != nil || v < 1<<40:
			return 0, fmt.Errorf("invalid GUID %s", excerpt(s))
		case len(s) == hexDigits:
			return 0, fmt.Errorf("GUID %s may be decimal or hexadecimal: write it in hexadecimal after 0x", s)
		}
		return umad.GUID(v), nil
	}
	guid, err := umad.ParseGUID(s)
	if err != nil || !strings.ContainsAny(s, "xX") && len(s) < hexDigits-3 {
		return 0, fmt.Errorf("invalid GUID %s: want 0x and up to 16 hexadecimal digits", excerpt(s))
	}
	return guid, nil
}
