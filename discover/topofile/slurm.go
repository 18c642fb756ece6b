package topofile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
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
	// default that is the first word, less any domain, of a description such
	// as "node12 mlx5_0" or "node12 MT4123 ConnectX6", unless it is "localhost".
	HostName func(adapter *discover.Node) string
}

// slurmName is what cannot be taken for Slurm's own syntax.
var slurmName = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]{0,63}$`)

func (o *SlurmOptions) hostName(n *discover.Node) string {
	if o.HostName != nil {
		return o.HostName(n)
	}
	name, ok := o.Names[n.GUID]
	if !ok {
		name = n.RawDescription()
	}
	host, _ := nodename.Host(name)
	return host
}

// WriteSlurm writes f as a topology.conf for Slurm's topology/tree plugin. It
// returns the hosts' adapters that it could not place, because they yield no
// valid host name or are cabled to no switch. Comments in the file list them too.
//
// The result is a tree with each host in it once. The leaves that serve the
// rails or planes of the same hosts become one Slurm switch, and so do the
// spines above the same leaves. A host that lacks a link stays with its group.
// A switch that spans several groups, or that leads to no host, is left out.
func WriteSlurm(w io.Writer, f *discover.Fabric, opts *SlurmOptions) (unplaced []*discover.Node, err error) {
	if opts == nil {
		opts = &SlurmOptions{}
	}
	var notes []string
	hosts := map[string]*branch{}
	for n := range f.Hosts() {
		name, leaves := opts.hostName(n), switchesNextTo(n)
		reason := "no host name"
		switch {
		case name == "":
		case !slurmName.MatchString(name):
			reason = fmt.Sprintf("invalid host name %q", name)
		case len(leaves) == 0:
			reason = "no link to a switch"
		default:
			if hosts[name] == nil {
				hosts[name] = &branch{name: name}
			}
			hosts[name].uplinks = append(hosts[name].uplinks, leaves...)
			continue
		}
		unplaced, notes = append(unplaced, n), append(notes, fmt.Sprintf("%v: %s", n, reason))
	}
	if len(hosts) == 0 {
		return unplaced, errors.New("cannot write a topology.conf: no adapter on a switch yields a host name")
	}

	out := bufio.NewWriterSize(w, bufferSize)
	out.WriteString("# Slurm topology/tree of an InfiniBand fabric.\n")
	if f.Err() != nil {
		out.WriteString("# The scan was partial, so hosts may be missing.\n")
	}
	sorted := slices.SortedFunc(maps.Values(hosts), func(a, b *branch) int { return compareNames(a.name, b.name) })
	tree := growTree(sorted)
	nameBranches(tree)
	for _, b := range tree {
		out.WriteString("\n")
		for _, sw := range b.switches {
			fmt.Fprintf(out, "# %v %q\n", sw.GUID, cmp.Or(opts.Names[sw.GUID], sw.RawDescription()))
		}
		key, names := "Switches", make([]string, len(b.children))
		for i, child := range b.children {
			if names[i] = child.name; child.children == nil {
				key = "Nodes"
			}
		}
		fmt.Fprintf(out, "SwitchName=%s %s=%s\n", b.name, key, hostlist(names))
	}
	if len(notes) > 0 {
		fmt.Fprintf(out, "\n# Adapters that are not in the tree:\n# %s\n", strings.Join(notes, "\n# "))
	}
	return unplaced, out.Flush()
}

// nameBranches numbers the branches of each tier.
func nameBranches(all []*branch) {
	counts := map[string]int{}
	for _, b := range all {
		prefix := fmt.Sprintf("tier%d-", b.level+1)
		if names := [...]string{"leaf", "spine", "core"}; b.switches == nil {
			prefix = "fabric"
		} else if b.level < len(names) {
			prefix = names[b.level]
		}
		b.name = fmt.Sprint(prefix, counts[prefix])
		counts[prefix]++
	}
}
