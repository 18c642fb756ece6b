// Package discover finds the nodes and links of an InfiniBand subnet.
//
// [Scan] explores the subnet by direct routes, so it needs neither a subnet
// manager nor working forwarding tables. Its result is a [Fabric]: a graph of
// [Node] and [Port] values that never touches the network again. A scan that
// missed something returns what it found beside a [*PartialError], which names
// each hole. The fabric keeps them, in [Fabric.Holes].
//
// On a planarized fabric one scan covers every plane. [Port.Plane] tells the
// planes apart, and [Fabric.AggregatePorts] joins a host's planes into the
// port that applications see.
//
// [Watch] keeps a fabric current for a fraction of what scans cost, and tells
// its changes.
//
// [Resolve] and [Find] reach a node that the forwarding tables have lost, and
// [ResolveLID] gives a LID while the subnet administrator is down.
// [Diff] compares two fabrics. A [Builder] makes a fabric from another source,
// as package topofile does from files.
package discover
