package sa

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
)

// codec is what madgen writes for every record.
type codec interface {
	mad.Attribute
	mad.Validator
	Layout() []mad.Field
}

func codecOf[R Record](r *R) codec { return any(r).(codec) }

// A payload is an encoded record to send. It ignores the reply, so that its
// request can be sent again.
type payload struct {
	spec mad.Spec
	data []byte
}

func (p *payload) Spec() mad.Spec  { return p.spec }
func (p *payload) Encode(b []byte) { copy(b, p.data) }
func (*payload) Decode([]byte)     {}

// newRequest returns the request for the records that have the fields which the
// functions assign.
//
// The functions run on a record of zeros and on one of ones. The bits on which
// the two then agree were assigned, whatever the value.
func newRequest[R Record](method mad.Method, where []func(*R)) (mad.Request, error) {
	var zeros, ones R
	spec := codecOf(&zeros).Spec()
	codecOf(&ones).Decode(bytes.Repeat([]byte{0xff}, spec.Size))
	modelled := encode(&ones)
	for _, assign := range where {
		assign(&zeros)
		assign(&ones)
	}
	if err := refuseWhole(spec.Name, zeros, ones); err != nil {
		return mad.Request{}, err
	}
	if err := codecOf(&zeros).Validate(); err != nil {
		return mad.Request{}, err
	}
	template, other := encode(&zeros), encode(&ones)

	req := mad.Request{Method: method, Attr: &payload{spec, template}}
	components := samask.Of(spec.ID)
	for bit := range spec.Size * 8 {
		if i := bit / 8; modelled[i]&^(template[i]^other[i])&(0x80>>(bit%8)) == 0 {
			continue
		}
		c := components.At(bit)
		if c < 0 {
			return mad.Request{}, fmt.Errorf("%w: an SA cannot select by %s.%s", mad.ErrBadRequest,
				spec.Name, fieldAt(codecOf(&zeros).Layout(), bit))
		}
		req.ComponentMask |= 1 << c
	}

	// An SA ignores a value without its selector, and a selector without its value.
	for c := range components {
		value := samask.Selected(spec.ID) & (1 << c)
		both := value | value>>1
		if value != 0 && req.ComponentMask&both == value {
			template[components.Offset(c)/8] |= byte(Exactly) << 6
		}
		if req.ComponentMask&both != 0 {
			req.ComponentMask |= both
		}
	}
	if spec.ID == samask.PortInfo {
		if req.ComponentMask&samask.PortCapabilities != 0 {
			req.Modifier |= samask.SubsetCapabilities
		}
		if req.ComponentMask&samask.PortCapabilities2 != 0 {
			req.Modifier |= samask.SubsetCapabilities2
		}
	}
	return req, nil
}

func encode[R Record](r *R) []byte {
	c := codecOf(r)
	b := make([]byte, c.Spec().Size)
	c.Encode(b)
	return b
}

func fieldAt(layout []mad.Field, bit int) string {
	for _, f := range layout {
		if bit >= f.Offset && bit < f.Offset+f.Width*max(f.Count, 1) {
			return f.Name
		}
	}
	return fmt.Sprintf("bit %d", bit)
}

// refuseWhole refuses a record, or a struct in it, that was assigned whole. The
// fields that a literal leaves out cannot be told from those that it sets to
// zero, so neither matching them nor ignoring them is safe.
func refuseWhole[R Record](name string, zeros, ones R) error {
	// A link has so few fields that a query may well name them all, and none of
	// them is ever zero.
	if l, ok := any(zeros).(LinkRecord); ok && l.FromLID != 0 && l.FromPort != 0 && l.ToPort != 0 && l.ToLID != 0 {
		return nil
	}
	const advice = "%w: all of %s is assigned, so every zero in it would count: assign only the fields that you mean, as in r.%s = x"
	a, b := reflect.ValueOf(zeros), reflect.ValueOf(ones)
	if zeros == ones {
		return fmt.Errorf(advice, mad.ErrBadRequest, name, "Field")
	}
	for i := range a.NumField() {
		if field := a.Type().Field(i); field.Type.Kind() == reflect.Struct && a.Field(i).Equal(b.Field(i)) {
			return fmt.Errorf(advice, mad.ErrBadRequest, name+"."+field.Name, field.Name+".Field")
		}
	}
	return nil
}
