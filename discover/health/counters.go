package health

import "github.com/go-infiniband/ib/mad/perf"

func judgeCounters(e *Evidence, t Thresholds) ([]Finding, Coverage) {
	if _, limited := t.Limits[perf.XmitWait]; !limited {
		t.Ignore |= perf.SetOf(perf.XmitWait)
	}
	var result Result
	for n := range e.Fabric.Nodes() {
		readings := blankReadings(n)
		for i := range readings {
			readings[i].Counters = e.Counters[readings[i].ID]
		}
		result.Nodes = append(result.Nodes, NodeReadings{Ports: readings})
	}
	return result.Findings(t), Coverage{}
}
