package text

import "errors"

// OfError returns the text of err, which is empty for nil. It is the form that
// an error takes in JSON.
func OfError(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// AsError undoes [OfError]. Only the text comes back: the error matches no other.
func AsError(s string) error {
	if s == "" {
		return nil
	}
	return errors.New(s)
}
