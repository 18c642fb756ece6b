package readback

import (
	"context"
	"errors"
	"testing"

	"github.com/go-infiniband/ib/mad"
)

func TestWrite(t *testing.T) {
	unknown, refused, yes := mad.ErrOutcomeUnknown, error(mad.StatusInvalidValue), errors.New("the change shows")
	for name, tt := range map[string]struct {
		sends, reads []error // all must be used; a nil read shows no change
		want, not    error
	}{
		"answered":              {sends: []error{nil}},
		"refused":               {[]error{refused}, nil, refused, unknown},
		"reply lost":            {sends: []error{unknown}, reads: []error{yes}},
		"request lost":          {sends: []error{unknown, nil}, reads: []error{nil}},
		"request late":          {sends: []error{unknown, refused}, reads: []error{nil, yes}},
		"lost, then refused":    {[]error{unknown, refused}, []error{nil, nil}, refused, unknown},
		"lost, then not sent":   {[]error{unknown, context.Canceled}, []error{nil}, unknown, nil},
		"all lost":              {[]error{unknown, unknown, unknown}, []error{nil, nil, nil}, unknown, nil},
		"the read is lost":      {[]error{unknown}, []error{mad.ErrTimeout}, unknown, nil},
		"the read is cancelled": {[]error{unknown}, []error{context.Canceled}, context.Canceled, nil},
		"the read is refused":   {[]error{unknown}, []error{refused}, unknown, refused},
	} {
		next := func(list *[]error) error {
			if len(*list) == 0 {
				t.Fatalf("%s: one call too many", name)
			}
			err := (*list)[0]
			*list = (*list)[1:]
			return err
		}
		err := Write(3, func() error { return next(&tt.sends) }, func() (bool, error) {
			if err := next(&tt.reads); !errors.Is(err, yes) {
				return false, err
			}
			return true, nil
		})
		if !errors.Is(err, tt.want) || tt.not != nil && errors.Is(err, tt.not) || len(tt.sends)+len(tt.reads) > 0 {
			t.Errorf("%s: got %v, with %d sends and %d reads left", name, err, len(tt.sends), len(tt.reads))
		}
	}
}
