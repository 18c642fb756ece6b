package health

import (
	"math"
	"slices"
)

// A digraph lists, for each vertex, those that its edges lead to.
type digraph [][]int32

// components gives the vertices that lie on cycles with each other one number,
// from 1, and all others 0. It is Tarjan's algorithm, and takes linear time.
func (g digraph) components() []int32 {
	const done = -1
	component := make([]int32, len(g))
	depth := make([]int, len(g)) // the place on the stack, from 1; 0 before, and done after
	var stack []int32
	var count int32
	var visit func(v int32) (lowest int)
	visit = func(v int32) int {
		stack = append(stack, v)
		depth[v] = len(stack)
		lowest := depth[v]
		for _, w := range g[v] {
			if depth[w] == 0 {
				lowest = min(lowest, visit(w))
			} else if depth[w] != done {
				lowest = min(lowest, depth[w])
			}
		}
		if lowest < depth[v] {
			return lowest
		}
		members := stack[lowest-1:]
		stack = stack[:lowest-1]
		if len(members) > 1 {
			count++
		}
		for _, w := range members {
			depth[w] = done
			if len(members) > 1 {
				component[w] = count
			}
		}
		return lowest
	}
	for v := range g {
		if depth[v] == 0 {
			visit(int32(v))
		}
	}
	return component
}

// cycle returns a shortest cycle that starts at first and ends at last, from which an
// edge leads back. The two must be in one component, and the search stays in it.
func (g digraph) cycle(first, last int32, component []int32) []int32 {
	before := map[int32]int32{first: first}
	for queue := []int32{first}; queue[0] != last; queue = queue[1:] {
		for _, w := range g[queue[0]] {
			if _, seen := before[w]; !seen && component[w] == component[first] {
				before[w] = queue[0]
				queue = append(queue, w)
			}
		}
	}
	cycle := []int32{last}
	for v := last; v != first; v = before[v] {
		cycle = append(cycle, before[v])
	}
	slices.Reverse(cycle)
	return cycle
}

// distances returns how many edges lead from the nearest of some vertices to each,
// or math.MaxInt.
func (g digraph) distances(from []int) []int {
	distance := slices.Repeat([]int{math.MaxInt}, len(g))
	for _, v := range from {
		distance[v] = 0
	}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, w := range g[queue[0]] {
			if distance[w] == math.MaxInt {
				distance[w] = distance[queue[0]] + 1
				queue = append(queue, int(w))
			}
		}
	}
	return distance
}
