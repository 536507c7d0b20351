package cked

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseTaintsReadsEachForm(t *testing.T) {
	for text, want := range map[string][]Taint{
		"k=v:NoSchedule":            {{Key: "k", Value: "v", Effect: "NoSchedule"}},
		"example.com/k:noexecute":   {{Key: "example.com/k", Effect: "NoExecute"}},
		"k=:PREFERNOSCHEDULE":       {{Key: "k", Effect: "PreferNoSchedule"}},
		"k:NoSchedule-":             {{Key: "k", Effect: "NoSchedule", Remove: true}},
		"k=v:NoSchedule-":           {{Key: "k", Effect: "NoSchedule", Remove: true}},
		"a = 1 : NoSchedule ; b- ;": {{Key: "a", Value: "1", Effect: "NoSchedule"}, {Key: "b", Remove: true}},
	} {
		if got, err := ParseTaints(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("ParseTaints(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseTaintsSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"; ;":              "is empty",
		"k=v":              "has no effect",
		"k:NoSchedul":      `"NoSchedul" is not an effect; use NoSchedule, PreferNoSchedule or NoExecute`,
		"=v:NoSchedule":    "not a valid key",
		"k=a=b:NoSchedule": "not a valid value",
		"k=v-":             "a removal takes no value",
		"k--":              "not a valid key",
		"a:X;b:Y":          `"Y" is not an effect`,
	} {
		if got, err := ParseTaints(text); err == nil || got != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseTaints(%q) = %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestTaintsSurviveTheirStringForm(t *testing.T) {
	const word = `[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,8}[a-zA-Z0-9])?`
	taint := rapid.Custom(func(t *rapid.T) Taint {
		taint := Taint{
			Key:    rapid.StringMatching(`(example\.com/)?`+word).Draw(t, "key"),
			Effect: rapid.SampledFrom(taintEffects).Draw(t, "effect"),
			Remove: rapid.Bool().Draw(t, "remove"),
		}
		if !taint.Remove {
			taint.Value = rapid.StringMatching(`(`+word+`)?`).Draw(t, "value")
		} else if rapid.Bool().Draw(t, "every effect") {
			taint.Effect = ""
		}
		return taint
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(taint, 1, 4).Draw(t, "taints")
		if got, err := ParseTaints(joinTaints(want)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func FuzzParseTaints(f *testing.F) {
	for _, seed := range []string{"k=v:NoSchedule", "a.b/c=:noexecute;d-", "k=v:NoSchedule-", ":-", "k=v:w:NoSchedule"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		taints, err := ParseTaints(text)
		if err != nil {
			return
		}
		if again, err := ParseTaints(joinTaints(taints)); err != nil || !slices.Equal(again, taints) {
			t.Fatalf("%q gave %v, and then %v, %v", text, taints, again, err)
		}
	})
}

func joinTaints(taints []Taint) string {
	texts := make([]string, len(taints))
	for i, t := range taints {
		texts[i] = t.String()
	}
	return strings.Join(texts, ";")
}
