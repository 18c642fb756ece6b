package sa_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// countSent counts the SA's requests of a method, lost or not. Call it before
// injecting a fault.
func countSent(fab *sim.Fabric, method mad.Method) *int {
	n := new(int)
	fab.Inject(sim.Rule{Class: mad.ClassSA, Method: method, Match: func(mad.Message) bool {
		*n++
		return true
	}})
	return n
}

// losses are the two ways in which a write goes unanswered.
func losses(method mad.Method, limit int) map[string]sim.Rule {
	return map[string]sim.Rule{
		"reply lost":   {Class: mad.ClassSA, Method: method, DropReply: true, Limit: limit},
		"request lost": {Class: mad.ClassSA, Method: method, Drop: true, Limit: limit},
	}
}

func inTestGroup(r *sa.MCMemberRecord) { r.MGID = testGroup }

func TestJoinOfANewGroupIsSentOnce(t *testing.T) {
	for name, rule := range losses(mad.MethodSet, 1) {
		fab, c := open(t, nil)
		sets, want := countSent(fab, mad.MethodSet), len(table[sa.MCMemberRecord](t, c))
		if rule.DropReply {
			want++
		}
		fab.Inject(rule)
		_, err := c.Join(t.Context(), umad.GID{}, creating)
		if groups := len(table[sa.MCMemberRecord](t, c)); !errors.Is(err, mad.ErrOutcomeUnknown) || *sets != 1 || groups != want {
			t.Errorf("%s: %d Sets left %d groups, %v", name, *sets, groups, err)
		}
	}
}

func TestWritesAfterTheSMMoved(t *testing.T) {
	for _, mgid := range []umad.GID{{}, testGroup} {
		fab, c := open(t, nil)
		old := fab.SM()
		fab.MoveSM(fab.Node("host2"))
		old.Kill()
		if _, err := c.Join(t.Context(), mgid, creating); err != nil || len(table[sa.MCMemberRecord](t, c)) != 2 {
			t.Errorf("join of %v: %v", mgid, err)
		}
	}
	fab, c := open(t, nil)
	if _, err := c.Join(t.Context(), testGroup, creating); err != nil {
		t.Fatal(err)
	}
	old := fab.SM()
	fab.MoveSM(fab.Node("host2"))
	old.Kill()
	if err := c.Leave(t.Context(), testGroup); err != nil || len(table(t, c, inTestGroup)) != 0 {
		t.Errorf("leave: %v", err)
	}
}

func TestJoinOfANewGroupDoesNotFollowAHandover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(sim.NDR(), &sim.Options{RealTime: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		c := sa.New(fab.Node("host1").Open(t, nil), nil)
		fab.Inject(losses(mad.MethodSet, 1)["reply lost"])
		joined := make(chan error)
		go func() {
			_, err := c.Join(t.Context(), umad.GID{}, creating)
			joined <- err
		}()
		synctest.Wait()
		fab.MoveSM(fab.Node("host2"))
		err = <-joined
		if groups := len(table[sa.MCMemberRecord](t, c)); !errors.Is(err, mad.ErrOutcomeUnknown) || groups != 2 {
			t.Errorf("%d groups, %v", groups, err)
		}
	})
}

func TestJoinOfANamedGroupSurvivesALoss(t *testing.T) {
	for name, rule := range losses(mad.MethodSet, 1) {
		fab, c := open(t, &sa.Options{SMKey: sim.DefaultSAKey})
		sets := countSent(fab, mad.MethodSet)
		fab.Inject(rule)
		m, err := c.Join(t.Context(), testGroup, creating)
		if got := table(t, c, inTestGroup); err != nil || *sets != 2 || len(got) != 1 || got[0] != m {
			t.Errorf("%s: %d Sets left %+v, %v", name, *sets, got, err)
		}
	}
}

func TestLeaveIsReadBack(t *testing.T) {
	reply, request := losses(mad.MethodDelete, 1)["reply lost"], losses(mad.MethodDelete, 1)["request lost"]
	for _, tt := range []struct {
		name    string
		key     mad.Key
		joined  sa.JoinState
		rule    sim.Rule
		deletes int
		left    int // memberships
		err     error
	}{
		{"reply lost", 0, sa.FullMember, reply, 1, 0, nil},
		{"request lost", 0, sa.FullMember, request, 2, 0, nil},
		{"all requests lost", 0, sa.FullMember, losses(mad.MethodDelete, 0)["request lost"], mad.DefaultAttempts, 1, mad.ErrOutcomeUnknown},
		{"all replies lost", 0, sa.FullMember, sim.Rule{Class: mad.ClassSA, DropReply: true, Limit: 1 + mad.DefaultAttempts}, 1, 0, mad.ErrOutcomeUnknown},
		{"one of two kinds", sim.DefaultSAKey, sa.FullMember | sa.SendOnlyFullMember, reply, 1, 1, nil},
		{"one of two hidden kinds", 0, sa.FullMember | sa.SendOnlyFullMember, reply, 2, 1, mad.ErrOutcomeUnknown},
	} {
		fab, c := open(t, &sa.Options{SMKey: tt.key})
		if _, err := c.Join(t.Context(), testGroup, creating, func(r *sa.MCMemberRecord) { r.JoinState = tt.joined }); err != nil {
			t.Fatal(err)
		}
		deletes := countSent(fab, mad.MethodDelete)
		fab.Inject(tt.rule)
		err := c.Leave(t.Context(), testGroup)
		left := len(table(t, c, inTestGroup))
		if !errors.Is(err, tt.err) || errors.Is(err, sa.StatusInvalidRequest) || *deletes != tt.deletes || left != tt.left {
			t.Errorf("%s: %d Deletes left %d memberships, %v", tt.name, *deletes, left, err)
		}
	}
}

