//go:build mtest

package mtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/mtest/lab"
)

const (
	chartNamespace = "cked"
	chartAccount   = "system:serviceaccount:cked:cked"
)

// client runs helm or kubectl as the administrator, in the chart's namespace.
func (w *world) client(name string, args ...string) string {
	w.t.Helper()
	program, err := lab.Program(name)
	w.must(err)
	home := w.t.TempDir()
	w.must(os.WriteFile(filepath.Join(home, "kubeconfig"), w.kubeconfig("admin", adminsGroup), 0o600))
	cmd := exec.CommandContext(w.ctx, program, append([]string{"--namespace", chartNamespace}, args...)...)
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "kubeconfig")}
	out, err := testcluster.Output(cmd)
	w.must(err)
	return string(out)
}

// ckecliInPod runs ckecli as the alias of the guides does.
func (w *world) ckecliInPod(args ...string) string {
	w.t.Helper()
	return w.client("kubectl", append([]string{"exec", "-it", "deploy/cked", "--", "ckecli", "--by", "alice"}, args...)...)
}

// prepareChart stops the servers, and gives the cluster the image of `make image` and a namespace
// that takes only restricted pods.
func (w *world) prepareChart() {
	w.t.Helper()
	for _, h := range w.servers {
		w.must(h.Stop("cked", syscall.SIGTERM))
	}
	archive, err := lab.Program("mtest-image.tar")
	w.must(err)
	for _, h := range w.workers {
		if _, err := os.Stat(h.Path("/etc/worker/cked.tar")); err != nil {
			w.must(h.Write("/etc/worker/cked.tar", w.read(archive)))
			w.must(h.Run("/bin/ctr", "--namespace=k8s.io", "images", "import", "/etc/worker/cked.tar"))
		}
	}
	w.client("kubectl", "apply", "--filename=testdata/chart-namespace.yml")
}

// installChart returns once the chart's pods are Ready.
func (w *world) installChart(replicas int, flags ...string) []corev1.Pod {
	w.t.Helper()
	// No kube-proxy leads pods to the Service of the API server.
	env := fmt.Sprintf(`extraEnv=[{"name": "KUBERNETES_SERVICE_HOST", "value": %q}, {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"}]`, w.control.Address)
	w.client("helm", append([]string{"install", "cked", "../deploy/helm/cked", "--values=testdata/chart-values.yml", "--set-json", env}, flags...)...)
	return w.awaitChartPods(replicas)
}

// uninstallChart hands the cluster back to the servers.
func (w *world) uninstallChart() {
	w.t.Helper()
	w.showPodLogsOnFailure()
	w.client("helm", "uninstall", "cked", "--ignore-not-found")
	w.awaitChartPods(0)
	// The pods may have had a state of their own.
	w.dropClaim()
	w.mendServers()
}

func (w *world) dropClaim() {
	w.t.Helper()
	w.must(w.kube.CoordinationV1().Leases(metav1.NamespaceSystem).DeleteCollection(w.ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=cked"}))
}

// awaitChartPods waits until cked has so many pods and no more, all Ready.
func (w *world) awaitChartPods(want int) (pods []corev1.Pod) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("%d pods of cked to be Ready", want), func() error {
		list, err := w.kube.CoreV1().Pods(chartNamespace).List(w.ctx, metav1.ListOptions{})
		w.must(err)
		pods = list.Items
		for _, pod := range pods {
			for _, container := range pod.Status.ContainerStatuses {
				if container.RestartCount > 0 && want > 0 {
					w.t.Fatalf("%s has crashed: %v", pod.Name, container.LastTerminationState.Terminated)
				}
			}
			if !testcluster.IsReady(&pod) {
				return fmt.Errorf("%s is %+v", pod.Name, pod.Status)
			}
		}
		return expect(len(pods) == want, "there are %d", len(pods))
	})
	return pods
}

// awaitLeadingPod waits until these pods alone stand for election, and returns the one that leads.
func (w *world) awaitLeadingPod(pods []corev1.Pod) corev1.Pod {
	w.t.Helper()
	index := func(name string) int {
		return slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name })
	}
	candidates := w.awaitCandidateNames("cked's pods to stand for election", func(names []string) bool {
		return len(names) == len(pods) && !slices.ContainsFunc(names, func(name string) bool { return index(name) < 0 })
	})
	return pods[index(candidates[0])]
}

func (w *world) showPodLogsOnFailure() {
	if !w.t.Failed() {
		return
	}
	w.t.Log(w.client("kubectl", "get", "events"))
	for _, h := range w.workers {
		files, _ := filepath.Glob(h.Path("/var/log/pods/" + chartNamespace + "_*/*/*.log")) // fails only on a bad pattern
		for _, file := range files {
			w.t.Logf("%s\n%s", file, w.read(file))
		}
	}
}
