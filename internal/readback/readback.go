// Package readback finds out what became of a write that went unanswered.
package readback

import (
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/mad"
)

// Write calls send, which sends a write once. If its outcome is unknown, Write
// calls made, which reads whether the receiver is as the write would leave it.
// If it is not, Write sends again, up to attempts times in all.
//
// Not seeing a change does not prove that it is not still on its way. So Write
// is only for writes that set a state, and an error after the last attempt still
// matches [mad.ErrOutcomeUnknown].
func Write(attempts int, send func() error, made func() (bool, error)) error {
	err := send()
	if !errors.Is(err, mad.ErrOutcomeUnknown) {
		return err
	}
	unanswered := err
	for sent := 1; ; sent++ {
		done, readErr := made()
		switch {
		case isRefusal(readErr):
			// The read's status must not be taken for the write's.
			return fmt.Errorf("%w; reading back failed: %s", unanswered, readErr.Error())
		case readErr != nil:
			return fmt.Errorf("%w; reading back failed: %w", unanswered, readErr)
		case done:
			return nil
		case isRefusal(err):
			return err
		case sent >= attempts:
			return fmt.Errorf("%w; reading back did not show it (%d sent)", unanswered, sent)
		}
		err = send()
		if err == nil {
			return nil
		}
		if !isRefusal(err) && !errors.Is(err, mad.ErrOutcomeUnknown) {
			return fmt.Errorf("%w; sending again failed: %w", unanswered, err)
		}
	}
}

func isRefusal(err error) bool { return errors.As(err, new(mad.Status)) }
