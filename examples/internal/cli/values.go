package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
)

// Number parses an argument in decimal, or in hexadecimal after 0x. Its error is
// a usage error that calls the argument what.
//
// A leading zero does not mean octal: tools print port 10 as 010.
func Number[T ~uint8 | ~uint16 | ~uint32 | ~uint64](what, arg string) (T, error) {
	var v T
	if err := setNumber(&v, arg); err != nil {
		return 0, Usagef("invalid %s %q: %w", what, arg, err)
	}
	return v, nil
}

// NumberVar defines a flag whose value [Number] parses. The letter may be empty.
func NumberVar[T ~uint8 | ~uint16 | ~uint32 | ~uint64](a *App, p *T, name, letter, usage string) {
	a.Flags.FuncP(name, letter, usage, func(arg string) error { return setNumber(p, arg) })
}

// setNumber's error does not repeat arg, which may be a misplaced key.
func setNumber[T ~uint8 | ~uint16 | ~uint32 | ~uint64](p *T, arg string) error {
	v, ok := text.ParseUint[T](arg)
	if !ok {
		return fmt.Errorf("want a number from 0 to %d", uint64(^T(0)))
	}
	*p = v
	return nil
}

// Key defines a flag that takes a key, which no message repeats. As in
// rdma-core, a value that is not a number, such as "x", asks for the key at the
// terminal and so keeps it out of the process list. The letter may be empty.
func (a *App) Key(name, letter, usage string) *mad.Key {
	k := &keyFlag{name: name}
	a.keys = append(a.keys, k)
	a.Flags.FuncP(name, letter, usage, func(arg string) error {
		k.text, k.given = arg, true
		return nil
	})
	return &k.key
}

type keyFlag struct {
	name, text string
	given      bool
	key        mad.Key
}

// readKeys gives the key flags their values.
func (a *App) readKeys() error {
	for _, k := range a.keys {
		if !k.given {
			continue
		}
		key, err := a.ParseKey("--"+k.name, k.text)
		if err != nil {
			return err
		}
		k.key = key
	}
	return nil
}

// ParseKey parses a key that is an argument, as [App.Key] does for a flag.
func (a *App) ParseKey(what, arg string) (mad.Key, error) {
	key, err := mad.ParseKey(arg)
	if terminal, _ := a.env.Stdin.(*os.File); err != nil && terminal != nil && isTerminal(terminal) {
		fmt.Fprintf(a.stderr, "%s: ", what)
		arg, err = readSecret(terminal)
		fmt.Fprintln(a.stderr)
		if err == nil {
			key, err = mad.ParseKey(strings.TrimSpace(arg))
		}
	}
	if err != nil {
		return 0, Usagef("%s: %w", what, err)
	}
	return key, nil
}

// Operation finds the operation that arg names, in any case, and returns its
// full name. Each of ops starts with a name and an alias, as in "NodeInfo NI";
// what follows them is for the help.
func Operation(arg string, ops ...string) (string, error) {
	names := make([]string, len(ops))
	for i, op := range ops {
		words := strings.Fields(op)
		names[i] = words[0]
		if strings.EqualFold(arg, words[0]) || strings.EqualFold(arg, words[1]) {
			return words[0], nil
		}
	}
	return "", Usagef("unknown operation %q: want one of %s", arg, strings.Join(names, ", "))
}

// Refuse returns a usage error if any of the named flags was given, since they
// have no effect in the mode that the command is in.
func (a *App) Refuse(mode string, names ...string) error {
	for _, name := range names {
		if a.Flags.Changed(name) {
			return Usagef("--%s has no effect %s", name, mode)
		}
	}
	return nil
}
