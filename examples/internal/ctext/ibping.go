package ctext

import (
	"fmt"
	"io"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
)

// Pong prints the answer to one ping.
func Pong(w io.Writer, from mad.Addr, pong ping.Pong) {
	fmt.Fprintf(w, "Pong from %s (%s): time %s ms\n", pong.Host, Address(from), milliseconds(pong.RTT))
}

// PingStats prints the summary with which ibping ends.
func PingStats(w io.Writer, to mad.Addr, host string, s ping.Stats, elapsed time.Duration) {
	fmt.Fprintf(w, "\n--- %s (%s) ibping statistics ---\n", host, Address(to))
	fmt.Fprintf(w, "%d packets transmitted, %d received, %d%% packet loss, time %d ms\n",
		s.Sent, s.Received, 100*s.Lost()/max(s.Sent, 1), elapsed.Milliseconds())
	fmt.Fprintf(w, "rtt min/avg/max = %s/%s/%s ms\n", milliseconds(s.Min), milliseconds(s.Mean), milliseconds(s.Max))
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%d.%03d", d.Milliseconds(), d.Microseconds()%1000)
}
