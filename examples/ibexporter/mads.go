package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

// buckets are in seconds. They span a switch's hardware to firmware that needs retries.
var buckets = [...]float64{25e-6, 100e-6, 250e-6, 1e-3, 2.5e-3, 10e-3, 25e-3, 0.1, 0.25, 1, 2.5}

// madStats counts the exporter's own requests. It is safe for concurrent use.
type madStats struct {
	mu      sync.Mutex
	classes map[mad.Class]*classStats
}

type classStats struct {
	sent int
	// A request is answered if it got a reply, even one that refuses it.
	answered, timedOut, failed int
	// within counts the answered requests by the first bucket that holds their round
	// trip, and seconds adds those up.
	within  [len(buckets) + 1]int
	seconds float64
}

// observe is for [mad.Config.Observer].
func (m *madStats) observe(_ context.Context, x mad.Exchange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.classes[x.Class]
	if s == nil {
		if m.classes == nil {
			m.classes = map[mad.Class]*classStats{}
		}
		s = new(classStats)
		m.classes[x.Class] = s
	}
	s.sent += x.Attempts
	_, refused := errors.AsType[mad.Status](x.Err)
	switch {
	case x.Err == nil || refused:
		bucket, _ := slices.BinarySearch(buckets[:], x.RoundTrip.Seconds())
		s.answered++
		s.within[bucket]++
		s.seconds += x.RoundTrip.Seconds()
	case errors.Is(x.Err, mad.ErrTimeout):
		s.timedOut++
	default:
		s.failed++
	}
}

func (m *madStats) write(w *writer) {
	classes := map[labels]classStats{}
	m.mu.Lock()
	for class, s := range m.classes {
		name := class.String()
		if class == mlx.Class {
			name = "Vendor"
		}
		classes[label("class", name)] = *s
	}
	m.mu.Unlock()
	order := slices.Sorted(maps.Keys(classes))

	w.counter("mads_sent_total", "The MADs that the exporter has sent, with retries.")
	for _, class := range order {
		w.sample(float64(classes[class].sent), class)
	}
	w.counter("mad_requests_total", "The exporter's requests, by how they ended.")
	for _, class := range order {
		s := classes[class]
		w.sample(float64(s.answered), class, label("outcome", "answered"))
		w.sample(float64(s.timedOut), class, label("outcome", "timeout"))
		w.sample(float64(s.failed), class, label("outcome", "failed"))
	}
	w.start("histogram", "mad_round_trip_seconds", "The time from a request's first MAD to its reply.")
	for _, class := range order {
		s, count := classes[class], 0
		for i, limit := range buckets {
			count += s.within[i]
			w.suffixed("_bucket", float64(count), class, label("le", strconv.FormatFloat(limit, 'g', -1, 64)))
		}
		w.suffixed("_bucket", float64(s.answered), class, label("le", "+Inf"))
		w.suffixed("_sum", s.seconds, class)
		w.suffixed("_count", float64(s.answered), class)
	}
}
