package madtest

import (
	"go/types"
	"slices"
	"testing"
)

// A printing is the state in which fmt meets a value.
type printing struct {
	typ types.Type
	// methods is false in an unexported field, and while fmt complains of a verb.
	methods bool
	// complaining is true behind a nested pointer, which fmt follows once if the
	// verb does not suit a pointer.
	complaining bool
}

// keyReach follows fmt through the types of the library.
type keyReach struct {
	library []*types.Named
	seen    map[printing]bool
}

// path returns the fields by which fmt gets to a key without a Format method in
// its way, and whether it does.
func (r *keyReach) path(p printing) (string, bool) {
	if r.seen[p] || p.methods && hasMethod(p.typ, "Format") {
		return "", false
	}
	r.seen[p] = true
	if slices.Contains([]string{"mad.Key", "mad.Message", "mad.Raw", "mad.Notice", "umad.Packet"}, typeName(p.typ)) {
		return "", true
	}
	inner := func(typ types.Type) (string, bool) { return r.path(printing{typ, p.methods, p.complaining}) }
	switch typ := p.typ.Underlying().(type) {
	case *types.Struct:
		for f := range typ.Fields() {
			if typeName(p.typ) == "mad.PortPair" && f.Name() == "cfg" {
				continue // Open takes the keys out of it
			}
			if rest, ok := r.path(printing{f.Type(), p.methods && f.Exported(), p.complaining}); ok {
				return "." + f.Name() + rest, true
			}
		}
	case *types.Pointer:
		if _, basic := typ.Elem().Underlying().(*types.Basic); !basic && !p.complaining {
			return r.path(printing{typ.Elem(), false, true})
		}
	case *types.Map:
		if rest, ok := inner(typ.Key()); ok {
			return rest, true
		}
		return inner(typ.Elem())
	case *types.Slice:
		return inner(typ.Elem())
	case *types.Array:
		return inner(typ.Elem())
	case *types.Interface:
		if typ.Empty() || types.Identical(p.typ, types.Universe.Lookup("error").Type()) {
			break // each type of error is followed by itself
		}
		for _, named := range r.library {
			for _, held := range []types.Type{named, types.NewPointer(named)} {
				if types.IsInterface(named) || named.TypeParams() != nil || !types.Implements(held, typ) {
					continue
				}
				if rest, ok := inner(held); ok {
					return ".(" + typeName(named) + ")" + rest, true
				}
			}
		}
	}
	return "", false
}

// isHandle reports whether a type holds locks or live state, so that nobody
// copies it.
func isHandle(name string) bool {
	return slices.Contains([]string{
		"mad.PortPair", "mad.Batch", "sa.Subscription", "discover.Fabric", "sim.Fabric", "sim.Node", "sim.Port", "sim.Wire",
		"capture.Recorder", "capture.Replay",
	}, name)
}

// A type is printed as an operand, or behind a pointer in a slice or a struct.
func TestNoTypeLetsFmtReachAKey(t *testing.T) {
	library := libraryTypes(t)
	for _, named := range library {
		pointer := types.NewPointer(named)
		forms := []types.Type{pointer}
		if !isHandle(typeName(named)) || !hasMethod(pointer, "Format") {
			forms = append(forms, named)
		}
		for _, form := range forms {
			r := keyReach{library, map[printing]bool{}}
			if path, ok := r.path(printing{typ: form, methods: true}); ok && !types.IsInterface(named) {
				t.Errorf("fmt can show the key in (%v)%s: add a Format method; see internal/cmd/methodgen", form, path)
			}
		}
	}
}

// A struct that embeds another takes over its Format method, and would print as
// that one field.
func TestNoTypeInheritsFormat(t *testing.T) {
	for _, named := range libraryTypes(t) {
		if m := types.NewMethodSet(types.NewPointer(named)).Lookup(nil, "Format"); m != nil && len(m.Index()) > 1 {
			t.Errorf("%s needs a Format method of its own", typeName(named))
		}
	}
}
