package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCaptureAndReplay(t *testing.T) {
	file := filepath.Join(t.TempDir(), "capture")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	exit := func(want int, args ...string) {
		t.Helper()
		var stderr strings.Builder
		if got := run(ended, append(args, "--listen", "127.0.0.1:0"), &stderr); got != want {
			t.Errorf("%v: exit %d, want %d: %s", args, got, want, &stderr)
		}
	}
	exit(0, "--sim", "xdr", "--capture", file)
	exit(255, "--sim", file, "--capture", file)
	exit(0, "--sim", file)
	info, err := os.Stat(file)
	if err == nil {
		err = os.Truncate(file, info.Size()-1)
	}
	if err != nil {
		t.Fatal(err)
	}
	exit(3, "--sim", file)
}
