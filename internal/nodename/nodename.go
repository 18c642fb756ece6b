// Package nodename reads the names in a node's description.
package nodename

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	// hostDescription is a host, then perhaps one word with a digit, or else a
	// device or a model and any remark.
	hostDescription = regexp.MustCompile(
		`^([\w-]+)(?:\.[\w.-]*)?(?:\s+(\S*\d\S*)|\s+(mlx\d_\w+|HCA-\d+|hfi1_\d+|ibp\d\w*|MT\d{4,5}|ConnectX\S*)\s.*)?$`)
	// notAHost matches the first word of a description that no one has set, such
	// as "MT4129 ConnectX7 Mellanox Technologies".
	notAHost = regexp.MustCompile(`^((?i:localhost|Mellanox|NVIDIA)|MT\d{4,5})$`)
)

// Host returns "node12" and "mlx5_0" for an adapter described as
// "node12.cluster mlx5_0". Both are empty if the description names no host.
func Host(description string) (host, adapter string) {
	m := hostDescription.FindStringSubmatch(strings.TrimSpace(description))
	if m == nil || notAHost.MatchString(m[1]) {
		return "", ""
	}
	return m[1], m[2] + m[3]
}

// IsFactory reports whether a description is one that no owner has chosen, and
// that therefore tells no device from another.
func IsFactory(description string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(description), " ")
	first, _, _ = strings.Cut(first, ".")
	return first == "" || notAHost.MatchString(first) ||
		strings.Contains(description, "Mellanox Technologies") || strings.HasSuffix(description, " Voltaire")
}

// Switch returns "leaf0" and "U2" for a managed switch described as
// "MF0;leaf0:Q3400_RA/U2". Both are empty for any other description.
func Switch(description string) (system, unit string) {
	managed, ok := strings.CutPrefix(description, "MF0;")
	if !ok {
		return "", ""
	}
	system, model, _ := strings.Cut(managed, ":")
	_, unit, _ = strings.Cut(model, "/")
	return system, unit
}

// Short returns the short forms of a description: its first word and its host, or
// a managed switch's "leaf0/U2". "leaf0" alone means U1.
func Short(description string) []string {
	switch system, unit := Switch(description); {
	case system == "":
	case unit == "":
		return []string{system}
	case unit == "U1":
		return []string{system, system + "/U1"}
	default:
		return []string{system + "/" + unit}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(description), " ")
	host, _ := Host(description)
	return slices.DeleteFunc(slices.Compact([]string{first, host}), func(name string) bool { return name == "" })
}

// SplitIndex splits a name before its trailing digits, of which it takes no
// more than fit a 32-bit number.
func SplitIndex(name string) (prefix, index string) {
	const mostDigits = 9
	at := max(len(strings.TrimRight(name, "0123456789")), len(name)-mostDigits)
	return name[:at], name[at:]
}

// Compare orders names so that node2 comes before node10.
func Compare(a, b string) int {
	aPrefix, aIndex := SplitIndex(a)
	bPrefix, bIndex := SplitIndex(b)
	return cmp.Or(cmp.Compare(aPrefix, bPrefix), cmp.Compare(len(aIndex), len(bIndex)), cmp.Compare(aIndex, bIndex))
}
