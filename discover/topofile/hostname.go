package topofile

import (
	"regexp"
	"strings"
)

var (
	// hostDescription is a host, then perhaps one word with a digit, or else a
	// device or a model and any remark.
	hostDescription = regexp.MustCompile(
		`^\s*([\w-]+)(\.[\w.-]*)?(\s+\S*\d\S*|\s+(mlx\d_\w+|HCA-\d+|hfi1_\d+|ibp\d\w*|MT\d{4,5}|ConnectX\S*)\s.*)?\s*$`)
	// notAHost matches the first word of a description that no one has set, such
	// as "MT4129 ConnectX7 Mellanox Technologies".
	notAHost = regexp.MustCompile(`^((?i:localhost|Mellanox|NVIDIA)|MT\d{4,5})$`)
)

// hostName returns the host that an adapter's description names, or "".
func hostName(description string) string {
	m := hostDescription.FindStringSubmatch(strings.TrimSpace(description))
	if m == nil || notAHost.MatchString(m[1]) {
		return ""
	}
	return m[1]
}
