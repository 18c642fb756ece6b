// Package vote finds the value that most of a list agree on.
package vote

// Majority returns the value that more than half of values have, or zero.
func Majority[T comparable](values []T) T {
	// Only the value that outlasts all the others, one for one, can have a majority.
	var leader T
	lead := 0
	for _, v := range values {
		if lead == 0 {
			leader = v
		}
		if v == leader {
			lead++
		} else {
			lead--
		}
	}
	votes := 0
	for _, v := range values {
		if v == leader {
			votes++
		}
	}
	if 2*votes <= len(values) {
		var none T
		return none
	}
	return leader
}
