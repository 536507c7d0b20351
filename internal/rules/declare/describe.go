package declare

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// Describe returns the labels and taints of a Node that a person may want kept as they are. It
// leaves out annotations and the cordon, and whatever Kubernetes, a cloud or an autoscaler keeps
// up to date, as declaring those would start a fight.
func Describe(node *corev1.Node) cked.Attributes {
	var a cked.Attributes
	for key, value := range node.Labels {
		if managedByOthers(key) || key == cked.ControlPlaneLabel {
			continue
		}
		if a.Labels == nil {
			a.Labels = map[string]string{}
		}
		a.Labels[key] = value
	}
	for _, t := range node.Spec.Taints {
		if taint := (cked.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}); !taint.Reserved() && !managedByOthers(t.Key) && !passing.MatchString(t.Key) {
			a.Taints = append(a.Taints, taint)
		}
	}
	return a
}

// passing matches the keys of taints that an agent takes off once it has started.
var passing = regexp.MustCompile(`not-ready|uninitialized|startup`)

var othersDomains = []string{
	"kubernetes.io", "k8s.io", "x-k8s.io", "karpenter.sh", "cke.cybozu.com", "cilium.io",
	"google.com", "gke.io", "amazonaws.com", "aws.com", "k8s.aws", "azure.com", "digitalocean.com", "hetzner.cloud",
}

func managedByOthers(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	if !prefixed {
		return strings.HasSuffix(key, "ClusterAutoscaler")
	}
	within := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return cked.ReservedKey(key) || !isRole(key) && key != "kubernetes.io/role" &&
		slices.ContainsFunc(othersDomains, within)
}
