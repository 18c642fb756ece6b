package sim_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

type countingFS struct {
	sysfs  fs.FS
	opened []string
}

func (c *countingFS) Open(name string) (fs.File, error) {
	c.opened = append(c.opened, name)
	return c.sysfs.Open(name)
}

func TestLocalReadsOnlyItsOwnPort(t *testing.T) {
	tree := sim.FatTree{Planes: 4, Leaves: 1, HostsPerLeaf: 8}
	fabric, _ := sim.Open(t, tree)
	var adapters []*sim.Node
	for i := range 8 {
		adapters = append(adapters, fabric.Node(fmt.Sprint("host", i)))
	}
	host := fabric.Host(adapters...)
	sysfs := &countingFS{sysfs: host.Sysfs}
	pp, err := mad.Open(&mad.Config{Host: &umad.Host{Sysfs: sysfs, Open: host.Open}, Device: "mlx5_7"})
	if err != nil {
		t.Fatal(err)
	}
	defer pp.Close()
	sysfs.opened = nil
	// Twelve values, two files of the umad device, and three folders.
	if port := pp.Local(); len(sysfs.opened) != 17 || port.UMAD != pp.Pair().GSI.UMAD {
		t.Errorf("found %q in %d files: %q", port.UMAD, len(sysfs.opened), sysfs.opened)
	}
}
