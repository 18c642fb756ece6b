package topofile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
)

const netFile = `Switch 8 "s1"
[1] "a"[1] w=1
[2] "b"
[4] "s2"[4] s=3 w=3
[6] "s2"[6] w=12

switchguid=0x500
Switch 8 "s2"
[4] "s1"[4] s=7
[6] "s1"[6] w=12
[7] "s3"[7] s=7

speed=7
Switch 8 "s3"
[7] "s2"[7]

Hca 2 "a"
[1] "s1"[1] w=3

Ca 1 "b"
[1] "s1"[2]
`

func cabling(f *discover.Fabric) (rows []string) {
	for a, z := range f.Links() {
		rows = append(rows, fmt.Sprintf("%s %x/%d - %s %x/%d %x %v", a.Node.Description, uint64(a.Node.GUID), a.Number,
			z.Node.Description, uint64(z.Node.GUID), z.Number, uint64(z.GUID), a.Rate()))
	}
	return rows
}

func TestNetFileWithoutGUIDs(t *testing.T) {
	f := read(t, netFile)
	if diff := cmp.Diff([]string{
		"s2 500/4 - s1 200000/4 200000 4xDDR", "s2 500/6 - s1 200000/6 200000 12xSDR", "s2 500/7 - s3 501/7 501 4xQDR",
		"s1 200000/1 - a 100000/1 100001 1xSDR", "s1 200000/2 - b 100003/1 100004 4xSDR",
	}, cabling(f)); diff != "" {
		t.Error(diff)
	}
	if f.Node(0x100000).Port(1).Known.Has(discover.KnownLID) {
		t.Error("a port has a LID that the file does not give")
	}
	_, err := topofile.Read(strings.NewReader(netFile + "include \"more\"\ndo Unlink \"s1\"[1]\n"))
	wantProblems(t, err, map[int]string{22: "not carried out", 23: "not carried out"})
}

func TestNetFilesReadAsIbsimReadsThem(t *testing.T) {
	testenv.Program(t, "ibsim")
	files := map[string]string{"ours": netFile}
	for _, name := range must(filepath.Glob("/usr/share/doc/ibsim-utils/net-examples/net*")) {
		files[filepath.Base(name)] = string(must(os.ReadFile(name)))
	}
	for name, file := range files {
		t.Run(name, func(t *testing.T) {
			theirs := read(t, testenv.StartIbsim(t, file).C(t, "ibnetdiscover").Stdout)
			if diff := cmp.Diff(cabling(theirs), cabling(read(t, file))); diff != "" {
				t.Error(diff)
			}
		})
	}
}
