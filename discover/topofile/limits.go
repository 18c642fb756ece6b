package topofile

import (
	"github.com/go-infiniband/ib/internal/text"
)

// The readers' limits. A subnet has at most 49,151 LIDs, so no real file comes
// near them.
const (
	// MaxFileSize is the most bytes in a topology or a node-name map.
	MaxFileSize = 1 << 30
	// MaxRoutesSize is the most bytes in one route dump, which grows with
	// switches times LIDs.
	MaxRoutesSize = 32 << 30
	// MaxPlanSize is the most bytes in a cabling plan, and MaxPlanLines the most lines.
	MaxPlanSize  = 128 << 20
	MaxPlanLines = 1 << 20
	// MaxLineLength is the most bytes in a line of text: 64 KiB.
	MaxLineLength = text.MaxLineLength
	// MaxValueSize is the most bytes in one node of a snapshot, with its ports.
	MaxValueSize = 4 << 20
	// MaxIdleLines is the most lines of a file that may add nothing to the
	// result: blank lines, comments, standard error, repeats and the like.
	MaxIdleLines = 1 << 22
	// MaxNodes is the most nodes in a topology, and names in a node-name map.
	MaxNodes = 1 << 18
	// MaxPorts is the most ports in a topology, cabled or not.
	MaxPorts = 1 << 22
	// MaxHoles is the most holes in a snapshot.
	MaxHoles = 1 << 22
	// MaxTables is the most tables in a set of route dumps.
	MaxTables = 1 << 14
)

// ErrTooLarge is matched by the error for input beyond one of the limits.
var ErrTooLarge = text.ErrTooLarge
