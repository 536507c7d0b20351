package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/cked/cked/internal/test/testcluster"
)

// release is the commit that decisions are compared with.
const release = "425188f"

// releaseCase is the one benchmark that the release lacks.
//
//go:embed testdata/release_test.go
var releaseCase []byte

// benchmarkLine matches a result of `go test -bench`, such as "BenchmarkDecide/idle/5000-2  40  2037445 ns/op".
var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark\w+/(\w+)/\S+\s+\d+\s+([\d.]+) ns/op`)

// decisions are the measures of the benchmarks, by their names.
var decisions = map[string]*measure{
	"idle":      {name: "Idle, with no entry", format: "%.2f ms"},
	"waiting":   {name: "Every PDB is closed", format: "%.1f ms"},
	"finished":  {name: "The same, with 10,000 finished entries", format: "%.1f ms"},
	"evicting":  {name: "Every PDB has room", format: "%.1f ms"},
	"admitting": {name: "250 are admitted", format: "%.1f ms"},
	"capacity":  {name: "250 wait on `capacity`", format: "%.1f ms"},
	"tenth":     {name: "A plan for 500 nodes", format: "%.0f ms"},
}

// decideRow runs the Go benchmarks of the pure code, as it is and as it was released.
func decideRow(o options) row {
	ours, released := benchmarkTrial(o, "cked", buildBenchmarks), benchmarkTrial(o, release, buildReleased)
	return row{"One decision at 5,000 nodes", []*trial{ours, released}, func() (targets []target) {
		for _, m := range []*measure{decisions["admitting"], decisions["capacity"]} {
			targets = append(targets, atLeast(m.name+": "+release+" ÷ cked", released.figure(m)/ours.figure(m), 3))
		}
		return targets
	}}
}

// benchmarkTrial runs once, as each benchmark repeats itself and takes longer to set up than to time.
func benchmarkTrial(o options, name string, build func(ctx context.Context, program string) error) *trial {
	return onlyOnce(&trial{name: name, run: func(ctx context.Context, b *bed) error {
		program, err := filepath.Abs(filepath.Join(o.bin, "strategy-"+name+".test"))
		if err == nil {
			err = build(ctx, program)
		}
		if err != nil {
			return err
		}
		args := []string{"-test.run=^$", "-test.benchtime=2s", "-test.bench=(Decide|Plan)/./^5000$"}
		if b.profile != "" {
			args = append(args, "-test.cpuprofile="+b.profile+".pprof")
		}
		output, err := testcluster.Output(exec.CommandContext(ctx, program, args...))
		if err != nil {
			return err
		}
		return b.recordBenchmarks(string(output))
	}})
}

func (b *bed) recordBenchmarks(output string) error {
	results := benchmarkLine.FindAllStringSubmatch(output, -1)
	unexpected := fmt.Errorf("these are not the %d benchmarks that the row lists:\n%s", len(decisions), output)
	if len(results) != len(decisions) {
		return unexpected
	}
	for _, result := range results {
		nanoseconds, err := strconv.ParseFloat(result[2], 64)
		if err != nil || decisions[result[1]] == nil {
			return unexpected
		}
		b.record(decisions[result[1]], nanoseconds/1e6)
	}
	return nil
}

func buildBenchmarks(ctx context.Context, program string) error {
	return buildIn(ctx, ".", program)
}

// buildReleased takes the release out of git, which a shallow clone cannot.
func buildReleased(ctx context.Context, program string) error {
	archive, err := testcluster.Output(exec.CommandContext(ctx, "git", "archive", release))
	if err != nil {
		return fmt.Errorf("%w; this row needs a clone that has the commit %s", err, release)
	}
	dir, err := os.MkdirTemp("", "cked-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	unpack := exec.CommandContext(ctx, "tar", "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	if _, err := testcluster.Output(unpack); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "server", "strategy", "release_test.go"), releaseCase, 0o600); err != nil {
		return err
	}
	return buildIn(ctx, dir, program)
}

func buildIn(ctx context.Context, module, program string) error {
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-o", program, "./server/strategy")
	build.Dir = module
	_, err := testcluster.Output(build)
	return err
}
