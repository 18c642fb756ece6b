package umad

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A GUID is the 64-bit globally unique identifier of a node, a port or a
// system image. The zero GUID identifies nothing.
//
//ib:text parse
type GUID uint64

// ParseGUID parses up to 16 hexadecimal digits, with or without a leading "0x".
// All 16 may also come in groups of two, four or eight, with colons, hyphens or
// dots between them: "00:02:c9:03:00:00:00:01", or "0002:c903:0000:0001" as in sysfs.
func ParseGUID(s string) (GUID, error) {
	digits := s
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		digits = s[2:]
	}
	v, err := strconv.ParseUint(ungroup(digits), 16, 64)
	if err != nil {
		return 0, fmt.Errorf("invalid GUID %q: want up to 16 hexadecimal digits", s)
	}
	return GUID(v), nil
}

// ungroup joins 16 characters in equal groups, and returns any other s as it is.
// With fewer, s may be a MAC address, or have lost a group.
func ungroup(s string) string {
	size := strings.IndexAny(s, ":-.")
	if size != 2 && size != 4 && size != 8 {
		return s
	}
	groups := strings.Split(s, s[size:size+1])
	if len(groups)*size != 16 || slices.ContainsFunc(groups, func(g string) bool { return len(g) != size }) {
		return s
	}
	return strings.Join(groups, "")
}

// String returns "0x" and 16 hexadecimal digits.
func (g GUID) String() string { return fmt.Sprintf("0x%016x", uint64(g)) }
