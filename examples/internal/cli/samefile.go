package cli

import (
	"io/fs"
	"os"
	"path/filepath"
)

// FilesOf returns the files that a flag makes the command read.
func (a *App) FilesOf(flag string) (files []fs.FileInfo) {
	name := a.Flags.Lookup(flag).Value.String()
	switch {
	case flag == "config" && name == "":
		name = defaultConfigFile
	case name == "", flag == "sim" && isBuiltIn(name):
		return nil
	case flag == "m_key_dir":
		for _, file := range []string{"guid2mkey", "neighbors", "guid2vskey", "guid2cckey"} {
			files = append(files, RegularFile(filepath.Join(name, file)))
		}
		return files
	}
	if file := RegularFile(name); file != nil {
		return []fs.FileInfo{file}
	}
	// What cannot be walked cannot be read either, and that is reported.
	_ = fs.WalkDir(os.DirFS(name), ".", func(path string, _ fs.DirEntry, _ error) error {
		files = append(files, RegularFile(name+"/"+path))
		return nil
	})
	return files
}

// RegularFile returns nil unless name leads to a regular file.
func RegularFile(name string) fs.FileInfo { return ifRegular(os.Stat(name)) }

func ifRegular(info fs.FileInfo, err error) fs.FileInfo {
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return info
}

// StdoutFile returns nil unless standard output is a regular file.
func (a *App) StdoutFile() fs.FileInfo {
	if f, ok := a.env.Stdout.(*os.File); ok {
		return ifRegular(f.Stat())
	}
	return nil
}
