package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/parser"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxBits bounds sizes, offsets and lengths, far above any attribute's.
const maxBits = 1 << 20

// A layout is a checked struct with a directive.
type layout struct {
	*decl
	verb   string // attribute, register or layout
	page   *page
	args   map[string]string
	size   int // in bytes
	extent int // the bytes up to the end of the last field
	fields []field
}

// A page is the constant field that chooses among the layouts of a register.
type page struct {
	field
	value uint64
}

type kind int

const (
	kindUint kind = iota
	kindInt
	kindBool
	kindBytes
	kindStruct
)

// A field is one tagged field. In an array, typ, kind and width are an element's.
type field struct {
	name                 string
	typ                  types.Type
	kind                 kind
	offset, width, count int
	secret               bool
	nested               *layout
}

// typeBits returns the size of the field's Go type.
func (f field) typeBits() int { return 8 * int(types.SizesFor("gc", "amd64").Sizeof(f.typ)) }

func (f field) end() int { return f.offset + f.width*max(f.count, 1) }

var argName = regexp.MustCompile(`\s+(\w+)=`)

// parseDirective fills in what the directive says. A value runs to the next
// argument, so that an expression may hold spaces.
func (s *layout) parseDirective() error {
	values := argName.Split(s.directive, -1)
	allowed := []string{"size"}
	s.verb = strings.TrimSpace(values[0])
	switch s.verb {
	case "register":
		allowed = append(allowed, "id", "name", "page")
	case "attribute":
		allowed = append(allowed, "id", "class", "name", "offset")
	case "layout":
	default:
		return fmt.Errorf("unknown directive //mad:%s: want attribute, register or layout, then name=value arguments", s.verb)
	}
	s.args = map[string]string{}
	for i, m := range argName.FindAllStringSubmatch(s.directive, -1) {
		name, value := m[1], strings.TrimSpace(values[i+1])
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("unknown argument %s=: want %s", name, strings.Join(allowed, ", "))
		}
		if s.args[name] != "" {
			return fmt.Errorf("%s= is given twice", name)
		}
		if _, err := parser.ParseExpr(value); err != nil && name != "name" && name != "page" {
			return fmt.Errorf("%s=%s is not a Go expression", name, value)
		}
		s.args[name] = value
	}
	if s.verb != "layout" && s.args["id"] == "" {
		return errors.New("the directive needs id=")
	}
	var err error
	s.size, err = strconv.Atoi(s.args["size"])
	if err != nil || s.size <= 0 || s.size > maxBits/8 {
		return fmt.Errorf("the directive needs size=, a number of bytes from 1 to %d", maxBits/8)
	}
	if arg, ok := s.args["page"]; ok {
		return s.parsePage(arg)
	}
	return nil
}

func (s *layout) parsePage(arg string) error {
	p := new(page)
	n, _ := fmt.Sscanf(arg+";", "%d,%d,%v;", &p.offset, &p.width, &p.value)
	if n != 3 || strings.Count(arg, ",") != 2 || p.offset < 0 || p.offset > maxBits || p.width < 1 || p.width > 8 ||
		p.offset%8+p.width > 8 || p.value>>p.width != 0 || p.end() > 8*s.size {
		return fmt.Errorf("page=%s: want the offset, width and value of a field within one byte of the register", arg)
	}
	s.page, s.extent = p, p.offset/8+1
	return nil
}

// overlaps reports whether f, or a field nested in it, has one of the given bits.
func (f field) overlaps(offset, end int) bool {
	if f.kind != kindStruct {
		return f.offset < end && offset < f.end()
	}
	for at := f.offset; at < f.end(); at += f.width {
		if slices.ContainsFunc(f.nested.fields, func(g field) bool { return g.overlaps(offset-at, end-at) }) {
			return true
		}
	}
	return false
}

// layout checks the declaration d of the loaded package p.
func (l *loader) layout(p *pkg, d *decl) (*layout, error) {
	s := &layout{decl: d}
	if err := s.parseDirective(); err != nil {
		return nil, l.errorf(d.name.Pos(), "%s: %w", d.name, err)
	}
	var st *types.Struct
	if obj := p.types.Scope().Lookup(d.name.Name); obj != nil {
		if named, ok := obj.Type().(*types.Named); ok && named.TypeParams() == nil {
			st, _ = named.Underlying().(*types.Struct)
		}
	}
	if st == nil {
		return nil, l.errorf(d.name.Pos(), "%s is not a plain struct type", d.name)
	}
	for i := range st.NumFields() {
		v := st.Field(i)
		tag, ok := reflect.StructTag(st.Tag(i)).Lookup("mad")
		if tag == "-" || !ok && !v.Exported() {
			continue
		}
		f, err := l.field(v, tag)
		if err == nil {
			err = s.add(f)
		}
		if err != nil {
			return nil, l.errorf(v.Pos(), "%s.%s: %w", d.name, v.Name(), err)
		}
	}
	slices.SortFunc(s.fields, func(a, b field) int { return cmp.Compare(a.offset, b.offset) })
	return s, nil
}

