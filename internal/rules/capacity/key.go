package capacity

import (
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// key spells a value out without ambiguity, so that equal values can share what is known of them.
type key []byte

func (k *key) reset() *key {
	*k = (*k)[:0]
	return k
}

func (k *key) numbers(numbers ...int64) {
	for _, n := range numbers {
		*k = binary.AppendVarint(*k, n)
	}
}

func (k *key) words(words ...string) {
	*k = binary.AppendUvarint(*k, uint64(len(words)))
	for _, word := range words {
		*k = append(binary.AppendUvarint(*k, uint64(len(word))), word...)
	}
}

func (k *key) labels(labels map[string]string) {
	names := make([]string, 0, 8)
	for name := range labels {
		names = append(names, name)
	}
	slices.Sort(names)
	k.numbers(int64(len(names)))
	for _, name := range names {
		k.words(name, labels[name])
	}
}

func (k *key) nodeSelector(selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	k.numbers(int64(len(selector.NodeSelectorTerms)))
	for _, term := range selector.NodeSelectorTerms {
		for _, requirements := range [][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
			k.numbers(int64(len(requirements)))
			for _, r := range requirements {
				k.words(r.Key, string(r.Operator))
				k.words(r.Values...)
			}
		}
	}
}

// intern returns what a table holds under a key, and builds it if it is the first of its kind.
func intern[T any](table map[string]*T, k *key, build func() *T) *T {
	if found := table[string(*k)]; found != nil {
		return found
	}
	name := string(*k)
	built := build()
	table[name] = built
	return built
}
