//go:build mtest

package mtest

import (
	"fmt"
	"path"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/mtest/lab"
)

const (
	adminsGroup = "system:masters"
	// serversGroup has the role of deploy/rbac.yaml and no more. Each server is a user of its host's name.
	serversGroup = "cked"
)

func (w *world) startControlPlane() {
	h := w.addHost("control", lab.Namespaces, "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	w.control = h
	w.issue(h)
	admin := w.kubeconfig("admin", adminsGroup)
	w.must(h.Write("/etc/kubeconfig", admin))
	w.must(h.Write("/etc/audit-policy.yml", w.read("testdata/audit-policy.yml")))
	w.must(h.AddService("etcd", "etcd", "--data-dir=/var/lib/etcd", "--log-level=warn"))
	w.must(h.AddService("kube-apiserver", "kube-apiserver",
		"--etcd-servers=http://127.0.0.1:2379",
		"--advertise-address="+h.Address.String(),
		"--tls-cert-file=/etc/tls/host.crt", "--tls-private-key-file=/etc/tls/host.key", "--client-ca-file=/etc/tls/ca.crt",
		"--kubelet-client-certificate=/etc/tls/host.crt", "--kubelet-client-key=/etc/tls/host.key", "--kubelet-certificate-authority=/etc/tls/ca.crt",
		"--kubelet-preferred-address-types=InternalIP",
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=mtest", "--service-account-key-file=/etc/tls/host.key", "--service-account-signing-key-file=/etc/tls/host.key",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--audit-policy-file=/etc/audit-policy.yml", "--audit-log-path=/var/log/audit.log",
	))
	w.must(h.PowerOn())

	config, err := clientcmd.RESTConfigFromKubeConfig(admin)
	w.must(err)
	config.QPS = -1
	w.kube, err = kubernetes.NewForConfig(config)
	w.must(err)
	w.eventually("the API server to be ready", func() error {
		return w.kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(w.ctx).Error()
	})

	shared := []string{"--kubeconfig=/etc/kubeconfig", "--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=400"}
	for _, command := range [][]string{
		{"kube-scheduler"},
		{"kube-controller-manager", fmt.Sprint("--node-monitor-grace-period=", w.stretch(10*time.Second)), "--node-monitor-period=1s"},
	} {
		w.must(h.AddService(command[0], append(command, shared...)...))
		w.must(h.Start(command[0]))
	}
	grantRole(w)
}

func grantRole(w *world) {
	var role rbacv1.ClusterRole
	w.must(yaml.Unmarshal(w.read("../deploy/rbac.yaml"), &role))
	role.Name = "cked-servers" // the chart brings its own
	_, err := w.kube.RbacV1().ClusterRoles().Create(w.ctx, &role, metav1.CreateOptions{})
	w.must(err)
	_, err = w.kube.RbacV1().ClusterRoleBindings().Create(w.ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: serversGroup}},
	}, metav1.CreateOptions{})
	w.must(err)
}

func (w *world) kubeconfig(user, group string) []byte {
	pair, err := w.ca.Issue(user, group)
	w.must(err)
	const name = "mtest"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: fmt.Sprintf("https://%s:6443", w.control.Address), CertificateAuthorityData: w.ca.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	w.must(err)
	return content
}

// auditEnd marks the present for writes.
func (w *world) auditEnd() int64 { return int64(len(w.read(w.control.LogFile("audit")))) }

// writes returns what the servers have tried to do to Nodes and pods since a mark, as the API
// server logged it.
func (w *world) writes(since int64) []testcluster.AuditEvent {
	w.t.Helper()
	events, err := testcluster.ReadAudit(w.control.LogFile("audit"), since)
	w.must(err)
	return events
}

// checkSilent fails the test if any of these servers has written since a mark.
func (w *world) checkSilent(since int64, servers ...*lab.Host) {
	w.t.Helper()
	for _, e := range w.writes(since) {
		if slices.ContainsFunc(servers, func(h *lab.Host) bool { return h.Name == e.User }) {
			w.t.Errorf("a server that must not lead wrote: %s", e)
		}
	}
}

// checkRemovals fails the test if a pod was deleted instead of evicted, or anything removed twice.
func (w *world) checkRemovals(since int64) {
	w.t.Helper()
	removed := map[string]bool{}
	for _, e := range w.writes(since) {
		object := path.Join(e.Resource, e.Name)
		switch {
		case e.Verb == "patch":
		case e.Resource == "pods" && e.Subresource != "eviction":
			w.t.Errorf("a pod was not evicted: %s", e)
		case e.Code/100 == 2 && removed[object]:
			w.t.Errorf("%s was removed twice: %s", object, e)
		case e.Code/100 == 2:
			removed[object] = true
		}
	}
}
