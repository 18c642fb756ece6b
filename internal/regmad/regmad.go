// Package regmad has the MADs that carry the registers of Mellanox devices, for
// both the client and the simulator.
package regmad

import (
	"encoding/binary"
	"fmt"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen

// The attributes that carry a register.
const (
	AttrTLV   mad.AttrID = 0xff52
	AttrBlock mad.AttrID = 0x0051
)

// The most bytes of a register that each carrier holds.
const (
	MaxSMP    = wire.SMPDataSize - headerSize
	MaxGMP    = 204
	BlockSize = 220
	MaxBlocks = 16
)

const (
	classMlx   mad.Class = wire.ClassMlx | 1<<8
	gmpOffset            = 32 // after the vendor's key
	headerSize           = 20
)

// header is the operation TLV, and the start of the register TLV.
//
//mad:layout size=20
type header struct {
	opType   uint8  `mad:"0,5"`
	opWords  uint16 `mad:"5,11"`
	status   Status `mad:"17,7"`
	id       reg.ID `mad:"32,16"`
	response bool   `mad:"48,1"`
	method   uint8  `mad:"49,7"`
	class    uint8  `mad:"56,8"`
	regType  uint8  `mad:"128,5"`
	regWords uint16 `mad:"133,11"`
}

const (
	typeOperation, typeRegister = 1, 3
	operationWords              = 4
	methodRead                  = 1
	classRegister               = 1
)

// A TLV is the attribute that reads a whole register. It travels in a Set with
// modifier 0, though it changes nothing: it has no way to ask for a write.
type TLV struct {
	// SMP is whether it travels as an SMP, and not in the vendor's class.
	SMP      bool
	ID       reg.ID
	Response bool
	// Status is the outcome that a response reports. In a request that was decoded,
	// it is what to answer if that is not a well-formed read.
	Status Status
	// Data is the register. Its length is a multiple of 4, up to [MaxSMP] or [MaxGMP].
	Data []byte
}

// Spec describes the attribute.
func (t *TLV) Spec() mad.Spec {
	if t.SMP {
		return mad.Spec{Class: mad.ClassSubn, ID: AttrTLV, Name: "AccessRegister", Size: headerSize + MaxSMP}
	}
	return mad.Spec{Class: classMlx, ID: AttrTLV, Name: "AccessRegister", Size: headerSize + MaxGMP, Offset: gmpOffset}
}

// Validate refuses Data that the carrier cannot hold.
func (t *TLV) Validate() error {
	if most := t.Spec().Size - headerSize; len(t.Data) > most || len(t.Data)%4 != 0 {
		return fmt.Errorf("%w: register %#04x has %d bytes, and the MAD holds whole words up to %d", mad.ErrBadRequest, t.ID, len(t.Data), most)
	}
	return nil
}

// Encode writes the TLVs.
func (t *TLV) Encode(b []byte) {
	h := header{
		opType: typeOperation, opWords: operationWords, status: t.Status, id: t.ID, response: t.Response,
		method: methodRead, class: classRegister, regType: typeRegister, regWords: uint16(len(t.Data)/4 + 1),
	}
	h.Encode(b)
	copy(b[headerSize:t.Spec().Size], t.Data)
}

// Decode reads the TLVs. It keeps the length and the memory of Data, since the
// reader knows its register. If Data is nil, it takes the length that b states.
func (t *TLV) Decode(b []byte) {
	var h header
	h.Decode(b)
	data := b[headerSize:t.Spec().Size]
	stated := 4 * (int(h.regWords) - 1)
	if t.Data == nil {
		t.Data = make([]byte, min(max(stated, 0), len(data)))
	}
	copy(t.Data, data)
	t.ID, t.Response, t.Status = h.id, h.response, h.status
	switch {
	case h.response:
	case h.opType != typeOperation || h.opWords != operationWords || h.regType != typeRegister || stated < 0 || stated > len(data):
		t.Status = StatusUnknownTLV
	// Some releases of mstflint send the class of the MAD.
	case h.class != classRegister && (t.SMP || h.class != wire.ClassMlx):
		t.Status = StatusBadClass
	case h.method != methodRead:
		t.Status = StatusBadMethod
	}
}

// CheckReply refuses a reply about another register.
func (t *TLV) CheckReply(b []byte) error {
	var h header
	h.Decode(b)
	if h.id != t.ID {
		return fmt.Errorf("the reply is about register %#04x, not %#04x", h.id, t.ID)
	}
	return nil
}

// A Block is the attribute that reads a part of a register. It travels in a Get
// whose modifier is the register's id, and the outcome is the MAD's status.
type Block struct {
	Number uint16
	// Data is the start of the register in a request, whatever the Number. In a
	// reply it is the part from byte Number × [BlockSize].
	Data [BlockSize]byte
}

// Spec describes the attribute.
func (*Block) Spec() mad.Spec {
	return mad.Spec{Class: classMlx, ID: AttrBlock, Name: "AccessRegister", Size: 4 + BlockSize, Offset: gmpOffset}
}

// Encode writes the control word and the data.
func (k *Block) Encode(b []byte) {
	binary.BigEndian.PutUint16(b, k.Number)
	copy(b[4:], k.Data[:])
}

// Decode reads the control word and the data.
func (k *Block) Decode(b []byte) {
	k.Number = binary.BigEndian.Uint16(b)
	copy(k.Data[:], b[4:])
}
