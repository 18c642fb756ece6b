package health

import "github.com/go-infiniband/ib/discover"

// A Plan says how a fabric should be cabled.
type Plan struct{}

// judgePlan compares a fabric with a plan.
func judgePlan(*discover.Fabric, *Plan) ([]Finding, Coverage) {
	return nil, Coverage{}
}
