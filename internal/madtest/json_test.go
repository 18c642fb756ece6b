package madtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/types"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/dr"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/ping"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// valueTypes returns the types that come back from JSON: the attributes, those
// listed here, and all that these hold.
func valueTypes() (all []reflect.Type) {
	var add func(typ reflect.Type)
	add = func(typ reflect.Type) {
		if slices.Contains(all, typ) || typ.Kind() == reflect.Interface {
			return
		}
		all = append(all, typ)
		switch typ.Kind() {
		case reflect.Struct:
			for f := range typ.Fields() {
				if f.IsExported() {
					add(f.Type)
				}
			}
		case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
			add(typ.Elem())
		}
	}
	for _, tb := range tables {
		if !strings.HasPrefix(tb.name(), "perf.") {
			add(reflect.TypeOf(tb.value).Elem())
		}
	}
	for _, v := range []any{
		umad.Device{}, umad.Pair{}, umad.Counter{}, umad.Selector{}, umad.Agent{}, umad.AgentID(0), umad.Address{},
		umad.File(""), umad.PartialError{},
		mad.Spec{}, mad.Field{}, mad.Header{}, mad.PlaneState{}, mad.OpError{}, mad.Routing(0), mad.Windows{}, mad.Hop{},
		trap.Other{}, trap.Number(0), ping.Pong{}, ping.Stats{}, ping.System{}, cc.Log{}, mlx.Version{},
		mlx.Link{}, mlx.Node{}, mlx.Alarm{}, mlx.Routing{},
		reg.Spec{},
		sa.Event{}, sa.Options{}, sa.SwitchInfoRecord{}, speed.Rate{}, speed.Rates{},
		smp.Port{}, smp.Switch{}, smp.LFT{}, smp.MFT{}, smp.LinkEnd{}, smp.HostPlane{}, smp.RouteError{}, dr.Hop{},
	} {
		add(reflect.TypeOf(v))
	}
	return all
}

// refusing holds values that JSON must refuse, since they would show a key.
var refusing = []any{mad.Message{1}, mad.Raw{}, mad.Query{}, umad.Packet{}, smp.PortKeys{}}

func TestEveryValueTypeIsTested(t *testing.T) {
	// These hold functions, devices or live state.
	tested := strings.Fields(`umad.Host mad.Batch mad.Config mad.KeyTable mad.Exchange mad.HandlerFunc mad.Listener mad.PortPair mad.Request
		cc.Client mlx.Client mlx.Agent mlx.Batch ping.Client bulk.Job sa.Client sa.Subscription smp.Client capture.Recorder capture.Replay`)
	for _, typ := range valueTypes() {
		name, _, _ := strings.Cut(typ.String(), "[")
		tested = append(tested, name)
	}
	for _, v := range refusing {
		tested = append(tested, fmt.Sprintf("%T", v))
		if text, err := json.Marshal(v); err == nil {
			t.Errorf("%T gives %s", v, text)
		}
	}
	for _, typ := range libraryTypes(t) {
		path := typ.Obj().Pkg().Path()
		ownTests := strings.HasPrefix(path, module+"discover") || path == module+"mad/perf"
		if !ownTests && !types.IsInterface(typ) && !slices.Contains(tested, typeName(typ)) {
			t.Errorf("%s must be in valueTypes or refusing, or be named here as no value", typeName(typ))
		}
	}
}

// A filler makes random values, unknown enumerators included.
type filler struct{ *rand.Rand }

func (r filler) text() string { return []string{"", "a", "<\"é\n", `\x41`}[r.IntN(4)] }

// special returns a value of a type whose fields depend on each other, or nil.
func (r filler) special(typ reflect.Type) any {
	switch typ {
	case reflect.TypeFor[mad.Key]():
		return mad.Key(0) // any other is hidden
	case reflect.TypeFor[error]():
		return errors.New("cause " + r.text())
	case reflect.TypeFor[mad.NodeDescription]():
		return mad.NewNodeDescription(r.text() + "\xff\x1b")
	case reflect.TypeFor[mlx.PSID]():
		return mlx.PSID(append([]byte(r.text()+"\xff\x1b"), make([]byte, 16)...))
	case reflect.TypeFor[mlx.BER]():
		return []mlx.BER{{}, {Known: true}, {Rate: r.Float64() / 1e9, Known: true}}[r.IntN(3)]
	case reflect.TypeFor[map[perf.Counter]uint64]():
		return map[perf.Counter]uint64{perf.XmitBytes: r.Uint64()}
	case reflect.TypeFor[mad.Path]():
		return mad.NewPath(1, uint8(r.Uint32())).Prefix(r.IntN(3))
	case reflect.TypeFor[mad.Addr]():
		return []mad.Addr{{}, mad.ToSM(), mad.ToLID(7).WithSL(3), mad.ToGUID(9).OnPlane(2), mad.ToPath(mad.NewPath(1, 2))}[r.IntN(5)]
	case reflect.TypeFor[umad.Absent]():
		return umad.Absent(nil) // see TestAbsentValuesComeBack
	case reflect.TypeFor[umad.Counter]():
		return []umad.Counter{{}, {Present: true}, {Count: r.Uint64(), Present: true, Saturated: true}, {Err: errors.New("N/A")}}[r.IntN(4)]
	case reflect.TypeFor[smp.LFT]():
		return smp.LFT{Ports: []uint8{smp.NoPort, smp.NoPort, 0, 200, smp.NoPort}, Unread: []smp.LIDRange{{First: 0, Last: umad.LID(r.IntN(2))}}}
	case reflect.TypeFor[trap.Trap]():
		numbers := []uint16{64, 65, 66, 67, 128, 129, 130, 131, 144, 145, 256, 257, 258, 999}
		t := trap.Parse(&mad.Notice{IsGeneric: r.IntN(4) > 0, TrapNumber: numbers[r.IntN(len(numbers))]})
		if _, other := t.(*trap.Other); !other {
			r.fill(reflect.ValueOf(t).Elem())
		}
		return t
	}
	return nil
}

