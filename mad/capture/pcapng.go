package capture

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The parts of pcapng that a capture uses. Its numbers are little-endian.
const (
	blockSection   = 0x0a0d0d0a
	blockInterface = 1
	blockPacket    = 6
	blockNote      = 0x80004942 // the top bit marks a type for local use

	optionName       = 2 // of an interface
	optionFlags      = 2 // of a packet
	optionProgram    = 4 // of a section
	optionResolution = 9 // of an interface
	optionEnvelope   = 0x8001

	byteOrderMagic = 0x1a2b3c4d
	linkTypeERF    = 197

	blockOverhead = 12 // the type, and the length before and after
	maxBlock      = 16 << 20
)

var le = binary.LittleEndian

// beginBlock starts a block that [endBlock] finishes, given the length of b before.
func beginBlock(b []byte, kind uint32) []byte { return le.AppendUint32(le.AppendUint32(b, kind), 0) }

func endBlock(b []byte, start int) []byte {
	b = pad(b, len(b)-start)
	size := uint32(len(b) - start + 4)
	le.PutUint32(b[start+4:], size)
	return le.AppendUint32(b, size)
}

// pad rounds up to whole words the last size bytes of b.
func pad(b []byte, size int) []byte { return append(b, make([]byte, -size&3)...) }

func appendOption(b []byte, code uint16, value []byte) []byte {
	b = le.AppendUint16(le.AppendUint16(b, code), uint16(len(value)))
	return pad(append(b, value...), len(value))
}

// findOption returns the value of an option, or nil.
func findOption(options []byte, code uint16) []byte {
	for len(options) >= 4 {
		size := int(le.Uint16(options[2:]))
		if size > len(options)-4 {
			break
		}
		if le.Uint16(options) == code {
			return options[4:][:size]
		}
		options = options[min(4+(size+3)&^3, len(options)):]
	}
	return nil
}

func appendSection(b []byte) []byte {
	const unknownLength = 1<<64 - 1
	start := len(b)
	b = le.AppendUint32(beginBlock(b, blockSection), byteOrderMagic)
	b = le.AppendUint64(le.AppendUint16(le.AppendUint16(b, 1), 0), unknownLength)
	b = appendOption(b, optionProgram, []byte("go-infiniband"))
	return endBlock(appendOption(b, 0, nil), start)
}

func appendInterface(b []byte, name string) []byte {
	const nanoseconds = 9
	start := len(b)
	b = le.AppendUint32(le.AppendUint32(beginBlock(b, blockInterface), linkTypeERF), 0)
	b = appendOption(b, optionName, []byte(name))
	b = appendOption(b, optionResolution, []byte{nanoseconds})
	return endBlock(appendOption(b, 0, nil), start)
}

// Detect reports whether a file that starts with these bytes, at least four, is
// a pcapng file and so may be a capture.
func Detect(start []byte) bool { return len(start) >= 4 && le.Uint32(start) == blockSection }

// A blockReader reads the blocks of a file.
type blockReader struct {
	r      *bufio.Reader
	offset int64 // of the next block
	buf    []byte
}

// next returns a block's type, and its body until the next call. Where the file
// ends, the error is [io.EOF], or within a block [io.ErrUnexpectedEOF].
func (r *blockReader) next() (kind uint32, body []byte, err error) {
	var head [8]byte
	if _, err := io.ReadFull(r.r, head[:]); err != nil {
		return 0, nil, err
	}
	size := le.Uint32(head[4:])
	switch {
	case size < blockOverhead || size%4 != 0 || size > maxBlock:
		return 0, nil, fmt.Errorf("a block claims %d bytes", size)
	case r.offset+int64(size) > MaxSize:
		return 0, nil, errTooLarge
	}
	rest := int(size) - len(head)
	r.buf = slices.Grow(r.buf[:0], rest)[:rest]
	if _, err := io.ReadFull(r.r, r.buf); errors.Is(err, io.EOF) {
		return 0, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, nil, err
	}
	if le.Uint32(r.buf[rest-4:]) != size {
		return 0, nil, errors.New("a block's two lengths differ")
	}
	r.offset += int64(size)
	return le.Uint32(head[:]), r.buf[:rest-4], nil
}
