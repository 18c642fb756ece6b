package sim

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

// Configuration space is memory that starts as zeros, but for what mstflint looks
// for before it reads a register: the chip's id, and a mailbox for commands with
// its semaphore. Every command succeeds at once, does nothing, and has one answer.
const (
	hardwareIDAddress = 0xf0014
	mailboxAddress    = 0x7f0000
	mailboxSize       = 0x400
	mailboxAnswer     = 0x20000000
	semaphoreTaken    = 0x80000000
)

// The DeviceIDs of the models that differ in more than their [chip].
const (
	connectX8 = 0x1023
	quantum2  = 0xd2f2
	quantum3  = 0xd2f4
)

// A chip is a model's id, and the addresses of its mailbox's pointer and semaphore.
type chip struct {
	id                 uint16
	pointer, semaphore uint32
}

// chip returns the zero chip for a model that it does not know.
func (n *Node) chip() chip {
	switch n.info.DeviceID {
	case 0x1017: // ConnectX-5
		return chip{0x20d, 0, 0xe74e0}
	case 0x101b: // ConnectX-6
		return chip{0x20f, 0, 0xe74e0}
	case connectX7:
		return chip{0x218, 0, 0xe5660}
	case connectX8:
		return chip{0x21e, 0, 0xe5660}
	case 0xcf08: // Switch-IB 2
		return chip{0x24b, 0x80000, 0xa24f8}
	case 0xd2f0: // Quantum
		return chip{0x24d, 0x100000, 0xa68f8}
	case quantum2:
		return chip{0x257, 0x100000, 0xa52f8}
	case quantum3:
		return chip{0x25b, 0x200000, 0x1550f8}
	}
	return chip{}
}

// accessSpace reads or writes configuration space, and answers in data. The
// modifier names a run of words, or a number of records with addresses and masks.
func (n *Node) accessSpace(modifier uint32, set bool, data []byte) mad.Status {
	const wordSize, recordSize, modeMask = 4, 12, 3 << 22
	count := int(modifier >> 16 & 0x3f)
	byRecords, err := mlx.ConfigSpaceModifier(count)
	switch {
	case modifier&modeMask == 0 && count*wordSize <= len(data):
		address := modifier>>24<<16 | modifier&0xffff
		for word := range slices.Chunk(data[:count*wordSize], wordSize) {
			r := mlx.Record{Address: address, Data: binary.BigEndian.Uint32(word), Mask: math.MaxUint32}
			binary.BigEndian.PutUint32(word, n.accessWord(r, set))
			address += wordSize
		}
	case err == nil && modifier == byRecords && count*recordSize <= len(data):
		for record := range slices.Chunk(data[:count*recordSize], recordSize) {
			var r mlx.Record
			r.Decode(record)
			r.Data = n.accessWord(r, set)
			r.Encode(record)
		}
	default:
		return mad.StatusInvalidValue
	}
	return 0
}

// accessWord returns what a word holds, after writing it if set.
func (n *Node) accessWord(r mlx.Record, set bool) uint32 {
	// Later releases of mstflint look for the mailbox of a ConnectX-8 elsewhere.
	const laterPointer, laterSemaphore = 0x1a00000, 0x57680
	chip, later := n.chip(), n.info.DeviceID == connectX8
	word, written := n.vendor().space[r.Address]
	switch a := r.Address; {
	case chip.id == 0:
	case a == hardwareIDAddress && !written:
		word = uint32(chip.id)
	case a == chip.pointer && !written:
		word = 1<<24 | mailboxAddress
	case a == laterPointer && later && !written:
		word = 1<<28 | mailboxAddress
	case a == mailboxAddress:
		return mailboxAnswer
	case a > mailboxAddress && a < mailboxAddress+mailboxSize:
		return 0
	case !set && (a == chip.semaphore || a == laterSemaphore && later):
		n.ownVendor().space[a] = semaphoreTaken
	}
	if set {
		word = word&^r.Mask | r.Data&r.Mask
		n.ownVendor().space[r.Address] = word
	}
	return word
}
