package topofile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/go-infiniband/ib/discover/topofile"
)

func TestSaveToAnOpenFileKeepsWhatItHolds(t *testing.T) {
	for _, flag := range []int{os.O_APPEND, 0} {
		dir := t.TempDir()
		log := must(os.OpenFile(filepath.Join(dir, "log"), os.O_WRONLY|os.O_CREATE|flag, 0o600))
		defer log.Close()
		stdout := filepath.Join(dir, "stdout")
		if err := os.Symlink(fmt.Sprint("/proc/self/fd/", log.Fd()), stdout); err != nil {
			t.Fatal(err)
		}
		must(log.WriteString("before "))
		for _, name := range []string{stdout, fmt.Sprint("/dev/fd/", log.Fd())} {
			if err := topofile.Save(name, writing("saved ", nil)); err != nil {
				t.Fatal(err)
			}
		}
		must(log.WriteString("after"))
		wantFile(t, log.Name(), "before saved saved after")
	}
}

func TestSaveKeepsTheOwner(t *testing.T) {
	name := saveFile(t, "theirs", "old")
	if err := os.Chown(name, 1234, 5678); err != nil {
		t.Skip(err)
	}
	if err := topofile.Save(name, writing("new", nil)); err != nil {
		t.Fatal(err)
	}
	wantFile(t, name, "new")
	if got := must(os.Stat(name)).Sys().(*syscall.Stat_t); got.Uid != 1234 || got.Gid != 5678 {
		t.Errorf("the owner is %d:%d", got.Uid, got.Gid)
	}
}

func TestSaveKeepsTheAccessControlList(t *testing.T) {
	// The owner and user 1234 may read and write, and no one else.
	const key, list = "system.posix_acl_access", "\x02\x00\x00\x00" +
		"\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x06\x00\xd2\x04\x00\x00" + "\x04\x00\x00\x00\xff\xff\xff\xff" +
		"\x10\x00\x06\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	name := saveFile(t, "shared", "old")
	if err := unix.Setxattr(name, key, []byte(list), 0); err != nil {
		t.Skip(err)
	}
	saveErr := topofile.Save(name, writing("new", nil))
	got := make([]byte, len(list))
	if _, err := unix.Getxattr(name, key, got); errors.Join(saveErr, err) != nil || string(got) != list {
		t.Errorf("got %q, %v, %v", got, saveErr, err)
	}
}
