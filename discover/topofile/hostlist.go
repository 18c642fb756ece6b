package topofile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/internal/nodename"
)

// hostlist folds distinct names into Slurm's ranges, such as "login,node[01-12,15]".
func hostlist(names []string) string {
	names = slices.SortedFunc(slices.Values(names), nodename.Compare)
	var terms []string
	for len(names) > 0 {
		prefix, index := nodename.SplitIndex(names[0])
		var indexes []string
		for _, name := range names {
			p, i := nodename.SplitIndex(name)
			if p != prefix || index == "" {
				break
			}
			indexes = append(indexes, i)
		}
		if len(indexes) < 2 {
			terms = append(terms, names[0])
		} else {
			terms = append(terms, prefix+"["+foldRanges(indexes)+"]")
		}
		names = names[max(len(indexes), 1):]
	}
	return strings.Join(terms, ",")
}

// foldRanges joins sorted numbers. Slurm pads a range to the width of its start.
func foldRanges(indexes []string) string {
	var ranges []string
	for len(indexes) > 0 {
		first, n := indexes[0], 1
		start, _ := strconv.Atoi(first)
		for n < len(indexes) && indexes[n] == fmt.Sprintf("%0*d", len(first), start+n) {
			n++
		}
		if n > 1 {
			first += "-" + indexes[n-1]
		}
		ranges, indexes = append(ranges, first), indexes[n:]
	}
	return strings.Join(ranges, ",")
}
