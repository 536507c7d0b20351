package cli

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 7, 1, 12, 0, 0, 0, berlin)
	for _, c := range []struct {
		text string
		d    direction
		want string
	}{
		{"90m", fromNow, "2026-07-01T11:30:00Z"},
		{"1d2h", ago, "2026-06-30T08:00:00Z"},
		{"2d", fromNow, "2026-07-03T10:00:00Z"},
		{"2026-07-02T03:00:00+09:00", fromNow, "2026-07-01T18:00:00Z"},
		{"2026-07-02 03:00 UTC", fromNow, "2026-07-02T03:00:00Z"},
		{"2026-07-02 03:00", fromNow, "2026-07-02T01:00:00Z"},
		{"2026-10-25T03:30", fromNow, "2026-10-25T02:30:00Z"},
		{clock(now), ago, "2026-07-01T10:00:00Z"},
		{"2026-06-30", ago, "2026-06-29T22:00:00Z"},
		{"2026-10-25 02:30", fromNow, "twice; use 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
		{"2026-03-29 02:30", fromNow, "skip that time"},
		{"2026-07-02", fromNow, "a local date and time"},
		{"2026-07-02 03:00 CST", fromNow, "with its zone"},
		{"03/04/2026 10:00", ago, "a length of time ago"},
		{"18:00", fromNow, "from now"},
		{"-2h", fromNow, "from now"},
		{"5", fromNow, "from now"},
		{"", fromNow, "from now"},
	} {
		parsed, err := parseTime(c.text, now, c.d)
		got := parsed.Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q gives %s, want %s", c.text, got, c.want)
		}
	}
}
