package speed

import (
	"fmt"
	"iter"
	"math/bits"
	"strings"
)

// Both kinds of set have bit n for the member whose value is n.

const none = "none"

func members[T ~uint8](set uint16) iter.Seq[T] {
	return func(yield func(T) bool) {
		for rest := set; rest != 0; rest &= rest - 1 {
			if !yield(T(bits.TrailingZeros16(rest))) {
				return
			}
		}
	}
}

func join[T fmt.Stringer](set iter.Seq[T]) string {
	var names []string
	for v := range set {
		names = append(names, v.String())
	}
	if names == nil {
		return none
	}
	return strings.Join(names, ",")
}

// marshal returns the text of v if it is named, since any other would come back
// as a different value.
func marshal(v fmt.Stringer, named bool) ([]byte, error) {
	if !named {
		return nil, fmt.Errorf("%#v is not a valid %[1]T", v)
	}
	return []byte(v.String()), nil
}

// unmarshal sets *dst to what parse makes of text, or to zero if text is the
// zero value's name.
func unmarshal[T any](dst *T, text []byte, zeroName string, parse func(string) (T, error)) error {
	var v T
	if string(text) != zeroName {
		var err error
		v, err = parse(string(text))
		if err != nil {
			return err
		}
	}
	*dst = v
	return nil
}

func unmarshalSet[S ~uint16, T ~uint8](dst *S, text []byte, parse func(string) (T, error)) error {
	return unmarshal(dst, text, none, func(list string) (set S, err error) {
		for name := range strings.SplitSeq(list, ",") {
			v, err := parse(strings.TrimSpace(name))
			if err != nil {
				return 0, err
			}
			set |= 1 << v
		}
		return set, nil
	})
}
