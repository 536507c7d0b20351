package config

import (
	"cmp"
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// Target names the cluster that a command works on. A pod that uses its service account has no
// kubeconfig, and so only a Server.
type Target struct {
	Cluster string `json:"cluster"`
	Context string `json:"context"`
	Server  string `json:"server"`
}

// Target leaves out what it cannot read. Kubernetes reports that.
func (f Flags) Target() (t Target) {
	kube, err := f.Kubernetes()
	if bounded.Exceeded(err) {
		return t
	}
	if err == nil {
		t.Server = cked.RedactURLs(kube.Host)
	}
	if raw, err := f.kubeconfig().RawConfig(); err == nil {
		if name := cmp.Or(f.Context, raw.CurrentContext); raw.Contexts[name] != nil {
			t.Cluster, t.Context = raw.Contexts[name].Cluster, name
		}
	}
	return t
}

func (t Target) String() string {
	if t.Context == "" {
		return "Cluster at " + t.Server
	}
	return fmt.Sprintf("Cluster %s at %s, context %s", t.Cluster, t.Server, t.Context)
}
