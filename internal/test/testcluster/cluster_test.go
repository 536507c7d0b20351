package testcluster_test

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cked/cked/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func leaseWithNodes(t *testing.T, names ...string) *testcluster.Cluster {
	t.Helper()
	c := testcluster.Lease(t)
	must(t, c.AddNodes(t.Context(), testcluster.Machines(names...)...))
	return c
}

func clientFor(t *testing.T, kubeconfig string) kubernetes.Interface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	return kubernetes.NewForConfigOrDie(config)
}

func evict(t *testing.T, c *testcluster.Cluster, pod string) error {
	return c.Client.CoreV1().RESTClient().Post().Namespace(c.Namespace).Resource("pods").Name(pod).SubResource("eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}}).MaxRetries(0).Do(t.Context()).Error()
}

func kubectl(t *testing.T, c *testcluster.Cluster, args ...string) string {
	t.Helper()
	out, err := exec.Command(c.Kubectl, append([]string{"--kubeconfig", c.Kubeconfig, "--cache-dir", t.TempDir()}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestAPDBBlocksAndOpens(t *testing.T) {
	c, ctx := leaseWithNodes(t, "n1", "n2", "n3"), t.Context()
	must(t, c.Deployment(ctx, "web", 3))
	must(t, c.PDB(ctx, "web", testcluster.MaxUnavailable("1")))
	must(t, c.WaitReady(ctx, "web", 3))
	watcher, err := c.WatchReady(ctx)
	must(t, err)
	pods, err := c.Pods(ctx, "web")
	must(t, err)

	must(t, c.SetFate(ctx, pods[0].Name, testcluster.NeverReady))
	must(t, c.WaitReady(ctx, "web", 2))
	if err := evict(t, c, pods[1].Name); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("an eviction with no room gave %v, want it refused", err)
	}
	must(t, c.SetFate(ctx, pods[0].Name, testcluster.Healthy))
	must(t, c.WaitReady(ctx, "web", 3))
	evicted := time.Now()
	must(t, evict(t, c, pods[1].Name))
	must(t, c.WaitReady(ctx, "web", 3))

	got, err := watcher.Report(ctx)
	must(t, err)
	if got.LastReady.Before(evicted) {
		t.Errorf("the replacement is said to have become Ready at %s, before the eviction at %s", got.LastReady, evicted)
	}
	want := testcluster.ReadyReport{Fewest: map[string]int{"web": 2}, Most: map[string]int{"web": 3}, Created: map[string]int{"web": 1}, LastReady: got.LastReady}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALeaseLeavesNothingToTheNext(t *testing.T) {
	var first *testcluster.Cluster
	t.Run("first", func(t *testing.T) {
		c, ctx := leaseWithNodes(t, "leftover"), t.Context()
		first = c
		must(t, c.Deployment(ctx, "leftover", 10))
		must(t, c.PDB(ctx, "leftover", testcluster.MinAvailable("100%")))
		must(t, c.WaitReady(ctx, "leftover", 10))
		kubectl(t, c, "patch", "node", "leftover", "--patch", `{"metadata":{"finalizers":["example.com/hold"]}}`)
		kubectl(t, c, "apply", "--validate=false", "--filename", "testdata/leftovers.yml")
		must(t, c.Webhook(ctx, func(*admissionv1.AdmissionRequest) error { return errors.New("no") },
			testcluster.Rule(registrationv1.Delete, "nodes")))
	})

	c := testcluster.Lease(t)
	if c != first {
		t.Fatal("the cluster was not reused")
	}
	if events, err := c.Audit(); err != nil || len(events) > 0 {
		t.Errorf("the audit log holds %v (%v), want nothing", events, err)
	}
	left := kubectl(t, c, "get", "--all-namespaces", "--output=name",
		"nodes,namespaces,all,pdb,pv,pvc,volumeattachments,clusterrolebindings,validatingwebhookconfigurations")
	if strings.Contains(left, "leftover") || strings.Contains(left, "validatingwebhook") {
		t.Errorf("objects of the first lease remain among:\n%s", left)
	}
	must(t, c.AddNodes(t.Context(), testcluster.Machine{Name: "leftover"}))
}

func TestTheAuditLogTellsUsersApart(t *testing.T) {
	c, ctx := leaseWithNodes(t, "n1"), t.Context()
	nobody, err := c.KubeconfigFor("nobody")
	must(t, err)
	ana, err := c.AdminKubeconfigFor("ana")
	must(t, err)
	if _, err := clientFor(t, nobody).CoreV1().Nodes().Get(ctx, "n1", metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user with no rights got %v", err)
	}
	must(t, clientFor(t, ana).CoreV1().Nodes().Delete(ctx, "n1", metav1.DeleteOptions{GracePeriodSeconds: new(int64(7))}))

	events, err := c.Audit()
	must(t, err)
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprint(e.User, " ", e.Verb, " ", e.Resource, "/", e.Name, " ", e.Code))
	}
	if diff := cmp.Diff([]string{"nobody get nodes/n1 403", "ana delete nodes/n1 200"}, got); diff != "" {
		t.Fatal(diff)
	}
	if body := string(events[1].Body); !strings.Contains(body, `"gracePeriodSeconds":7`) {
		t.Errorf("the delete's body is %s", body)
	}
}

func TestTheProxyStreamsWatchesAndInjectsFaults(t *testing.T) {
	c, ctx := testcluster.Lease(t), t.Context()
	kubeconfig, err := c.Proxy(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodDelete {
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
	})
	must(t, err)
	nodes := clientFor(t, kubeconfig).CoreV1().Nodes()
	watch, err := nodes.Watch(ctx, metav1.ListOptions{TimeoutSeconds: new(int64(60))})
	must(t, err)
	defer watch.Stop()
	must(t, c.AddNodes(ctx, testcluster.Machine{Name: "n1"}))
	if node, ok := (<-watch.ResultChan()).Object.(*corev1.Node); !ok || node.Name != "n1" {
		t.Errorf("the watch gave %v, want n1", node)
	}
	if nodes.Delete(ctx, "n1", metav1.DeleteOptions{}) == nil {
		t.Error("a dropped delete succeeded")
	}
	events, err := c.Audit()
	must(t, err)
	if len(events) != 1 || events[0].User != testcluster.CkedUser || events[0].Verb != "watch" || events[0].Code != http.StatusOK {
		t.Errorf("the API server saw %v, want only cked's watch", events)
	}
}

func TestAWebhookDeniesDropsAndAllows(t *testing.T) {
	c, ctx := leaseWithNodes(t, "n1"), t.Context()
	must(t, c.Pod(ctx, "db", "n1"))
	var calls atomic.Int32
	must(t, c.Webhook(ctx, func(r *admissionv1.AdmissionRequest) error {
		switch calls.Add(1) {
		case 1:
			return apierrors.NewTooManyRequests(r.Name+" is the primary", 0)
		case 2:
			panic(http.ErrAbortHandler)
		default:
			return nil
		}
	}))
	if err := evict(t, c, "db"); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "db is the primary") {
		t.Errorf("a denial gave %v", err)
	}
	if err := evict(t, c, "db"); !apierrors.IsInternalError(err) {
		t.Errorf("a dropped connection gave %v", err)
	}
	must(t, evict(t, c, "db"))
}
