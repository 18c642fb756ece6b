package text

import (
	"strconv"
	"strings"
)

// ParseUint parses a number in decimal, or in hexadecimal after 0x, and reports
// whether s is one that fits T. A leading zero does not mean octal: tools print
// port 10 as 010.
func ParseUint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](s string) (T, bool) {
	base := 10
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		s, base = s[2:], 16
	}
	v, err := strconv.ParseUint(s, base, 64)
	if err != nil || uint64(T(v)) != v {
		return 0, false
	}
	return T(v), true
}
