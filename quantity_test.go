package cked

import (
	"encoding/json"
	"testing"
	"time"
)

func TestSharesAndDurationsInJSON(t *testing.T) {
	type values struct {
		Shares    [3]Share
		Durations [6]Duration
	}
	want := values{
		[3]Share{Count(0), Count(3), Percent(25)},
		[6]Duration{{0}, {10 * time.Second}, {30 * time.Minute}, {6 * time.Hour}, {70 * time.Minute}, {time.Hour + time.Second}},
	}
	const text = `{"Shares":[0,3,"25%"],"Durations":["0s","10s","30m","6h","1h10m","1h0m1s"]}`
	if data, err := json.Marshal(want); err != nil || string(data) != text {
		t.Errorf("wrote %s, %v", data, err)
	}
	var got values
	if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
		t.Errorf("read %v, %v", got, err)
	}
	for _, bad := range []string{`{"Shares":[0.25]}`, `{"Shares":["%"]}`, `{"Durations":[30]}`, `{"Durations":["30"]}`} {
		if json.Unmarshal([]byte(bad), &got) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestPercentagesRoundUp(t *testing.T) {
	for total, want := range map[int]int{0: 0, 1: 1, 10: 1, 11: 2} {
		if got := Percent(10).Of(total); got != want {
			t.Errorf("10%% of %d is %d; want %d", total, got, want)
		}
	}
}
