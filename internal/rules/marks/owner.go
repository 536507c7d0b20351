package marks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

const (
	// OwnerAnnotation holds the Owner of a Node's marks.
	OwnerAnnotation = "cked/owner"
	// AdoptedAnnotation lists the entries whose marks another state has taken over. It outlasts the
	// marks, so that an owner which was not looking cannot miss it. Each owner removes its own item.
	AdoptedAnnotation = "cked/adopted"

	// maxAdopted bounds that list, as a state that was thrown away never removes its item.
	maxAdopted = 16
	// unknownState stands for the state of an annotation that cannot be read.
	unknownState cked.StateID = "unknown"
)

// Owner is the state that has marked a Node, and the request for which it did.
type Owner struct {
	State cked.StateID `json:"state"`
	// By is a user, or the source that made the entry.
	By     string    `json:"by,omitempty"`
	Host   string    `json:"host,omitempty"`
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// NewOwner returns the owner of an entry's marks. server is the host of an entry that no person asked for.
func NewOwner(state cked.StateID, e *cked.Entry, server string) Owner {
	o := Owner{State: state, By: cmp.Or(e.RequestedBy, string(e.Source)), Host: server, At: e.RequestedAt.UTC().Truncate(time.Second), Reason: e.Reason}
	if at := strings.LastIndex(e.RequestedBy, "@"); at >= 0 {
		o.By, o.Host = e.RequestedBy[:at], e.RequestedBy[at+1:]
	}
	return o
}

func (o Owner) String() string {
	text := strings.TrimSuffix(cmp.Or(o.By, "someone")+"@"+o.Host, "@")
	if !o.At.IsZero() {
		text += " at " + o.At.UTC().Format(time.RFC3339)
	}
	if o.Reason != "" {
		return phrase.Clip(fmt.Sprintf("%s (state %s, reason %.100q)", text, o.State, o.Reason))
	}
	return phrase.Clip(fmt.Sprintf("%s (state %s)", text, o.State))
}

// Owned reports whether a Node bears marks that name their owner. Removing EntryAnnotation disowns them.
func Owned(node *corev1.Node) bool {
	return node != nil && node.Annotations[OwnerAnnotation] != "" && node.Annotations[EntryAnnotation] != ""
}

// Unstamped reports whether a Node bears marks from before they named their owner.
func Unstamped(node *corev1.Node) bool {
	return node != nil && node.Annotations[OwnerAnnotation] == "" && node.Annotations[EntryAnnotation] != ""
}

// LeftUnstampedBy reports whether a Node bears the unstamped marks of an entry. Every state counts its
// entries from zero, so the Node must be the entry's too. A cancelled entry has left no marks.
func LeftUnstampedBy(node *corev1.Node, e *cked.Entry) bool {
	return Unstamped(node) && BelongTo(node, e.ID()) && e.Status != cked.Cancelled &&
		(e.Machine.UID == node.UID || e.Retired() && e.Machine.Runs(node))
}

// OwnerOf returns the owner of a Node's marks, or nil.
func OwnerOf(node *corev1.Node) *Owner {
	if !Owned(node) {
		return nil
	}
	owner := &Owner{State: unknownState}
	if err := json.Unmarshal([]byte(node.Annotations[OwnerAnnotation]), owner); err != nil {
		return &Owner{State: unknownState}
	}
	return owner
}

// OtherOwner returns the owner of a Node's marks if that is another state, and else nil.
func OtherOwner(node *corev1.Node, state cked.StateID) *Owner {
	// Each decision asks this of each marked Node, so the usual answer takes no decoding.
	if !Owned(node) || strings.HasPrefix(node.Annotations[OwnerAnnotation], `{"state":"`+string(state)+`"`) {
		return nil
	}
	if owner := OwnerOf(node); owner.State != state {
		return owner
	}
	return nil
}

// SameOwner reports whether what was decided for one version of a Node may be done to another.
func SameOwner(a, b *corev1.Node) bool {
	first, second := OwnerOf(a), OwnerOf(b)
	if first == nil || second == nil {
		return first == second && a.Annotations[AdoptedAnnotation] == b.Annotations[AdoptedAnnotation]
	}
	return first.State == second.State
}

// Stamp names the owner of a Node's marks.
func Stamp(node *corev1.Node, owner Owner) {
	// Only a time beyond the year 9999 fails, and no stored entry has one.
	text, _ := json.Marshal(owner)
	node.Annotations[OwnerAnnotation] = string(text)
}

// Adopt gives the marks of another state to an entry, and leaves word for their first owner.
func Adopt(node *corev1.Node, id cked.EntryID, owner Owner) {
	if first := OtherOwner(node, owner.State); first != nil {
		items := append(adopted(node), adoptedItem(first.State, node.Annotations[EntryAnnotation]))
		setAdopted(node, items[max(0, len(items)-maxAdopted):])
	}
	node.Annotations[EntryAnnotation] = id.String()
	Stamp(node, owner)
}

// AdoptedFrom reports whether another state has taken over the marks of an entry. node may be nil.
func AdoptedFrom(node *corev1.Node, state cked.StateID, id cked.EntryID) bool {
	return node != nil && node.Annotations[AdoptedAnnotation] != "" && slices.Contains(adopted(node), adoptedItem(state, id.String()))
}

// AcknowledgeAdoption removes the word that Adopt left for an entry.
func AcknowledgeAdoption(node *corev1.Node, state cked.StateID, id cked.EntryID) {
	setAdopted(node, slices.DeleteFunc(adopted(node), func(item string) bool { return item == adoptedItem(state, id.String()) }))
}

func setAdopted(node *corev1.Node, items []string) {
	if node.Annotations[AdoptedAnnotation] = strings.Join(items, ","); len(items) == 0 {
		delete(node.Annotations, AdoptedAnnotation)
	}
}

func adopted(node *corev1.Node) []string { return listIn(node, AdoptedAnnotation) }

func adoptedItem(state cked.StateID, entry string) string { return string(state) + ":" + entry }

// TakenOutByOther returns the other state that has a node out now, or nil. A node that it has drained
// for good, or keeps out after its retirement, is not work in progress.
func TakenOutByOther(node *corev1.Node, state cked.StateID) *Owner {
	if !node.Spec.Unschedulable || condition(node, planned) == nil || ourCondition(node, drained) && !ourCondition(node, underMaintenance) {
		return nil
	}
	return OtherOwner(node, state)
}
