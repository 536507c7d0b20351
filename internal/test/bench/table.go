package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// A target is a figure and the bound that it should keep.
type target struct {
	what  string
	got   float64
	bound string
	met   bool
}

func atLeast(what string, got, bound float64) target {
	return target{what, got, fmt.Sprint("at least ", bound), got >= bound}
}

func atMost(what string, got, bound float64) target {
	return target{what, got, fmt.Sprint("at most ", bound), got <= bound}
}

func under(what string, got, bound float64) target {
	return target{what, got, fmt.Sprint("under ", bound), got < bound}
}

// ratio is how many times as long as b's the runs of a took.
func ratio(a, b *trial) float64 { return a.figure(elapsed) / b.figure(elapsed) }

func (r row) print(out io.Writer) {
	head := []string{""}
	var measures []*measure
	for _, t := range r.trials {
		head = append(head, t.name)
		for _, m := range t.measures {
			if !slices.Contains(measures, m) {
				measures = append(measures, m)
			}
		}
	}
	fmt.Fprintf(out, "\n### %s\n", r.title)
	printHead(out, head...)
	for _, m := range measures {
		cells := []string{m.name}
		for _, t := range r.trials {
			cells = append(cells, t.cell(m))
		}
		printLine(out, cells...)
	}
	printHead(out, "", "Measured", "Target", "")
	for _, t := range r.targets() {
		verdict := "**missed**"
		if t.met {
			verdict = "met"
		}
		printLine(out, t.what, strings.TrimSuffix(fmt.Sprintf("%.2f", t.got), ".00"), t.bound, verdict)
	}
}

func (t *trial) cell(m *measure) string {
	values := t.values[m]
	if values == nil {
		return ""
	}
	cell := fmt.Sprintf(m.format, t.figure(m))
	number, _, _ := strings.Cut(m.format, " ")
	if least, most := fmt.Sprintf(number, slices.Min(values)), fmt.Sprintf(number, slices.Max(values)); least != most {
		cell += " (" + least + "–" + most + ")"
	}
	return cell
}

func printHead(out io.Writer, cells ...string) {
	fmt.Fprintln(out)
	printLine(out, cells...)
	fmt.Fprintln(out, strings.Repeat("|---", len(cells))+"|")
}

func printLine(out io.Writer, cells ...string) {
	fmt.Fprintln(out, "|", strings.Join(cells, " | "), "|")
}

// hardware describes this machine, as far as it tells.
func hardware() string {
	words := fmt.Sprintf("%d cores", runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		words += " of " + string(model[1])
	}
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if memory, err := fs.Meminfo(); err == nil {
			words += fmt.Sprintf(", %d GiB", *memory.MemTotalBytes>>30)
		}
	}
	return fmt.Sprintf("%s, %s/%s, %s", words, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
