package topofile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/nodename"
)

// SlurmOptions adjusts a topology.conf. A nil *SlurmOptions is the default.
type SlurmOptions struct {
	// Names replaces descriptions.
	Names NameMap
	// HostName returns the Slurm node that an adapter belongs to, or "". By
	// default that is [discover.Node.HostName], or the like for its entry in Names.
	HostName func(adapter *discover.Node) string
}

// slurmName is what cannot be taken for Slurm's own syntax.
var slurmName = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]{0,63}$`)

// nodeName returns the Slurm node of an adapter, or why it has no place in the tree.
func (o *SlurmOptions) nodeName(n *discover.Node) (string, error) {
	name := n.HostName()
	if o.HostName != nil {
		name = o.HostName(n)
	} else if description, ok := o.Names[n.GUID]; ok {
		name, _ = nodename.Host(description)
	}
	switch {
	case name == "":
		return "", errors.New("no host name")
	case !slurmName.MatchString(name):
		return "", fmt.Errorf("invalid host name %q", name)
	}
	for p := range n.Ports() {
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			return name, nil
		}
	}
	return "", errors.New("no link to a switch")
}

// WriteSlurm writes f as a topology.conf for Slurm's topology/tree plugin. It
// returns the hosts' adapters that it could not place, because they yield no
// valid host name or are cabled to no switch. Comments in the file list them too.
//
// The result is a tree with each host in it once, and a Slurm switch for each
// [discover.Group].
func WriteSlurm(w io.Writer, f *discover.Fabric, opts *SlurmOptions) (unplaced []*discover.Node, err error) {
	if opts == nil {
		opts = &SlurmOptions{}
	}
	var notes []string
	machines := f.MachinesBy(func(n *discover.Node) string {
		name, err := opts.nodeName(n)
		if err != nil {
			unplaced = append(unplaced, n)
			notes = append(notes, fmt.Sprintf("%v: %v", n, err))
		}
		return name
	})
	machines = slices.DeleteFunc(machines, func(m *discover.Machine) bool { return m.Name == "" })
	if len(machines) == 0 {
		return unplaced, errors.New("cannot write a topology.conf: no adapter on a switch yields a host name")
	}

	out := bufio.NewWriterSize(w, bufferSize)
	out.WriteString("# Slurm topology/tree of an InfiniBand fabric.\n")
	if f.Err() != nil {
		out.WriteString("# The scan was partial, so hosts may be missing.\n")
	}
	names := switchNames{of: map[*discover.Group]string{}, counts: map[string]int{}}
	for _, g := range discover.GroupMachines(machines) {
		out.WriteString("\n")
		for _, sw := range g.Switches {
			fmt.Fprintf(out, "# %v %q\n", sw.GUID, cmp.Or(opts.Names[sw.GUID], sw.RawDescription()))
		}
		key, below := "Switches", []string(nil)
		for _, child := range g.Children {
			below = append(below, names.of[child])
		}
		for _, m := range g.Machines {
			key = "Nodes"
			below = append(below, m.Name)
		}
		fmt.Fprintf(out, "SwitchName=%s %s=%s\n", names.add(g), key, hostlist(below))
	}
	if len(notes) > 0 {
		fmt.Fprintf(out, "\n# Adapters that are not in the tree:\n# %s\n", strings.Join(notes, "\n# "))
	}
	return unplaced, out.Flush()
}

// switchNames numbers the groups of each level.
type switchNames struct {
	of     map[*discover.Group]string
	counts map[string]int // by prefix
}

func (s switchNames) add(g *discover.Group) string {
	prefix := fmt.Sprintf("tier%d-", g.Level)
	if usual := [...]string{"leaf", "spine", "core"}; g.Switches == nil {
		prefix = "fabric"
	} else if g.Level <= len(usual) {
		prefix = usual[g.Level-1]
	}
	s.of[g] = fmt.Sprint(prefix, s.counts[prefix])
	s.counts[prefix]++
	return s.of[g]
}
