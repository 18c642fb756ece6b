// Package health reads the counters of a whole fabric and finds what is wrong
// with it.
//
// A [Sweeper] reads every port of a [discover.Fabric], and [Totals] turns its
// sweeps into counts that never fall, as a metrics system needs them. Both work
// while the subnet manager is down, if the local port can send SMPs.
//
// [Check] returns a [Finding] for each fault of a live fabric: silent nodes,
// degraded links, planes that are down, slow or miscabled, inactive ports,
// duplicate addresses, a missing or second master subnet manager, counters over
// their [Thresholds], and broken routes. [Inspect] and [InspectRoutes] are the
// parts of it that need no I/O, and so work on a saved fabric too.
//
// What could not be read is never taken for healthy: a call returns what it has
// beside a [*PartialError] that names the rest.
package health
