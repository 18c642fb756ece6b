package madtest

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// numbers holds each numeric type that has a text, but for mad.Key.
var numbers = []reflect.Type{
	reflect.TypeFor[discover.ChangeKind](),
	reflect.TypeFor[health.Kind](),
	reflect.TypeFor[health.Severity](),
	reflect.TypeFor[health.Status](),
	reflect.TypeFor[health.Topic](),
	reflect.TypeFor[mad.CapabilityMask2](),
	reflect.TypeFor[mad.Class](),
	reflect.TypeFor[mad.FECMode](),
	reflect.TypeFor[mad.LinkSpeed](),
	reflect.TypeFor[mad.LinkSpeedExt](),
	reflect.TypeFor[mad.LinkSpeedExt2](),
	reflect.TypeFor[mad.LinkWidth](),
	reflect.TypeFor[mad.MTU](),
	reflect.TypeFor[mad.Method](),
	reflect.TypeFor[mad.MlnxLinkSpeed](),
	reflect.TypeFor[mad.NoticeType](),
	reflect.TypeFor[mad.Routing](),
	reflect.TypeFor[mad.SMState](),
	reflect.TypeFor[mad.Status](),
	reflect.TypeFor[mad.VLs](),
	reflect.TypeFor[perf.Counter](),
	reflect.TypeFor[perf.Set](),
	reflect.TypeFor[trap.Number](),
	reflect.TypeFor[sa.Rate](),
	reflect.TypeFor[sa.Selector](),
	reflect.TypeFor[speed.Speed](),
	reflect.TypeFor[speed.Speeds](),
	reflect.TypeFor[speed.Width](),
	reflect.TypeFor[speed.Widths](),
	reflect.TypeFor[umad.CapabilityMask](),
	reflect.TypeFor[umad.GUID](),
	reflect.TypeFor[umad.LID](),
	reflect.TypeFor[umad.NodeType](),
	reflect.TypeFor[umad.PKey](),
	reflect.TypeFor[umad.PhysState](),
	reflect.TypeFor[umad.PortState](),
}

func TestEveryNumberWithATextIsTested(t *testing.T) {
	for _, typ := range libraryTypes(t) {
		basic, ok := typ.Underlying().(*types.Basic)
		if !ok || basic.Info()&types.IsNumeric == 0 || typeName(typ) == "mad.Key" {
			continue
		}
		listed := slices.ContainsFunc(numbers, func(n reflect.Type) bool { return n.String() == typeName(typ) })
		if !listed && (hasMethod(typ, "String") || hasMethod(typ, "Error")) {
			t.Errorf("%s needs a place in numbers, and the Format method that go generate writes", typeName(typ))
		}
	}
}

func TestNumbersPrintAsNumbers(t *testing.T) {
	for _, typ := range numbers {
		for _, n := range []uint64{0, 1, 12, 255} {
			value := reflect.ValueOf(n).Convert(typ).Interface()
			var text string
			switch v := value.(type) {
			case error:
				text = v.Error()
			case fmt.Stringer:
				text = v.String()
			}
			check := func(like any, verbs ...string) {
				for _, verb := range verbs {
					if got, want := fmt.Sprintf(verb, value), fmt.Sprintf(verb, like); got != want {
						t.Errorf("%s of %v(%d) is %s, want %s", verb, typ, n, got, want)
					}
				}
			}
			check(n, "%x", "%X", "%#x", "%016x", "%#06x", "%o", "%O", "%b", "%d", "%-5d", "%+d", "%#v")
			check(text, "%v", "%+v", "%s", "%q", "%-30s", "%30v", "%.2s")
		}
	}
}

func TestWideNumbersPrintAsNumbers(t *testing.T) {
	gid := umad.NewGID(umad.DefaultSubnetPrefix, 12)
	got := fmt.Sprintf("%x %[1]v %x", gid, cc.PortMask{}.With(1, 255))
	if want := fmt.Sprintf("fe80%028x fe80::c 8%063x", 12, 2); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
