package live

import "k8s.io/apimachinery/pkg/labels"

// ExtensionKind is a way in which the API server comes to depend on pods.
type ExtensionKind string

// The kinds of Extension.
const (
	MutatingWebhook   ExtensionKind = "MutatingWebhookConfiguration"
	ValidatingWebhook ExtensionKind = "ValidatingWebhookConfiguration"
	AggregatedAPI     ExtensionKind = "APIService"
)

// Extension is an admission webhook or an aggregated API that pods of the cluster serve.
type Extension struct {
	Kind ExtensionKind
	Name string
	// Service is what the API server calls, and Selector chooses its pods.
	Service  Key
	Selector labels.Selector
	// FailsOpen is failurePolicy: Ignore.
	FailsOpen bool
}
