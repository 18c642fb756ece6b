package main

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// word returns the first argument as it is, or "".
func (q *query) word() string {
	if len(q.args) == 0 {
		return ""
	}
	q.nUsed = max(q.nUsed, 1)
	return q.args[0]
}

// arg assigns the parts of argument i, which slashes divide, to the fields that
// the pointers lead to. It passes over the parts that are not given.
func (q *query) arg(i int, fields ...any) {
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

// path assigns the flags that apply to a PathRecord.
func (q *query) path(r *sa.PathRecord) {
	q.assignFlags(map[string]any{
		"slid": &r.SLID, "dlid": &r.DLID, "sgid": &r.SGID, "dgid": &r.DGID, "service_id": &r.ServiceID,
		"reversible": &r.Reversible, "numb_path": &r.NumbPath, "qos_class": &r.QoSClass,
		"pkey": &r.PKey, "sl": &r.SL, "tclass": &r.TClass, "flow_label": &r.FlowLabel, "hop_limit": &r.HopLimit,
		"mtu": selected{&r.MTUSelector, &r.MTU}, "rate": selected{&r.RateSelector, &r.Rate},
		"pkt_lifetime": selected{&r.PacketLifeTimeSelector, &r.PacketLifeTime},
	})
}

// member assigns the flags that apply to an MCMemberRecord.
func (q *query) member(r *sa.MCMemberRecord) {
	q.assignFlags(map[string]any{
		"mlid": &r.MLID, "mgid": &r.MGID, "gid": &r.PortGID, "qkey": &r.QKey, "scope": &r.Scope,
		"join_state": &r.JoinState, "proxy_join": &r.ProxyJoin,
		"pkey": &r.PKey, "sl": &r.SL, "tclass": &r.TClass, "flow_label": &r.FlowLabel, "hop_limit": &r.HopLimit,
		"mtu": selected{&r.MTUSelector, &r.MTU}, "rate": selected{&r.RateSelector, &r.Rate},
		"pkt_lifetime": selected{&r.PacketLifeTimeSelector, &r.PacketLifeTime},
	})
}

// assignFlags assigns the value of each named flag that was given to its field.
func (q *query) assignFlags(fields map[string]any) {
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

func (q *query) assign(what, text string, field any) {
	var err error
	switch p := field.(type) {
	case *umad.GID:
		*p, err = umad.ParseGID(text)
		if err != nil {
			err = cli.Usagef("%s: %w", what, err)
		}
	case *umad.LID:
		*p, err = q.lid(what, text)
	case *bool:
		*p = text == "1"
		if !*p && text != "0" {
			err = cli.Usagef("invalid %s %q: want 0 or 1", what, text)
		}
	case selected:
		var v uint8
		v, err = cli.Number[uint8](what, text)
		*p.selector = sa.Selector(v >> 6)
		reflect.ValueOf(p.value).Elem().SetUint(uint64(v & 0x3f))
	default:
		dst := reflect.ValueOf(field).Elem()
		v, parseErr := cli.Number[uint64](what, text)
		if parseErr != nil || dst.OverflowUint(v) {
			err = cli.Usagef("invalid %s %q: want a number of at most %d bits", what, text, dst.Type().Bits())
		}
		dst.SetUint(v)
	}
	q.fail(err)
}

func (q *query) lid(what, text string) (lid umad.LID, err error) {
	if !cli.IsName(text) {
		lid, err = cli.Number[umad.LID](what, text)
		if err == nil && lid == 0 {
			err = cli.Usagef("invalid %s %q: no port has LID 0", what, text)
		}
		return lid, err
	}
	lid, known := q.lids[text]
	if !known && q.err == nil {
		lid, err = q.lookup(text)
		q.lids[text] = lid
	}
	return lid, err
}

// check returns the first bad value that was assigned, or else complains of a
// flag or an argument that no field has taken.
func (q *query) check() error {
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if !q.used[name] {
			q.fail(cli.Usagef("--%s does not apply to this query", name))
		}
	}
	if q.nUsed < len(q.args) {
		q.fail(cli.Usagef("this query does not take the argument %q", q.args[q.nUsed]))
	}
	return q.err
}
