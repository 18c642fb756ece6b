// Package format holds the bodies of the library's Format methods.
package format

import (
	"fmt"
	"reflect"
)

// Number prints a number that has a String or an Error method: its text under
// %v, %s and %q, and the number under any other verb. Left to itself, fmt gives
// the hexadecimal of the text under %x.
func Number[T ~uint8 | ~uint16 | ~uint32 | ~uint64](f fmt.State, verb rune, v T, text func() string) {
	if wantsText(f, verb) {
		Text(f, verb, text())
		return
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), uint64(v))
}

// Bytes is like [Number] for an array of bytes.
func Bytes[T fmt.Stringer](f fmt.State, verb rune, v T, b []byte) {
	switch {
	case wantsText(f, verb):
		Text(f, verb, v.String())
	case verb == 'v':
		fmt.Fprintf(f, "%T(%#v)", v, b)
	default:
		fmt.Fprintf(f, fmt.FormatString(f, verb), b)
	}
}

func wantsText(f fmt.State, verb rune) bool {
	return verb == 's' || verb == 'q' || verb == 'v' && !f.Flag('#')
}

// Text prints text under any verb, for a value whose content must not show.
func Text(f fmt.State, verb rune, text string) {
	if verb != 'q' {
		verb = 's'
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), text)
}

// Pointer prints a pointer to a struct that holds a key, wherever the pointer
// is, as fmt does for an operand. Left to itself, fmt complains of a nested
// pointer under a verb such as %s by printing what it points to without calling
// any method, which shows the key.
//
// The Format method that calls it must have a pointer receiver.
func Pointer[T any](f fmt.State, verb rune, p *T) {
	if p == nil {
		Text(f, 's', "<nil>")
		return
	}
	fmt.Fprintf(f, "&"+fmt.FormatString(f, verb), *p)
}

// Opaque prints the type of p alone, for a struct whose unexported fields lead
// to a key. fmt calls no method of such a field.
func Opaque[T any](f fmt.State, verb rune, _ *T) {
	Text(f, verb, "&"+reflect.TypeFor[T]().String()+"{...}")
}
