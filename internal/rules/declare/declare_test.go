package declare

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// attributes reads words: k=v is a label, @k=v an annotation, cordon and uncordon set
// unschedulable, and the rest are taints.
func attributes(text string) cked.Attributes {
	a := cked.Attributes{Labels: map[string]string{}, Annotations: map[string]string{}}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		switch taints, err := cked.ParseTaints(word); {
		case err == nil:
			a.Taints = append(a.Taints, taints...)
		case key[0] == '@':
			a.Annotations[key[1:]] = value
		case strings.HasSuffix(word, "cordon"):
			a.Unschedulable = new(word == "cordon")
		default:
			a.Labels[key] = value
		}
	}
	return a
}

func nodeWith(text string) *corev1.Node {
	a, node := attributes(text), &corev1.Node{}
	node.Labels, node.Annotations, node.Spec.Unschedulable = a.Labels, a.Annotations, a.Unschedulable != nil
	for _, t := range a.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return node
}

func listed(text string) Subject { return Subject{Listed: &cked.Node{Attributes: attributes(text)}} }

func rule(selector, text string) cked.NodeRule {
	return cked.NodeRule{Selector: selector, Attributes: attributes(text)}
}

func applied(node *corev1.Node, s Subject, rules ...cked.NodeRule) *corev1.Node {
	node = live.Editable(node)
	New(&cked.Cluster{TaintControlPlane: true, NodeRules: rules}).Apply(node, s)
	return node
}

func wantNode(t *testing.T, name string, got *corev1.Node, want string) {
	t.Helper()
	if changes := Changes(nodeWith(want), got); len(changes) > 0 {
		t.Errorf("%s: against %q it has %q", name, want, changes)
	}
}

func TestOnlyWhatCkedAddedLeavesWithTheFile(t *testing.T) {
	for _, c := range []struct{ name, before, file, during, after string }{
		{"added", "x=1", "a=1 @b=2 c:NoSchedule", "x=1 a=1 @b=2 c:NoSchedule", "x=1"},
		{"there before", "a=0 @b=0 c=0:NoSchedule", "a=1 @b=1 c=1:NoSchedule", "a=1 @b=1 c=1:NoSchedule", "a=1 @b=1 c=1:NoSchedule"},
		{"another effect", "c:NoExecute", "c:NoSchedule", "c:NoExecute c:NoSchedule", "c:NoExecute"},
		{"removals", "a:NoSchedule a:NoExecute b:NoSchedule b:NoExecute", "a- b:NoExecute-", "b:NoSchedule", "b:NoSchedule"},
		{"a role", "", rolePrefix + "db=", rolePrefix + "db=", rolePrefix + "db="},
		{"a cordon", "", "cordon", "cordon", "cordon"},
		{"an uncordon", "cordon", "uncordon", "", ""},
		{"a damaged note", `a=1 @cked/declared={"labels":["a"],"taints":7}`, "", "a=1", "a=1"},
	} {
		during := applied(nodeWith(c.before), listed(c.file))
		wantNode(t, c.name+", declared", during, c.during)
		wantNode(t, c.name+", dropped", applied(during, Subject{}), c.after)
	}
}

func TestTheNodeOutranksRulesAndRulesTheProvider(t *testing.T) {
	s := listed("a=own own=yes t=own:NoSchedule")
	s.Provided = attributes("a=cloud b=cloud cloud=yes u:NoSchedule")
	got := applied(nodeWith("t:NoExecute"), s,
		rule("cloud,own", "a=first b=first c=first t- u- cordon"), rule("c=first", "d=second uncordon"), rule("missing", "e=third"))
	wantNode(t, "ranks", got, "a=own own=yes b=first cloud=yes c=first d=second t=own:NoSchedule")
}

func TestARuleLetsGoOnceTheLabelThatItSelectsLeavesTheFile(t *testing.T) {
	db := rule("pool=db", "db:NoSchedule")
	wantNode(t, "in one step", applied(applied(nodeWith(""), listed("pool=db"), db), Subject{}, db), "")
}

