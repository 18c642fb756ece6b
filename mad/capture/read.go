package capture

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/go-infiniband/ib/umad"
)

// MaxSize is the most bytes in a capture: about ten million MADs. A [Replay]
// takes about as much memory as its file is long.
const MaxSize int64 = 4 << 30

var (
	// ErrNotRecorded means that a [Replay] was asked for something that its
	// capture lacks: a request, a device or a file of sysfs.
	ErrNotRecorded = errors.New("not in the capture")
	// ErrCutShort is the cause of the hole in a capture that was never finished.
	ErrCutShort = errors.New("the file is cut short")

	errTooLarge   = fmt.Errorf("a capture holds at most %d GiB", MaxSize>>30)
	errNotCapture = errors.New("not a capture of this SDK, or one that another program has rewritten")
)

// Read reads a capture for one replay. If the file was cut short, it returns
// what there is and a [*umad.PartialError]. With any other error the Replay is nil.
func Read(r io.Reader) (*Replay, error) {
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > MaxSize {
			return nil, errTooLarge
		}
	}
	blocks := &blockReader{r: bufio.NewReaderSize(r, 64<<10)}
	start, err := readStart(blocks)
	if err != nil {
		return nil, err
	}
	l := newLoader(start)
	for {
		offset := blocks.offset
		kind, body, err := blocks.next()
		if err == nil {
			err = l.addBlock(kind, body)
		}
		switch {
		case err == nil:
		case errors.Is(err, io.EOF) && l.ended:
			return newReplay(l.finish()), nil
		case (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && !l.ended:
			hole := umad.Hole{What: fmt.Sprintf("all after byte %d", offset), Err: ErrCutShort}
			return newReplay(l.finish()), umad.Partial("the capture", hole)
		default:
			return nil, fmt.Errorf("the capture is damaged at byte %d: %w", offset, err)
		}
	}
}

// readStart reads the section's header and the first note.
func readStart(blocks *blockReader) (start note, err error) {
	const magicAt = 8
	head, err := blocks.r.Peek(magicAt + 4)
	if err == nil && (!Detect(head) || le.Uint32(head[magicAt:]) != byteOrderMagic) {
		return start, errNotCapture
	}
	var kind uint32
	var body []byte
	for i := 0; err == nil && (i < 2 || kind == blockInterface); i++ {
		kind, body, err = blocks.next()
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return start, fmt.Errorf("%w, before the end of a capture's header", ErrCutShort)
	case err != nil:
		return start, err
	case kind != blockNote || json.Unmarshal(body, &start) != nil || start.Op != opStart:
		return start, errNotCapture
	case start.Version != version:
		return start, fmt.Errorf("the capture has version %d, and this program reads version %d", start.Version, version)
	case len(start.Secrets) > maxSecrets:
		return start, fmt.Errorf("the capture lists more than %d keys of its own", maxSecrets)
	}
	return start, nil
}

// maxSecrets bounds the work that a file can add to each message.
const maxSecrets = 1024

func (l *loader) addBlock(kind uint32, body []byte) error {
	switch {
	case l.ended:
		return errors.New("it goes on after its end")
	case kind == blockPacket:
		whole, err := l.joining.join(body)
		if !whole {
			return err
		}
		m := l.joining
		l.joining = message{}
		return l.addMessage(&m, nil)
	case l.joining.data != nil:
		return errors.New("a message lacks its last segments")
	case kind == blockNote:
		var n note
		if err := json.Unmarshal(body, &n); err != nil {
			return err
		}
		return l.addNote(&n)
	case kind == blockInterface:
		return nil
	}
	return fmt.Errorf("a block has type %#x", kind)
}

func (l *loader) addNote(n *note) error {
	l.latest = max(l.latest, n.Time)
	if n.Err == nil && (n.Op == opRefused || n.Op == opFailed || n.Op == opStat && len(n.Entries) != 1) {
		return fmt.Errorf("a note of kind %q lacks its outcome", n.Op)
	}
	switch n.Op {
	case opEnd:
		l.ended = true
	case opOpen:
		if n.Err == nil {
			l.files[n.Conn] = n.Name
		}
		l.addOutcome(n)
	case opRead, opList, opStat, opRegister:
		l.addOutcome(n)
	case opFailed:
		l.addFailure(n.Conn, n.Err.asError())
	case opTimeout, opRefused:
		e, err := parseEnvelope(n.Envelope)
		if err != nil {
			return err
		}
		m := &message{e, n.Time, n.Data}
		if n.Op == opRefused {
			return l.addMessage(m, n.Err.asError())
		}
		l.addAnswer(m, true)
	default:
		return fmt.Errorf("a note is of kind %.20q", n.Op)
	}
	return nil
}
