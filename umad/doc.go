// Package umad finds a machine's InfiniBand ports and opens them for
// management datagrams (MADs). It is the layer of rdma-core's libibumad.
//
// A [Host] reads devices, ports, GIDs, P_Keys and counters from sysfs. That
// needs no privilege and sends nothing, so a health checker can use this
// package alone. A value that the driver lacks is [Absent]. One that cannot be
// read is also a hole in the [*PartialError] that comes beside the other values.
//
// Management traffic leaves through a [Pair]: the port for general services
// (GSI) and the ports for subnet management (SMI). They are the same port on a
// classic adapter. On a planarized one they belong to two devices, and there is
// one SMI port for each plane. [Host.CreateSMI] makes the second device.
//
// [Host.OpenPort] returns a [Conn], the kernel's interface as it is. Most
// programs use package mad instead, which adds transactions, retries and
// routing.
package umad
