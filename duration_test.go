package cked

import (
	"testing"
	"time"
)

func TestAnEntryStartedWithItsFirstAttempt(t *testing.T) {
	first := time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC)
	var e Entry
	if !e.StartedAt().IsZero() {
		t.Errorf("it started at %s, before any attempt", e.StartedAt())
	}
	// It has no timeline to go by, as after that has been shortened.
	for hour := range 3 {
		e.BeginAttempt(first.Add(time.Duration(hour) * time.Hour))
		if !e.StartedAt().Equal(first) {
			t.Errorf("in attempt %d it started at %s", hour+1, e.StartedAt())
		}
	}
	earlier := Entry{AdmittedAt: first.Add(time.Hour), Timeline: []Event{{At: first, Kind: EventAdmitted}}}
	if !earlier.StartedAt().Equal(first) {
		t.Errorf("an entry with no FirstAdmittedAt started at %s", earlier.StartedAt())
	}
}
