package text_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/internal/text"
)

func entries(r io.Reader, limit int64) (list []text.Line, err error) {
	err = text.ReadEntries(r, limit, func(l text.Line) error {
		list = append(list, l)
		return nil
	})
	return list, err
}

func TestEntriesAsEditorsSaveThem(t *testing.T) {
	const file = "\ufeff# title\n a\u00a0b # note\n\n\u200bc\nd\x1a"
	want := []text.Line{{"a b", 2, true}, {"c", 4, true}, {"d", 5, false}}
	for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
		saved := strings.ReplaceAll(strings.Replace(file, "\n\n", "\n \n", 1), "\n", end)
		got, err := entries(iotest.OneByteReader(strings.NewReader(saved)), 100)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("line end %q: %v\n%s", end, err, diff)
		}
	}
}

func TestRefusedFiles(t *testing.T) {
	const limit = 1 << 20
	for _, c := range []struct {
		file io.Reader
		is   error
		says string
	}{
		{strings.NewReader("a\nsecret\x00"), text.ErrBinary, "line 2 "},
		{strings.NewReader("a\n" + strings.Repeat("secret", 20000)), text.ErrTooLarge, "line 2:"},
		{strings.NewReader(strings.Repeat("\n", limit+1)), text.ErrTooLarge, "1048576 bytes"},
		{io.MultiReader(strings.NewReader("a\nsec"), iotest.ErrReader(io.ErrClosedPipe)), io.ErrClosedPipe, ""},
	} {
		got, err := entries(c.file, limit)
		if !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "secret") || len(got) > 1 {
			t.Errorf("got %d entries and %v, want %v", len(got), err, c.is)
		}
	}
}

func FuzzEntries(f *testing.F) {
	f.Add("a\r\r\nb\r\rc # d\n")
	f.Fuzz(func(t *testing.T, file string) {
		whole, err := entries(strings.NewReader(file), 1<<20)
		bytewise, _ := entries(iotest.OneByteReader(strings.NewReader(file)), 1<<20)
		if diff := cmp.Diff(whole, bytewise); diff != "" && err == nil {
			t.Errorf("the size of a read changes the lines:\n%s", diff)
		}
	})
}

func TestParseUint(t *testing.T) {
	for s, want := range map[string]uint8{"0": 0, "010": 10, "0xff": 255, "0XA": 10} {
		if got, ok := text.ParseUint[uint8](s); got != want || !ok {
			t.Errorf("%q: got %d, %v", s, got, ok)
		}
	}
	for _, s := range []string{"", "0x", "256", "-1", "+1", "1_0", "0b1", " 1", "ff"} {
		if got, ok := text.ParseUint[uint8](s); ok {
			t.Errorf("%q: got %d", s, got)
		}
	}
}

func TestPrintableForms(t *testing.T) {
	const s = "œ\\x41\x1b\t\n\xff\x00z"
	got := []string{text.Escape(s), text.Message(s), text.OneLine(s), text.Blank(s)}
	want := []string{`œ\x5cx41\x1b\x09\x0a\xff\x00z`, "œ\\x41\\x1b\t\n\\xff\\x00z", "œ\\x41   \ufffd z", `  \x41    `}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
