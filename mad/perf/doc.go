// Package perf reads and resets the counters of InfiniBand ports through the
// performance management class.
//
// [Client.Counters] is the one call that most programs need. It asks a node what
// it supports, reads the widest counters that it has, gives data in bytes, and
// tells an absent, invalid or saturated counter from zero. A poller keeps the
// node's [Agent] and calls [Client.Read], which costs two MADs, or one on a switch
// with the extended error counters. [Counters.Since] turns two readings into
// increases and rates, and [Totals] turns many into counts that never fall.
//
// [ReadLocal] gives the same [Counters] for a local port from sysfs, without privilege.
//
// [Client.Get] reads any attribute of the class as it is on the wire, and a
// [Batch] keeps many requests in flight.
//
// Reading never resets a counter, since other programs poll the same ones. Only
// the methods named Reset do.
package perf

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen
