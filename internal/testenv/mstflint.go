package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Mstflint returns the folder that holds Debian 13's mstflint and its libraries,
// each below usr.
func Mstflint(t testing.TB) string {
	t.Helper()
	root := os.Getenv("IB_MSTFLINT")
	if root == "" {
		Missing(t, "IB_MSTFLINT does not name a folder with mstflint")
	}
	return root
}

// RunMstflint is like [RunC] for a tool of mstflint, such as mstlink.
func RunMstflint(t testing.TB, socket, command string) Result {
	t.Helper()
	root := Mstflint(t)
	loaders, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-*/ld-linux-*.so.*"))
	if len(loaders) == 0 {
		t.Fatalf("IB_MSTFLINT: %s has no dynamic loader", root)
	}
	// The tools read their layouts from /usr/share, so they get a mount namespace.
	unshare := []string{Program(t, "unshare"), "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	if out, err := exec.CommandContext(t.Context(), unshare[0], slices.Concat(unshare[1:], []string{"true"})...).CombinedOutput(); err != nil {
		Missing(t, "mstflint needs a mount namespace: %v: %s", err, out)
	}
	words := strings.Fields(command)
	argv := slices.Concat(unshare, []string{
		"sh", "-c", `mount --bind "$0" /usr/share && exec "$@"`, filepath.Join(root, "usr/share"),
		loaders[0], "--library-path", filepath.Dir(loaders[0]) + ":" + filepath.Join(RDMACore(t), "lib"),
		"--preload", strings.TrimPrefix(preload(t), "LD_PRELOAD="), filepath.Join(root, "usr/bin", words[0]),
	}, words[1:])
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return finish(ctx, t, child(ctx, t.TempDir(), socket, argv...), command)
}
