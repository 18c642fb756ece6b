package sa

import (
	"errors"

	"github.com/go-infiniband/ib/mad"
)

// The statuses with which an SA refuses a request.
const (
	StatusNoResources    mad.Status = 0x0100
	StatusInvalidRequest mad.Status = 0x0200
	// StatusNoRecords and StatusTooManyRecords answer a [Get] that does not
	// match exactly one record.
	StatusNoRecords      mad.Status = 0x0300
	StatusTooManyRecords mad.Status = 0x0400
	StatusInvalidGID     mad.Status = 0x0500
	// StatusInsufficientComponents means that the request must set more fields,
	// as a join must if it is to create its group.
	StatusInsufficientComponents mad.Status = 0x0600
	StatusDenied                 mad.Status = 0x0700
	StatusPrioritySuggested      mad.Status = 0x0800
)

var (
	// ErrTruncated is the cause of the hole in a table whose last records may not
	// have arrived. The first ones come with a [*umad.PartialError] that matches it.
	ErrTruncated = errors.New("the table may be cut short")
	// ErrEventsMissed marks a gap in the events of a [Subscription], which
	// goes on after it.
	ErrEventsMissed = errors.New("events may have been missed")
)
