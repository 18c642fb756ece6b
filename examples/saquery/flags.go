package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

const help = `Queries, by name or alias (the default is NodeRecord):
  ClassPortInfo             CPI
  NodeRecord                NR     [LID]
  PortInfoRecord            PIR    [LID/PORT/OPTIONS]
  SL2VLTableRecord          SL2VL  [LID/IN_PORT/OUT_PORT]
  PKeyTableRecord           PKTR   [LID/PORT/BLOCK]
  VLArbitrationTableRecord  VLAR   [LID/PORT/BLOCK]
  InformInfoRecord          IIR    [SUBSCRIBER_GID]
  LinkRecord                LR     [FROM_LID/FROM_PORT] [TO_LID/TO_PORT]
  ServiceRecord             SR
  PathRecord                PR
  MCMemberRecord            MCMR
  LFTRecord                 LFTR   [LID/BLOCK]
  MFTRecord                 MFTR   [LID/POSITION/BLOCK]
  GUIDInfoRecord            GIR    [LID/BLOCK]
  SwitchInfoRecord          SWIR   [LID]
  SMInfoRecord              SMIR   [LID]
Any part may be left empty. A node's name can replace its LID.`

// A query is saquery's command line: what to ask for, and the values to match.
// The methods in match.go put those values into the fields of a record.
type query struct {
	// kind is the alias of a query, such as "NR", or else the letter of the flag
	// that selects one.
	kind string
	// key is --smkey, or the key in the configuration file.
	key mad.Key
	// lookup gives the LID of a node's name.
	lookup func(name string) (umad.LID, error)

	args   []string
	values map[string]string // by flag
	lids   map[string]umad.LID
	used   map[string]bool // of the flags
	nUsed  int             // of the arguments
	err    error
}

// parseFlags reads the command line.
func parseFlags(app *cli.App) (*query, error) {
	q := &query{values: map[string]string{}, lids: map[string]umad.LID{}, used: map[string]bool{}}
	kinds := map[string]*bool{}
	for _, f := range [][3]string{
		{"N", "N", "list the nodes, or those with the NAME"}, {"list", "D", "list the LIDs and names of the adapters"},
		{"L", "L", "print the LIDs of NAME"}, {"l", "l", "print the first LID of NAME"},
		{"G", "G", "print the port GUIDs of NAME"}, {"O", "O", "print the name of LID"},
		{"U", "U", "print the name of a port's GUID"}, {"s", "s", "list the ports that have IsSM or IsSMdisabled"},
		{"g", "g", "list the multicast groups"}, {"m", "m", "list the members of all groups, or of MLID"},
		{"p", "p", "query PathRecords"}, {"x", "x", "query LinkRecords"}, {"c", "c", "query ClassPortInfo"},
		{"S", "S", "query ServiceRecords"}, {"I", "I", "query InformInfoRecords"},
	} {
		alias := map[string]string{"p": "PR", "x": "LR", "c": "CPI", "S": "SR", "I": "IIR"}[f[1]]
		kinds[cmp.Or(alias, f[1])] = app.Flags.BoolP(f[0], f[1], false, f[2])
	}
	const path, member, both = " (PR)", " (MCMR)", " (PR, MCMR)"
	const selector = " in the low six bits, and how to compare it in the high two: 0 >, 1 <, 2 =, 3 best" + both
	for _, f := range [][3]string{
		{"src-to-dst", "", "the paths for `SRC:DST`, each a LID or a name"},
		{"sgid-to-dgid", "", "the paths for `SGID-DGID`"},
		{"slid", "", "source `LID`" + path}, {"dlid", "", "destination `LID`" + path},
		{"sgid", "", "source `GID`" + path}, {"dgid", "", "destination `GID`" + path},
		{"service_id", "", "service `ID`" + path}, {"reversible", "r", "`1` for reversible paths only" + path},
		{"numb_path", "n", "the most `paths` for a pair of ports" + path}, {"qos_class", "Q", "QoS `class`" + path},
		{"mlid", "", "multicast `LID`" + member}, {"mgid", "", "multicast `GID`" + member},
		{"gid", "", "the member's `GID`" + member}, {"qkey", "q", "`Q_Key`" + member},
		{"scope", "", "`scope`" + member}, {"join_state", "J", "join `state`" + member},
		{"proxy_join", "X", "`1` for joins made by another port" + member},
		{"pkey", "", "`P_Key`" + both}, {"sl", "", "service `level`" + both}, {"tclass", "T", "traffic `class`" + both},
		{"flow_label", "F", "flow `label`" + both}, {"hop_limit", "H", "hop `limit`" + both},
		{"mtu", "M", "MTU `code`" + selector}, {"rate", "R", "rate `code`" + selector},
		{"pkt_lifetime", "", "packet lifetime `code`" + selector},
	} {
		app.Flags.FuncP(f[0], f[1], f[2], func(v string) error {
			q.values[f[0]] = v
			return nil
		})
	}
	key := app.Key("smkey", "", "the SA's `key`, without which it withholds P_Key tables and group members")

	var err error
	q.args, err = app.Parse(cli.Usage{
		About:   "Prints the records of the subnet administrator.",
		Example: "saquery --sim xdr NodeRecord host3",
		Args:    "[QUERY] [NAME | LID | GUID ...]", Max: 3, Help: help, Common: cli.Port | cli.PKeyIndex | cli.ShowKeys | cli.NameMap,
	})
	if err != nil {
		return nil, err
	}
	q.key = app.SAKey
	if app.Flags.Changed("smkey") {
		q.key = *key
	}
	for _, name := range []string{"pkey", "qkey"} {
		if v, ok := q.values[name]; ok && v != "" && (v[0] < '0' || v[0] > '9') {
			typed, err := app.ParseKey("--"+name, v)
			if err != nil {
				return nil, err
			}
			q.values[name] = strconv.FormatUint(uint64(typed), 10)
		}
	}
	q.splitEnds("src-to-dst", ":", "slid", "dlid", kinds["PR"])
	q.splitEnds("sgid-to-dgid", "-", "sgid", "dgid", kinds["PR"])
	q.chooseKind(kinds)
	return q, q.err
}