func (s *layout) add(f field) error {
	if f.end() > s.size*8 {
		return fmt.Errorf("bits %d to %d lie past the size of %d bytes", f.offset, f.end()-1, s.size)
	}
	if p := s.page; p != nil && f.overlaps(p.offset, p.end()) {
		return fmt.Errorf("it overlaps the page (bits %d to %d)", p.offset, p.end()-1)
	}
	for _, g := range s.fields {
		if f.offset < g.end() && g.offset < f.end() {
			return fmt.Errorf("bits %d to %d overlap %s (bits %d to %d)", f.offset, f.end()-1, g.name, g.offset, g.end()-1)
		}
	}
	s.fields = append(s.fields, f)
	s.extent = max(s.extent, (f.end()+7)/8)
	return nil
}

func (f *field) parseTag(tag string) error {
	parts := strings.Split(tag, ",")
	ok := len(parts) == 2 || len(parts) == 3
	for i, dst := range []*int{&f.offset, &f.width, &f.count}[:min(len(parts), 3)] {
		n, err := strconv.Atoi(strings.TrimSpace(parts[i]))
		ok = ok && err == nil && n >= min(i, 1) && n <= maxBits
		*dst = n
	}
	if !ok {
		return fmt.Errorf(`tag %q: want mad:"offset,width" in bits, mad:"offset,width,length" for an array, or mad:"-"`, tag)
	}
	return nil
}

func (l *loader) field(v *types.Var, tag string) (field, error) {
	f := field{name: v.Name(), typ: v.Type()}
	if err := f.parseTag(tag); err != nil {
		return f, err
	}
	if f.count > 0 {
		array, ok := f.typ.Underlying().(*types.Array)
		if !ok || array.Len() != int64(f.count) {
			return f, fmt.Errorf("the tag gives %d elements, but the type is %s", f.count, typeName(f.typ))
		}
		f.typ = array.Elem()
	}
	named, _ := types.Unalias(f.typ).(*types.Named)
	f.secret = named != nil && named.String() == madPath+".Key"

	switch t := f.typ.Underlying().(type) {
	case *types.Basic:
		return f, f.checkScalar(t)
	case *types.Array:
		f.kind = kindBytes
		if !types.Identical(t.Elem(), types.Typ[types.Uint8]) || int64(f.width) != 8*t.Len() {
			return f, fmt.Errorf(`%s is not %d bits of plain bytes: tag an array mad:"offset,element width,length"`, typeName(f.typ), f.width)
		}
	case *types.Struct:
		f.kind = kindStruct
		var p *pkg
		if named != nil {
			p = l.pkgs[named.Obj().Pkg().Path()]
		}
		if p == nil || p.decl(named.Obj().Name()) == nil {
			return f, fmt.Errorf("%s needs a //mad:layout directive", typeName(f.typ))
		}
		var err error
		if f.nested, err = l.layout(p, p.decl(named.Obj().Name())); err != nil {
			return f, err
		}
		if f.width < 8*f.nested.extent {
			return f, fmt.Errorf("%s needs %d bits, not %d", typeName(f.typ), 8*f.nested.extent, f.width)
		}
	default:
		return f, unsupported(f.typ)
	}
	if f.offset%8 != 0 || f.width%8 != 0 {
		return f, fmt.Errorf("%s must start and end on a byte boundary", typeName(f.typ))
	}
	return f, nil
}

func (f *field) checkScalar(t *types.Basic) error {
	switch t.Kind() {
	case types.Bool:
		f.kind = kindBool
	case types.Uint8, types.Uint16, types.Uint32, types.Uint64:
	case types.Int8, types.Int16, types.Int32, types.Int64:
		f.kind = kindInt
	case types.Invalid:
		return errors.New("its type is undefined, or from the standard library")
	default:
		return unsupported(f.typ)
	}
	if f.width > f.typeBits() {
		return fmt.Errorf("%d bits do not fit in %s", f.width, typeName(f.typ))
	}
	for i := range max(f.count, 1) {
		if (f.offset+i*f.width)%8+f.width > 64 {
			return errors.New("a number may span at most 8 bytes")
		}
	}
	return nil
}

func unsupported(t types.Type) error {
	return fmt.Errorf("%s has no wire form: want bool, uint8 to uint64, int8 to int64, a struct or an array", typeName(t))
}

func typeName(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
