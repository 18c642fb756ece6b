package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// generate returns p's generated file, or nothing if p has no directive.
func (l *loader) generate(p *pkg) ([]byte, error) {
	if err := l.parse(p); err != nil || len(p.marked) == 0 {
		return nil, err
	}
	if _, err := l.Import(p.ImportPath); err != nil {
		return nil, err
	}
	e := &emitter{loader: l, pkg: p, imports: map[string]string{}}
	var errs []error
	for _, d := range p.marked {
		s, err := l.layout(p, d)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		e.methods(s)
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return format.Source(e.file())
}

// An emitter collects the generated code of one package.
type emitter struct {
	*loader
	pkg     *pkg
	imports map[string]string // by the name used in the code
	body    bytes.Buffer
}

func (e *emitter) line(format string, args ...any) { fmt.Fprintf(&e.body, format+"\n", args...) }

// use imports a package, and returns the name that it goes by.
func (e *emitter) use(importPath, name string) string {
	for e.imports[name] != "" && e.imports[name] != importPath {
		name += "_"
	}
	e.imports[name] = importPath
	return name
}

func (e *emitter) typ(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == e.pkg.types {
			return ""
		}
		return e.use(p.Path(), p.Name())
	})
}

// mad qualifies a name of package mad.
func (e *emitter) mad(name string) string {
	if e.pkg.ImportPath == madPath {
		return name
	}
	return e.use(madPath, "mad") + "." + name
}

// expr returns a directive's expression, having imported the packages of file
// that it names.
func (e *emitter) expr(file *ast.File, src string) string {
	x, _ := parser.ParseExpr(src) // parseDirective has checked it
	ast.Inspect(x, func(n ast.Node) bool {
		sel, _ := n.(*ast.SelectorExpr)
		if sel == nil {
			return true
		}
		id, _ := sel.X.(*ast.Ident)
		for _, spec := range file.Imports {
			importPath, _ := strconv.Unquote(spec.Path.Value)
			name := path.Base(importPath)
			if spec.Name != nil {
				name = spec.Name.Name
			} else if p := e.pkgs[importPath]; p != nil && p.types != nil {
				name = p.types.Name()
			}
			if id != nil && id.Name == name {
				id.Name = e.use(importPath, name)
				break
			}
		}
		return true
	})
	var out strings.Builder
	_ = format.Node(&out, e.fset, x)
	return strings.Join(strings.Fields(out.String()), " ")
}

func (e *emitter) file() []byte {
	var std, others string
	for _, name := range slices.Sorted(maps.Keys(e.imports)) {
		spec := strconv.Quote(e.imports[name]) + "\n"
		if name != path.Base(e.imports[name]) {
			spec = name + " " + spec
		}
		if p := e.imports[name]; p == "encoding/binary" || p == "fmt" {
			std += spec
		} else {
			others += spec
		}
	}
	out := fmt.Appendf(nil, "%s\npackage %s\n", banner, e.pkg.types.Name())
	if len(e.imports) > 0 {
		out = fmt.Appendf(out, "\nimport (\n%s\n%s)\n", std, others)
	}
	return append(out, e.body.Bytes()...)
}

