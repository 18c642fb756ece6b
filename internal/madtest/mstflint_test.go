package madtest

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/sim/ibsim"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/umad"
)

// mstflint serves a fabric, and returns a function that runs a command on it.
func mstflint(t *testing.T, fabric *sim.Fabric) func(format string, args ...any) string {
	t.Helper()
	testenv.Mstflint(t)
	socket := testenv.SocketName()
	server, err := ibsim.Listen(socket, func(string) (*umad.Host, error) { return fabric.Host(), nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return func(format string, args ...any) string {
		t.Helper()
		command := fmt.Sprintf(format, args...)
		result := testenv.RunMstflint(t, socket, command)
		if result.Status != 0 {
			t.Fatalf("%s: status %d\n%s%s", command, result.Status, result.Stdout, result.Stderr)
		}
		return result.Stdout
	}
}

var mstregRow = regexp.MustCompile(`(?m)^(\S+) +\| 0x([0-9a-f]+)`)

// Every field gets a value of its own in the simulator, and mstreg must find it
// there. The sizes of the registers take it through both carriers of the vendor's
// class, and a direct route through the third.
func TestMstregReadsEveryField(t *testing.T) {
	db := readADB(t, "switch")
	fabric, _ := sim.Open(t, sim.XDR())
	run, leaf, random := mstflint(t, fabric), fabric.Node("leaf0"), rand.NewChaCha8([32]byte{2})
	for _, tb := range registers {
		spec, fields := tb.value.Spec(), tb.fields(t)
		theirs, _ := db.register(tb.selecting())
		noise, request := make([]byte, spec.Size), make([]byte, spec.Size)
		_, _ = random.Read(noise)
		tb.value.Encode(request)
		fields = slices.DeleteFunc(fields, func(f registerField) bool { return f.fixed })
		tb.edit(leaf, func(r reg.Register) {
			wire := make([]byte, spec.Size)
			r.Encode(wire)
			for _, f := range fields {
				for bit := f.Offset; bit < f.Offset+f.Width; bit++ {
					write(wire, bit, 1, read(noise, bit, 1))
				}
			}
			r.Decode(wire)
		})

		leaves := slices.DeleteFunc(theirs.all, func(p place) bool { return !p.leaf })
		var indexes []string
		for _, p := range theirs.places {
			switch name := p.path[strings.LastIndex(p.path, ".")+1:]; {
			case p.index && (name == "local_port" || name == "tacho"):
				indexes = append(indexes, name+"=2")
			case p.index:
				indexes = append(indexes, fmt.Sprintf("%s=%d", name, read(request, p.offset, p.width)))
			}
		}
		device := fmt.Sprintf("lid-%d", leaf.LID())
		if spec.ID%2 == 0 && spec.Size <= 44 {
			device = "ibdr-0.1"
		}
		if len(indexes) > 0 {
			device += " --indexes " + strings.Join(indexes, ",")
		}
		out := run("mstreg --get --reg_name %s -d %s", theirs.name, device)
		rows := mstregRow.FindAllStringSubmatch(out, -1)
		if len(rows) != len(leaves) {
			t.Errorf("%s: mstreg printed %d fields, want %d", spec.Name, len(rows), len(leaves))
			continue
		}
		compared := 0
		for i, p := range leaves {
			const spoiled = 8 * 188 // by libumad2sim
			within := func(f registerField) bool { return f.Offset <= p.offset && p.offset+p.width <= f.Offset+f.Width }
			if p.offset+p.width > spoiled || !slices.Contains(theirs.places, p) || !slices.ContainsFunc(fields, within) {
				continue
			}
			compared++
			if p.width == 8 && strings.HasSuffix(p.path, "]") {
				// An array of bytes is printed from the end of each word.
				i = slices.IndexFunc(rows, func(row []string) bool { return strings.HasSuffix(p.path, "."+row[1]) })
			}
			if got, _ := strconv.ParseUint(rows[i][2], 16, 64); got != read(noise, p.offset, p.width) {
				t.Errorf("%s: mstreg has %s = %#x, want %#x", spec.Name, rows[i][1], got, read(noise, p.offset, p.width))
			}
		}
		if compared == 0 {
			t.Errorf("%s: nothing was compared", spec.Name)
		}
	}
}
