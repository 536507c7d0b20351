package drain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/pods"
)

// HarmKind is a way in which a drain hurts a workload, or is held up by one.
type HarmKind string

// The kinds of harm. Only an audit reports HarmBlocks and HarmWaits; a plan has its blockers.
const (
	HarmBlocks        HarmKind = "blocks"
	HarmWebhook       HarmKind = "webhook"
	HarmAggregatedAPI HarmKind = "aggregated-api"
	HarmOutage        HarmKind = "outage"
	HarmData          HarmKind = "data"
	HarmPending       HarmKind = "pending"
	HarmNoSurge       HarmKind = "no-surge"
	HarmWaits         HarmKind = "waits"
)

var worstFirst = []HarmKind{HarmBlocks, HarmWebhook, HarmAggregatedAPI, HarmOutage, HarmData, HarmPending, HarmNoSurge, HarmWaits}

// Harm is one thing that would befall a workload.
type Harm struct {
	Kind HarmKind `json:"kind"`
	// Workload is a phrase such as "Deployment shop/web".
	Workload  string   `json:"workload"`
	Namespace string   `json:"namespace"`
	Nodes     []string `json:"nodes"`
	// Reason is that of the blocker, if it amounts to one.
	Reason cked.Reason `json:"reason,omitempty"`
	Why    string      `json:"why"`
	Fix    string      `json:"fix,omitempty"`
	// Commands free the pods that stay Pending.
	Commands []string `json:"commands,omitempty"`
}

// Message joins the cause and the fix.
func (h *Harm) Message() string { return strings.TrimSuffix(h.Why+"; "+h.Fix, "; ") }

// Harms gathers harms, and merges those that a workload meets on several nodes. The zero value is empty.
type Harms struct {
	found []*Harm
	index map[harmKey]*Harm
}

type harmKey struct {
	kind            HarmKind
	workload, about string
}

// add keeps the words of the first harm of a kind that is about the same thing.
func (hs *Harms) add(h Harm, about string) {
	key := harmKey{h.Kind, h.Workload, about}
	if known := hs.index[key]; known != nil {
		known.Nodes, known.Commands = append(known.Nodes, h.Nodes...), append(known.Commands, h.Commands...)
		return
	}
	if hs.index == nil {
		hs.index = map[harmKey]*Harm{}
	}
	hs.index[key], hs.found = &h, append(hs.found, &h)
}

// List returns the harms, the worst kind first.
func (hs *Harms) List() []Harm {
	list := make([]Harm, len(hs.found))
	for i, h := range hs.found {
		list[i] = *h
		list[i].Nodes = slices.Compact(slices.Sorted(slices.Values(h.Nodes)))
	}
	slices.SortStableFunc(list, func(a, b Harm) int {
		return cmp.Or(slices.Index(worstFirst, a.Kind)-slices.Index(worstFirst, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return list
}

func harmTo(view *live.View, pod *live.Pod, kind HarmKind, why, fix string) Harm {
	return Harm{Kind: kind, Workload: view.DescribeOwner(pod), Namespace: pod.Namespace, Nodes: []string{pod.Node}, Why: why, Fix: fix}
}

// AddBlocker notes that a pod holds up the drain of its node.
func (hs *Harms) AddBlocker(view *live.View, pod *live.Pod, b cked.Blocker) {
	h := harmTo(view, pod, HarmWaits, b.Message, "")
	if b.NeedsAction {
		h.Kind = HarmBlocks
		h.Why, h.Fix, _ = strings.Cut(b.Message, "; ")
	}
	if b.Reason == cked.ReasonPDB {
		h.Why = "PodDisruptionBudget " + b.Object + ": " + h.Why
	}
	h.Reason = b.Reason
	hs.add(h, string(b.Reason))
}

func (hs *Harms) addData(node string, data pods.Data) {
	namespace, _, _ := strings.Cut(cmp.Or(data.Pod, data.Claim), "/")
	h := Harm{
		Kind: HarmData, Workload: cmp.Or(data.Workload, "PersistentVolumeClaim "+data.Claim), Namespace: namespace, Nodes: []string{node},
		Why: "the data in its " + data.String() + " would be lost", Fix: "keep it on a volume that can follow the pod",
	}
	if data.Source == live.EmptyDir {
		h.Fix += ", or name " + data.Volume + " in the annotation " + live.SafeVolumesAnnotation + " if it is scratch space"
	}
	if !data.Consented {
		h.Reason = data.Reason()
		h.Fix += "; the node waits for --allow " + string(h.Reason)
	}
	hs.add(h, data.String()+string(h.Reason))
}