func (e *emitter) methods(s *layout) {
	switch s.verb {
	case "register":
		spec := "Spec"
		if e.pkg.ImportPath != regPath {
			spec = e.use(regPath, "reg") + ".Spec"
		}
		e.line("\n// Spec describes the register.")
		e.line("func (*%s) Spec() %s {", s.name, spec)
		e.line("return %s{ID: %s, Name: %q, Size: %d, Used: %d}\n}", spec,
			e.expr(s.file, s.args["id"]), cmp.Or(s.args["name"], s.name.Name), s.size, s.extent)
	case "attribute":
		var class, offset string
		if x := s.args["class"]; x != "" {
			class = "Class: " + e.expr(s.file, x) + ", "
		}
		if x := s.args["offset"]; x != "" {
			offset = ", Offset: " + e.expr(s.file, x)
		}
		e.line("\n// Spec describes the attribute.")
		e.line("func (*%s) Spec() %s {", s.name, e.mad("Spec"))
		e.line("return %s{%sID: %s, Name: %q, Size: %d%s}\n}", e.mad("Spec"), class,
			e.expr(s.file, s.args["id"]), cmp.Or(s.args["name"], s.name.Name), s.size, offset)
	}
	recv := receiver(e.pkg.types.Scope().Lookup(s.name.Name).Type().(*types.Named))
	e.line("\n// Encode writes the fields into b, and leaves other bits alone.")
	e.codec(s, recv, "Encode", e.encode)
	e.line("\n// Decode sets the fields from b.")
	e.codec(s, recv, "Decode", e.decode)
	e.validate(s, recv)

	e.line("\n// Layout lists the fields in wire order.")
	e.line("func (*%s) Layout() []%s {\nreturn []%[2]s{", s.name, e.mad("Field"))
	e.rows(s, "", 0)
	e.line("}\n}")
}

// receiver returns the receiver name of t's other methods, if it is free to use.
func receiver(t *types.Named) string {
	for m := range t.Methods() {
		if name := m.Signature().Recv().Name(); len(name) == 1 && !strings.Contains("bi_", name) {
			return name
		}
	}
	return "a"
}

func (e *emitter) codec(s *layout, recv, method string, element func(f field, value string, at position)) {
	e.line("func (%s *%s) %s(b []byte) {", recv, s.name, method)
	if s.extent > 0 {
		e.line("_ = b[%d]", s.extent-1)
	}
	for _, f := range s.fields {
		value := recv + "." + f.name
		switch {
		case f.count == 0:
			element(f, value, position{bit: f.offset})
		case f.width == 8 && f.offset%8 == 0 && types.Identical(f.typ, types.Typ[types.Uint8]):
			element(field{kind: kindBytes, width: 8 * f.count}, value, position{bit: f.offset})
		case f.width%8 == 0:
			e.line("for i := range %s {", value)
			element(f, value+"[i]", position{f.offset, f.width / 8})
			e.line("}")
		default:
			for i := range f.count {
				element(f, fmt.Sprintf("%s[%d]", value, i), position{bit: f.offset + i*f.width})
			}
		}
	}
	if p := s.page; p != nil && method == "Encode" {
		_, shift := position{bit: p.offset}.span(p.width)
		if p.width == 8 {
			e.line("b[%d] = %#02x", p.offset/8, p.value)
		} else {
			e.line("b[%d] = b[%[1]d]&^%#02x | %#02x", p.offset/8, (1<<p.width-1)<<shift, p.value<<shift)
		}
	}
	e.line("}")
}

// A position is where a value starts: at a bit, plus i strides of bytes in a loop.
type position struct{ bit, stride int }

// index returns the expression for the index of the value's nth byte.
func (p position) index(n int) string {
	if p.stride == 0 {
		return strconv.Itoa(p.bit/8 + n)
	}
	return strings.TrimPrefix(fmt.Sprintf("%d+%d*i", p.bit/8+n, p.stride), "0+")
}

// span returns how many bytes a value touches, and how many bits follow it in the last.
func (p position) span(width int) (n, shift int) {
	n = (p.bit%8 + width + 7) / 8
	return n, 8*n - p.bit%8 - width
}

// word returns the size in bits of the smallest integer type of n bytes or more.
func word(n int) int {
	bits := 8
	for bits < 8*n {
		bits *= 2
	}
	return bits
}

// convert returns x, of type from, as type to.
func convert(to, from, x string) string {
	if to == from || to == "byte" && from == "uint8" || to == "uint8" && from == "byte" {
		return x
	}
	return to + "(" + x + ")"
}

