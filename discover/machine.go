package discover

import (
	"slices"

	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/internal/vote"
)

// HostName returns "node12" for an adapter described as "node12.cluster mlx5_0".
// It is empty unless n is a host's adapter whose description names the host,
// which the factory's description and "localhost" do not.
func (n *Node) HostName() string {
	host, _ := n.hostNames()
	return host
}

// AdapterName returns "mlx5_0" for an adapter described as "node12 mlx5_0". It is
// empty where [Node.HostName] is, and if the description has only the host.
func (n *Node) AdapterName() string {
	_, adapter := n.hostNames()
	return adapter
}

func (n *Node) hostNames() (host, adapter string) {
	if !n.IsHost() {
		return "", ""
	}
	return nodename.Host(n.RawDescription())
}

// A Machine is a host with all its adapters. Treat it as read-only.
type Machine struct {
	// Name is empty for an adapter that names no host, which is a machine by itself.
	Name string
	// Adapters are in the fabric's order.
	Adapters []*Node
}

// Machines returns the nodes of [Fabric.Hosts], gathered by [Node.HostName]. They
// are in the order of their names, with node2 before node10.
func (f *Fabric) Machines() []*Machine {
	return slices.Clone(f.machines.get(func() []*Machine { return f.MachinesBy((*Node).HostName) }))
}

// MachinesBy is [Fabric.Machines] with the caller's host name for each adapter.
func (f *Fabric) MachinesBy(hostName func(adapter *Node) string) []*Machine {
	var machines []*Machine
	named := map[string]*Machine{}
	for n := range f.Hosts() {
		name := hostName(n)
		if named[name] == nil || name == "" {
			named[name] = &Machine{Name: name}
			machines = append(machines, named[name])
		}
		named[name].Adapters = append(named[name].Adapters, n)
	}
	slices.SortStableFunc(machines, func(a, b *Machine) int { return nodename.Compare(a.Name, b.Name) })
	return machines
}

// Rail returns the [Node.AdapterName] that most of the named adapters on a switch
// have, such as "HCA-3". It is empty if there is none, as where one switch serves
// several adapters of each machine.
func (f *Fabric) Rail(leaf *Node) string { return f.rails.get(f.findRails)[leaf] }

func (f *Fabric) findRails() map[*Node]string {
	names := map[*Node][]string{}
	for n := range f.Hosts() {
		if name := n.AdapterName(); name != "" {
			for _, sw := range switchesNextTo(n) {
				names[sw] = append(names[sw], name)
			}
		}
	}
	rails := make(map[*Node]string, len(names))
	for sw, votes := range names {
		rails[sw] = vote.Majority(votes)
	}
	return rails
}
