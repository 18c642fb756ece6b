package main

import (
	"strings"
	"testing"

	"github.com/go-infiniband/ib/examples/internal/cli"
)

func FuzzPairs(f *testing.F) {
	f.Add("1 2\n# none\n0x3;4\n")
	f.Fuzz(func(t *testing.T, text string) {
		pairs, _ := readPairs(new(cli.App), strings.NewReader(text))
		for _, pair := range pairs {
			if len(pair) != 2 {
				t.Errorf("%q gave %q", text, pair)
			}
		}
	})
}
