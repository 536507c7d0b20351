package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// trialTimeout is far more than the largest cluster needs.
const trialTimeout = 30 * time.Minute

// A measure is a line of a table.
type measure struct {
	name string
	// format prints a value, with its unit.
	format string
	// sum makes one figure of the runs. Nil is the median; a promise is judged by its worst run.
	sum func([]float64) float64
}

// A trial is one way to run a row's workload: a column of its table.
type trial struct {
	name string
	run  func(context.Context, *bed) error
	// once is set if it mostly sleeps, so that a second run would tell nothing new.
	once bool

	measures []*measure
	values   map[*measure][]float64
}

// onlyOnce marks a trial as one that is not repeated, whatever -runs says.
func onlyOnce(t *trial) *trial {
	t.once = true
	return t
}

func (t *trial) runOnce(ctx context.Context, profile string) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	b := &bed{trial: t, profile: profile, fail: fail}
	defer b.stop()
	if err := t.run(ctx, b); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if profile == "" {
		return nil
	}
	return b.saveProfile()
}

func (t *trial) record(m *measure, value float64) {
	if t.values == nil {
		t.values = map[*measure][]float64{}
	}
	if t.values[m] == nil {
		t.measures = append(t.measures, m)
	}
	t.values[m] = append(t.values[m], value)
}

// figure sums up the runs.
func (t *trial) figure(m *measure) float64 {
	if m.sum != nil {
		return m.sum(t.values[m])
	}
	return median(t.values[m])
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least value that p percent of them do not exceed.
func percentile(values []float64, p float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p*float64(len(values))/100))-1]
}
