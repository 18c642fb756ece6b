package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// keyLike matches what follows "=" or the word "key" and a sign, a number
	// after 0x, and more digits than a LID has.
	keyLike = regexp.MustCompile(`(?i)(=|key[^a-z_])[^"]+|0x[^"]+|\d[\da-f]{5}[^"]*`)
)

// hideKeys returns a word of the user's without what may be a misplaced key.
func hideKeys(word string) string { return keyLike.ReplaceAllString(word, "${1}...") }

// A discreet error hides what may be a key among the words that it quotes.
type discreet struct{ error }

func (d discreet) Error() string { return quoted.ReplaceAllStringFunc(d.error.Error(), hideKeys) }

func (d discreet) Unwrap() error { return d.error }

// flagError rewords an error of pflag, which would repeat a flag's value or the
// rest of its word. Either may be a key that was meant for another flag.
func flagError(err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if unknown.GetSpecifiedShortnames() != "" {
			return Usagef("unknown flag: -%s", unknown.GetSpecifiedName())
		}
		return Usagef("unknown flag: --%s", hideKeys(unknown.GetSpecifiedName()))
	}
	if bad, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		name, _, _ := strings.Cut(bad.GetSpecifiedFlag(), "=")
		return Usagef("bad flag syntax: %s", hideKeys(name))
	}
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return Usagef("%w", err)
	}
	name, cause := "--"+bad.GetFlag().Name, bad.Unwrap()
	if letter := bad.GetFlag().Shorthand; letter != "" {
		name = fmt.Sprintf("-%s, %s", letter, name)
	}
	if number, ok := errors.AsType[*strconv.NumError](cause); ok {
		cause = number.Err
	}
	return Usagef("invalid argument for %s: %w", name, cause)
}
