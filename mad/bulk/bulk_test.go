package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A vendor's attribute is read from three hosts, of which one has hung.
func ExampleRead() {
	fab, err := sim.New(sim.XDR(), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer fab.Close()
	pp, err := mad.Open(&mad.Config{Host: fab.Host()})
	if err != nil {
		log.Fatal(err)
	}
	defer pp.Close()
	fab.Node("host2").Hang()

	hosts := []string{"host1", "host2", "host3"}
	infos := make([]mlx.GeneralInfo, len(hosts))
	var jobs []bulk.Job
	for i, name := range hosts {
		to := mad.ToGUID(fab.Node(name).Port(1).GUID())
		jobs = append(jobs, bulk.Get(to, mad.Request{Attr: &infos[i]}))
	}
	err = bulk.Read(context.Background(), pp, jobs)
	fmt.Println("partial:", errors.Is(err, mad.ErrPartial))
	for i, name := range hosts {
		if jobs[i].Missed(0) == nil {
			fmt.Printf("%s is device %#x\n", name, infos[i].DeviceID)
		}
	}
	// Output:
	// partial: true
	// host1 is device 0x1023
	// host3 is device 0x1023
}

// descriptions returns a job that reads a node's description so many times.
func descriptions(to mad.Addr, parts int) bulk.Job {
	requests := make([]mad.Request, parts)
	for i := range requests {
		requests[i].Attr = new(mad.NodeDescription)
	}
	return bulk.Get(to, requests...)
}

var descriptionID = new(mad.NodeDescription).Spec().ID

func TestNodeThatIsSwappedMidwayGivesNothing(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		fab, pp := sim.Open(t, sim.NDR())
		a, b := fab.Node("host2"), fab.Node("host3")
		jobs := []bulk.Job{descriptions(mad.ToGUID(a.Port(1).GUID()).WithLID(a.LID()), 10)}
		read := jobs[0].Read
		jobs[0].Trusted = trusted
		jobs[0].Read = func(batch *mad.Batch, j *bulk.Job, part int, done func(error)) {
			if part == 8 {
				j.Trusted = false
				b.Port(1).SetLID(a.LID())
				a.Port(1).SetLID(900)
				fab.Reroute()
			}
			read(batch, j, part, done)
		}
		err := bulk.Read(t.Context(), pp, jobs)
		if !errors.Is(err, mad.ErrPartial) || !errors.Is(jobs[0].Missed(0), mad.ErrWrongPort) {
			t.Errorf("trusted %v: the first part gave %v, and the read %v", trusted, jobs[0].Missed(0), err)
		}
	}
}

func TestSilentNodeIsGivenUp(t *testing.T) {
	fab, pp := sim.Open(t, sim.XDR())
	silent := fab.Node("host2")
	fab.Inject(sim.Rule{Node: silent, Attr: descriptionID, Drop: true})
	jobs := []bulk.Job{descriptions(mad.ToLID(silent.LID()), 100), descriptions(mad.ToLID(fab.Node("host3").LID()), 100)}
	err := bulk.Read(t.Context(), pp, jobs)
	partial, ok := errors.AsType[*umad.PartialError](err)
	if !ok || len(partial.Holes) != 1 || partial.Holes[0].What != "100 of 100 parts" {
		t.Fatalf("got %v", err)
	}
	if !errors.Is(jobs[0].Missed(99), mad.ErrTimeout) || jobs[1].Missed(99) != nil || fab.Counts().Timeouts > 5*mad.DefaultAttempts {
		t.Errorf("%d timeouts; the last parts gave %v and %v", fab.Counts().Timeouts, jobs[0].Missed(99), jobs[1].Missed(99))
	}
}

func TestOneLostPartIsOneHole(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	fab.Inject(sim.Rule{Attr: descriptionID, Status: mad.StatusInvalidValue, Limit: 1})
	jobs := []bulk.Job{descriptions(mad.ToLID(4), 20)}
	err := bulk.Read(t.Context(), pp, jobs)
	for part := range 20 {
		if missed := jobs[0].Missed(part); (missed != nil) != (part == 0) || !errors.Is(err, mad.StatusInvalidValue) {
			t.Errorf("part %d: %v; %v", part, missed, err)
		}
	}
}

func TestPartsThatSendNothingDoNotRecurse(t *testing.T) {
	_, pp := sim.Open(t, sim.NDR())
	count := 0
	jobs := []bulk.Job{{To: mad.ToLID(4), Parts: 5_000_000, Read: func(_ *mad.Batch, _ *bulk.Job, _ int, done func(error)) {
		count++
		done(nil)
	}}}
	if err := bulk.Read(t.Context(), pp, jobs); err != nil || count != jobs[0].Parts {
		t.Errorf("%d parts: %v", count, err)
	}
}

func TestCancelledReadSendsNothing(t *testing.T) {
	fab, pp := sim.Open(t, sim.NDR())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	jobs := []bulk.Job{descriptions(mad.ToLID(4), 3)}
	if err := bulk.Read(ctx, pp, jobs); !errors.Is(err, context.Canceled) || jobs[0].Missed(0) == nil || fab.Counts().MADs != 0 {
		t.Errorf("%d MADs: %v", fab.Counts().MADs, err)
	}
}
