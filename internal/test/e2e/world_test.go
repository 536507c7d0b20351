package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

const rbacManifest = "../../../deploy/rbac.yaml"

func TestMain(m *testing.M) {
	defer removeBinaries()
	testcluster.Main(m)
}

// world is one test's cluster, and an etcd for cked's state. Its methods end the test on failure,
// so they are for the test's own goroutine.
type world struct {
	*testcluster.Cluster
	t    *testing.T
	ctx  context.Context
	etcd *testetcd.Cluster
	// configFile names that etcd, unless dataDir holds an embedded one.
	configFile, dataDir string
	// kubeconfig is the one that servers get. It has the role of deploy/rbac.yaml and no more,
	// unless the test replaces it with a proxy's.
	kubeconfig string
	// sessionTTL and interval are those of the servers in this process, and log what they have logged.
	sessionTTL, interval time.Duration
	log                  transcript
	// handler serves /health for the last of them.
	handler http.Handler
}

// newWorld returns a cluster with these nodes, and no server yet.
func newWorld(t *testing.T, nodes ...string) *world {
	t.Parallel()
	return newWorldOn(t, testcluster.Lease(t), nodes...)
}

func newWorldOn(t *testing.T, cluster *testcluster.Cluster, nodes ...string) *world {
	// The backstop tick never comes, so that it cannot make up for a lost wake-up.
	w := &world{Cluster: cluster, t: t, ctx: t.Context(), etcd: testetcd.New(t, testetcd.Options{}), interval: time.Hour}
	configure(w, "")
	grantRole(w, rbacManifest)
	w.addNodes(nodes...)
	return w
}

// configure writes the config file, with more lines after the endpoints.
func configure(w *world, more string) {
	endpoints, err := json.Marshal(w.etcd.Endpoints)
	w.must(err)
	w.configFile = w.file("config.yml", fmt.Sprintf("endpoints: %s\n%s", endpoints, more))
}

func grantRole(w *world, path string) {
	manifest, err := os.ReadFile(path)
	w.must(err)
	var role rbacv1.ClusterRole
	w.must(yaml.UnmarshalStrict(manifest, &role))
	_, err = w.Client.RbacV1().ClusterRoles().Create(w.ctx, &role, metav1.CreateOptions{})
	w.must(err)
	_, err = w.Client.RbacV1().ClusterRoleBindings().Create(w.ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: testcluster.CkedUser}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.kubeconfig, err = w.KubeconfigFor(testcluster.CkedUser)
	w.must(err)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) eventually(what string, check func() error) {
	w.t.Helper()
	testcluster.Eventually(w.t, what, check)
}

// file writes a file that may be run, and returns its path.
func (w *world) file(name, content string) string {
	path := filepath.Join(w.t.TempDir(), name)
	w.must(os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (w *world) addNodes(names ...string) {
	w.t.Helper()
	w.must(w.AddNodes(w.ctx, testcluster.Machines(names...)...))
}

// app runs a Deployment on the nodes that there are so far, and waits until it is Ready.
func (w *world) app(name string, replicas int, mutate ...func(*appsv1.Deployment)) {
	w.t.Helper()
	w.must(w.Deployment(w.ctx, name, replicas, mutate...))
	w.must(w.WaitReady(w.ctx, name, replicas))
}

// protectedApp is app with a PodDisruptionBudget of the same name.
func (w *world) protectedApp(name string, replicas int, maxUnavailable string, mutate ...func(*appsv1.Deployment)) {
	w.t.Helper()
	w.must(w.PDB(w.ctx, name, testcluster.MaxUnavailable(maxUnavailable)))
	w.app(name, replicas, mutate...)
}

func setMaxUnavailable(w *world, pdb string, n int) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"maxUnavailable":%d}}`, n)
	_, err := w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Patch(w.ctx, pdb, types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
}

// node returns a Node, or nil if there is none.
func (w *world) node(name string) *corev1.Node {
	w.t.Helper()
	node, err := w.Client.CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return node
}

// patchNode applies a JSON merge patch as an administrator.
func patchNode(w *world, name, patch string) {
	w.t.Helper()
	_, err := w.Client.CoreV1().Nodes().Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

// sent returns the server's requests of a verb on a resource, such as "create", "pods/eviction".
func (w *world) sent(verb, resource string) []testcluster.AuditEvent {
	w.t.Helper()
	return slices.DeleteFunc(w.requests(), func(e testcluster.AuditEvent) bool { return !is(e, verb, resource) })
}

// requests returns all of the server's requests, in order.
func (w *world) requests() []testcluster.AuditEvent {
	w.t.Helper()
	events, err := w.Audit()
	w.must(err)
	return slices.DeleteFunc(events, func(e testcluster.AuditEvent) bool { return e.User != testcluster.CkedUser })
}

func is(e testcluster.AuditEvent, verb, resource string) bool {
	return e.Verb == verb && filepath.Join(e.Resource, e.Subresource) == resource
}
