package topofile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
)

// Read reads a fabric from either form of ibnetdiscover's text, from
// rdma-core's binary cache or from a snapshot, and tells which by the content.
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
	in := bufio.NewReaderSize(text.Limit(r, MaxFileSize), bufferSize)
	start, err := in.Peek(4096)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte(cacheMagic)) {
		return readCache(in)
	}
	if at := snapshotStart.FindSubmatchIndex(start); at != nil && !holdsText(start[:at[0]]) {
		_, _ = in.Discard(max(at[2], at[4])) // it is in the buffer
		return readSnapshot(in)
	}
	d, err := readDraft(in)
	if err != nil {
		return nil, err
	}
	return d.fabric()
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
