package main

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A client that stalls holds a connection and one compressed page, and no lock.
// These bound how many do so, and for how long.
const (
	maxConnections = 32
	scrapeTimeout  = 2 * time.Minute
)

// newServer returns a server that answers each scrape with the current page.
func newServer(current func() page) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		h, encode := w.Header(), page.text
		if acceptsGzip(r.Header) {
			h.Set("Content-Encoding", "gzip")
			encode = page.gzip
		}
		body, size := encode(current())
		h.Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		h.Set("Content-Length", strconv.Itoa(size))
		h.Set("Vary", "Accept-Encoding")
		if r.Method != http.MethodHead {
			_, _ = io.Copy(w, body) // the length tells a client that its page is cut short
		}
	})
	return &http.Server{
		Handler:        mux,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   scrapeTimeout,
		IdleTimeout:    5 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ConnState:      new(connections).track,
	}
}

func acceptsGzip(h http.Header) bool {
	for offer := range strings.SplitSeq(strings.Join(h.Values("Accept-Encoding"), ","), ",") {
		name, weight, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(offer, " ", "")), ";q=")
		if name == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}

// connections keeps a server to maxConnections. It makes room for a new client by
// closing the connection that has been silent, idle or in one scrape for longest.
// To refuse the new one instead would let stalled clients shut out Prometheus.
type connections struct {
	mu   sync.Mutex
	open []net.Conn // in the order of their last change of state
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.open, conn)
	if i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	}
	if state == http.StateNew || i >= 0 && state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > maxConnections {
		_ = c.open[0].Close() // its handler gets the error
		c.open = slices.Delete(c.open, 0, 1)
	}
}
