package health

import (
	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// A lidMap says which endpoints answer to each LID.
type lidMap struct {
	owner  []*discover.Port // by LID; the first, where there are several
	rivals map[umad.LID][]*discover.Port
}

func mapLIDs(f *discover.Fabric) lidMap {
	m := lidMap{rivals: map[umad.LID][]*discover.Port{}}
	for n := range f.Nodes() {
		for p := range n.Endpoints() {
			for lid := range p.LIDs() {
				if short := int(lid) + 1 - len(m.owner); short > 0 {
					m.owner = append(m.owner, make([]*discover.Port, short)...)
				}
				if m.owner[lid] == nil {
					m.owner[lid] = p
				} else {
					m.rivals[lid] = append(m.rivals[lid], p)
				}
			}
		}
	}
	return m
}

func (m lidMap) isShared(lid umad.LID) bool { return len(m.rivals[lid]) > 0 }
