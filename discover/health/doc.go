// Package health reads the counters of a whole fabric and finds what is wrong
// with it.
//
// A [Sweeper] reads every port of a [discover.Fabric], and [Totals] turns its
// sweeps into counts that never fall, as a metrics system needs them. Both work
// while the subnet manager is down, if the local port can send SMPs.
//
// [Gather] reads what there is to know of a live fabric, and [Evidence.Judge] turns
// that into a [Report]: a [Finding] for each cause of trouble, and an [Outcome] for
// each [Topic] that says what was not checked. [Kind] lists the faults. [Check] is the
// two in one call. [Inspect] and [InspectRoutes] judge a graph or its tables alone.
//
// What could not be read is never taken for healthy: a call returns what it has
// beside a [*PartialError] that names the rest.
package health
