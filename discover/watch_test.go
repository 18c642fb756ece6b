package discover_test

import (
	"testing"
	"testing/synctest"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
)

func TestWatchReportsAPulledCable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, _ := openClient(t, smallTree())
		for u, err := range discover.Watch(t.Context(), &mad.Config{Host: fab.Host()}, nil) {
			if err != nil || u.Err != nil || u.TrapErr != nil {
				t.Fatal(err, u.Err, u.TrapErr)
			}
			if !u.Periodic && len(u.Changes) > 0 {
				checkEqual(t, fab.Topology(), u.Fabric)
				break
			}
			fab.Node("host5").Port(1).Cut()
		}
	})
}
