package discover

import "slices"

// A Group is the switches that do one job side by side: the leaves that serve the
// rails or planes of the same machines, or the spines above the same leaves. They
// are each other's peers. Groups form trees. Treat them as read-only.
type Group struct {
	// Level is 1 for leaves, 2 for the spines above them, and so on.
	Level int
	// Switches is empty for a top that only joins trees which are cabled together.
	Switches []*Node
	// Machines are below level 1, and Children below the other levels.
	Machines []*Machine
	Children []*Group
	// Parent is nil at the top of a tree.
	Parent *Group `json:"-"`

	// While the trees grow, each machine stands as a group of level 0.
	machine *Machine
	uplinks []*Node // the switches of the next level that the group is cabled to
}

// Groups returns the groups above [Fabric.Machines], each after its children.
//
// A machine that is cabled to a switch is in one group, and stays with its
// neighbors if it lacks a link or has a stray one. A switch is in no group if it
// leads to no machine, or spans the machines of several groups, as one for storage does.
func (f *Fabric) Groups() []*Group {
	return slices.Clone(f.groups.get(func() []*Group { return GroupMachines(f.Machines()) }))
}

// GroupMachines is [Fabric.Groups] for chosen machines of one fabric, such as
// those of [Fabric.MachinesBy].
func GroupMachines(machines []*Machine) []*Group {
	hosts := make([]*Group, len(machines))
	for i, m := range machines {
		var leaves []*Node
		for _, n := range m.Adapters {
			leaves = append(leaves, switchesNextTo(n)...)
		}
		hosts[i] = &Group{machine: m, uplinks: distinct(leaves)}
	}
	return growTree(hosts)
}

func (g *Group) adopt(child *Group) {
	child.Parent = g
	if child.machine != nil {
		g.Machines = append(g.Machines, child.machine)
	} else {
		g.Children = append(g.Children, child)
	}
}

func (g *Group) root() *Group {
	for g.Parent != nil {
		g = g.Parent
	}
	return g
}
