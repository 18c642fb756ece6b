package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
)

// outputs is the files that a command writes: its result, and --cache.
type outputs struct {
	app           *cli.App
	result, cache string
	force         bool
}

// newOutputs defines the flags --cache and --force.
func newOutputs(app *cli.App) *outputs {
	o := &outputs{app: app}
	app.Flags.StringVar(&o.cache, "cache", "", "also save the fabric to `file`, in rdma-core's cache format")
	app.Flags.BoolVar(&o.force, "force", false, "let a partial scan replace an existing file")
	return o
}

// check takes the arguments, which name the result's file or leave it standard
// output. It refuses to write over a file that the command reads or writes
// otherwise, by whatever name. Call it after [cli.App.Parse].
func (o *outputs) check(args []string) error {
	if len(args) > 0 {
		o.result = args[0]
		if o.result == "" {
			return cli.Usagef("the name of the output file is empty")
		}
	}
	if o.result == "" && o.cache == "" {
		if err := o.app.Refuse("without a file to write", "force"); err != nil {
			return err
		}
	}
	for _, flag := range []string{"diff", "load-cache", "sim", "sim-routes", "node-name-map", "config", "m_key_dir"} {
		for _, input := range o.app.FilesOf(flag) {
			if os.SameFile(input, o.resultFile()) {
				return cli.Usagef("the output would go to a file that --%s reads", flag)
			}
			// As in rdma-core, a baseline can be renewed once it has been compared.
			if flag != "diff" && os.SameFile(input, cli.RegularFile(o.cache)) {
				return cli.Usagef("--cache would replace a file that --%s reads", flag)
			}
		}
	}
	for _, capture := range o.app.FilesOf("capture") {
		if os.SameFile(capture, o.resultFile()) || os.SameFile(capture, cli.RegularFile(o.cache)) {
			return cli.Usagef("--capture needs a file of its own")
		}
	}
	return o.checkApart()
}

func (o *outputs) checkApart() error {
	alike := o.cache != "" && filepath.Clean(o.cache) == filepath.Clean(o.result) && o.cache != os.DevNull
	if alike || os.SameFile(o.resultFile(), cli.RegularFile(o.cache)) {
		return cli.Usagef("--cache and the output would go to the same file")
	}
	return nil
}

// save runs write with [cli.App.Stdout] going to the result's file, and then saves the
// cache. Each file is replaced whole or not at all, and by a partial fabric only
// after --force. A result that is kept from its file goes to standard output.
func (o *outputs) save(f *discover.Fabric, write func() error) error {
	app := o.app
	app.ClearProgress()
	mayWrite := func(name string) bool {
		if f.Err() != nil && !o.force && cli.RegularFile(name) != nil {
			app.Warnf("%s is left as it was, since the scan is partial; --force replaces it", name)
			return false
		}
		return name != ""
	}
	flushed := func() error { return errors.Join(write(), app.Stdout.Flush()) }
	var err error
	if os.SameFile(cli.RegularFile(o.result), app.StdoutFile()) || !mayWrite(o.result) {
		err = flushed()
	} else {
		stdout := app.Stdout
		err = topofile.Save(o.result, func(w io.Writer) error {
			app.Stdout = bufio.NewWriter(w)
			return flushed()
		})
		app.Stdout = stdout
	}
	if err == nil {
		err = o.checkApart() // links to a new file show only now
	}
	if err != nil || !mayWrite(o.cache) {
		return err
	}
	return topofile.Save(o.cache, func(w io.Writer) error { return topofile.WriteCache(w, f) })
}

func (o *outputs) resultFile() fs.FileInfo {
	if o.result == "" {
		return o.app.StdoutFile()
	}
	return cli.RegularFile(o.result)
}
