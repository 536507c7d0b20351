package live

import (
	"hash/maphash"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Budget is a trimmed PodDisruptionBudget.
type Budget struct {
	Key
	UID                          types.UID
	Version                      Version
	Generation                   int64
	Selector                     labels.Selector
	MinAvailable, MaxUnavailable *intstr.IntOrString
	// AlwaysEvictsUnready is unhealthyPodEvictionPolicy: AlwaysAllow.
	AlwaysEvictsUnready bool
	// Current says that the status has caught up with the spec.
	Current bool

	Allowed, Healthy, Required, Expected int
	// Disrupted holds the pods whose evictions Allowed has already paid for.
	Disrupted map[string]metav1.Time
	// ClosedSince is when it last came to allow no eviction.
	ClosedSince time.Time
	// Failure is the controller's message when it cannot work the status out.
	Failure string

	// needs is one label that every selected pod has, if there is one.
	needs label
}

// BudgetOf trims a PodDisruptionBudget.
func BudgetOf(pdb *policyv1.PodDisruptionBudget) *Budget {
	policy := pdb.Spec.UnhealthyPodEvictionPolicy
	b := &Budget{
		Key: Key{pdb.Namespace, pdb.Name}, UID: pdb.UID, Version: VersionOf(pdb.ResourceVersion), Generation: pdb.Generation,
		Selector:     selectorOf(pdb.Spec.Selector),
		MinAvailable: pdb.Spec.MinAvailable, MaxUnavailable: pdb.Spec.MaxUnavailable,
		AlwaysEvictsUnready: policy != nil && *policy == policyv1.AlwaysAllow,
		Current:             pdb.Status.ObservedGeneration >= pdb.Generation,
		Allowed:             int(pdb.Status.DisruptionsAllowed), Healthy: int(pdb.Status.CurrentHealthy),
		Required: int(pdb.Status.DesiredHealthy), Expected: int(pdb.Status.ExpectedPods),
		Disrupted: pdb.Status.DisruptedPods,
	}
	for _, c := range pdb.Status.Conditions {
		if c.Reason == policyv1.SyncFailedReason {
			b.Failure = c.Message
		}
		if c.Type == policyv1.DisruptionAllowedCondition && c.Status == metav1.ConditionFalse {
			b.ClosedSince = c.LastTransitionTime.Time
		}
	}
	if pdb.Spec.Selector != nil {
		for key, value := range pdb.Spec.Selector.MatchLabels {
			if b.needs.key == "" || key < b.needs.key {
				b.needs = label{key, value}
			}
		}
	}
	return b
}

// Intact reports whether the budget requires some healthy pods, and has as many.
func (b *Budget) Intact() bool { return b.Required > 0 && b.Healthy >= b.Required }

// Digest stands for some content, and is good only within one process.
type Digest uint64

var digestSeed = maphash.MakeSeed()

// BudgetID is a digest of a budget's name. A decision notes thousands, and a name is slower to look up.
type BudgetID Digest

// ID returns the budget's.
func (b *Budget) ID() BudgetID { return BudgetID(maphash.Comparable(digestSeed, b.Key)) }

// digest stands for the budget's name and what it selects.
func (b *Budget) digest() Digest {
	type selection struct {
		Key
		terms string
		all   bool
	}
	return Digest(maphash.Comparable(digestSeed, selection{b.Key, b.Selector.String(), b.Selector.Empty()}))
}

// selectorOf reads a selector as the API server does: an invalid one selects nothing.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
