package perf_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/go-infiniband/ib/mad/perf"
)

func comesBack[T comparable](t *testing.T, want T) {
	t.Helper()
	var got T
	data, err := json.Marshal(want)
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err != nil || got != want {
		t.Errorf("%v came back as %v from %s (error %v)", want, got, data, err)
	}
}

func readings() []perf.Counters {
	narrow, extended := numbered()
	return []perf.Counters{
		{}, forms(3, 0), forms(3, 9), forms(65535, 0), forms(65535, minus40), forms(2, minus40),
		perf.NewCounters(0, &narrow, nil), perf.NewCounters(modern, &narrow, &extended),
		perf.NewCounters(modern, nil, &perf.PortCountersExtended{PortXmitData: 1<<63 + 5, PortRcvData: minus40}),
	}
}

func TestJSONComesBackAsItWent(t *testing.T) {
	var totals perf.Totals
	var last perf.Counters
	for i, r := range readings() {
		r.Time = time.Unix(int64(i), 5).UTC()
		totals.Add(r)
		comesBack(t, r)
		comesBack(t, r.Since(last))
		comesBack(t, r.Get(perf.RcvErrors))
		comesBack(t, r.Extended())
		comesBack(t, perf.Sum(r, last))
		comesBack(t, totals.Counters())
		last = r
	}
	if _, err := json.Marshal(totals); err == nil || json.Unmarshal([]byte("{}"), &totals) == nil {
		t.Error("Totals did not refuse")
	}
}

func TestJSONThatIsNoReadingIsRefused(t *testing.T) {
	for _, text := range []string{
		`{}`, `{"Counts":{"Typo":1}}`, `{"Counts":{"PortXmitBytes":5}}`, `{"Counts":{},"Saturated":["VL15Dropped"]}`,
		`{"Counts":{"PortRcvPkts":1},"Forms":{"Both":131072}}`, `{"Counts":{"PortRcvPkts":1},"Invalid":{"PortRcvPkts":1}}`,
	} {
		r := forms(1, 1)
		if err := json.Unmarshal([]byte(text), &r); err == nil || r != forms(1, 1) {
			t.Errorf("%s gave %v, error %v", text, r, err)
		}
	}
}

func FuzzCountersJSON(f *testing.F) {
	for _, r := range readings() {
		data, _ := json.Marshal(r)
		f.Add(data)
	}
	f.Add([]byte(`{"Counts":{"LinkDownedCounter":255,"PortXmitWait":null},"Saturated":["LinkDownedCounter"]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r perf.Counters
		if json.Unmarshal(data, &r) == nil {
			r.Time = time.Time{}
			comesBack(t, r)
		}
	})
}
