package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// direction says on which side of now a length of time lies.
type direction time.Duration

const (
	fromNow direction = 1
	ago     direction = -1
)

// timeFlag registers a flag that takes a TIME. The value stays zero if the flag is not given.
func timeFlag(cmd *cobra.Command, value *time.Time, name string, d direction, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*value, err = parseTime(text, time.Now(), d)
		return err
	})
}

// clock shows a time in the local zone, in a form that parseTime reads.
func clock(t time.Time) string { return t.Local().Format(time.DateTime + " Z07:00") }

// parseTime reads a length of time, a time with its zone, or a time in the zone of now. It returns UTC.
func parseTime(text string, now time.Time, d direction) (time.Time, error) {
	text = strings.TrimSpace(text)
	if length, ok := parseLength(text); ok {
		return now.Add(length * time.Duration(d)).Truncate(time.Second).UTC(), nil
	}
	stamp := strings.Replace(strings.ToUpper(text), "UTC", "Z", 1)
	stamp = strings.Replace(stamp, "T", " ", 1)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		for _, zone := range []string{"Z07:00", " Z07:00", "Z0700", " Z0700"} {
			if t, err := time.Parse(layout+zone, stamp); err == nil {
				return t.UTC(), nil
			}
		}
		if wall, err := time.Parse(layout, stamp); err == nil {
			return inZone(wall, now.Location())
		}
	}
	// Looking back, a date means since that day began. Looking ahead, it could mean its start or its end.
	if wall, err := time.Parse(time.DateOnly, stamp); err == nil && d == ago {
		return inZone(wall, now.Location())
	}
	side := map[direction]string{fromNow: "from now", ago: "ago"}[d]
	return time.Time{}, errors.New(`use a time with its zone (2030-01-31T18:00:00+01:00), a local date and time ("2030-01-31 18:00"), ` +
		"or a length of time " + side + " (90m, 4h, 2d)")
}

var daysAndRest = regexp.MustCompile(`^(?:(\d{1,4})d)?(\d.*)?$`)

// parseLength reads a Go duration that may begin with days.
func parseLength(text string) (time.Duration, bool) {
	parts := daysAndRest.FindStringSubmatch(text)
	if text == "" || parts == nil {
		return 0, false
	}
	days, _ := strconv.Atoi(parts[1])
	rest, err := time.ParseDuration("0s" + parts[2])
	length := time.Duration(days)*24*time.Hour + rest
	return length, err == nil && length >= 0
}

// inZone returns the one moment at which the clocks of a zone show wall, which is given as if in UTC.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var moments []string
	var found time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset {
			found, moments = t, append(moments, t.Format(time.RFC3339))
		}
	}
	switch moments = slices.Compact(moments); len(moments) {
	case 0:
		return time.Time{}, errors.New("the local clocks skip that time; give another, or add a zone as in 2030-01-31T18:00:00+01:00")
	case 1:
		return found.UTC(), nil
	}
	return time.Time{}, fmt.Errorf("the local clocks show that time twice; use %s", strings.Join(moments, " or "))
}
