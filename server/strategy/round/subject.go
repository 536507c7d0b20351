package round

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// Command is a command line for a person to copy. The first one among the arguments of Wait or Stuck
// becomes the blocker's Command.
type Command string

// String returns the command as a message quotes it.
func (c Command) String() string { return "`" + string(c) + "`" }

func firstCommand(args []any) string {
	for _, arg := range args {
		if c, ok := arg.(Command); ok {
			return string(c)
		}
	}
	return ""
}

// Describe gives a blocker the workload, the pod and the command that follow from its object, where
// it has none of its own.
func (r *Round) Describe(e *Entry, b *cked.Blocker) {
	var lookup string
	if strings.Contains(b.Object, "/") {
		lookup = r.describeObject(e, b)
	}
	switch {
	case b.Command != "":
	case lookup != "":
		b.Command = lookup
	case b.NeedsAction && b.Reason.Waivable() && !e.Unrecorded && !e.Proposed && strings.HasSuffix(b.Message, e.Waiver(b.Reason)):
		b.Command = string(e.Approve("--allow", string(b.Reason)))
	case b.NeedsAction && r.View.Node(b.Object) != nil:
		b.Command = "kubectl describe node " + b.Object
	}
}

// describeObject returns the command that shows an object in a namespace, if the blocker is about one.
func (r *Round) describeObject(e *Entry, b *cked.Blocker) string {
	kind, name := b.Namespaced()
	key := live.Key(name)
	pod := r.View.Pods.Get(key)
	switch {
	case key.Name == "":
		return ""
	case kind != "":
		b.Workload, pod = cmp.Or(b.Workload, b.Object), nil
	case b.Reason == cked.ReasonPDB && r.View.Budgets.Get(key) != nil:
		kind, pod = "pdb", nil
	case b.Reason == cked.ReasonSurge && r.View.Deployments.Get(key) != nil:
		kind, pod, b.Workload = "deployment", nil, r.View.Deployments.Get(key).Describe()
	case b.Reason == cked.ReasonLoadBalancer:
		kind, pod = "service", nil
	case pod != nil:
		kind = "pod"
	case b.Reason == cked.ReasonLocalVolume:
		kind, pod = "pvc", r.userOf(e, key)
	default:
		return ""
	}
	if pod != nil {
		b.Workload, b.Pod = r.View.DescribeOwner(pod), pod.String()
	}
	command := "kubectl -n " + key.Namespace + " describe " + strings.ToLower(kind)
	// Kubernetes lets a PodDisruptionBudget or an owner have almost any name, which a shell could take
	// for a command, and kubectl for a flag. With no name, kubectl describes all in the namespace.
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return command
	}
	return command + " " + key.Name
}

// userOf returns a pod on an entry's node that uses a claim, or nil.
func (r *Round) userOf(e *Entry, claim live.Key) (user *live.Pod) {
	for _, pod := range r.View.PodsOn(e.Node) {
		if pod.Namespace == claim.Namespace && slices.Contains(pod.Claims, claim.Name) && (user == nil || pod.Name < user.Name) {
			user = pod
		}
	}
	return user
}