func TestAnEntryOutranksAnUncordon(t *testing.T) {
	wantNode(t, "leaving", applied(nodeWith("cordon"), Subject{Leaving: true}, rule("", "uncordon")), "cordon")
}

func TestAControlPlaneKeepsItsInstallersValues(t *testing.T) {
	const role = cked.ControlPlaneLabel
	s := Subject{Listed: &cked.Node{ControlPlane: true}}
	wantNode(t, "bare", applied(nodeWith(""), s), role+"= "+role+":NoSchedule")
	installed := role + "=true " + role + "=true:NoSchedule"
	wantNode(t, "installed", applied(nodeWith(installed), s), installed)
}

func TestAWithheldTaintIsNeitherAddedNorGivenItsValue(t *testing.T) {
	before := applied(nodeWith("c:NoExecute"), listed("a=1:NoExecute"))
	s := listed("a=2:NoExecute b:NoExecute c:NoExecute d:NoSchedule")
	if s.Withheld = Evicting(before, applied(before, s)); len(s.Withheld) != 2 {
		t.Fatalf("evicting: %v", s.Withheld)
	}
	after := applied(before, s)
	wantNode(t, "withheld", after, "a=1:NoExecute a=2:NoSchedule b:NoSchedule c:NoExecute d:NoSchedule")
	wantNode(t, "dropped", applied(after, Subject{}), "c:NoExecute")
}

func TestNoScheduleStandsInForAWithheldTaint(t *testing.T) {
	for _, c := range []struct{ name, has, declared, withheld, applied string }{
		{"alone", "", "a=1:NoExecute", "a=1:NoSchedule", "a=1:NoExecute"},
		{"declared too", "", "a=2:NoSchedule a=1:NoExecute", "a=2:NoSchedule", "a=1:NoExecute a=2:NoSchedule"},
		{"someone else's", "a=2:NoSchedule", "a=1:NoExecute", "a=2:NoSchedule", "a=1:NoExecute a=2:NoSchedule"},
		{"declared as removed", "a=2:NoSchedule", "a:NoSchedule- a=1:NoExecute", "a=2:NoSchedule", "a=1:NoExecute"},
	} {
		before, s := nodeWith(c.has), listed(c.declared)
		s.Withheld = Evicting(before, applied(before, s))
		after := applied(applied(before, s), s)
		wantNode(t, c.name+", withheld", after, c.withheld)
		wantNode(t, c.name+", applied", applied(after, listed(c.declared)), c.applied)
		wantNode(t, c.name+", dropped", applied(after, Subject{}), c.has)
	}
}

func TestChangesReadAsADiff(t *testing.T) {
	got := Changes(nodeWith("a=1 b=1 t:NoSchedule"), nodeWith("a=2 @c=3 @cked/declared={} cordon"))
	if want := []string{"~ label a=2 (was a=1)", "- label b=1", "+ annotation c=3", "- taint t:NoSchedule", "+ cordon"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnySeriesOfFilesSettlesAtOnceAndLeavesNoTrace(t *testing.T) {
	word := rapid.SampledFrom(strings.Fields("a=1 a=2 b= @a=1 @a=2 t=1:NoSchedule t=2:NoSchedule t:NoExecute t- t:NoSchedule- u:NoSchedule"))
	text := rapid.Map(rapid.SliceOfN(word, 0, 4), func(words []string) string { return strings.Join(words, " ") })
	rapid.Check(t, func(t *rapid.T) {
		original := nodeWith("other=1 @other=1 other:NoSchedule")
		node := original
		for range 4 {
			s := listed(text.Draw(t, "own"))
			s.Provided = attributes(text.Draw(t, "provided"))
			rules := []cked.NodeRule{rule("other", text.Draw(t, "rule")), rule("a=1", "c=1 t-")}
			node = applied(node, s, rules...)
			if again := applied(node, s, rules...); !Same(node, again) {
				t.Fatalf("a second pass makes %q", Changes(node, again))
			}
		}
		if node = applied(node, Subject{}); !Same(original, node) {
			t.Fatalf("left behind: %q, %v", Changes(original, node), node.Annotations)
		}
	})
}
