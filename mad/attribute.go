package mad

import "fmt"

// HeaderSize is the length of the header that every MAD starts with.
const HeaderSize = 24

// An AttrID identifies an attribute within its class.
type AttrID uint16

// A Spec says what an attribute is and where it travels.
type Spec struct {
	// Class is the attribute's class. It is zero for one that several classes
	// share, and [Request.Class] then names it.
	Class Class
	ID    AttrID
	// Name is the specification's name for the attribute, used in errors.
	Name string
	// Size is the length of the encoded attribute in bytes.
	Size int
	// Offset is where the attribute starts in the MAD, for the few that do not
	// start at the [Class.DataOffset]. It is otherwise zero.
	Offset int
}

// An Attribute is the payload of a MAD. The madgen command writes these
// methods for a struct with tagged fields.
//
// Encode and Decode are given at least Spec().Size bytes and must not keep them.
type Attribute interface {
	Spec() Spec
	// Encode writes the attribute's fields into b, and leaves other bits alone.
	Encode(b []byte)
	// Decode sets the attribute's fields from b, whatever b holds.
	Decode(b []byte)
}

// A Validator is an attribute that can hold values which its encoding cannot,
// such as 32 in a field of five bits. A request with such a value is refused
// unsent. Generated attributes are Validators.
type Validator interface {
	// Validate returns an error that names the first such field and matches
	// [ErrBadRequest], or nil.
	Validate() error
}

// A ReplyChecker is an attribute that can tell whether a reply is to the question
// that it asks, as when it names a port. Any other reply counts as lost.
type ReplyChecker interface {
	// CheckReply is given at least Spec().Size bytes, perhaps on another
	// goroutine. It must not block, keep them or change the attribute.
	CheckReply(data []byte) error
}

// A Field locates one field of an attribute, for dumps. Generated attributes
// list theirs in a method named Layout.
type Field struct {
	Name string
	// Offset counts bits from the most significant bit of the attribute's first byte.
	Offset int
	// Width is the field's length in bits; in an array, one element's.
	Width int
	// Count is the number of elements of an array, and otherwise zero.
	Count int
	// Secret marks a [Key], which a dump leaves out unless asked.
	Secret bool
}

// Raw is an attribute of plain bytes: one that has no type, or one whose every
// bit must survive.
//
//ib:format summary summary
type Raw struct {
	// Attr describes the attribute. A Size of zero accepts a reply of any length.
	Attr Spec
	// Data is sent as it is, and replaced by all the data of the reply.
	Data []byte
	// RecordSize is the distance between the records of Data in a table of
	// [ClassSA], a multiple of 8.
	RecordSize int
}

func (r Raw) summary() string {
	return fmt.Sprintf("%s(%#04x), %d bytes", r.Attr.Name, uint16(r.Attr.ID), len(r.Data))
}

// Spec returns r.Attr, with a Size that covers r.Data.
func (r *Raw) Spec() Spec {
	s := r.Attr
	s.Size = max(s.Size, len(r.Data))
	return s
}

// Encode copies r.Data to b.
func (r *Raw) Encode(b []byte) { copy(b, r.Data) }

// Decode sets r.Data to a copy of b.
func (r *Raw) Decode(b []byte) { r.Data = append([]byte(nil), b...) }
