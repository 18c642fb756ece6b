package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// A library holds the public packages by name.
type library map[string]*pkg

type pkg struct {
	name, dir string
	types     map[string]*decl
	numbers   map[string]bool // the constants of type Number
}

// A decl is a type, with the methods that this command did not write.
type decl struct {
	spec       *ast.TypeSpec // nil until the type's declaration is read
	directives []string      // without "//ib:"
	methods    map[string]*ast.FuncDecl
	receiver   string
}

func load(root string) (library, error) {
	lib, fset := library{}, token.NewFileSet()
	return lib, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		switch name := d.Name(); {
		case d.IsDir() && (name[0] == '.' || slices.Contains([]string{"examples", "internal", "testdata"}, name)):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go"), strings.HasSuffix(name, "_test.go"), name == outputName:
			return nil
		}
		f, err := parser.ParseFile(fset, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		name := f.Name.Name
		if lib[name] == nil {
			lib[name] = &pkg{name, filepath.Dir(path), map[string]*decl{}, map[string]bool{}}
		}
		lib[name].read(f)
		return nil
	})
}

func (p *pkg) read(f *ast.File) {
	for _, d := range f.Decls {
		switch d := d.(type) {
		case *ast.FuncDecl:
			if d.Recv != nil {
				p.addMethod(d)
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					t := p.decl(spec.Name.Name)
					t.spec, t.directives = spec, append(directives(d.Doc), directives(spec.Doc)...)
				case *ast.ValueSpec:
					p.numbers[spec.Names[0].Name] = spec.Type != nil && types.ExprString(spec.Type) == "Number"
				}
			}
		}
	}
}

func (p *pkg) addMethod(m *ast.FuncDecl) {
	recv := m.Recv.List[0]
	name, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(recv.Type), "*"), "[")
	t := p.decl(name)
	t.methods[m.Name.Name] = m
	if t.receiver == "" && len(recv.Names) > 0 {
		t.receiver = recv.Names[0].Name
	}
}

func (p *pkg) decl(name string) *decl {
	if p.types[name] == nil {
		p.types[name] = &decl{methods: map[string]*ast.FuncDecl{}}
	}
	return p.types[name]
}

func directives(doc *ast.CommentGroup) (found []string) {
	if doc == nil {
		return nil
	}
	for _, c := range doc.List {
		if directive, ok := strings.CutPrefix(c.Text, "//ib:"); ok {
			found = append(found, directive)
		}
	}
	return found
}

// fields returns the fields of a struct, and nothing for any other type.
func (t *decl) fields() []*ast.Field {
	if s, ok := t.spec.Type.(*ast.StructType); ok {
		return s.Fields.List
	}
	return nil
}

// holdsKey reports whether a type, as p names it, is a key or has one in its
// exported fields. It looks into arrays, slices and maps, and follows no pointer.
func (lib library) holdsKey(p *pkg, name string, within ...*decl) bool {
	name = name[strings.LastIndexByte(name, ']')+1:]
	if other, rest, ok := strings.Cut(name, "."); ok {
		p, name = lib[other], rest
	}
	if p == nil || p.types[name] == nil || p.types[name].spec == nil || slices.Contains(within, p.types[name]) {
		return false
	}
	// The details of a notice can be those of a bad M_Key.
	if p.name == "mad" && (name == "Key" || name == "Notice") {
		return true
	}
	return slices.ContainsFunc(p.types[name].fields(), func(f *ast.Field) bool {
		return (f.Names == nil || f.Names[0].IsExported()) && lib.holdsKey(p, types.ExprString(f.Type), append(within, p.types[name])...)
	})
}
