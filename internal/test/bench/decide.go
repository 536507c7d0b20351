package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/cked/cked/internal/test/testcluster"
)

const strategyPackage = "github.com/cked/cked/server/strategy"

// benchmarkLine matches a result of `go test -bench`, such as "BenchmarkDecide/idle/500-2  40  2037445 ns/op".
var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\w+/\w+)/\S+\s+\d+\s+([\d.]+) ns/op`)

// decideRow runs the Go benchmarks of the pure code.
func decideRow(options) row {
	measures := map[string]*measure{}
	sized := func(nodes int) *trial {
		return &trial{name: fmt.Sprint(nodes, " nodes"), run: func(ctx context.Context, b *bed) error {
			output, err := testcluster.Output(exec.CommandContext(ctx, "go", "test", "-run=^$", fmt.Sprintf("-bench=././^%d$", nodes), strategyPackage))
			if err != nil {
				return err
			}
			for _, match := range benchmarkLine.FindAllStringSubmatch(string(output), -1) {
				name := match[1]
				nanoseconds, err := strconv.ParseFloat(match[2], 64)
				if err != nil {
					return err
				}
				if measures[name] == nil {
					measures[name] = &measure{name: name, format: "%.1f ms"}
				}
				b.record(measures[name], nanoseconds/1e6)
			}
			return nil
		}}
	}
	tenth, whole := sized(500), sized(5000)
	return row{"Decisions and plans", []*trial{tenth, whole}, func() (targets []target) {
		for _, m := range whole.measures {
			if strings.HasPrefix(m.name, "Plan") {
				targets = append(targets, under(m.name+", ms", whole.figure(m), 2000))
			} else {
				targets = append(targets, under(m.name+", ms", whole.figure(m), 50), atMost(m.name+", larger ÷ smaller", whole.figure(m)/tenth.figure(m), 10))
			}
		}
		return targets
	}}
}