func (r filler) fill(v reflect.Value) {
	if s := r.special(v.Type()); s != nil {
		v.Set(reflect.ValueOf(s))
		return
	}
	n := r.Uint64() >> (60 * r.IntN(2))
	switch {
	case v.CanUint():
		v.SetUint(n)
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanFloat():
		v.SetFloat(1 + r.Float64())
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(n&1 == 1)
	case reflect.String:
		v.SetString(r.text())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2).Slice(0, r.IntN(3)))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			r.fill(v.Index(i))
		}
	case reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		r.fill(key)
		r.fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				r.fill(v.Field(i))
			}
		}
	}
	if notice, ok := v.Interface().(mad.Notice); ok && notice.TrapNumber == uint16(trap.NumBadMKey) {
		v.FieldByName("DataDetails").SetZero()
	}
}

// roundTrip returns how a value differs after JSON, or the error of a refusal.
func roundTrip(t *testing.T, want any) (diff string, refusal error) {
	t.Helper()
	text, err := json.Marshal(want)
	if err != nil {
		return "", err
	}
	back := reflect.New(reflect.TypeOf(want))
	if err := json.Unmarshal(text, back.Interface()); err != nil {
		return fmt.Sprintf("%v, in %s", err, text), nil
	}
	got := back.Elem().Interface()
	if reflect.DeepEqual(want, got) {
		return "", nil
	}
	isCause := func(p cmp.Path) bool { return p.Last().Type() == reflect.TypeFor[error]() }
	sameText := cmp.Comparer(func(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) })
	everything := cmp.Exporter(func(reflect.Type) bool { return true })
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), everything, cmp.FilterPath(isCause, sameText)), nil
}

func TestJSONComesBackAsItWent(t *testing.T) {
	r := filler{rand.New(rand.NewPCG(1, 2))}
	for _, typ := range valueTypes() {
		accepted := 0
		for i := range 100 {
			v := reflect.New(typ).Elem()
			if i > 0 {
				r.fill(v)
			}
			diff, refusal := roundTrip(t, v.Interface())
			// A few types refuse a number that has no name.
			if diff != "" || refusal != nil && !strings.Contains(refusal.Error(), "is not a valid ") {
				t.Errorf("%v: %v (-went +came):\n%s", typ, refusal, diff)
				break
			}
			if refusal == nil {
				accepted++
			}
		}
		if accepted < 2 {
			t.Errorf("%v: only %d values went to JSON", typ, accepted)
		}
	}
}

func TestAbsentValuesComeBack(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	for plane := range uint8(4) {
		fabric.Origin().Port(plane + 1).Cut()
	}
	down, err := fabric.Host().Pairs()
	if err != nil || down[0].GSI.Absent[umad.FileRate] == nil {
		t.Fatalf("got %+v, %v", down, err)
	}
	unread := umad.Device{Name: "a", Ports: down[0].SMI, Absent: umad.Absent{umad.FileNodeType: errors.New("denied")}}
	for _, v := range []any{down, unread} {
		if diff, refusal := roundTrip(t, v); diff != "" || refusal != nil {
			t.Errorf("%T: %v (-went +came):\n%s", v, refusal, diff)
		}
	}
}

func TestNullInAnLFTIsUnread(t *testing.T) {
	var got smp.LFT
	err := json.Unmarshal([]byte(`{"Ports":[null,null,0,255,null]}`), &got)
	want := smp.LFT{Ports: []uint8{255, 255, 0, 255, 255}, Unread: []smp.LIDRange{{First: 0, Last: 1}, {First: 4, Last: 4}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
