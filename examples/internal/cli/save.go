package cli

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
)

// Outputs is the files that a command writes: its result, and --cache.
type Outputs struct {
	app           *App
	result, cache string
	force         bool
}

// Outputs defines the flags --cache and --force.
func (a *App) Outputs() *Outputs {
	o := &Outputs{app: a}
	a.Flags.StringVar(&o.cache, "cache", "", "also save the fabric to `file`, in rdma-core's cache format")
	a.Flags.BoolVar(&o.force, "force", false, "let a partial scan replace an existing file")
	return o
}

// Check takes the arguments, which name the result's file or leave it standard
// output. It refuses to write over a file that the command reads or writes
// otherwise, by whatever name. Call it after [App.Parse].
func (o *Outputs) Check(args []string) error {
	if len(args) > 0 {
		if o.result = args[0]; o.result == "" {
			return Usagef("the name of the output file is empty")
		}
	}
	if o.result == "" && o.cache == "" {
		if err := o.app.Refuse("without a file to write", "force"); err != nil {
			return err
		}
	}
	for _, flag := range []string{"diff", "load-cache", "sim", "sim-routes", "node-name-map", "config", "m_key_dir"} {
		for _, input := range o.app.filesOf(flag) {
			if os.SameFile(input, o.resultFile()) {
				return Usagef("the output would go to a file that --%s reads", flag)
			}
			// As in rdma-core, a baseline can be renewed once it has been compared.
			if flag != "diff" && os.SameFile(input, regularFile(o.cache)) {
				return Usagef("--cache would replace a file that --%s reads", flag)
			}
		}
	}
	return o.checkApart()
}

func (o *Outputs) checkApart() error {
	alike := o.cache != "" && filepath.Clean(o.cache) == filepath.Clean(o.result) && o.cache != os.DevNull
	if alike || os.SameFile(o.resultFile(), regularFile(o.cache)) {
		return Usagef("--cache and the output would go to the same file")
	}
	return nil
}

// Save runs write with [App.Stdout] going to the result's file, and then saves the
// cache. Each file is replaced whole or not at all, and by a partial fabric only
// after --force. A result that is kept from its file goes to standard output.
func (o *Outputs) Save(f *discover.Fabric, write func() error) error {
	a := o.app
	a.stderr.clearProgress()
	mayWrite := func(name string) bool {
		if f.Err() != nil && !o.force && regularFile(name) != nil {
			a.Warnf("%s is left as it was, since the scan is partial; --force replaces it", name)
			return false
		}
		return name != ""
	}
	flushed := func() error { return errors.Join(write(), a.Stdout.Flush()) }
	var err error
	if os.SameFile(regularFile(o.result), a.stdoutFile()) || !mayWrite(o.result) {
		err = flushed()
	} else {
		stdout := a.Stdout
		err = topofile.Save(o.result, func(w io.Writer) error {
			a.Stdout = bufio.NewWriter(w)
			return flushed()
		})
		a.Stdout = stdout
	}
	if err == nil {
		err = o.checkApart() // links to a new file show only now
	}
	if err != nil || !mayWrite(o.cache) {
		return err
	}
	return topofile.Save(o.cache, func(w io.Writer) error { return topofile.WriteCache(w, f) })
}

// regularFile returns nil unless name leads to a regular file.
func regularFile(name string) fs.FileInfo { return ifRegular(os.Stat(name)) }

func ifRegular(info fs.FileInfo, err error) fs.FileInfo {
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return info
}

func (a *App) stdoutFile() fs.FileInfo {
	if f, ok := a.env.Stdout.(*os.File); ok {
		return ifRegular(f.Stat())
	}
	return nil
}

func (o *Outputs) resultFile() fs.FileInfo {
	if o.result == "" {
		return o.app.stdoutFile()
	}
	return regularFile(o.result)
}

// filesOf returns the files that a flag makes the command read.
func (a *App) filesOf(flag string) (files []fs.FileInfo) {
	name := a.Flags.Lookup(flag).Value.String()
	switch {
	case flag == "config" && name == "":
		name = defaultConfigFile
	case name == "", flag == "sim" && (name == "xdr" || name == "ndr"):
		return nil
	case flag == "m_key_dir":
		return []fs.FileInfo{regularFile(filepath.Join(name, "guid2mkey")), regularFile(filepath.Join(name, "neighbors"))}
	}
	if file := regularFile(name); file != nil {
		return []fs.FileInfo{file}
	}
	// What cannot be walked cannot be read either, and that is reported.
	_ = fs.WalkDir(os.DirFS(name), ".", func(path string, _ fs.DirEntry, _ error) error {
		files = append(files, regularFile(name+"/"+path))
		return nil
	})
	return files
}
