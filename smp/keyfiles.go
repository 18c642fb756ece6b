package smp

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// maxKeyFileSize is several times what a subnet with every LID in use needs.
const maxKeyFileSize = 64 << 20

// A LinkEnd is one end of a link, as the subnet manager records it.
type LinkEnd struct {
	// GUID is a port GUID; for any port of a switch, that of port 0.
	GUID umad.GUID
	Port uint8
}

// PortKeys holds an M_Key for each port, and the cabling that tells which port
// a direct route leads to. As [mad.Config.MKeys], it lets every query, scan and
// route walk work on a fabric whose ports all have different keys.
type PortKeys struct {
	Keys      map[umad.GUID]mad.Key // by port GUID
	Neighbors map[LinkEnd]LinkEnd
	// Default is used for a port that Keys lacks or Neighbors does not lead to.
	Default mad.Key
}

// MKey returns the key of the port that an address leads to.
func (k *PortKeys) MKey(from *umad.Port, to mad.Addr) mad.Key {
	guid := to.GUID()
	if path, routed := to.Path(); routed {
		guid = from.GUID
		for i := range path.Len() {
			guid = k.Neighbors[LinkEnd{guid, path.Hop(i)}].GUID
		}
	}
	if key, ok := k.Keys[guid]; ok {
		return key
	}
	return k.Default
}

// ReadKeyFiles reads the files guid2mkey and neighbors from OpenSM's cache
// folder, usually os.DirFS("/var/cache/opensm"). Each is UTF-8 text of at most
// 64 MiB. No error repeats any part of a line.
//
// A file that may have been cut within its last number is refused. OpenSM ends
// each line and gives each key 16 digits, so a shorter key must end its line, and
// must not follow one of 16 digits.
func ReadKeyFiles(dir fs.FS) (*PortKeys, error) {
	keys, err := readKeys(dir, "guid2mkey")
	if err != nil {
		return nil, err
	}
	k := &PortKeys{Keys: keys, Neighbors: make(map[LinkEnd]LinkEnd)}
	if err := readPairs(dir, "neighbors", k.addLink); err != nil {
		return nil, err
	}
	// OpenSM records both directions, but one is enough.
	for a, b := range k.Neighbors {
		if _, ok := k.Neighbors[b]; !ok {
			k.Neighbors[b] = a
		}
	}
	return k, nil
}

// ReadClassKeys reads the keys of the vendor class 0x0a and of congestion control,
// for [mad.Config.ClassKeys], from the files guid2vskey and guid2cckey that
// NVIDIA's subnet manager keeps beside guid2mkey. The rules of [ReadKeyFiles]
// apply, except that a class whose file is missing is left out.
func ReadClassKeys(dir fs.FS) (map[mad.Class]mad.KeyTable, error) {
	if _, err := fs.Stat(dir, "."); err != nil {
		return nil, err
	}
	tables := make(map[mad.Class]mad.KeyTable)
	for _, file := range []struct {
		name  string
		class mad.Class
	}{{"guid2vskey", mad.NewClass(wire.ClassMlx, 1)}, {"guid2cckey", mad.ClassCC}} {
		keys, err := readKeys(dir, file.name)
		if err == nil {
			tables[file.class] = mad.KeyTable{Ports: keys}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return tables, nil
}

// A keyFile holds keys by port GUID.
type keyFile map[umad.GUID]mad.Key

func readKeys(dir fs.FS, name string) (keyFile, error) {
	keys := make(keyFile)
	err := readPairs(dir, name, wholeKeys(keys.add))
	return keys, err
}

var errCut = errors.New("the line has no end, so the file may have been cut short")

// wholeKeys passes on the lines whose keys cannot have lost digits.
func wholeKeys(add func(left, right string) error) func(left, right string, ended bool) error {
	fixedWidth := false
	return func(left, right string, ended bool) error {
		full := len(right) == len("0x")+16 && strings.EqualFold(right[:2], "0x")
		switch {
		case full:
			fixedWidth = true
		case !ended:
			return errCut
		case fixedWidth:
			return errors.New("the key lacks the 0x and 16 digits of those before it, so it may have been cut short")
		}
		return add(left, right)
	}
}

func (k keyFile) add(left, right string) error {
	guid, guidErr := umad.ParseGUID(left)
	key, keyErr := mad.ParseKey(right)
	if guidErr != nil || keyErr != nil || guid == 0 {
		return errors.New("want a port GUID and a key, as in 0x0002c90300000001 0x0000000000000001")
	}
	if earlier, ok := k[guid]; ok && earlier != key {
		return errors.New("an earlier line gives this port another key")
	}
	k[guid] = key
	return nil
}

func (k *PortKeys) addLink(left, right string, ended bool) error {
	if !ended {
		return errCut
	}
	a, okA := parseLinkEnd(left)
	b, okB := parseLinkEnd(right)
	if !okA || !okB {
		return errors.New("want two ends of a link, as in 0x0002c90300000001:1 0x0002c90300000002:7")
	}
	if earlier, ok := k.Neighbors[a]; ok && earlier != b {
		return errors.New("an earlier line gives this port another neighbour")
	}
	k.Neighbors[a] = b
	return nil
}

func parseLinkEnd(s string) (LinkEnd, bool) {
	left, right, _ := strings.Cut(s, ":")
	guid, guidErr := umad.ParseGUID(left)
	port, portErr := strconv.ParseUint(right, 10, 8)
	return LinkEnd{guid, uint8(port)}, guidErr == nil && portErr == nil && guid != 0
}

// readPairs calls add with the two words of each line that is not blank or a
// comment, and with whether anything follows the second.
func readPairs(dir fs.FS, name string, add func(left, right string, ended bool) error) error {
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	err = text.ReadEntries(f, maxKeyFileSize, func(line text.Line) error {
		words := strings.Fields(line.Text)
		if len(words) != 2 {
			return fmt.Errorf("want two words, not %d", len(words))
		}
		return add(words[0], words[1], line.Ended)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
