package madtest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// resolve returns the part of v that a Layout name such as "Entries[3].VL" means.
func resolve(v reflect.Value, name string) reflect.Value {
	for _, step := range strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if i, err := strconv.Atoi(step); err == nil {
			v = v.Index(i)
		} else if v.Kind() == reflect.Struct {
			v = v.FieldByName(step)
		}
	}
	return v
}

// read and write are a codec that is too simple to be wrong.
func read(wire []byte, offset, width int) (n uint64) {
	for bit := offset; bit < offset+width; bit++ {
		n = n<<1 | uint64(wire[bit/8]>>(7-bit%8)&1)
	}
	return n
}

func write(wire []byte, offset, width int, n uint64) {
	for bit := offset + width - 1; bit >= offset; bit, n = bit-1, n>>1 {
		wire[bit/8] = wire[bit/8]&^(0x80>>(bit%8)) | byte(n&1)<<(7-bit%8)
	}
}

// checkCodec decodes wire and encodes the result over other, and holds both
// to the Layout.
func checkCodec(t *testing.T, tb table, wire, other []byte) {
	t.Helper()
	value, want := tb.fresh(), bytes.Clone(other)
	if _, ok := value.(reg.Register); ok {
		value.Encode(want) // for its page
	}
	value.Decode(other) // nothing of an earlier value may remain
	value.Decode(wire)
	for _, f := range value.Layout() {
		field := resolve(reflect.ValueOf(value).Elem(), f.Name)
		if f.Secret != (field.Type() == reflect.TypeFor[mad.Key]()) && f.Count == 0 {
			t.Errorf("%s.%s: Secret is %t", tb.name(), f.Name, f.Secret)
		}
		offset, width := f.Offset, f.Width*max(f.Count, 1)
		var walk func(v reflect.Value, width int)
		walk = func(v reflect.Value, width int) {
			if v.Kind() == reflect.Array {
				for _, element := range v.Seq2() {
					walk(element, width/v.Len())
				}
				return
			}
			n := read(wire, offset, width)
			if v.Kind() == reflect.Bool {
				n = min(n, 1)
			}
			if v.Kind() == reflect.Bool && v.Bool() != (n == 1) || v.CanUint() && v.Uint() != n ||
				v.CanInt() && v.Int() != int64(n)<<(64-width)>>(64-width) {
				t.Errorf("%s.%s: decoded %v from bit %d, want %d", tb.name(), f.Name, v, offset, n)
			}
			write(want, offset, width, n)
			offset += width
		}
		walk(field, width)
	}
	if err := validate(value); err != nil {
		t.Errorf("%s refuses what it decoded: %v", tb.name(), err)
	}
	got := bytes.Clone(other)
	if value.Encode(got); !bytes.Equal(got, want) {
		t.Errorf("%s encoded\n%x, want\n%x", tb.name(), got, want)
	}
}

func TestCodecsFollowTheirLayouts(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for _, tb := range tables {
		wire, other := make([]byte, tb.size()), make([]byte, tb.size())
		for range 20 {
			_, _ = random.Read(wire)
			_, _ = random.Read(other)
			checkCodec(t, tb, wire, other)
		}
	}
}

func TestValidateKnowsEveryLimit(t *testing.T) {
	narrow := 0
	for _, tb := range tables {
		for _, f := range tb.value.Layout() {
			for i := range max(f.Count, 1) {
				value, name := tb.fresh(), f.Name
				if f.Count > 0 {
					name = fmt.Sprintf("%s[%d]", name, i)
				}
				field := resolve(reflect.ValueOf(value).Elem(), name)
				if !field.CanUint() || field.Type().Bits() == f.Width {
					continue
				}
				narrow++
				limit := uint64(1)<<f.Width - 1
				field.SetUint(limit)
				if err := validate(value); err != nil {
					t.Errorf("%s.%s at its limit: %v", tb.name(), name, err)
				}
				field.SetUint(limit + 1)
				err, want := validate(value), fmt.Sprintf("%s is %d, and at most %d", name, limit+1, limit)
				if !errors.Is(err, mad.ErrBadRequest) || !strings.HasSuffix(err.Error(), want) {
					t.Errorf("%s: got %v, want a bad request that ends in %q", tb.name(), err, want)
				}
			}
		}
	}
	if narrow == 0 {
		t.Error("no field is narrower than its type")
	}
}

func FuzzCodecs(f *testing.F) {
	for i := range tables {
		f.Add(uint16(i), bytes.Repeat([]byte{0xff}, 256), []byte{})
	}
	f.Fuzz(func(t *testing.T, which uint16, a, b []byte) {
		tb := tables[int(which)%len(tables)]
		wire, other := make([]byte, tb.size()), make([]byte, tb.size())
		copy(wire, a)
		copy(other, b)
		checkCodec(t, tb, wire, other)
	})
}

func TestCodecsDoNotAllocate(t *testing.T) {
	for _, tb := range tables {
		value, wire := tb.fresh(), make([]byte, tb.size())
		if n := testing.AllocsPerRun(10, func() {
			value.Decode(wire)
			value.Encode(wire)
			_ = validate(value)
			if a, ok := value.(mad.Attribute); ok {
				a.Spec()
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", tb.name(), n)
		}
	}
}

func BenchmarkDecode(b *testing.B) { benchmark(b, codec.Decode) }
func BenchmarkEncode(b *testing.B) { benchmark(b, codec.Encode) }

func benchmark(b *testing.B, method func(codec, []byte)) {
	for _, tb := range tables {
		b.Run(tb.name(), func(b *testing.B) {
			value, wire := tb.fresh(), make([]byte, tb.size())
			b.ReportAllocs()
			for b.Loop() {
				method(value, wire)
			}
		})
	}
}
