package madtest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

const secret mad.Key = 0x7171717171717171

// keyHolders returns pointers to values that hold secret.
func keyHolders(t *testing.T) []any {
	fabric, _ := sim.Open(t, sim.NDR())
	host := fabric.Node("host1")
	host.Port(1).SetMKey(secret, 0)
	pp := fabric.Origin().Open(t, &mad.Config{MKeys: secret})
	scanned, err := discover.Scan(t.Context(), smp.New(pp), nil)
	if err != nil {
		t.Fatal(err)
	}
	scanned.Origin.Info.MKey = secret

	info := mad.PortInfo{MKey: secret}
	message := append(make(mad.Message, mad.HeaderSize), bytes.Repeat([]byte{0x71}, 64)...)
	raw := &mad.Raw{Attr: info.Spec(), Data: message}
	keys := &smp.PortKeys{Keys: map[umad.GUID]mad.Key{1: secret}, Default: secret}
	notice := trap.Notice(&trap.BadMKey{MKey: secret}, 1, umad.NodeCA)
	return []any{
		new(secret), &info, &message, raw, keys, &notice,
		&umad.Packet{Data: message}, mad.NewQuery(mad.ClassSubn, umad.Address{}, message),
		&mad.Request{Key: secret, Attr: raw}, &mad.Request{Attr: &info},
		&mad.Config{MKeys: secret}, &mad.Config{MKeys: keys},
		&mad.SMInfo{SMKey: secret}, &mad.PlaneState{Info: info},
		&speed.Port{Info: &info, Port0: &info}, &smp.Port{Port: speed.Port{Info: &info}},
		&trap.BadMKey{MKey: secret}, &trap.Other{Notice: notice}, &sa.Event{Trap: trap.Parse(&notice)},
		&sa.Options{SMKey: secret}, &sa.PortInfoRecord{PortInfo: info},
		&sa.SMInfoRecord{SMInfo: mad.SMInfo{SMKey: secret}}, &sa.ServiceRecord{ServiceKey: [2]mad.Key{secret, secret}},
		&cc.CongestionKeyInfo{CCKey: secret},
		pp, pp.Batch(t.Context()), smp.New(pp), perf.New(pp), cc.New(pp, secret), sa.New(pp, &sa.Options{SMKey: secret}),
		scanned, scanned.Origin, scanned.Origin.Node, &discover.Hole{Port: scanned.Origin},
		fabric, host, host.Port(1),
	}
}

// showsSecret reports whether text has secret as a number or as bytes.
func showsSecret(text string) bool {
	forms := []string{"qqqq", "q q q", "'q' 'q'", "113 113", "113, 113", "113,113", "=113) ", "0x71, 0x71", "71 71 71", "161 161", "1110001 1110001", "U+0071"}
	forms = append(forms, base64.StdEncoding.EncodeToString([]byte("qqqqqq")))
	for _, verb := range []string{"%d", "%x", "%o", "%b"} {
		forms = append(forms, fmt.Sprintf(verb, uint64(secret)))
	}
	for _, form := range forms {
		if strings.Contains(text, form) {
			return true
		}
	}
	return false
}

// fmt calls no method for %p and %w on an operand that they do not suit, so no
// type can guard against those two.
func TestNoVerbShowsAKey(t *testing.T) {
	for _, holder := range keyHolders(t) {
		pointer := reflect.ValueOf(holder)
		forms := []any{holder, []any{holder}, struct{ Field any }{holder}}
		if !isHandle(pointer.Type().Elem().String()) {
			forms = append(forms, pointer.Elem().Interface(), []any{pointer.Elem().Interface()})
		}
		for _, form := range forms {
			for _, verb := range "vsqxXdoObcUeEfFgGtTz" {
				for _, flag := range []string{"", "+", "#", " ", "8"} {
					if text := fmt.Sprintf("%"+flag+string(verb), form); showsSecret(text) {
						t.Fatalf("%%%s%c of a %T in a %T: %s", flag, verb, holder, form, text)
					}
				}
			}
			var log bytes.Buffer
			slog.New(slog.NewTextHandler(&log, nil)).Info("", "value", form)
			slog.New(slog.NewJSONHandler(&log, nil)).Info("", "value", form)
			_ = json.NewEncoder(&log).Encode(form) // it may refuse
			if showsSecret(log.String()) {
				t.Errorf("a %T in a %T: %s", holder, form, &log)
			}
		}
	}
}

func TestPointersPrintAsFmtPrintsThem(t *testing.T) {
	info := &mad.SMInfo{GUID: 12, SMKey: secret}
	got := fmt.Sprintf("%v %+v %v", info, []*mad.SMInfo{info}, (*mad.SMInfo)(nil))
	want := "&{0x000000000000000c hidden 0 0 NotActive} [&{GUID:0x000000000000000c SMKey:hidden ActCount:0 Priority:0 SMState:NotActive}] <nil>"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
