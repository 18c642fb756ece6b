package health

// JudgePlan gives the tests the verdict on a plan before a report folds it with others.
func JudgePlan(e *Evidence, plan *Plan) ([]Finding, Coverage) {
	return judgePlan(e.Fabric, plan, e.labels())
}
