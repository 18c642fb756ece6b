package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"strings"
)

// narrow reports whether the field's type can hold a value that its bits cannot.
func (f field) narrow() bool {
	if f.kind == kindStruct {
		return slices.ContainsFunc(f.nested.fields, field.narrow)
	}
	return (f.kind == kindUint || f.kind == kindInt) && f.width < f.typeBits()
}

// validate writes the Validate method of s.
func (e *emitter) validate(s *layout, recv string) {
	e.line("\n// Validate reports the first field whose value does not fit its bits.")
	if !slices.ContainsFunc(s.fields, field.narrow) {
		e.line("func (*%s) Validate() error { return nil }", s.name)
		return
	}
	e.line("func (%s *%s) Validate() error {", recv, s.name)
	name := cmp.Or(s.args["name"], s.name.Name)
	e.checks(s, place{value: recv, name: strings.ReplaceAll(name, "%", "%%")})
	e.line("return nil\n}")
}

// A place is a part of the struct that is being checked.
type place struct {
	value   string   // the expression for it, such as "a.Entries[i1]"
	name    string   // the format of its name in an error, such as "Table.Entries[%d]"
	indexes []string // the loop variables that fill in name
}

// checks writes the range checks of the struct at p. It spells out those of
// nested structs, so that an error gives the whole path to the field.
func (e *emitter) checks(s *layout, p place) {
	hidden := func(f field) bool { return f.narrow() && !ast.IsExported(f.name) }
	if !slices.Contains(e.pkg.marked, s.decl) && slices.ContainsFunc(s.fields, hidden) {
		// Only the struct's own package can read the field.
		e.line("if err := %s.Validate(); err != nil {\nreturn err\n}", p.value)
		return
	}
	for _, f := range s.fields {
		if !f.narrow() {
			continue
		}
		at := place{p.value + "." + f.name, p.name + "." + f.name, p.indexes}
		if f.count == 0 {
			e.check(f, at)
			continue
		}
		i := fmt.Sprint("i", len(at.indexes)+1)
		e.line("for %s := range %s {", i, at.value)
		e.check(f, place{at.value + "[" + i + "]", at.name + "[%d]", append(slices.Clip(at.indexes), i)})
		e.line("}")
	}
}

// check writes the check of a field, or of one element of an array.
func (e *emitter) check(f field, p place) {
	if f.kind == kindStruct {
		e.checks(f.nested, p)
		return
	}
	if f.kind == kindInt {
		least, most := -int64(1)<<(f.width-1), int64(1)<<(f.width-1)-1
		message := fmt.Sprintf("%%w: %s is %%d, and must be from %d to %d", p.name, least, most)
		args := slices.Concat([]string{e.mad("ErrBadRequest")}, p.indexes, []string{"int64(" + p.value + ")"})
		e.line("if %s < %d || %[1]s > %[3]d {", p.value, least, most)
		e.line("return %s.Errorf(%q, %s)\n}", e.use("fmt", "fmt"), message, strings.Join(args, ", "))
		return
	}
	limit := uint64(1)<<f.width - 1
	message := fmt.Sprintf("%%w: %s is over its limit of %d", p.name, limit)
	args := append([]string{e.mad("ErrBadRequest")}, p.indexes...)
	if !f.secret {
		message = fmt.Sprintf("%%w: %s is %%d, and at most %d", p.name, limit)
		args = append(args, "uint64("+p.value+")")
	}
	e.line("if %s > %d {", p.value, limit)
	e.line("return %s.Errorf(%q, %s)\n}", e.use("fmt", "fmt"), message, strings.Join(args, ", "))
}
