package cked

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Infrastructure is how commands reach the world. Reads are never cached. Each change is made
// only while the leader's lease cannot have run out, and only to the very object that was passed.
//
// cked implements it and the interfaces it returns; later versions may add methods to them.
type Infrastructure interface {
	Nodes() Nodes
	Pods() Pods
	Entries() Entries
	// Members returns nil if the cluster's own etcd is not configured.
	Members() Members
	// Run runs a program to its end, or kills its process group when ctx ends. An exit status
	// other than 0 is no error.
	Run(ctx context.Context, program Program) (Exit, error)
}

// Nodes reads and changes Node objects. Errors are those of the Kubernetes API.
type Nodes interface {
	Get(ctx context.Context, name string) (*corev1.Node, error)
	// WithAddress returns the Nodes that report an address, or have it as their name. They hold only
	// names, addresses and identities, and must not be changed.
	WithAddress(ctx context.Context, address string) ([]*corev1.Node, error)
	// Patch sends the labels, annotations, taints, cordon and conditions that differ, provided
	// that the Node is still at the version of before. It returns the Node as stored.
	Patch(ctx context.Context, before, after *corev1.Node) (*corev1.Node, error)
	// Delete deletes the Node, provided that it is still at this version.
	Delete(ctx context.Context, node *corev1.Node) error
}

// Pods reads and changes Pod objects. Errors are those of the Kubernetes API.
type Pods interface {
	Get(ctx context.Context, namespace, name string) (*corev1.Pod, error)
	OnNode(ctx context.Context, node string) ([]corev1.Pod, error)
	// Patch sends the labels, annotations and owners that differ, provided that the Pod is still at the
	// version of before. It returns the Pod as stored.
	Patch(ctx context.Context, before, after *corev1.Pod) (*corev1.Pod, error)
	// Evict asks once for the eviction of the Pod with this UID.
	Evict(ctx context.Context, pod *corev1.Pod) error
	// Delete deletes the Pod with this UID, whatever its PodDisruptionBudget says.
	Delete(ctx context.Context, pod *corev1.Pod) error
}

// ErrChanged says that an entry was not saved because it has changed since it was read.
var ErrChanged = errors.New("the entry has changed since it was read")

// Entries reads and writes entries.
type Entries interface {
	Get(ctx context.Context, id EntryID) (*Entry, error)
	// Save stores the entry if leaderKey still leads and the stored entry is still at
	// entry.Revision, which it then advances. If the entry has moved on it returns ErrChanged.
	Save(ctx context.Context, leaderKey string, entry *Entry) error
}

// Members reads and shrinks the membership of the etcd that Kubernetes itself runs on.
type Members interface {
	// List asks every member for its health.
	List(ctx context.Context) ([]Member, error)
	// CheckRights fails unless etcd would let cked remove a member. It changes nothing.
	CheckRights(ctx context.Context) error
	// Remove removes a member through one of the others. If it leads, one of them takes over first.
	Remove(ctx context.Context, member Member, others []Member) error
}

// Member is a member of an etcd cluster.
type Member struct {
	ID         uint64
	Name       string
	PeerURLs   []string
	ClientURLs []string
	Learner    bool
	Healthy    bool
	// Alarms are those that it reports. Every member that runs reports the alarms of all.
	Alarms []MemberAlarm
}

// MemberAlarm is an alarm that a member of an etcd cluster has raised.
type MemberAlarm struct {
	MemberID uint64
	// Kind is etcd's word for it, such as NOSPACE or CORRUPT.
	Kind string
}

// Program is a command line, run with no shell.
type Program struct {
	Args []string
	// Env holds "NAME=value" pairs to add to the server's environment.
	Env   []string
	Stdin []byte
	// Timeout is zero for none.
	Timeout time.Duration
}

// Exit is how a Program ended.
type Exit struct {
	Status int
	// Stdout is the end of its standard output.
	Stdout string
	// LastLine is the last line that it wrote to either stream.
	LastLine string
}
