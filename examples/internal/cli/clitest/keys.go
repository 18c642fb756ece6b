package clitest

import (
	"os"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
)

// WithKeys returns a planarized fabric in which every port has keys of its own,
// and the folder that holds them, for --m_key_dir.
func WithKeys(t testing.TB) (fabric *sim.Fabric, folder string) {
	t.Helper()
	fabric, _ = sim.Open(t, sim.XDR())
	fabric.SetMKeys(2)
	fabric.SetClassKeys()
	folder = t.TempDir()
	if err := os.CopyFS(folder, fabric.KeyFiles()); err != nil {
		t.Fatal(err)
	}
	return fabric, folder
}