// The handling of lost writes counts on these answers.
func TestRepetitionsAndReadingBack(t *testing.T) {
	onBoth(t, nil, func(t *testing.T, c *sa.Client) {
		ctx, port := t.Context(), c.PortPair().Local().GID
		first, err := c.Join(ctx, testGroup, creating)
		second, err2 := c.Join(ctx, testGroup, creating)
		if err != nil || err2 != nil || first != second {
			t.Fatalf("joined as %+v, %v, and again as %+v, %v", first, err, second, err2)
		}
		mine := func(r *sa.MCMemberRecord) { r.MGID, r.PortGID = testGroup, port }
		if m, err := sa.Get(ctx, c, mine); err != nil || m.JoinState&^sa.FullMember != 0 {
			t.Errorf("a member reads %+v, %v", m, err)
		}
		// Another member keeps the group alive.
		hosts := table(t, c, func(r *sa.NodeRecord) { r.LID = c.PortPair().Local().SMLID })
		other := umad.NewGID(port.Prefix(), hosts[0].NodeInfo.PortGUID)
		_, err = c.Join(ctx, testGroup, func(r *sa.MCMemberRecord) { r.PortGID = other })
		if err := errors.Join(err, c.Leave(ctx, testGroup)); err != nil {
			t.Fatal(err)
		}
		if m, err := sa.Get(ctx, c, mine); !errors.Is(err, sa.StatusNoRecords) {
			t.Errorf("after one leave of two joins: %+v, %v", m, err)
		}

		subscribe(t, c, trap.NumPortUp)
		subscriber := func(r *sa.InformInfoRecord) { r.SubscriberGID = port }
		info := table(t, c, subscriber)[0].InformInfo
		info.QPN = 1
		if err := c.PortPair().Set(ctx, mad.ToSM(), &info, 0); err != nil || len(table(t, c, subscriber)) != 1 {
			t.Errorf("a repeated subscription left %+v, %v", table(t, c, subscriber), err)
		}
	})
}

func TestSubscriptionSurvivesLosses(t *testing.T) {
	for name, rule := range losses(mad.MethodSet, 1) {
		fab, c := open(t, nil)
		sets := countSent(fab, mad.MethodSet)
		fab.Inject(rule)
		s := subscribe(t, c, trap.NumPortUp)
		if got := table[sa.InformInfoRecord](t, c); len(got) != 1 || *sets != 2 {
			t.Errorf("%s: %d Sets left %+v", name, *sets, got)
		}
		fab.Inject(rule)
		err := s.Close()
		if got := table[sa.InformInfoRecord](t, c); err != nil || len(got) != 0 || *sets != 4 {
			t.Errorf("%s: %d Sets and Close left %+v, %v", name, *sets, got, err)
		}
	}
}

func TestRejoinOutlastsItsContext(t *testing.T) {
	fab, c := open(t, nil)
	if _, err := c.Join(t.Context(), testGroup, creating); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fab.Inject(sim.Rule{Method: mad.MethodDelete, Match: func(mad.Message) bool {
		cancel()
		return true
	}})
	_, err := c.Rejoin(ctx, testGroup)
	if members := table(t, c, inTestGroup); err != nil || ctx.Err() == nil || len(members) != 1 {
		t.Errorf("cancelled during the leave: %d members, %v", len(members), err)
	}
}

func TestBadMembershipIsNotSent(t *testing.T) {
	fab, c := open(t, nil)
	fab.ResetCounts()
	for name, with := range map[string]func(*sa.MCMemberRecord){
		"a whole record": func(r *sa.MCMemberRecord) { *r = sa.MCMemberRecord{JoinState: sa.FullMember} },
		"a wide value":   func(r *sa.MCMemberRecord) { r.JoinState = 0x11 },
		"a port's GID":   func(r *sa.MCMemberRecord) { r.MGID = c.PortPair().Local().GID },
	} {
		_, joinErr := c.Join(t.Context(), testGroup, with)
		_, rejoinErr := c.Rejoin(t.Context(), testGroup, with)
		for _, err := range []error{joinErr, rejoinErr, c.Leave(t.Context(), testGroup, with)} {
			if !errors.Is(err, mad.ErrBadRequest) || fab.Counts().GMPs != 0 {
				t.Errorf("%s: %v, after %+v", name, err, fab.Counts())
			}
		}
	}
}
