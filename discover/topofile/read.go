package topofile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// Read reads a fabric from either form of ibnetdiscover's text, from a net file
// of ibsim, from rdma-core's binary cache, from a snapshot or from ibdiagnet's
// ibdiagnet2.db_csv, and tells which by the content.
//
// From the file of a partial scan, or one that is an excerpt, is damaged or
// contradicts itself, it returns a usable fabric beside a
// [*discover.PartialError]. The fabric's Holes are those that were saved, and
// then one for each [Problem]. Other errors about the file match [ErrFormat] or
// [ErrTooLarge].
//
// Text holds only some of a fabric's values; the Known sets of the nodes and
// ports say which. The form of --ports has no node GUIDs, so each adapter port
// in it becomes a node with the port's GUID.
func Read(r io.Reader) (*discover.Fabric, error) {
	e, err := readAny(text.Limit(r, MaxFileSize))
	if err != nil {
		return nil, err
	}
	return e.Fabric, e.Fabric.Err()
}

// ReadEvidence is [Read] for a check of the fabric's health; see [health.Evidence.Judge].
// From an ibdiagnet2.db_csv it also gives the subnet managers, the counters and their
// rise during the run, firmware, temperatures and the labels of ports. Of any other
// format it gives the fabric alone.
//
// A [*discover.PartialError] comes with usable evidence. It has the holes of the
// fabric, and then those in the evidence's Coverage.
func ReadEvidence(r io.Reader) (*health.Evidence, error) {
	e, err := readAny(text.Limit(r, MaxFileSize))
	if err != nil {
		return nil, err
	}
	var holes []discover.Hole
	for _, topic := range slices.Sorted(maps.Keys(e.Coverage)) {
		holes = append(holes, e.Coverage[topic].Holes...)
	}
	if holes == nil {
		return e, e.Fabric.Err()
	}
	return e, umad.Partial("file", slices.Concat(e.Fabric.Holes, holes)...)
}

// readAny returns an error only if it has no result, which holds its own holes.
func readAny(r io.Reader) (*health.Evidence, error) {
	in := bufio.NewReaderSize(r, bufferSize)
	start, err := in.Peek(4096)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte(cacheMagic)) {
		return onlyFabric(readCache(in))
	}
	if at := snapshotStart.FindSubmatchIndex(start); at != nil && !holdsText(start[:at[0]]) {
		_, _ = in.Discard(max(at[2], at[4])) // it is in the buffer
		return onlyFabric(readSnapshot(in))
	}
	return readText(in)
}

func onlyFabric(f *discover.Fabric, err error) (*health.Evidence, error) {
	if f == nil {
		return nil, err
	}
	return &health.Evidence{Fabric: f}, nil
}

// Load is [Read] for the named file, whose name it adds to any error.
func Load(name string) (*discover.Fabric, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f, err := Read(file)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return f, err
}

const bufferSize = 64 << 10

// snapshotStart finds the brace that opens a snapshot: that of any JSON object
// at the start of the file, or of a snapshot's own first line after a prompt.
var snapshotStart = regexp.MustCompile(`^\x{feff}?\s*(\{)\s*"|\n\s*(\{)\s*"format"\s*:\s*"` + snapshotFormat + `"`)
