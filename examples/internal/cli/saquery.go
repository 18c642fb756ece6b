package cli

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

const saHelp = `Queries, by name or alias (the default is NodeRecord):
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
Any part may be left empty. A node's description can replace its LID.`

// An SAQuery is saquery's command line: what to ask for, and the values to match.
// Its methods put those values into the fields of a record.
type SAQuery struct {
	// Kind is the alias of a query, such as "NR", or else the letter of the flag
	// that selects one.
	Kind string
	// SMKey is --smkey, or the key in the configuration file.
	SMKey mad.Key
	// Lookup gives the LID of a node's description.
	Lookup func(description string) (umad.LID, error)

	args   []string
	values map[string]string // by flag
	lids   map[string]umad.LID
	used   map[string]bool // of the flags
	nUsed  int             // of the arguments
	err    error
}

// ParseSAQuery is [App.Parse] for saquery.
func (a *App) ParseSAQuery() (*SAQuery, error) {
	q := &SAQuery{values: map[string]string{}, lids: map[string]umad.LID{}, used: map[string]bool{}}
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
		kinds[cmp.Or(alias, f[1])] = a.Flags.BoolP(f[0], f[1], false, f[2])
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
		a.Flags.FuncP(f[0], f[1], f[2], func(v string) error {
			q.values[f[0]] = v
			return nil
		})
	}
	key := a.Key("smkey", "", "the SA's `key`, without which it withholds P_Key tables and group members")

	var err error
	q.args, err = a.Parse(Usage{Args: "[QUERY] [NAME | LID | GUID ...]", Max: 3, Help: saHelp, Common: Port | PKeyIndex | ShowKeys | NameMap})
	if err != nil {
		return nil, err
	}
	q.SMKey = a.SAKey
	if a.Flags.Changed("smkey") {
		q.SMKey = *key
	}
	for _, name := range []string{"pkey", "qkey"} {
		if v, ok := q.values[name]; ok && v != "" && (v[0] < '0' || v[0] > '9') {
			typed, err := a.ParseKey("--"+name, v)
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
func (q *SAQuery) splitEnds(flag, separator, source, destination string, paths *bool) {
	v, given := q.values[flag]
	if !given {
		return
	}
	delete(q.values, flag)
	from, to, ok := strings.Cut(v, separator)
	if !ok {
		q.fail(Usagef("--%s %q: want two ends with %q between them", flag, v, separator))
	}
	for name, end := range map[string]string{source: from, destination: to} {
		if _, twice := q.values[name]; twice && end != "" {
			q.fail(Usagef("--%s and --%s both give an end of the path", flag, name))
		} else if end != "" {
			q.values[name] = end
		}
	}
	*paths, q.values["numb_path"] = true, cmp.Or(q.values["numb_path"], "127")
}

func (q *SAQuery) chooseKind(flags map[string]*bool) {
	// The flags that say what to print of a node imply -N.
	for _, letter := range "DLlGOU" {
		*flags["N"] = *flags["N"] && !*flags[string(letter)]
	}
	for kind, given := range flags {
		if *given && q.Kind != "" {
			q.fail(Usagef("the flags ask for more than one query"))
		} else if *given {
			q.Kind = kind
		}
	}
	for line := range strings.Lines(saHelp) {
		if words := strings.Fields(line); line[0] == ' ' && len(q.args) > 0 && (q.Kind == "" || q.Kind == words[1]) &&
			(strings.EqualFold(q.args[0], words[0]) || strings.EqualFold(q.args[0], words[1])) {
			q.Kind, q.args = words[1], q.args[1:]
			break
		}
	}
	q.Kind = cmp.Or(q.Kind, "NR")
	if len(q.Kind) == 1 && strings.Contains("LlGOU", q.Kind) && q.Word() == "" {
		q.fail(Usagef("-%s needs an argument", q.Kind))
	}
}

func (q *SAQuery) fail(err error) { q.err = cmp.Or(q.err, err) }

// Word returns the first argument as it is, or "".
func (q *SAQuery) Word() string {
	if len(q.args) == 0 {
		return ""
	}
	q.nUsed = max(q.nUsed, 1)
	return q.args[0]
}

// Arg assigns the parts of argument i, which slashes divide, to the fields that
// the pointers lead to. It passes over the parts that are not given.
func (q *SAQuery) Arg(i int, fields ...any) {
	if i >= len(q.args) {
		return
	}
	q.nUsed = max(q.nUsed, i+1)
	for j, part := range strings.SplitN(q.args[i], "/", len(fields)) {
		if part != "" {
			q.assign("argument", part, fields[j])
		}
	}
}

// Path assigns the flags that apply to a PathRecord.
func (q *SAQuery) Path(r *sa.PathRecord) {
	q.assignFlags(map[string]any{
		"slid": &r.SLID, "dlid": &r.DLID, "sgid": &r.SGID, "dgid": &r.DGID, "service_id": &r.ServiceID,
		"reversible": &r.Reversible, "numb_path": &r.NumbPath, "qos_class": &r.QoSClass,
		"pkey": &r.PKey, "sl": &r.SL, "tclass": &r.TClass, "flow_label": &r.FlowLabel, "hop_limit": &r.HopLimit,
		"mtu": selected{&r.MTUSelector, &r.MTU}, "rate": selected{&r.RateSelector, &r.Rate},
		"pkt_lifetime": selected{&r.PacketLifeTimeSelector, &r.PacketLifeTime},
	})
}

// Member assigns the flags that apply to an MCMemberRecord.
func (q *SAQuery) Member(r *sa.MCMemberRecord) {
	q.assignFlags(map[string]any{
		"mlid": &r.MLID, "mgid": &r.MGID, "gid": &r.PortGID, "qkey": &r.QKey, "scope": &r.Scope,
		"join_state": &r.JoinState, "proxy_join": &r.ProxyJoin,
		"pkey": &r.PKey, "sl": &r.SL, "tclass": &r.TClass, "flow_label": &r.FlowLabel, "hop_limit": &r.HopLimit,
		"mtu": selected{&r.MTUSelector, &r.MTU}, "rate": selected{&r.RateSelector, &r.Rate},
		"pkt_lifetime": selected{&r.PacketLifeTimeSelector, &r.PacketLifeTime},
	})
}

// assignFlags assigns the value of each named flag that was given to its field.
func (q *SAQuery) assignFlags(fields map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if v, given := q.values[name]; given {
			q.used[name] = true
			q.assign("--"+name, v, fields[name])
		}
	}
}

// selected is a field of a record with its selector. One flag sets both.
type selected struct {
	selector *sa.Selector
	value    any
}

func (q *SAQuery) assign(what, text string, field any) {
	var err error
	switch p := field.(type) {
	case *umad.GID:
		if *p, err = umad.ParseGID(text); err != nil {
			err = Usagef("%s: %w", what, err)
		}
	case *umad.LID:
		*p, err = q.lid(what, text)
	case *bool:
		*p = text == "1"
		if !*p && text != "0" {
			err = Usagef("invalid %s %q: want 0 or 1", what, text)
		}
	case selected:
		var v uint8
		v, err = Number[uint8](what, text)
		*p.selector = sa.Selector(v >> 6)
		reflect.ValueOf(p.value).Elem().SetUint(uint64(v & 0x3f))
	default:
		dst := reflect.ValueOf(field).Elem()
		v, parseErr := Number[uint64](what, text)
		if parseErr != nil || dst.OverflowUint(v) {
			err = Usagef("invalid %s %q: want a number of at most %d bits", what, text, dst.Type().Bits())
		}
		dst.SetUint(v)
	}
	q.fail(err)
}

func (q *SAQuery) lid(what, text string) (lid umad.LID, err error) {
	if text == "" || text[0] >= '0' && text[0] <= '9' {
		lid, err = Number[umad.LID](what, text)
		if err == nil && lid == 0 {
			err = Usagef("invalid %s %q: no port has LID 0", what, text)
		}
		return lid, err
	}
	lid, known := q.lids[text]
	if !known && q.err == nil {
		lid, err = q.Lookup(text)
		q.lids[text] = lid
	}
	return lid, err
}

// Err returns the first bad value that was assigned, or else complains of a
// flag or an argument that no field has taken.
func (q *SAQuery) Err() error {
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if !q.used[name] {
			q.fail(Usagef("--%s does not apply to this query", name))
		}
	}
	if q.nUsed < len(q.args) {
		q.fail(Usagef("this query does not take the argument %q", q.args[q.nUsed]))
	}
	return q.err
}
