package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/discover/topofile"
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
			return err
		}
		a.Config.Host, a.cleanups = client.Host(), append(a.cleanups, client.Close)
		return nil
	}

	fabric, err := a.newFabric()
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

func (a *App) newFabric() (*sim.Fabric, error) {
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
	case "ndr":
		return sim.New(sim.NDR(), &opts)
	}
	topology, err := ReadFile(o.sim, topofile.Read)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; --sim takes xdr, ndr, a file or ibsim:NAME", err)
	} else if err := a.doubt("--sim", err); err != nil {
		return nil, err
	}
	fabric, err := sim.New(topology, &opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.sim, err)
	}
	return fabric, nil
}
