package health

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// joinCauses turns the findings of single places into one for each cause.
func joinCauses(places []Finding) []Finding {
	var found, down, wrongPort, noPort, noRoute []Finding
	for _, f := range places {
		switch {
		case f.Kind == RoutingLoop:
			found = append(found, f)
		case f.Kind == UnreachableLID:
			noRoute = append(noRoute, f)
		case f.Port == nil:
			noPort = append(noPort, f)
		case f.Port.Number == 0 || f.Peer != nil:
			wrongPort = append(wrongPort, f)
		default:
			down = append(down, f)
		}
	}
	if len(down) > 0 {
		// Nothing tells which of these led to one switch, or to each other. What they
		// share is that the subnet manager has not routed around them.
		var lids []umad.LID
		for _, f := range down {
			lids = append(lids, f.LIDs...)
		}
		slices.Sort(lids)
		found = append(found, join(down, slices.Compact(lids), "%[2]d links that are down still have routes, to %[1]s; the others are"))
	}
	return slices.Concat(found,
		joinAlike(wrongPort, "%[2]d ports are wrongly given %[1]s; the others are"),
		joinAlike(noPort, "%[2]d switches send %[1]s to a port that they do not have; the others are"),
		joinAlike(noRoute, "%[2]d switches have no route to %[1]s; the others are"))
}

// joinAlike returns findings in each of which every LID goes wrong at every place.
// It joins either the LIDs that fail at the same places, or the places at which the
// same LIDs fail, whichever leaves fewer.
func joinAlike(places []Finding, format string) (found []Finding) {
	placesOf := map[umad.LID][]int{}
	all := make([]int, len(places))
	for i, f := range places {
		all[i] = i
		for _, lid := range f.LIDs {
			placesOf[lid] = append(placesOf[lid], i)
		}
	}
	pick := func(indexes []int) (picked []Finding) {
		for _, i := range indexes {
			picked = append(picked, places[i])
		}
		return picked
	}
	byLID := alike(slices.Sorted(maps.Keys(placesOf)), func(lid umad.LID) []int { return placesOf[lid] })
	byPlace := alike(all, func(i int) []umad.LID { return places[i].LIDs })
	if len(byPlace) < len(byLID) {
		for _, indexes := range byPlace {
			found = append(found, join(pick(indexes), places[indexes[0]].LIDs, format))
		}
		return found
	}
	for _, lids := range byLID {
		found = append(found, join(pick(placesOf[lids[0]]), lids, format))
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Node.GUID, b.Node.GUID) })
	return found
}

// alike sorts items into groups that have equal lists, in the order of their first items.
func alike[T any, E ~int | ~uint16](items []T, listOf func(T) []E) [][]T {
	var key []byte
	return group.By(items, func(item T) string {
		key = key[:0]
		for _, e := range listOf(item) {
			key = binary.AppendUvarint(key, uint64(e))
		}
		return string(key)
	})
}

// join returns the first of some findings with the places of the rest. If there are
// any, its detail is format, with the LIDs and the number of places.
func join(places []Finding, lids []umad.LID, format string) Finding {
	f := places[0]
	f.LIDs = lids
	for _, other := range places[1:] {
		f.Others = append(f.Others, cmp.Or(other.Port, other.Node.Port(0)))
	}
	if len(f.Others) > 0 {
		noun := "LID "
		if len(lids) > 1 {
			noun = "LIDs "
		}
		f.Detail = fmt.Sprintf(format, noun+text.List(lids, umad.LID.String), len(places))
	}
	return f
}
