package ib_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan  = regexp.MustCompile("`[^`]+`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug = regexp.MustCompile(`[^\w -]`)
	selector  = regexp.MustCompile(`\w+(\.[A-Z]\w*)+`)
	testSpan  = regexp.MustCompile("`(Test[A-Z]\\w*)`")
	testFunc  = regexp.MustCompile(`(?m)^func (Test\w+)\(`)
)

// variables gives the types that the prose means by these names.
var variables = map[string]string{"pp": "mad.PortPair", "fab": "sim.Fabric", "node": "sim.Node", "port": "sim.Port"}

// An api holds the library's names: "mad", "mad.Config" and "mad.Config.Host",
// and for pages that leave the package out, "Config" and "Config.Host".
type api map[string]bool

func readAPI(t *testing.T) api {
	t.Helper()
	names := api{}
	for _, layer := range layers {
		files, err := fs.Glob(os.DirFS("."), layer[0]+"/*.go")
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range files {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			names.addFile(file)
		}
	}
	return names
}

func (a api) addFile(file *ast.File) {
	pkg := file.Name.Name
	a[pkg] = true
	addMember := func(owner, name string) { a[owner], a[owner+"."+name], a[pkg+"."+owner+"."+name] = true, true, true }
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
				a[pkg+"."+n.Name.Name] = true
			} else {
				addMember(typeName(n.Recv.List[0].Type), n.Name.Name)
			}
		case *ast.ValueSpec:
			for _, name := range n.Names {
				a[pkg+"."+name.Name] = true
			}
		case *ast.TypeSpec:
			a[pkg+"."+n.Name.Name] = true
			for _, name := range members(n.Type) {
				addMember(n.Name.Name, name)
			}
		default:
			return true
		}
		return false
	})
}

// members returns the fields of a struct, or the methods of an interface.
func members(typ ast.Expr) (names []string) {
	var fields []*ast.Field
	switch typ := typ.(type) {
	case *ast.StructType:
		fields = typ.Fields.List
	case *ast.InterfaceType:
		fields = typ.Methods.List
	}
	for _, field := range fields {
		if field.Names == nil {
			names = append(names, typeName(field.Type))
		}
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

func typeName(typ ast.Expr) string {
	switch typ := typ.(type) {
	case *ast.Ident:
		return typ.Name
	case *ast.SelectorExpr:
		return typ.Sel.Name
	case *ast.StarExpr:
		return typeName(typ.X)
	case *ast.IndexExpr:
		return typeName(typ.X)
	}
	return ""
}

// unknownNames returns the names in a page that start like ours and do not exist.
// Go blocks have variables and types of their own, so there only packages count.
func (a api) unknownNames(page string) (unknown []string) {
	for _, span := range codeSpan.FindAllString(codeBlock.ReplaceAllString(page, ""), -1) {
		for _, name := range selector.FindAllString(span, -1) {
			first, rest, _ := strings.Cut(name, ".")
			if typ, ok := variables[first]; ok && !a[typ+"."+rest] || !ok && a[first] && !a[name] {
				unknown = append(unknown, name)
			}
		}
	}
	isPackage := func(name string) bool {
		return slices.ContainsFunc(layers, func(l []string) bool { return path.Base(l[0]) == name })
	}
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		for _, name := range selector.FindAllString(block[2], -1) {
			if parts := strings.Split(name, "."); block[1] == "go" && isPackage(parts[0]) && !a[parts[0]+"."+parts[1]] {
				unknown = append(unknown, name)
			}
		}
	}
	return unknown
}

// brokenLinks returns the relative links of a page that lead to no file, or to no
// heading in it.
func brokenLinks(name, page string) (broken []string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if u, err := url.Parse(match[1]); err != nil || !u.IsAbs() && !resolves(name, u) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func resolves(from string, u *url.URL) bool {
	target := from
	if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if u.Fragment == "" {
		_, err := fs.Stat(os.DirFS("."), target)
		return err == nil
	}
	text, err := readPage(target)
	return err == nil && slices.ContainsFunc(heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1), func(h []string) bool {
		return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == u.Fragment
	})
}

// readPage undoes the line ends that git may give a checkout on Windows.
func readPage(name string) (string, error) {
	text, err := fs.ReadFile(os.DirFS("."), name)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

func TestSafetyRulesNameTheirTests(t *testing.T) {
	exists := map[string]bool{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, "_test.go") {
			return err
		}
		code, err := readPage(name)
		for _, match := range testFunc.FindAllStringSubmatch(code, -1) {
			exists[match[1]] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	page, err := readPage("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rules := regexp.MustCompile(`(?m)^\| \*\*.*`).FindAllString(page, -1)
	if len(rules) == 0 {
		t.Error("the page has no rules")
	}
	for _, rule := range rules {
		guards := testSpan.FindAllStringSubmatch(rule, -1)
		if len(guards) == 0 {
			t.Errorf("no test guards %.60s", rule)
		}
		for _, guard := range guards {
			if !exists[guard[1]] {
				t.Errorf("docs/architecture.md: %s does not exist", guard[1])
			}
		}
	}
}

func TestDocs(t *testing.T) {
	names := readAPI(t)
	readme, err := readPage("README.md")
	if err != nil {
		t.Fatal(err)
	}
	pages, err := fs.Glob(os.DirFS("."), "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, name := range append(pages, "README.md") {
		page, err := readPage(name)
		if err != nil {
			t.Fatal(err)
		}
		if name != "README.md" && !strings.Contains(readme, "("+name+")") {
			t.Errorf("README.md has no link to %s", name)
		}
		for _, target := range brokenLinks(name, page) {
			t.Errorf("%s: the link to %s leads nowhere", name, target)
		}
		for _, unknown := range names.unknownNames(page) {
			t.Errorf("%s: %s does not exist", name, unknown)
		}
	}

	// The changelog has names that are gone, so only its links are checked.
	changelog, err := readPage("CHANGELOG.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range brokenLinks("CHANGELOG.md", changelog) {
		t.Errorf("CHANGELOG.md: the link to %s leads nowhere", target)
	}

	t.Run("faults are found", func(t *testing.T) {
		const page = "`mad.Open`, `mad.Shut`, `mad.Config.Host`, `mad.Config.Guest`, `Config.Guest`, `pp.Do`, `pp.Undo`, `errors.Is`\n" +
			"[a](../README.md#install) [b](../README.md#uninstall) [c](none.md) [d](#layers) [e](#none) [f](https://go.dev)\n" +
			"```go\nsmp.New(smp.Old())\n```\n"
		got := slices.Concat(names.unknownNames(page), brokenLinks("docs/architecture.md", page))
		want := []string{"mad.Shut", "mad.Config.Guest", "Config.Guest", "pp.Undo", "smp.Old", "../README.md#uninstall", "none.md", "#none"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
