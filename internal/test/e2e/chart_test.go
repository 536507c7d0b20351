package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/test/testcluster/child"
)

const (
	chartFolder = deployFolder + "/helm/cked"
	chartImage  = "--set=image.repository=registry.example:5000/cked,image.tag=v1"
)

// tryHelm runs Helm with none of the user's settings, and returns all that it printed.
func tryHelm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	dir, err := child.Dir(t.Context(), "helm-programs")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// helm runs Helm on the namespace cked. A warning of the API server, such as Pod Security's, fails the test.
func helm(w *world, args ...string) {
	w.t.Helper()
	if out, err := tryHelm(w.t, append(args, "--kubeconfig", w.Kubeconfig, "--namespace=cked")...); err != nil || strings.Contains(out, "Warning") {
		w.t.Fatalf("helm %q: %v\n%s", args, err, out)
	}
}

// newChartWorld returns a cluster with no role for cked yet. Its pods are simulated, so servers
// with the chart's account stand in for them.
func newChartWorld(t *testing.T, nodes ...string) *world {
	w := newWorld(t, nodes...)
	kubectl(w, "delete", "clusterrolebinding/cked", "clusterrole/cked")
	_, err := w.Client.CoreV1().Namespaces().Create(w.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "cked", Labels: map[string]string{"pod-security.kubernetes.io/warn": "restricted"},
	}}, metav1.CreateOptions{})
	w.must(err)
	w.kubeconfig, err = w.KubeconfigFor("system:serviceaccount:cked:cked")
	w.must(err)
	return w
}

func chartPod(w *world) corev1.PodTemplateSpec {
	w.t.Helper()
	deployment, err := w.Client.AppsV1().Deployments("cked").Get(w.ctx, "cked", metav1.GetOptions{})
	w.must(err)
	return deployment.Spec.Template
}

func TestTheChartServesNodeRequestsUnderItsClusterFile(t *testing.T) {
	w := newChartWorld(t, "n1")
	removeNodeRequestsAfterTest(w)
	helm(w, "install", "cked", chartFolder, chartImage, "--values", w.file("values.yaml", `
outsideEtcd: true
nodeRequests: {enabled: true}
cluster:
  node_rules: [{selector: kubernetes.io/hostname, labels: {release: "1.10", spare: "no"}}]
  decommission: {max_concurrent: 1000000}
`))
	kubectl(w, "-n", "cked", "rollout", "status", "deployment/cked", "--timeout=2m")
	w.addNodes("n2")
	secret, err := w.Client.CoreV1().Secrets("cked").Get(w.ctx, "cked-cluster", metav1.GetOptions{})
	w.must(err)
	spawn(w, "--cluster-file="+w.file("cluster.yml", string(secret.Data["cluster.yml"])))
	w.eventually("the labels are as they were typed", func() error {
		return contains(fmt.Sprint(w.node("n2").Labels), "release:1.10", "spare:no")
	})

	awaitNodeRequestPolicy(w)
	applyRequests(w, "old", "nodeName: n1, action: Decommission")
	w.awaitDone("n1", cked.Removed)
	equal(w, "the nodes of cked's pods", kubectl(w, "-n", "cked", "get", "pods", "-o", "jsonpath={..nodeName}"), "n2 n2")

	helm(w, "uninstall", "cked")
	kubectl(w, "get", "noderequest/old", "validatingadmissionpolicy/"+apiv1.CRDName, "validatingadmissionpolicybinding/"+apiv1.CRDName)
	equal(w, "what is left", kubectl(w, "get", "--ignore-not-found", "clusterrole/cked", "clusterrole/cked-admin", "clusterrolebinding/cked"), "")
}

