package cli

import (
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/umad"
)

// TableFlags is the flags that ibroute and dump_fts share, and the text that they
// ask for.
type TableFlags struct {
	ctext.Routes
	// Multicast is -M.
	Multicast bool

	app *App
}

// TableFlags defines -a, -n and -M. The text calls a LID without a node unknown.
func (a *App) TableFlags(unknown string) *TableFlags {
	t := &TableFlags{app: a, Routes: ctext.Routes{Unknown: unknown}}
	a.Flags.BoolVarP(&t.All, "all", "a", false, "show the entries that lead nowhere too")
	a.Flags.BoolVarP(&t.Brief, "no_dests", "n", false, "do not find out what each LID is")
	a.Flags.BoolVarP(&t.Multicast, "Multicast", "M", false, "show multicast entries")
	return t
}

// Read checks the flags after [App.Parse]. It takes the target, if there is one, and
// the optional first and last LID. Its error is a usage error.
func (t *TableFlags) Read(target string, args []string) (err error) {
	a, lids := t.app, &t.LIDs
	t.Names, t.Verbose = a.Names, a.Verbose > 0
	switch {
	case a.JSON && IsName(target):
		err = a.Refuse("with --json", "no_dests", "verbose")
	case a.JSON:
		err = a.Refuse("with --json", "no_dests", "node-name-map", "verbose")
	case !t.Multicast:
		err = a.Refuse("without -M", "verbose")
	}
	if err != nil {
		return err
	}
	for i, lid := range []*umad.LID{&lids.First, &lids.Last}[:min(len(args), 2)] {
		*lid, err = Number[umad.LID]("LID", args[i])
		if err != nil {
			return err
		}
		if t.Multicast && *lid != 0 && *lid < umad.MinMulticastLID {
			return Usagef("%s is not a multicast LID: those start at 0xc000", args[i])
		}
	}
	if lids.Last != 0 && lids.Last < lids.First {
		return Usagef("the LID range %v ends before it starts", *lids)
	}
	if t.Multicast && t.All && lids.Last == 0 {
		lids.Last = umad.MaxMulticastLID // above the table's top too
	}
	return nil
}
