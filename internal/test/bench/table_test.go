package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestTableHasMediansWorstRunsAndVerdicts(t *testing.T) {
	ours, theirs := &trial{name: "cked"}, &trial{name: "kubectl"}
	for i := range 3 {
		ours.record(elapsed, []float64{30, 10, 11}[i])
		ours.record(fewest, []float64{29, 28, 29}[i])
		theirs.record(elapsed, 49.5)
	}
	var got strings.Builder
	row{"Rack", []*trial{ours, theirs}, func() []target {
		return []target{atLeast("Speed", ratio(theirs, ours), 4), atLeast("Ready", ours.figure(fewest), 29)}
	}}.print(&got)

	const want = `
### Rack

|  | cked | kubectl |
|---|---|---|
| Time | 11.00 s (10.00–30.00) | 49.50 s |
| Fewest Ready of 30, worst run | 28 (28–29) |  |

|  | Measured | Target |  |
|---|---|---|---|
| Speed | 4.50 | at least 4 | met |
| Ready | 28 | at least 29 | **missed** |
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestPercentile(t *testing.T) {
	var values []float64
	for i := range 200 {
		values = append(values, float64(200-i))
	}
	if p99, middle := percentile(values, 99), median(values); p99 != 198 || middle != 100.5 {
		t.Errorf("of 1 to 200, p99 is %v and the median %v; want 198 and 100.5", p99, middle)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, o := range map[string]options{
		`"rak" is not a row`: {rows: "bulk,rak", runs: 1, bulk: 1, rollout: 1, size: 100, churn: time.Second},
		"-runs is 0":         {rows: "all", bulk: 1, rollout: 1, size: 100, churn: time.Second},
		"-large is 105":      {rows: "all", runs: 1, bulk: 1, rollout: 1, size: 105, churn: time.Second},
	} {
		if _, err := o.choose(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", o, err, want)
		}
	}
}
