// Package ib is the root of a pure-Go SDK for InfiniBand management: what
// rdma-core's libibumad, libibmad, libibnetdisc and infiniband-diags do, as typed
// packages that are right on planarized XDR fabrics. It has no code of its own.
//
// A program opens one port pair and hands it to the clients that it needs:
//
//	pp, err := mad.Open(nil)
//	if err != nil {
//		return err
//	}
//	defer pp.Close()
//	fabric, err := discover.Scan(ctx, smp.New(pp), nil)
//
// # The whole fabric
//
//   - [github.com/go-infiniband/ib/discover] scans a subnet into a graph, with its planes, and watches it.
//   - [github.com/go-infiniband/ib/discover/health] sweeps counters and the physical layer, and reports faults.
//   - [github.com/go-infiniband/ib/discover/topofile] reads and writes saved fabrics, and reads cabling plans.
//   - [github.com/go-infiniband/ib/discover/sim] runs a fabric in process, for tests.
//   - [github.com/go-infiniband/ib/dr] finds direct routes and traces packets.
//
// # One management class each
//
//   - [github.com/go-infiniband/ib/smp]: subnet management.
//   - [github.com/go-infiniband/ib/sa]: subnet administration, multicast and events.
//   - [github.com/go-infiniband/ib/mad/trap]: typed traps.
//   - [github.com/go-infiniband/ib/mad/perf]: port counters.
//   - [github.com/go-infiniband/ib/mad/cc]: congestion control.
//   - [github.com/go-infiniband/ib/mad/mlx]: the Mellanox vendor class, with error rates, modules and sensors.
//   - [github.com/go-infiniband/ib/mad/ping]: ibping and ibsysstat.
//
// # Foundations
//
//   - [github.com/go-infiniband/ib/mad] has addresses, attributes, the request engine and the server side.
//   - [github.com/go-infiniband/ib/mad/bulk] reads any attributes from many nodes.
//   - [github.com/go-infiniband/ib/mad/capture] records MADs and replays them.
//   - [github.com/go-infiniband/ib/speed] has link widths, speeds and rates, SDR to XDR.
//   - [github.com/go-infiniband/ib/umad] has the local devices, sysfs and the kernel's umad device.
//
// # Conventions
//
// A call that waits for the fabric takes a context. These calls can wait and take
// none:
//
//   - Reads of sysfs and of files, and so mad.Open and mad.PortPair.Local.
//   - umad.Host.CreateSMI, until the kernel has made the device.
//   - Close: that of an sa.Subscription for the pair's timeouts, of a listener or a
//     simulator until its handlers return, and of a pair briefly for its firmware.
//   - The methods of a mad.Batch, which has the context that it was made with.
//   - The methods of a umad.Conn, whose Recv ends with its Close.
//   - The ibsim client, up to 10 seconds for each control message.
//
// Every client is safe for concurrent use, and a nil configuration selects safe
// defaults. A write by GUID reaches that GUID or is not sent, and is repeated only
// where that is harmless. A bulk call returns what it got beside an error that
// lists what it missed and matches mad.ErrPartial. Reading changes nothing, except
// that a congestion log restarts its counts. Keys never appear in errors, logs or
// saved files. The library reads no environment variable and prints nothing.
package ib
