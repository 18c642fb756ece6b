package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad/capture"
)

// startSim points Config.Host at the fabric that --sim names.
func (a *App) startSim() error {
	o := &a.options
	if o.sim == "" {
		return nil
	}
	if name, ok := strings.CutPrefix(o.sim, "ibsim:"); ok {
		if o.simRoutes != "" {
			return Usagef("--sim-routes cannot change a running ibsim")
		}
		client, err := ibsim.Dial(name, o.simHost)
		if err != nil {
			return blame("sim", err)
		}
		a.Config.Host, a.cleanups = client.Host(), append(a.cleanups, client.Close)
		return nil
	}

	file, err := a.readSim()
	if err != nil {
		return err
	}
	if file.replay != nil {
		a.Config.Host = file.replay.Host()
		return a.Refuse("with a capture", "sim-routes", "sim-host")
	}
	fabric, err := a.newFabric(file.topology)
	if err != nil {
		return err
	}
	a.cleanups = append(a.cleanups, func() error {
		fabric.Close()
		return nil
	})
	node := fabric.Origin()
	if o.simHost != "" {
		node, err = fabric.Lookup(o.simHost)
		if err != nil {
			return fmt.Errorf("--sim-host: %w", err)
		}
	}
	a.Sim, a.Config.Host = fabric, fabric.Host(node)
	return nil
}

// A simFile is what the file of --sim holds: one or the other.
type simFile struct {
	topology *health.Evidence
	replay   *capture.Replay
}

func isBuiltIn(name string) bool { return name == "xdr" || name == "ndr" || name == "demo" }

// readSim returns nothing for a built-in fabric.
func (a *App) readSim() (simFile, error) {
	name := a.options.sim
	if isBuiltIn(name) {
		return simFile{}, nil
	}
	file, err := ReadFile(name, func(r io.Reader) (file simFile, err error) {
		buffered := bufio.NewReader(r)
		start, _ := buffered.Peek(4) // the reader of either kind meets any error again
		opened, _ := r.(fs.File)
		if capture.Detect(start) {
			file.replay, err = capture.Read(textFile{opened, buffered})
		} else {
			file.topology, err = topofile.ReadEvidence(textFile{opened, buffered})
		}
		return file, err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return file, fmt.Errorf("%w; --sim takes xdr, ndr, demo, a file or ibsim:NAME", err)
	case file.replay != nil && err != nil:
		a.doubts = append(a.doubts, discover.Hole{What: "the file of --sim", Err: capture.ErrCutShort})
		return file, a.Tolerate(err)
	}
	return file, blame("sim", a.doubt("--sim", err))
}

func (a *App) newFabric(topology *health.Evidence) (*sim.Fabric, error) {
	o := &a.options
	var opts sim.Options
	if o.simRoutes != "" {
		path, err := filepath.Abs(o.simRoutes)
		if err == nil {
			opts.Routes, err = topofile.ReadRoutesFS(textFS{os.DirFS(filepath.Dir(path))}, filepath.Base(path))
		}
		if err := a.doubt("--sim-routes", err); err != nil {
			return nil, fmt.Errorf("--sim-routes %s: %w", o.simRoutes, err)
		}
	}
	switch o.sim {
	case "xdr":
		return sim.New(sim.XDR(), &opts)
	case "demo":
		return newDemo(&opts)
	case "ndr":
		return sim.New(sim.NDR(), &opts)
	}
	fabric, err := sim.New(topology, &opts)
	if err != nil {
		return nil, fmt.Errorf("--sim %s: %w", o.sim, err)
	}
	return fabric, nil
}
