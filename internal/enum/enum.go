// Package enum writes and reads the names of small enumerations.
package enum

import (
	"fmt"
	"strings"
)

// Name returns names[v], or "unknown(N)" if there is none.
func Name[T ~uint8 | ~uint16](v T, names ...string) string {
	if int(v) < len(names) && names[v] != "" {
		return names[v]
	}
	return fmt.Sprintf("unknown(%d)", uint16(v))
}

// A Value is an enumeration of one byte.
type Value interface {
	~uint8
	fmt.Stringer
}

// Parse returns the lowest value whose String is name, in any case.
func Parse[T Value](name string) (T, bool) {
	for v := range 256 {
		if strings.EqualFold(T(v).String(), name) {
			return T(v), true
		}
	}
	return 0, false
}

// Unmarshal is [Parse] for an UnmarshalText method. Its error calls the value what.
func Unmarshal[T Value](dst *T, text []byte, what string) error {
	v, ok := Parse[T](string(text))
	if !ok {
		return fmt.Errorf("invalid %s %q", what, text)
	}
	*dst = v
	return nil
}
