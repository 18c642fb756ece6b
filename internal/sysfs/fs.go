package sysfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// An entry is a file or a folder whose content is made when it is opened.
type entry struct {
	name string
	read func() (string, error)     // of a file
	list func() []entry             // of a folder
	find func(string) (entry, bool) // optional: finds one of the list without making all
}

func (e entry) child(name string) (entry, bool) {
	if e.find != nil {
		return e.find(name)
	}
	if e.list != nil {
		for _, child := range e.list() {
			if child.name == name {
				return child, true
			}
		}
	}
	return entry{}, false
}

// tableFolder returns a folder of files named 0 to n-1.
func tableFolder(name string, n int, text func(i int) (string, error)) entry {
	file := func(i int) entry {
		return entry{name: strconv.Itoa(i), read: func() (string, error) { return text(i) }}
	}
	return entry{
		name: name,
		list: func() []entry {
			files := make([]entry, n)
			for i := range files {
				files[i] = file(i)
			}
			return files
		},
		find: func(name string) (entry, bool) {
			i, _ := strconv.Atoi(name)
			e := file(i)
			return e, e.name == name && i >= 0 && i < n
		},
	}
}

func folder(name string, entries ...entry) entry {
	return entry{name: name, list: func() []entry { return entries }}
}

// Files returns a folder of files, each of which is made when it is opened.
func Files(read map[string]func() (string, error)) fs.FS {
	var files []entry
	for _, name := range slices.Sorted(maps.Keys(read)) {
		files = append(files, entry{name: name, read: read[name]})
	}
	return folder(".", files...)
}

func textFile(name, text string) entry {
	return entry{name: name, read: func() (string, error) { return text, nil }}
}

// An entry is its own [fs.FileInfo]. As in sysfs, its size says nothing.

func (e entry) Name() string       { return e.name }
func (e entry) Size() int64        { return 0 }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) IsDir() bool        { return e.list != nil }
func (e entry) Sys() any           { return nil }

func (e entry) Mode() fs.FileMode {
	if e.IsDir() {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

// Open makes an entry the root of a file system.
func (e entry) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "." {
			break
		}
		child, ok := e.child(part)
		if !ok {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		e = child
	}
	e.name = path.Base(name)
	file := &liveFile{info: e, path: name}
	if e.IsDir() {
		file.err = syscall.EISDIR
		for _, child := range e.list() {
			file.entries = append(file.entries, fs.FileInfoToDirEntry(child))
		}
		return file, nil
	}
	text, err := e.read()
	file.text.Reset(text + "\n")
	file.err = err
	return file, nil
}

type liveFile struct {
	info    entry
	path    string
	text    strings.Reader
	err     error // of Read
	entries []fs.DirEntry
}

func (f *liveFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *liveFile) Close() error               { return nil }

func (f *liveFile) Read(b []byte) (int, error) {
	if f.err != nil {
		return 0, &fs.PathError{Op: "read", Path: f.path, Err: f.err}
	}
	return f.text.Read(b)
}

func (f *liveFile) ReadDir(n int) ([]fs.DirEntry, error) {
	if !f.info.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: f.path, Err: errors.New("not a directory")}
	}
	if n > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.entries) {
		n = len(f.entries)
	}
	head := f.entries[:n:n]
	f.entries = f.entries[n:]
	return head, nil
}
