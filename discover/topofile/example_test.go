package topofile_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
)

const twoHosts = `
Switch 8 "S-0002c90300000010" # "leaf" base port 0 lid 1 lmc 0
[1] "H-0002c90300000100"[1](2c90300000101) # "node1 mlx5_0" lid 2 4xNDR
[2] "H-0002c90300000200"[1](2c90300000201) # "localhost HCA-1" lid 3 2xNDR

Ca 1 "H-0002c90300000100" # "node1 mlx5_0"
[1](2c90300000101) "S-0002c90300000010"[1] # lid 2 lmc 0 "leaf" lid 1 4xNDR

Ca 1 "H-0002c90300000200" # "localhost HCA-1"
[1](2c90300000201) "S-0002c90300000010"[2] # lid 3 lmc 0 "leaf" lid 1 2xNDR
`

func ExampleRead() {
	fabric, err := topofile.Read(strings.NewReader(twoHosts))
	if err != nil {
		log.Fatal(err)
	}
	for a, b := range fabric.Links() {
		fmt.Println(a.Node.Description, a.Number, a.Rate(), b.Node.Description)
	}
	// Output:
	// leaf 1 4xNDR node1 mlx5_0
	// leaf 2 2xNDR localhost HCA-1
}

func ExampleProblem() {
	excerpt, _, _ := strings.Cut(twoHosts, `Ca 1 "H-0002c90300000200"`)
	fabric, err := topofile.Read(strings.NewReader(excerpt))
	if err != nil && !errors.Is(err, mad.ErrPartial) {
		log.Fatal(err)
	}
	for _, hole := range fabric.Holes {
		if problem, ok := errors.AsType[topofile.Problem](hole); ok {
			fmt.Printf("line %d: %s\n", problem.Line, problem.Reason)
		}
	}
	fmt.Println(fabric.Len(), "nodes")
	// Output:
	// line 4: node 0x0002c90300000200 has no record of its own; only what its peers say is known
	// 3 nodes
}

func ExampleReadPlan() {
	evidence, err := topofile.ReadEvidence(strings.NewReader(twoHosts))
	if err != nil {
		log.Fatal(err)
	}
	plan, err := topofile.ReadPlan(strings.NewReader(`A-Node,A-Port,Z-Node,Z-Port
node1,mlx5_0,leaf,1
node2,mlx5_0,leaf,2
node3,mlx5_0,leaf,3
`))
	if err != nil {
		log.Fatal(err)
	}
	plan.Names = topofile.NameMap{0x0002c90300000200: "node2 mlx5_0"}
	for _, finding := range evidence.Judge(&health.CheckOptions{Expect: plan}).Findings {
		fmt.Println(finding.Kind, finding.Planned, finding.Lines)
	}
	// Output: node-missing node3 [4]
}

func ExampleSave() {
	fabric, err := topofile.Read(strings.NewReader(twoHosts))
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	err = topofile.Save(filepath.Join(dir, "fabric.json"), func(w io.Writer) error {
		return topofile.WriteSnapshot(w, fabric)
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWriteSlurm() {
	fabric, err := topofile.Read(strings.NewReader(twoHosts))
	if err != nil {
		log.Fatal(err)
	}
	unplaced, err := topofile.WriteSlurm(os.Stdout, fabric, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(unplaced), "adapter needs a name")
	// Output:
	// # Slurm topology/tree of an InfiniBand fabric.
	//
	// # 0x0002c90300000010 "leaf"
	// SwitchName=leaf0 Nodes=node1
	//
	// # Adapters that are not in the tree:
	// # "localhost HCA-1" (0x0002c90300000200): no host name
	// 1 adapter needs a name
}

func ExampleReadNameMap() {
	names, err := topofile.ReadNameMap(strings.NewReader(`0x0002c90300000010 "rack 4 leaf"`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(names.Name(0x0002c90300000010, "Quantum-2 Mellanox Technologies"))
	fmt.Println(names.Name(0x0002c90300000100, "node1 mlx5_0"))
	// Output:
	// rack 4 leaf
	// node1 mlx5_0
}

func ExampleReadRoutes() {
	tables, err := topofile.ReadRoutes(strings.NewReader(`
Unicast lids [0x0-0x3] of switch Lid 1 guid 0x0002c90300000010 (leaf):
0x0001 000
0x0002 001
0x0003 002
3 valid lids dumped`))
	if err != nil {
		log.Fatal(err)
	}
	table := tables[0x0002c90300000010]
	fmt.Println(table.Port(3))
	// Output: 2 true
}