// splitEnds replaces a flag that names both ends of a path by one for each.
func (q *query) splitEnds(flag, separator, source, destination string, paths *bool) {
	v, given := q.values[flag]
	if !given {
		return
	}
	delete(q.values, flag)
	from, to, ok := strings.Cut(v, separator)
	if !ok {
		q.fail(cli.Usagef("--%s %q: want two ends with %q between them", flag, v, separator))
	}
	for name, end := range map[string]string{source: from, destination: to} {
		if _, twice := q.values[name]; twice && end != "" {
			q.fail(cli.Usagef("--%s and --%s both give an end of the path", flag, name))
		} else if end != "" {
			q.values[name] = end
		}
	}
	*paths, q.values["numb_path"] = true, cmp.Or(q.values["numb_path"], "127")
}

func (q *query) chooseKind(flags map[string]*bool) {
	// The flags that say what to print of a node imply -N.
	for _, letter := range "DLlGOU" {
		*flags["N"] = *flags["N"] && !*flags[string(letter)]
	}
	for kind, given := range flags {
		if *given && q.kind != "" {
			q.fail(cli.Usagef("the flags ask for more than one query"))
		} else if *given {
			q.kind = kind
		}
	}
	for line := range strings.Lines(help) {
		if words := strings.Fields(line); line[0] == ' ' && len(q.args) > 0 && (q.kind == "" || q.kind == words[1]) &&
			(strings.EqualFold(q.args[0], words[0]) || strings.EqualFold(q.args[0], words[1])) {
			q.kind, q.args = words[1], q.args[1:]
			break
		}
	}
	q.kind = cmp.Or(q.kind, "NR")
	if len(q.kind) == 1 && strings.Contains("LlGOU", q.kind) && q.word() == "" {
		q.fail(cli.Usagef("-%s needs an argument", q.kind))
	}
}

func (q *query) fail(err error) { q.err = cmp.Or(q.err, err) }