func (e *emitter) decode(f field, value string, at position) {
	n, shift := at.span(f.width)
	switch f.kind {
	case kindBytes:
		e.line("copy(%s[:], b[%s:%s])", value, at.index(0), at.index(n))
		return
	case kindStruct:
		e.line("%s.Decode(b[%s:%s])", value, at.index(0), at.index(n))
		return
	}
	wordType := fmt.Sprint("uint", word(n))
	var x string
	switch {
	case n == 1:
		x = "b[" + at.index(0) + "]"
	case word(n) == 8*n:
		x = fmt.Sprintf("%s.BigEndian.Uint%d(b[%s:])", e.use("encoding/binary", "binary"), 8*n, at.index(0))
	default:
		var terms []string
		for i := range n {
			terms = append(terms, shifted(wordType+"(b["+at.index(i)+"])", 8*(n-1-i)))
		}
		x = strings.Join(terms, " | ")
		if f.width != 8*n {
			x = "(" + x + ")"
		}
	}
	x = shifted(x, -shift)
	if at.bit%8 != 0 {
		x += fmt.Sprintf(" & %#x", uint64(1)<<f.width-1)
	}
	switch {
	case f.kind == kindBool:
		e.line("%s = %s != 0", value, x)
	case f.kind == kindInt && f.narrow():
		// The shifts extend the sign.
		e.line("%s = %s(%s) << %d >> %[4]d", value, e.typ(f.typ), x, f.typeBits()-f.width)
	default:
		e.line("%s = %s", value, convert(e.typ(f.typ), wordType, x))
	}
}

// shifted returns x shifted left by n bits, which may be negative.
func shifted(x string, n int) string {
	switch {
	case n > 0:
		return fmt.Sprintf("%s<<%d", x, n)
	case n < 0:
		return fmt.Sprintf("%s>>%d", x, -n)
	}
	return x
}

func (e *emitter) encode(f field, value string, at position) {
	n, shift := at.span(f.width)
	switch {
	case f.kind == kindBytes:
		e.line("copy(b[%s:%s], %s[:])", at.index(0), at.index(n), value)
		return
	case f.kind == kindStruct:
		e.line("%s.Encode(b[%s:%s])", value, at.index(0), at.index(n))
		return
	case f.width > 8 && f.width == 8*n && f.width == word(n):
		e.line("%s.BigEndian.PutUint%d(b[%s:], %s)", e.use("encoding/binary", "binary"), f.width, at.index(0),
			convert(fmt.Sprint("uint", f.width), typeName(f.typ), value))
		return
	}
	for i := range n {
		dst := "b[" + at.index(i) + "]"
		left := shift - 8*(n-1-i)
		mask := byte((uint64(1)<<f.width - 1) << shift >> (8 * (n - 1 - i)))
		x := shifted(convert("byte", typeName(f.typ), shifted(value, min(left, 0))), max(left, 0))
		switch {
		case f.kind == kindBool:
			e.line("%s &^= %#02x", dst, mask)
		case mask == 0xff:
			e.line("%s = %s", dst, x)
		default:
			e.line("%s = %[1]s&^%#02x | %s&%#02[2]x", dst, mask, x)
		}
	}
	if f.kind == kindBool {
		e.line("if %s {\nb[%s] |= %#02x\n}", value, at.index(n-1), 1<<shift)
	}
}

// rows writes the Layout entries of s, which lies at bit base.
func (e *emitter) rows(s *layout, prefix string, base int) {
	for _, f := range s.fields {
		name, offset := prefix+f.name, base+f.offset
		switch {
		case f.kind != kindStruct:
			more := ""
			if f.count > 0 {
				more += fmt.Sprint(", Count: ", f.count)
			}
			if f.secret {
				more += ", Secret: true"
			}
			e.line("{Name: %q, Offset: %d, Width: %d%s},", name, offset, f.width, more)
		case f.count == 0:
			e.rows(f.nested, name+".", offset)
		default:
			for i := range f.count {
				e.rows(f.nested, fmt.Sprintf("%s[%d].", name, i), offset+i*f.width)
			}
		}
	}
}
