package capture

import (
	"bytes"
	"io"
	"io/fs"
	"time"
)

// An entry is a name in sysfs. It is part of the stored form.
type entry struct {
	Base string      `json:"name"`
	Bits fs.FileMode `json:"mode,omitzero"`
}

func (e entry) Name() string       { return e.Base }
func (e entry) Size() int64        { return 0 }
func (e entry) Mode() fs.FileMode  { return e.Bits }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) IsDir() bool        { return e.Bits.IsDir() }
func (e entry) Sys() any           { return nil }

// ask carries out opRead, opList or opStat, and notes the outcome but for the error.
func ask(fsys fs.FS, what op, name string) (n note, err error) {
	n = note{Op: what, Name: name}
	switch what {
	case opRead:
		n.Data, err = fs.ReadFile(fsys, name)
	case opList:
		var list []fs.DirEntry
		list, err = fs.ReadDir(fsys, name)
		for _, e := range list {
			n.Entries = append(n.Entries, entry{e.Name(), e.Type()})
		}
	default:
		var info fs.FileInfo
		info, err = fs.Stat(fsys, name)
		if err == nil {
			n.Entries = []entry{{info.Name(), info.Mode().Type()}}
		}
	}
	return n, err
}

// A sysfs is a file system made of notes, so that a program sees the same of it
// while it is recorded and in a replay.
type sysfs func(what op, name string) (note, error)

func (s sysfs) ReadFile(name string) ([]byte, error) {
	n, err := s(opRead, name)
	return bytes.Clone(n.Data), err
}

func (s sysfs) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := s(opList, name)
	list := make([]fs.DirEntry, len(n.Entries))
	for i, e := range n.Entries {
		list[i] = fs.FileInfoToDirEntry(e)
	}
	return list, err
}

func (s sysfs) Stat(name string) (fs.FileInfo, error) {
	n, err := s(opStat, name)
	if err != nil {
		return nil, err
	}
	return n.Entries[0], nil
}

func (s sysfs) Open(name string) (fs.File, error) {
	info, err := s.Stat(name)
	if err != nil {
		return nil, err
	}
	f := &file{info: info}
	if info.IsDir() {
		f.list, err = s.ReadDir(name)
	} else {
		var data []byte
		data, err = s.ReadFile(name)
		f.Reset(data)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// A file is an open file or folder of a sysfs.
type file struct {
	bytes.Reader
	info fs.FileInfo
	list []fs.DirEntry // not yet returned
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *file) Close() error               { return nil }

func (f *file) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.list) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.list) {
		n = len(f.list)
	}
	list := f.list[:n]
	f.list = f.list[n:]
	return list, nil
}
