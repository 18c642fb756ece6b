package health

import (
	"github.com/go-infiniband/ib/discover"
)

// A model is what tells devices that are built alike.
type model struct {
	device uint16
	ports  uint8
}

func modelOf(n *discover.Node) model { return model{n.Info.DeviceID, n.Info.NumPorts} }

// A census counts the peers that have each number of something, such as uplinks.
type census struct {
	peers map[int]int
	total int
}

func (c *census) add(have int) {
	if c.peers == nil {
		c.peers = map[int]int{}
	}
	c.peers[have]++
	c.total++
}

// want returns the highest number that a third of the peers have, or zero. One peer
// alone sets it only for one other.
func (c *census) want() (want int) {
	for have, peers := range c.peers {
		if 3*peers >= c.total && (peers > 1 || c.total == 2) {
			want = max(want, have)
		}
	}
	return want
}

// isShort reports whether a number is too low. Several peers with half as many or
// fewer are taken to be built so, unless they are a few among many and lack just one.
func (c *census) isShort(have int) bool {
	want, alike := c.want(), c.peers[have]
	return have < want && (2*have > want || alike == 1 || have == want-1 && 5*alike < c.total)
}
