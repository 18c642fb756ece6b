package cli

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/umad"
)

// ScanProgress shows how far a scan has come. It is for discover.Options.Progress.
func (a *App) ScanProgress(p discover.Progress) {
	if a.stderr.terminal {
		a.Progress("scanning: %d nodes, %d links", p.Nodes, p.Links)
	}
}

// ClearProgress erases the line of [App.Progress]. [App.Print] does so itself.
func (a *App) ClearProgress() { a.stderr.clearProgress() }

// Caches is the flags --load-cache, --diff and --diffcheck.
type Caches struct {
	// Load names the file to show instead of scanning, or is empty.
	Load string
	// Baseline is the fabric of --diff, or nil.
	Baseline *discover.Fabric
	// Kinds is the changes that --diffcheck asks for.
	Kinds discover.ChangeKind

	app         *App
	diff, check string
	doubts      error           // the holes of the baseline
	types       []umad.NodeType // all if empty
}

// Caches defines the flags. The default of --diffcheck is keys.
func (a *App) Caches(keys string) *Caches {
	c := &Caches{app: a}
	a.Flags.StringVar(&c.Load, "load-cache", "", "show the fabric saved in `file`, in any format, instead of scanning")
	a.Flags.StringVar(&c.diff, "diff", "", "show what has changed since the fabric saved in `file`")
	a.Flags.StringVar(&c.check, "diffcheck", keys,
		"the `keys` that --diff compares: port, state, rate, lid, nodedesc; and sw, ca, router for only those nodes")
	return c
}

// ScanFlags returns the names of the flags that have an effect only on a live fabric.
func ScanFlags() []string {
	return []string{
		"hops", "Direct", "show", "max_hops", "Ca", "Port", "plane", "routing", "timeout", "outstanding_smps", "sm_port",
		"pkey-idx", "m_key", "m_key_dir", "errors", "debug", "sim-host", "sim-routes",
	}
}

// Read checks the flags and reads the baseline. Call it after [App.Parse].
func (c *Caches) Read() (err error) {
	if err := c.app.RefuseEmpty("load-cache", "diff", "cache", "filterdownports"); err != nil {
		return err
	}
	if c.Load != "" {
		err := c.app.Refuse("with --load-cache, which scans nothing", ScanFlags()...)
		if err != nil {
			return err
		}
	}
	if c.diff == "" {
		return c.app.Refuse("without --diff", "diffcheck")
	}
	types := map[string]umad.NodeType{"sw": umad.NodeSwitch, "ca": umad.NodeCA, "router": umad.NodeRouter}
	kinds := map[string]discover.ChangeKind{
		"port": discover.LinkChanged | discover.PortGUIDChanged, "state": discover.StateChanged,
		"rate": discover.RateChanged, "lid": discover.LIDChanged, "nodedesc": discover.DescriptionChanged,
	}
	c.Kinds = discover.NodeAdded | discover.NodeRemoved | outOfSight
	for key := range strings.SplitSeq(strings.ToLower(c.check), ",") {
		key = strings.TrimSpace(key)
		if kind, ok := kinds[key]; ok {
			c.Kinds |= kind | discover.NumPortsChanged
		} else if t, ok := types[key]; ok {
			c.types = append(c.types, t)
		} else {
			all := slices.Concat(slices.Sorted(maps.Keys(kinds)), slices.Sorted(maps.Keys(types)))
			return Usagef("invalid --diffcheck key %q: want %s", key, strings.Join(all, ", "))
		}
	}
	c.Baseline, err = ReadFile(c.diff, topofile.Read)
	if c.Baseline == nil {
		return err
	}
	c.doubts = Partial(err)
	return nil
}

// Fabric returns the fabric of --load-cache, or else that of scan. Beside a fabric,
// an error only names its holes. A fabric that was scanned in the simulator gets a
// hole for each partial file that the simulator was made from.
func (c *Caches) Fabric(scan func() (*discover.Fabric, error)) (*discover.Fabric, error) {
	if c.Load != "" {
		return ReadFile(c.Load, topofile.Read)
	}
	return c.app.WithDoubts(scan())
}

// WithDoubts gives the result of a scan a hole for each partial file that a flag has
// named, so that they travel with it.
func (a *App) WithDoubts(f *discover.Fabric, err error) (*discover.Fabric, error) {
	if f == nil {
		return nil, err
	}
	f.Holes = append(f.Holes, a.doubts...)
	a.doubts = nil
	return f, f.Err()
}

// RefuseEmpty returns a usage error if one of the flags was given no text, as
// happens with an unset shell variable.
func (a *App) RefuseEmpty(names ...string) error {
	for _, name := range names {
		if a.Flags.Changed(name) && a.Flags.Lookup(name).Value.String() == "" {
			return Usagef("--%s is empty", name)
		}
	}
	return nil
}

// Checks reports whether --diffcheck covers nodes like n.
func (c *Caches) Checks(n *discover.Node) bool {
	return len(c.types) == 0 || slices.Contains(c.types, n.Type)
}

// Diff returns the changes from the baseline to f of the kinds that --diffcheck
// asks for, on nodes of any type.
func (c *Caches) Diff(f *discover.Fabric) []discover.Change {
	return slices.DeleteFunc(discover.Diff(c.Baseline, f), func(change discover.Change) bool {
		ofLink := change.Kind&outOfSight != 0 && change.Port() != nil
		return change.Kind&c.Kinds == 0 || ofLink && c.Kinds&discover.LinkChanged == 0
	})
}

const outOfSight = discover.Unreachable | discover.Revealed

// Verdict returns the outcome of a comparison that showed changes, given the error
// that came with the new fabric. What is out of sight is no finding, but a hole.
func (c *Caches) Verdict(changes []discover.Change, holes error) error {
	var kinds discover.ChangeKind
	for _, change := range changes {
		kinds |= change.Kind
	}
	err := errors.Join(c.doubts, Partial(holes))
	if err == nil && kinds&outOfSight != 0 {
		err = Partial(errors.New("the comparison is partial: one fabric has parts that the other could not see"))
	}
	if kinds&^outOfSight != 0 {
		return errors.Join(ErrFindings, err)
	}
	return err
}

// ReadFabric reads the saved fabric that a flag names, to compare with. Its holes
// are printed, and make the result partial. It returns nil if there is no name.
func (a *App) ReadFabric(flag string) (*discover.Fabric, error) {
	name := a.Flags.Lookup(flag).Value.String()
	if name == "" {
		return nil, nil
	}
	f, err := ReadFile(name, topofile.Read)
	return f, a.doubt("--"+flag, err)
}
