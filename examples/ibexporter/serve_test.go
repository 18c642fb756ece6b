package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// randomPage has sections of the given numbers of samples.
func randomPage(sizes ...int) (p page) {
	random := rand.New(rand.NewPCG(1, 2))
	for i, size := range sizes {
		p = append(p, render(func(w *writer) {
			w.gauge(fmt.Sprint("m", i), "Random.")
			for n := range size {
				w.sample(random.Float64(), label("n", fmt.Sprint(n)))
			}
		}))
	}
	return p
}

func TestGzipIsOneMemberWithTheSameText(t *testing.T) {
	server := httptest.NewServer(newServer(func() page { return randomPage(3, 0, 20000, 1, 0) }).Handler)
	defer server.Close()
	url := server.URL + "/metrics"
	plain := get(t, url, "")
	if n := len(parsePage(t, bytes.NewReader(plain))); n != 20004 {
		t.Errorf("got %d samples", n)
	}
	for _, offer := range []string{"identity", "gzip;q=0", "br, gzip; q=0.0", "x-gzipped"} {
		if !bytes.Equal(get(t, url, offer), plain) {
			t.Errorf("%q did not get plain text", offer)
		}
	}
	for _, offer := range []string{"gzip", "deflate, GZIP;q=0.5"} {
		r, err := gzip.NewReader(bytes.NewReader(get(t, url, offer)))
		if err != nil {
			t.Fatal(err)
		}
		r.Multistream(false)
		if text, err := io.ReadAll(r); err != nil || !bytes.Equal(text, plain) {
			t.Errorf("%q: %d bytes of %d, %v", offer, len(text), len(plain), err)
		}
	}
}

func FuzzSample(f *testing.F) {
	f.Add("a\"} 1\n\\n\\", 1e-255)
	f.Add("\xff\x00\r", float64(1<<64))
	f.Add("é", -7.0)
	f.Fuzz(func(t *testing.T, text string, value float64) {
		body, _ := page{render(func(w *writer) {
			w.gauge("m", "Any.")
			w.sample(value, label("text", "."+text))
		})}.text()
		got := parsePage(t, body)
		back, ok := got["m ."+strings.ToValidUTF8(text, "\ufffd")]
		if len(got) != 1 || !ok || fmt.Sprint(back+0) != fmt.Sprint(value+0) {
			t.Errorf("got %v", got)
		}
	})
}

func FuzzAcceptsGzip(f *testing.F) {
	f.Add("br;q=1, gzip;q=0.1")
	f.Fuzz(func(t *testing.T, offer string) {
		named := strings.Contains(strings.ToLower(strings.ReplaceAll(offer, " ", "")), "gzip")
		if acceptsGzip(http.Header{"Accept-Encoding": {offer}}) && !named {
			t.Error("gzip was not offered")
		}
	})
}

// pipes is a listener whose connections have no buffers, so that a client stalls at once.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) ask(request string) net.Conn {
	client, server := net.Pipe()
	p <- server
	_, _ = io.WriteString(client, request) // the reply shows any failure
	synctest.Wait()
	return client
}

func TestStalledClientsBlockNobodyAndAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const request = "GET /metrics HTTP/1.1\r\nHost: exporter\r\n\r\n"
		p, listener := randomPage(5000), make(pipes)
		server := newServer(func() page { return p })
		go func() { _ = server.Serve(listener) }()
		defer server.Close()

		var stalled []net.Conn
		for i := range 3 * maxConnections {
			stalled = append(stalled, listener.ask(request[:len(request)-i%2])) // half of them never finish asking
		}
		held := func() (n int) {
			for _, conn := range stalled {
				if conn.SetReadDeadline(time.Time{}) == nil { // it fails once either end is closed
					n++
				}
			}
			return n
		}
		if n := held(); n != maxConnections {
			t.Errorf("%d connections are held", n)
		}

		start := time.Now()
		reply, err := http.ReadResponse(bufio.NewReader(listener.ask(request)), nil)
		if err != nil {
			t.Fatal(err)
		}
		if n := len(parsePage(t, reply.Body)); n != 5000 || time.Since(start) > 0 {
			t.Errorf("got %d samples after %v", n, time.Since(start))
		}

		time.Sleep(server.ReadTimeout + scrapeTimeout + time.Second)
		if n := held(); n > 0 {
			t.Errorf("%d connections are held after the timeout", n)
		}
	})
}