func TestTheChartTakesOverFromTheManifestsAndKeepsTheVolume(t *testing.T) {
	w := newChartWorld(t)
	kubectl(w, "label", "namespace", "cked", "pod-security.kubernetes.io/enforce=restricted")
	_, err := kubectlWith(w, w.Kubeconfig, "", "apply", "-k", deployFolder)
	w.must(err)
	volume := func() string {
		return kubectl(w, "-n", "cked", "get", "pvc/cked-state", "-o", "jsonpath={.metadata.uid} {.metadata.deletionTimestamp}")
	}
	before := volume()
	hasVolume := func() bool {
		return slices.ContainsFunc(chartPod(w).Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	}

	_, err = kubectlWith(w, w.Kubeconfig, "", "-n", "cked", "delete", "deployment,serviceaccount,clusterrole,clusterrolebinding", "cked")
	w.must(err)
	helm(w, "install", "cked", chartFolder, chartImage, "--take-ownership")
	equal(w, "the image", chartPod(w).Spec.Containers[0].Image, "registry.example:5000/cked:v1")
	helm(w, "upgrade", "cked", chartFolder, chartImage, "--set=outsideEtcd=true")
	equal(w, "a pod on an outside etcd has a volume", hasVolume(), false)
	helm(w, "upgrade", "cked", chartFolder, chartImage)
	equal(w, "a pod on the embedded etcd has a volume", hasVolume(), true)
	helm(w, "uninstall", "cked")

	equal(w, "the volume", volume(), before)
}

// operatorCRD stands in for one of the Prometheus Operator's.
const operatorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func TestEveryOptionOfTheChartReachesTheCluster(t *testing.T) {
	w := newChartWorld(t)
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		kubectl(w, "apply", "-f", w.file("crd.yaml", fmt.Sprintf(operatorCRD, kind, strings.ToLower(kind)+"s")))
	}
	w.eventually("the operator's kinds are served", func() error {
		// What kubectl lists is what Helm sees. It may fail over a group that another test has just removed.
		kinds, _ := kubectlWith(w, w.Kubeconfig, "", "api-resources", "--api-group=monitoring.coreos.com")
		return contains(kinds, "PodMonitor", "PrometheusRule")
	})
	const clusterFile = "name: 1.10 # {{ as typed }}\n"
	digest := "sha256:" + strings.Repeat("a", 64)

	helm(w, "install", "cked", chartFolder, chartImage, "--set=image.pullPolicy=Never,image.digest="+digest,
		"--set=rbac.unprotectedNamespaces={"+w.Namespace+"}", "--set-file=clusterFile="+w.file("cluster.yml", clusterFile),
		"--values", w.file("values.yaml", `
replicas: 0
configSecret: my-config
persistence: {size: 1Gi, storageClass: fast}
podMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
serviceAccount: {annotations: {role: power-off}}
imagePullSecrets: [{name: my-login}]
extraArgs: [--loglevel=debug]
extraEnv: [{name: MY_VARIABLE, value: "1"}]
extraVolumes: [{name: hooks, configMap: {name: my-hooks}}]
extraVolumeMounts: [{name: hooks, mountPath: /my-hooks}]
resources: {limits: {memory: 3Gi}}
podSecurityContext: {runAsUser: null}
podLabels: {team: my-team}
podAnnotations: {note: my-note}
priorityClassName: my-class
nodeSelector: {pool: my-pool}
tolerations: [{key: my-taint, operator: Exists}]
affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: my-zone, labelSelector: {}}]}}
`))

	template := chartPod(w)
	pod, err := json.Marshal(template)
	w.must(err)
	w.must(contains(string(pod), "cked:v1@"+digest, `"Never"`, "--cluster-file=/etc/cked-cluster/cluster.yml", `"mountPath":"/etc/cked-cluster"`, `"secretName":"cked-cluster"`,
		"my-config", "my-login", "--loglevel=debug", "MY_VARIABLE", `"my-hooks"`, "/my-hooks", "3Gi", "my-team", "my-note", "my-class", "my-pool", "my-taint", "my-zone"))
	equal(w, "the user", template.Spec.SecurityContext.RunAsUser, nil)
	equal(w, "a second way to be scraped", template.Annotations["prometheus.io/scrape"], "")
	for object, want := range map[string][2]string{
		"deployment":     {"{.spec.replicas}", "0"},
		"pvc/cked-state": {"{.spec.storageClassName} {.spec.resources.requests.storage}", "fast 1Gi"},
		"serviceaccount": {"{.metadata.annotations.role}", "power-off"},
		"podmonitor":     {"{.metadata.labels.release} {.spec.podMetricsEndpoints[0].port}", "prometheus " + template.Spec.Containers[0].Ports[0].Name},
		"prometheusrule": {`{.metadata.labels.release} {..rules[?(@.alert=="CkedNoLeader")].labels.severity}`, "prometheus critical"},
	} {
		if !strings.Contains(object, "/") {
			object += "/cked"
		}
		equal(w, object, kubectl(w, "-n", "cked", "get", object, "-o", "jsonpath="+want[0]), want[1])
	}
	secret, err := w.Client.CoreV1().Secrets("cked").Get(w.ctx, "cked-cluster", metav1.GetOptions{})
	w.must(err)
	equal(w, "cluster.yml", string(secret.Data["cluster.yml"]), clusterFile)

	mayDelete := func(namespace string) error {
		_, err := kubectlWith(w, w.kubeconfig, "", "auth", "can-i", "delete", "pods", "-n", namespace)
		return err
	}
	w.eventually("cked may delete unprotected pods", func() error { return mayDelete(w.Namespace) })
	equal(w, "cked may delete other pods", mayDelete("kube-system") == nil, false)
	helm(w, "upgrade", "cked", chartFolder, chartImage, "--set=rbac.surge=true,persistence.existingClaim=my-claim")
	w.eventually("cked may delete any pod", func() error { return mayDelete("kube-system") })
	w.must(contains(fmt.Sprint(chartPod(w).Spec.Volumes), "my-claim"))
}

func TestBadValuesOfTheChartAreRefusedByName(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--set=image.repository=":                                                    "make image",
		"--set=image.repository=cked:v1":                                             "move that to image.tag",
		"--set=image.tag=":                                                           "image.tag is not set",
		"--set=replicas=2":                                                           "set outsideEtcd=true",
		"--set=outsideEtcd=true,persistence.existingClaim=c":                         "existingClaim is for the embedded etcd",
		"--set=cluster.name=a,clusterFile=b":                                         "cluster and clusterFile",
		`--set=podLabels.app\.kubernetes\.io/name=x`:                                 "knows its own pods",
		"--set=podMonitor.enabled=true":                                              "podMonitor.enabled needs the Prometheus Operator",
		"--set=nodeRequests.enabled=true --kube-version=v1.29.4":                     "needs Kubernetes 1.30",
		"--set=outsideETCD=true":                                                     "outsideETCD",
		"--set=cluster.decommission.max_concurent=2":                                 "max_concurent",
		"--set=rbac=null":                                                            "missing property 'rbac'",
		"--set=persistence.size=null":                                                "missing property 'size'",
		"--set=cluster.node_rules[0].selector=a,cluster.node_rules[0].labels.true=b": "put the key in quotes",
		`--set-json=cluster.name=1.10`:                                               "/cluster/name",
	} {
		out, err := tryHelm(t, append([]string{"template", "cked", chartFolder, chartImage}, strings.Fields(flags)...)...)
		if err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: got %v and %.300q, want a failure that says %q", flags, err, out, want)
		}
	}
}
