package requests

import (
	"errors"

	"github.com/cked/cked"
)

// Refusal says why a request or an approval cannot apply to an entry.
type Refusal struct {
	Entry *cked.Entry
	Cause error
}

// The causes of a Refusal. A front end adds the remedy in its own terms.
var (
	ErrTooLate    = errors.New("it is too late to hold or schedule the entry, or to keep its Node")
	ErrOtherWork  = errors.New("the node has an open maintenance with another procedure or other parameters")
	ErrUncordoned = errors.New("someone has uncordoned the node during its maintenance, so pods may run on it")
	ErrNodeGone   = errors.New("the Node is gone or replaced, so there is no machine to call powered off")
	ErrNodeReady  = errors.New("the Node is Ready, so it is not known to be off")
)
