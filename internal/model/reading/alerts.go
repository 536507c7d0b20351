package reading

import "github.com/cked/cked/internal/text/phrase"

// Doubt says why an incident may be going on although no alert fires.
type Doubt string

// The doubts, worded for a blocker.
const (
	PendingAgain      Doubt = "pending again after firing"
	PendingSinceStart Doubt = "pending since Prometheus started, and may have fired before"
	NotEvaluated      Doubt = "rules not evaluated yet"
	NotScraped        Doubt = "rules not evaluated on fresh samples since Prometheus started"
)

// UnsettledError says that Prometheus was read and no alert fires, but that proves nothing yet.
type UnsettledError struct {
	Doubt Doubt
	// Names are those of the alerts in doubt, sorted. There is at least one.
	Names []string
}

func (e *UnsettledError) Error() string {
	until := "Prometheus has evaluated them and no matching alert fires"
	if e.Doubt == PendingAgain || e.Doubt == PendingSinceStart {
		until = "that has cleared"
	}
	return string(e.Doubt) + ": " + phrase.List(e.Names) + "; it waits until " + until
}
