package clusterfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cked/cked"
)

func mustMarshal(t failer, c *cked.Cluster) string {
	t.Helper()
	data, err := Marshal(c)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(data)
}

// wantRoundTrips checks that c survives being printed and being stored.
func wantRoundTrips(t failer, c *cked.Cluster) {
	t.Helper()
	stored, err := Decode(mustEncode(t, c))
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, got := range []*cked.Cluster{stored, mustParse(t, mustMarshal(t, c))} {
		if !reflect.DeepEqual(got, c) {
			wantSame(t, got, c)
		}
	}
}

func TestATidyFileIsPrintedAsItWasWritten(t *testing.T) {
	want := readFile(t, "testdata/full.yml")
	if got := mustMarshal(t, mustParse(t, want)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAnyClusterSurvivesPrintingAndStoring(t *testing.T) {
	word := rapid.OneOf(
		rapid.SampledFrom([]string{"yes", "N", "null", "1.10", "007", "1e3", "0x1f", "1_000", "2026-01-05"}),
		rapid.StringMatching(`[a-zA-Z0-9]([-_.a-z0-9]{0,5}[a-z0-9])?`),
	)
	text := rapid.OneOf(word, rapid.String(), rapid.StringMatching(`[-a1 \n\t:#~<!&*"'|\[,]{0,8}`))
	pairs := func(t *rapid.T, values *rapid.Generator[string]) map[string]string {
		if !rapid.Bool().Draw(t, "any") {
			return nil
		}
		return rapid.MapOfN(word, values, 1, 4).Draw(t, "pairs")
	}
	attributes := rapid.Custom(func(t *rapid.T) cked.Attributes {
		a := cked.Attributes{Labels: pairs(t, word), Annotations: pairs(t, text), Unschedulable: rapid.Ptr(rapid.Bool(), true).Draw(t, "unschedulable")}
		for _, key := range rapid.SliceOfNDistinct(word, 0, 4, rapid.ID).Draw(t, "taint keys") {
			taint := rapid.SampledFrom([]cked.Taint{
				{Effect: "NoSchedule"}, {Value: "1", Effect: "NoExecute"}, {Effect: "NoSchedule", Remove: true}, {Remove: true},
			}).Draw(t, "taint")
			taint.Key = key
			a.Taints = append(a.Taints, taint)
		}
		return a
	})
	rapid.Check(t, func(t *rapid.T) {
		c := cked.DefaultCluster()
		c.Name = text.Draw(t, "name")
		for i, a := range rapid.SliceOfN(attributes, 0, 4).Draw(t, "nodes") {
			n := rapid.SampledFrom([]cked.Node{
				{Hostname: fmt.Sprint(i)}, {Address: fmt.Sprint("2001:db8::a", i)}, {Hostname: fmt.Sprint("n", i), Address: fmt.Sprint("192.0.2.", i)},
			}).Draw(t, "identity")
			n.Attributes = a
			c.Nodes = append(c.Nodes, n)
		}
		c.NodeRules = []cked.NodeRule{{Selector: "!example.com/gpu", Attributes: attributes.Draw(t, "rule")}}
		c.Provider = &cked.Provider{Command: append([]string{"run"}, rapid.SliceOfN(text, 0, 3).Draw(t, "arguments")...)}
		c.Decommission.ApproveAbove = cked.Percent(rapid.IntRange(0, 100).Draw(t, "percent"))
		c.Decommission.Settle.Duration *= 1 << rapid.IntRange(0, 20).Draw(t, "settle")
		options, err := json.Marshal(rapid.MapOfN(text, text, 0, 3).Draw(t, "options"))
		if err != nil {
			t.Fatal(err)
		}
		c.Options = options
		wantRoundTrips(t, c)
	})
}

func FuzzParse(f *testing.F) {
	f.Add(readFile(f, "testdata/full.yml"))
	f.Add("nodes:\n- &a {hostname: A, taints: 'k:noschedule;j-'}\n- {<<: *a, hostname: b}")
	f.Add(`{"nodes": [{"address": "::1", "labels": {"a": 1.10}}], "options": {"a": [null, 1e3, "x\n"]}}`)
	f.Add(clusterfile)
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(string, []byte) (*cked.Cluster, error){Parse, Parser{}.Sealer} {
			if c, err := read("f", []byte(text)); err == nil {
				wantRoundTrips(t, c)
			} else if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
		}
	})
}

func largeFile() string {
	var text strings.Builder
	text.WriteString("nodes:\n")
	for i := range 5000 {
		fmt.Fprintf(&text, "  - hostname: node-%d\n    address: 10.0.%d.%d\n    labels:\n", i, i/250, i%250)
		for j := range 15 {
			fmt.Fprintf(&text, "      example.com/label-%d: value-%d\n", j, i%(1+j*j*j*j))
		}
	}
	return text.String()
}

func TestFiveThousandNodesSurvivePrintingAndStoring(t *testing.T) {
	c := mustParse(t, largeFile())
	if len(c.Nodes) != 5000 || len(c.Nodes[4999].Labels) != 15 {
		t.Fatalf("read %d nodes", len(c.Nodes))
	}
	wantRoundTrips(t, c)
}

func BenchmarkFiveThousandNodes(b *testing.B) {
	text := largeFile()
	c := mustParse(b, text)
	cluster, policy := mustEncode(b, c)
	for name, run := range map[string]func(*testing.B){
		"Parse":   func(b *testing.B) { mustParse(b, text) },
		"Marshal": func(b *testing.B) { mustMarshal(b, c) },
		"Encode":  func(b *testing.B) { mustEncode(b, c) },
		"Decode":  func(b *testing.B) { mustDecode(b, string(cluster), policy) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run(b)
			}
		})
	}
}
