package mlx

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/text"
)

// UnmarshalText accepts the form of [PSID.String].
func (p *PSID) UnmarshalText(escaped []byte) error {
	s := text.Unescape(string(escaped))
	if len(s) > len(p) {
		return fmt.Errorf("PSID is longer than %d bytes", len(p))
	}
	*p = PSID{}
	copy(p[:], s)
	return nil
}

// UnmarshalText accepts the form of [Version.String].
func (v *Version) UnmarshalText(s []byte) error {
	var in Version
	_, err := fmt.Sscanf(string(s), "%d.%d.%d", &in.Major, &in.Minor, &in.SubMinor)
	if err != nil || in.String() != string(s) {
		return fmt.Errorf("invalid version %q: want a form such as 28.39.1002", s)
	}
	*v = in
	return nil
}
