// Methodgen writes the methods that are the same for many types of the library:
// those for fmt, for text and for JSON.
//
// Usage:
//
//	go generate ./internal/cmd/methodgen
//
// For each public package it writes methods_gen.go. The packages need not
// compile. It writes only for exported types, and never a method that a type has.
//
// # Shapes
//
// These need no directive, so that a new type cannot forget them:
//
//   - An unsigned integer with a String or an Error method gets a Format that
//     keeps %d and %x for the number.
//   - A struct whose exported fields hold a mad.Key, themselves or in such
//     structs, gets a Format that hides the key behind a pointer too.
//   - A type with String and UnmarshalText gets a MarshalText.
//   - A type T beside a constant NumT of type Number, as a trap is, gets a Number.
//
// # Directives
//
// A line of a type's doc comment asks for the others:
//
//	//ib:format bytes           the text, or under %x the bytes of the array
//	//ib:format string          the text under every verb
//	//ib:format fields          the fields, for a key that the shape does not show
//	//ib:format opaque          only the type
//	//ib:format summary METHOD  for a MAD's bytes: METHOD's text, also for log/slog, and no JSON
//	//ib:text parse             UnmarshalText, by the function ParseT of the type T
//	//ib:text enum WHAT         UnmarshalText, by the String of each value of a byte
//	//ib:text uint WHAT         UnmarshalText, of a decimal or hexadecimal number
//	//ib:text escaped WHAT      UnmarshalText, of escaped text into an array of bytes
//	//ib:json errors            MarshalJSON and UnmarshalJSON, with each error as its text
//
// WHAT is what an error calls the value.
package main

//go:generate go run . ../../..

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const outputName = "methods_gen.go"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: methodgen ROOT")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "methodgen:", err)
		os.Exit(1)
	}
}

func run(root string) error {
	files, err := outdated(root)
	for name, src := range files {
		if src == nil {
			err = errors.Join(err, os.Remove(name))
		} else {
			err = errors.Join(err, os.WriteFile(name, src, 0o666))
		}
	}
	return err
}

// outdated returns the generated files below root that must change, with their
// new content, which is nil for one that must go.
func outdated(root string) (map[string][]byte, error) {
	lib, err := load(root)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, p := range lib {
		src, err := lib.generate(p)
		if err != nil {
			return nil, err
		}
		name := filepath.Join(p.dir, outputName)
		old, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// Git may check the file out with CRLF.
		if !bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), src) {
			files[name] = src
		}
	}
	return files, nil
}
