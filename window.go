package cked

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Windows must work in an image that has no zone files.

	"github.com/robfig/cron/v3"
)

// Window is a recurring period in which drains may start.
type Window struct {
	// Schedule says when the window opens: five cron fields, read on the wall clock of TimeZone.
	Schedule string `json:"schedule"`
	// Duration is elapsed time, whatever the wall clock does meanwhile.
	Duration Duration `json:"duration"`
	// TimeZone is an IANA name. Empty means UTC.
	TimeZone string `json:"time_zone,omitempty"`
}

// maxJoinedOpenings bounds the search for the end of a window that may never close.
const maxJoinedOpenings = 1000

// At reports whether the window is open at now, and when that next changes. Openings that touch
// count as one; if they go on and on, change is a later time at which to ask again.
// An invalid window is closed, and its change is the zero time.
func (w Window) At(now time.Time) (open bool, change time.Time) {
	spec, specErr := w.spec()
	zone, zoneErr := w.zone()
	if specErr != nil || zoneErr != nil || w.Duration.Duration <= 0 {
		return false, time.Time{}
	}
	start := nextOpening(spec, zone, now.Add(-w.Duration.Duration))
	if start.IsZero() {
		return false, time.Time{}
	}
	if start.After(now) {
		return false, start.In(now.Location())
	}
	for range maxJoinedOpenings {
		next := nextOpening(spec, zone, start)
		if next.IsZero() || next.Sub(start) > w.Duration.Duration {
			break
		}
		start = next
	}
	return true, start.Add(w.Duration.Duration).In(now.Location())
}

func (w Window) spec() (*cron.SpecSchedule, error) {
	text := strings.TrimSpace(w.Schedule)
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("a schedule names no time zone; put it in time_zone")
	}
	const remedy = `write minute, hour, day, month and weekday (0-6 or SUN-SAT), as in "0 22 * * MON-FRI"`
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a cron schedule (%.100w); %s", text, err, remedy)
	}
	spec, ok := schedule.(*cron.SpecSchedule)
	if !ok || spec.Minute == 0 || spec.Hour == 0 || spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%.60q names no time on the calendar; %s", text, remedy)
	}
	return spec, nil
}

func (w Window) zone() (*time.Location, error) {
	zone, err := time.LoadLocation(w.TimeZone)
	// The local zone may differ between servers, and so change with the leader.
	if err != nil || zone == time.Local || w.TimeZone == "localtime" {
		return nil, fmt.Errorf("%.60q is not a time zone; use an IANA name such as Asia/Tokyo or UTC", w.TimeZone)
	}
	return zone, nil
}

// nextOpening returns the first opening later than after, or the zero time.
//
// Left to itself, the cron library drops an opening in the hour that daylight saving skips and
// doubles one in the hour that it repeats. So it is run on the bare wall clock, except for a
// schedule that covers every hour, which should cover the repeated one too.
func nextOpening(spec *cron.SpecSchedule, zone *time.Location, after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if spec.Hour&everyHour == everyHour {
		return spec.Next(after.In(zone))
	}
	for wall := spec.Next(wallClock(after.In(zone))); !wall.IsZero(); wall = spec.Next(wall) {
		if t := firstReached(wall, zone); t.After(after) {
			return t
		}
	}
	return time.Time{}
}

// wallClock returns what the clock in t's zone reads at t, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstReached returns the first instant at which the clock in zone reads wall or later.
func firstReached(wall time.Time, zone *time.Location) time.Time {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, zone)
	start, end := t.ZoneBounds()
	// For a reading that is skipped or repeated, time.Date may pick either side of the change.
	switch reads := wallClock(t); {
	case reads.After(wall):
		return start
	case reads.Before(wall):
		return end
	case start.IsZero():
		return t
	}
	_, offsetBefore := start.Add(-time.Second).Zone()
	if earlier := wall.Add(-time.Duration(offsetBefore) * time.Second); earlier.Before(start) {
		return earlier
	}
	return t
}
