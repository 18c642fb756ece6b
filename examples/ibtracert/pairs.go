package main

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/go-infiniband/ib/examples/internal/cli"
)

// maxPairs is far more traces than anyone waits for.
const maxPairs = 1 << 20

// readPairs reads two targets from each line, with spaces, a comma or a
// semicolon between them. It passes over blank lines and comments after "#".
func readPairs(app *cli.App, r io.Reader) (pairs [][]string, err error) {
	err = cli.ReadEntries(r, func(entry string) error {
		words := strings.FieldsFunc(entry, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`,;"`, c) })
		switch {
		case len(words) == 0:
			return nil
		case len(words) != 2:
			return fmt.Errorf("want a source and a destination, not %d words", len(words))
		case len(pairs) == maxPairs:
			return fmt.Errorf("more than %d pairs", maxPairs)
		}
		for _, word := range words {
			if err := app.CheckTarget(word); err != nil {
				return err
			}
		}
		pairs = append(pairs, words)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pairs, nil
}
