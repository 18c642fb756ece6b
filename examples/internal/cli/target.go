package cli

import (
	"strings"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

const targetHelp = `In place of a LID, give a node's name: its description, its host, or as in leaf0/U2 a
switch's chip. Finding it takes a scan of the fabric.`

// A target is a word of the command line that says where to send. It has an
// address or a name.
type target struct {
	addr   mad.Addr
	name   string
	beyond mad.Path // the route of -c
}

// CheckTarget returns a usage error unless a target is a LID or a name, or what -G
// or -D say. After -c it takes the two words that [App.CutTarget] joins.
func (a *App) CheckTarget(arg string) error {
	_, err := a.parseTarget(arg)
	return err
}

// CutTarget splits arguments that start with a target, which is two words after
// -c and otherwise one.
func (a *App) CutTarget(args []string) (target string, rest []string) {
	n := 1
	if a.options.combined {
		n = 2
	}
	n = min(n, len(args))
	return strings.Join(args[:n], " "), args[n:]
}

func (a *App) parseTarget(arg string) (t target, err error) {
	if a.options.combined {
		space := strings.LastIndex(arg, " ") // a name can have spaces too
		if space < 0 {
			return t, Usagef("-c takes a LID and a direct route, as in 6 0,1")
		}
		t.beyond, err = mad.ParsePath(arg[space+1:])
		if err != nil {
			return t, Usagef("%w", err)
		}
		arg = arg[:space]
	}
	switch {
	case a.options.byPath:
		var path mad.Path
		path, err = mad.ParsePath(arg)
		t.addr = mad.ToPath(path)
	case a.options.byGUID:
		t.addr, err = parseGUID(arg)
	case IsName(arg):
		t.name = arg
	default:
		t.addr, err = a.parseLID(arg)
	}
	if err != nil {
		return t, Usagef("%w", err)
	}
	return t, nil
}

func parseGUID(arg string) (mad.Addr, error) {
	guid, err := umad.ParseGUID(arg)
	if err == nil && guid == 0 {
		err = Usagef("no port has GUID 0")
	}
	return mad.ToGUID(guid), err
}

func (a *App) parseLID(arg string) (mad.Addr, error) {
	lid, err := umad.ParseLID(arg)
	if err == nil && lid.IsUnicast() {
		return mad.ToLID(lid), nil
	}
	hint := ""
	if _, err := umad.ParseGUID(arg); err == nil && len(arg) > len("0xffff") && a.options.given["Guid"] != nil {
		hint = "; a GUID needs -G"
	} else if strings.Contains(arg, ",") && a.options.given["Direct"] != nil {
		hint = "; a direct route needs -D"
	}
	return mad.Addr{}, Usagef("invalid LID %q: want a number from 1 to %v, or a node's name%s", arg, umad.MaxUnicastLID, hint)
}
