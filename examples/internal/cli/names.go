package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// IsName reports whether a word in the place of a LID is a node's name. It is not
// if it starts like a number, is a whole GUID, or has the "=" of a misplaced setting.
func IsName(word string) bool {
	word = strings.TrimSpace(word)
	if word == "" || strings.ContainsAny(word[:1], "0123456789+-,") || strings.Contains(word, "=") {
		return false
	}
	_, err := umad.ParseGUID(word)
	return err != nil || len(word) < 16
}

// Discreet returns a target that led nowhere, without what may be a misplaced key.
func Discreet(target string) string {
	if IsName(target) {
		return hideKeys(target)
	}
	return target
}

// findNamed is [App.PortNamed] in a scan, which serves all the names of a command.
func (a *App) findNamed(ctx context.Context, c *smp.Client, name string) (*discover.Port, error) {
	if a.scanned == nil {
		f, err := discover.Scan(ctx, c, &discover.Options{Progress: a.ScanProgress})
		if f != nil {
			err = f.Stopped
		}
		if err != nil {
			return nil, discreet{fmt.Errorf("scan for the name %q: %w", name, err)}
		}
		a.scanned = f
	}
	return a.PortNamed(a.scanned, name)
}

// PortNamed returns the one port of f that a name means, in the --node-name-map or
// else as for discover.Fabric.PortNamed. If a hole may hide a second port with the
// name, that makes the result partial, or fails a command that [App.Writes].
func (a *App) PortNamed(f *discover.Fabric, name string) (*discover.Port, error) {
	port, err := a.portMapped(f, name)
	if port == nil && err == nil {
		port, err = f.PortNamed(name)
	}
	switch {
	case errors.Is(err, discover.ErrNotFound) && port == nil:
		return nil, discreet{err}
	case port == nil || err == nil:
		return port, err
	case a.Writes:
		return nil, fmt.Errorf("nothing was changed, since an unseen node may be called %q too; to mean %v, give -G %v\n%w", name, port, port.GUID, err)
	}
	if !slices.Contains(a.unsure, name) {
		a.Warnf("%q is taken for %v, but an unseen node may have that name too\n%v", name, port, err)
		a.unsure = append(a.unsure, name)
	}
	return port, nil
}

// portMapped returns nothing, and no error, for a name that the map lacks.
func (a *App) portMapped(f *discover.Fabric, name string) (*discover.Port, error) {
	guids := slices.DeleteFunc(slices.Sorted(maps.Keys(a.Names)), func(guid umad.GUID) bool { return a.Names[guid] != name })
	if len(guids) == 0 {
		return nil, nil
	}
	for _, n := range f.NodesNamed(name) {
		if _, renamed := a.Names[n.GUID]; !renamed {
			guids = append(guids, n.GUID)
		}
	}
	if len(guids) > 1 {
		return nil, fmt.Errorf("%q: %w: with --node-name-map it names the nodes %v", name, discover.ErrAmbiguous, guids)
	}
	var ports []*discover.Port
	if n := f.Node(guids[0]); n != nil {
		ports = slices.Collect(n.Endpoints())
	}
	switch len(ports) {
	case 0:
		return nil, fmt.Errorf("%q: %w: --node-name-map gives node %v, which was not seen", name, discover.ErrNotFound, guids[0])
	case 1:
		return ports[0], nil
	}
	return nil, fmt.Errorf("%q: %w: %v", name, discover.ErrAmbiguous, ports)
}

// withUnsureNames makes partial the outcome of a command that has given a result
// for a name that may not be unique.
func (a *App) withUnsureNames(err error) error {
	if status := exitStatus(err); status == ExitUsage || status == ExitFailed || len(a.unsure) == 0 {
		return err
	}
	return errors.Join(err, Partial(fmt.Errorf("the result is partial: %q may not be unique", a.unsure[0])))
}
