package health

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad/perf"
)

// MaxThresholdsSize is the length of the longest file that [ReadThresholds] accepts.
const MaxThresholdsSize = 1 << 20

// DefaultCounters are the counters that ibqueryerrors checks: every error
// counter but QP1Dropped.
const DefaultCounters = perf.ErrorCounters &^ (1 << perf.QP1Dropped)

// Thresholds say which counts are worth reporting. The zero value reports any
// count above zero in one of the [DefaultCounters].
type Thresholds struct {
	// Limits holds the highest count that passes. It is zero for a default
	// counter that is not listed. Listing another counter has it checked too.
	Limits map[perf.Counter]uint64
	// Ignore holds counters that are never reported.
	Ignore perf.Set
}

// Counters returns the counters that t checks.
func (t Thresholds) Counters() perf.Set {
	s := DefaultCounters
	for c := range t.Limits {
		s |= perf.SetOf(c)
	}
	return s &^ t.Ignore
}

// Exceeded returns the counters of r that are above their limits. A saturated
// counter is among them whatever its limit, since its true count is unknown.
func (t Thresholds) Exceeded(r *perf.Counters) perf.Set {
	var over perf.Set
	for c, v := range r.All() {
		if v.Count == 0 || t.Ignore.Has(c) {
			continue
		}
		if limit, listed := t.Limits[c]; (listed || DefaultCounters.Has(c)) && (v.Count > limit || v.Saturated) {
			over |= perf.SetOf(c)
		}
	}
	return over
}

// ReadThresholds reads UTF-8 text in the format of ibqueryerrors' threshold
// file, one error counter a line:
//
//	# comment
//	SymbolErrorCounter=10
//
// It allows any line ending, a byte-order mark, spaces, any letter case, a
// colon or spaces for the equals sign, quotes, a comment after the value, and
// hexadecimal after 0x. Anything else, such as an unknown name, a value like
// "1,000" or "010" that could be read in two ways, or two values for one
// counter, is an error that names the line.
func ReadThresholds(r io.Reader) (Thresholds, error) {
	t := Thresholds{Limits: map[perf.Counter]uint64{}}
	setOn := map[perf.Counter]int{}
	err := text.ReadEntries(r, MaxThresholdsSize, func(line text.Line) error {
		c, limit, err := parseThreshold(strings.Join(strings.Fields(line.Text), " "))
		if err != nil {
			return err
		}
		if first := setOn[c]; first != 0 && t.Limits[c] != limit {
			return fmt.Errorf("%v is %d here and %d on line %d: remove one", c, limit, t.Limits[c], first)
		}
		t.Limits[c], setOn[c] = limit, line.Number
		return nil
	})
	if err != nil {
		return Thresholds{}, err
	}
	return t, nil
}

var (
	thresholdLine = regexp.MustCompile(`^["']?(\w+)["']?(?: ?[=:] ?| |$)["']?(.*?)["']? ?;?$`)
	paddedNumber  = regexp.MustCompile(`^0+([1-9][0-9]+)$`)
)

// parseThreshold parses a line without its comment and with single spaces.
func parseThreshold(line string) (perf.Counter, uint64, error) {
	if !utf8.ValidString(line) {
		return 0, 0, fmt.Errorf("%.60q is not UTF-8 text", line)
	}
	m := thresholdLine.FindStringSubmatch(line)
	if m == nil {
		return 0, 0, fmt.Errorf("%.60q is not NAME=VALUE; a comment starts with #", line)
	}
	c, err := perf.ParseCounter(m[1])
	if err != nil {
		return 0, 0, err
	}
	if !perf.ErrorCounters.Has(c) {
		return 0, 0, fmt.Errorf("%v counts traffic; only error counters take a threshold", c)
	}
	value := m[2]
	if value == "" {
		return 0, 0, fmt.Errorf("%v has no value", c)
	}
	if paddedNumber.MatchString(value) {
		return 0, 0, fmt.Errorf("%v: %.40q is decimal to a reader and octal to ibqueryerrors: drop the leading zero", c, value)
	}
	limit, ok := text.ParseUint[uint64](strings.TrimPrefix(value, "+"))
	if !ok {
		return 0, 0, fmt.Errorf("%v: %.40q is not a count: want digits alone, such as 1000, up to 64 bits", c, value)
	}
	return c, limit, nil
}
