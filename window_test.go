package cked

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestWindowAt(t *testing.T) {
	// New York skips 02:00-03:00 on 2026-03-08 and repeats 01:00-02:00 on 2026-11-01.
	// Berlin skips 02:00-03:00 on 2026-03-29 and repeats it on 2026-10-25.
	const newYork, berlin = "America/New_York", "Europe/Berlin"
	nights := Window{"0 22 * * MON-FRI", Duration{6 * time.Hour}, "Asia/Tokyo"}
	short := func(schedule, zone string) Window { return Window{schedule, Duration{20 * time.Minute}, zone} }
	for _, c := range []struct {
		name   string
		window Window
		now    string
		open   bool
		change string
	}{
		{"just before", nights, "2026-01-05T21:59:59.5+09:00", false, "2026-01-05T22:00:00+09:00"},
		{"as it opens", nights, "2026-01-05T22:00:00+09:00", true, "2026-01-06T04:00:00+09:00"},
		{"Friday's runs into Saturday", nights, "2026-01-10T03:59:59.5+09:00", true, "2026-01-10T04:00:00+09:00"},
		{"as it closes", nights, "2026-01-10T04:00:00+09:00", false, "2026-01-12T22:00:00+09:00"},
		{"UTC by default", short("@daily", ""), "2026-01-05T00:10:00+09:00", false, "2026-01-05T00:00:00Z"},
		{"openings that touch", short("0,20,40 9 * * *", ""), "2026-01-05T09:05:00Z", true, "2026-01-05T10:00:00Z"},
		{"skipped, west", short("30 2 * * *", newYork), "2026-03-08T01:00:00-05:00", false, "2026-03-08T03:00:00-04:00"},
		{"skipped, east", short("30 2 * * *", berlin), "2026-03-29T03:05:00+02:00", true, "2026-03-29T03:20:00+02:00"},
		{"repeated, first, west", short("30 1 * * *", newYork), "2026-11-01T01:35:00-04:00", true, "2026-11-01T01:50:00-04:00"},
		{"repeated, second, west", short("30 1 * * *", newYork), "2026-11-01T01:35:00-05:00", false, "2026-11-02T01:30:00-05:00"},
		{"repeated, first, east", short("30 2 * * *", berlin), "2026-10-25T02:35:00+02:00", true, "2026-10-25T02:50:00+02:00"},
		{"repeated, second, east", short("30 2 * * *", berlin), "2026-10-25T02:35:00+01:00", false, "2026-10-26T02:30:00+01:00"},
		{"hourly in the repeated hour", short("0 * * * *", berlin), "2026-10-25T02:05:00+01:00", true, "2026-10-25T02:20:00+01:00"},
		{"elapsed time in spring", Window{"0 22 * * *", Duration{6 * time.Hour}, berlin}, "2026-03-28T23:00:00+01:00", true, "2026-03-29T05:00:00+02:00"},
		{"elapsed time in autumn", Window{"0 22 * * *", Duration{6 * time.Hour}, berlin}, "2026-10-24T23:00:00+02:00", true, "2026-10-25T03:00:00+01:00"},
		{"invalid", short("TZ=", ""), "2026-01-05T00:00:00Z", false, "0001-01-01T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var now, want time.Time
			if now.UnmarshalText([]byte(c.now)) != nil || want.UnmarshalText([]byte(c.change)) != nil {
				t.Fatal("bad time in the table")
			}
			if open, change := c.window.At(now); open != c.open || !change.Equal(want) {
				t.Errorf("got %v until %v; want %v until %v", open, change, c.open, want)
			}
		})
	}
}

func TestWindowThatNeverClosesSaysWhenToAskAgain(t *testing.T) {
	now := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	if open, change := (Window{"* * * * *", Duration{48 * time.Hour}, ""}).At(now); !open || !change.After(now) {
		t.Errorf("got %v until %v", open, change)
	}
}

func TestWindowChangesExactlyWhenItSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hour := rapid.SampledFrom([]string{"*", "0", "1", "2", "3", "1-3", "23"}).Draw(t, "hour")
		w := Window{
			Schedule: fmt.Sprintf("%d %s * * *", rapid.IntRange(0, 59).Draw(t, "minute"), hour),
			Duration: Duration{time.Duration(rapid.IntRange(1, 29).Draw(t, "minutes")) * time.Minute},
			TimeZone: rapid.SampledFrom([]string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"}).Draw(t, "zone"),
		}
		zone, err := w.zone()
		if err != nil {
			t.Fatal(err)
		}
		_, shift := time.Date(2026, time.Month(rapid.IntRange(1, 9).Draw(t, "month")), 1, 12, 0, 0, 0, zone).ZoneBounds()
		now := shift.Add(time.Duration(rapid.IntRange(-20000, 20000).Draw(t, "seconds")) * time.Second)

		open, change := w.At(now)
		before, sameChange := w.At(change.Add(-time.Nanosecond))
		after, _ := w.At(change)
		if !change.After(now) || change.Sub(now) > 25*time.Hour || before != open || !sameChange.Equal(change) || after == open {
			t.Fatalf("at %v open is %v until %v; just before that it is %v until %v, and then %v", now, open, change, before, sameChange, after)
		}
	})
}
