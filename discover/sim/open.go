package sim

import (
	"context"

	"github.com/go-infiniband/ib/mad"
)

// TB is what this package needs of a [testing.TB].
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Open starts a fabric and opens the port pair of its [Fabric.Origin]. Both are
// closed when the test ends.
func Open[T Topology](t TB, topology T) (*Fabric, *mad.PortPair) {
	t.Helper()
	f, err := New(topology, nil)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(f.Close)
	return f, f.Origin().Open(t, nil)
}

// Open opens a port pair on the node, and closes it when the test ends. The
// config may be nil, and its Host is not used.
func (n *Node) Open(t TB, config *mad.Config) *mad.PortPair {
	t.Helper()
	var c mad.Config
	if config != nil {
		c = *config
	}
	c.Host = n.fab.Host(n)
	pp, err := mad.Open(&c)
	if err != nil {
		t.Fatalf("sim: open %q: %v", n, err)
	}
	t.Cleanup(func() { _ = pp.Close() }) // The test may have closed it.
	if len(pp.Planes()) > 1 {
		// The first request would do this, and a test would count it. The pair has planes, so there is no error.
		_, _ = pp.ProbePlanes(context.Background())
	}
	return pp
}
