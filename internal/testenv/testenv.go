// Package testenv finds and runs the outside programs that the
// interoperability tests compare this project with: rdma-core 65, ibsim,
// OpenSM, mstflint and a C compiler.
//
// A test that needs a missing program is skipped. These environment variables
// change what is found:
//
//	IB_RDMA_CORE      the installation prefix of rdma-core 65
//	IB_MSTFLINT       the folder into which .ci/tools unpacked mstflint
//	IB_SAMPLES        a folder of files saved from real clusters
//	IB_REQUIRE_TOOLS  when 1, a missing program fails the test instead
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test that lacks an outside program or file. It skips the
// test, or fails it when IB_REQUIRE_TOOLS is 1.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("IB_REQUIRE_TOOLS") == "1" {
		t.Fatalf("IB_REQUIRE_TOOLS is set: %s", reason)
	}
	t.Skip(reason)
}

// Sample returns the path of a file or folder below $IB_SAMPLES. The samples
// are not part of the project, so the test is skipped when the variable is
// unset, whatever IB_REQUIRE_TOOLS says.
func Sample(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("IB_SAMPLES")
	if folder == "" {
		t.Skipf("IB_SAMPLES does not name a folder with %s", name)
	}
	path := filepath.Join(folder, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("IB_SAMPLES: %v", err)
	}
	return path
}

// Program returns the path of a program in $PATH or in /usr/sbin, where Debian
// installs OpenSM.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, "%s is not installed", name)
	return ""
}

// RDMACore returns the installation prefix of rdma-core 65, which holds sbin,
// include and lib. The system's copy is never used, since older releases lack
// XDR and print other text.
func RDMACore(t testing.TB) string {
	t.Helper()
	prefix := os.Getenv("IB_RDMA_CORE")
	if prefix == "" {
		Missing(t, "IB_RDMA_CORE does not name an installation of rdma-core 65")
	}
	if found, _ := filepath.Glob(filepath.Join(prefix, "lib", "libibmad.so.*.65.*")); len(found) == 0 {
		t.Fatalf("IB_RDMA_CORE: %s has no lib/libibmad.so of release 65", prefix)
	}
	return prefix
}

// CompileC builds the C program in the file source against the headers and
// libraries of rdma-core 65 and returns the executable's path. The flags, such
// as -libmad, follow the source on the compiler's command line.
func CompileC(t testing.TB, source string, flags ...string) string {
	t.Helper()
	cc, prefix := Program(t, "cc"), RDMACore(t)
	lib := filepath.Join(prefix, "lib")
	program := filepath.Join(t.TempDir(), "program")
	args := []string{
		"-o", program, source, "-I", filepath.Join(prefix, "include"), "-L", lib,
		// Unlike RUNPATH, RPATH also decides which libibmad ibsim's preload gets.
		"-Wl,--disable-new-dtags,-rpath," + lib,
	}
	if out, err := exec.CommandContext(t.Context(), cc, append(args, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("compiling %s: %v\n%s", source, err, out)
	}
	return program
}
