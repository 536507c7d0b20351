package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// newDataSession returns a cluster whose Ready node n1 has these pods, and a new entry for it.
func newDataSession(t *testing.T, pods []corev1.Pod) (*session, *live.View, *cked.Entry) {
	view := live.NewView()
	for _, name := range []string{"n1", "n2"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		view.Nodes.Put(node)
	}
	for _, pod := range pods {
		pod.UID, pod.Spec.NodeName = types.UID(pod.Name), "n1"
		view.Pods.Put(live.PodOf(&pod))
	}
	s := &session{app: &app{}, ctx: t.Context(), config: &config.Config{}, state: state.New()}
	s.state.Cluster.Decommission.CapacityCheck = false
	return s, view, cked.NewEntry(0, view.Node("n1"), cked.FromRequest, cked.Event{})
}

func TestThePlanListsTheDatabasesOfRealWorkloadsAndNothingElse(t *testing.T) {
	text, err := os.ReadFile("testdata/workloads.yml")
	if err != nil {
		t.Fatal(err)
	}
	var pods []corev1.Pod
	if err := yaml.UnmarshalStrict(text, &pods); err != nil {
		t.Fatal(err)
	}
	s, view, e := newDataSession(t, pods)
	grafana := live.Key{Namespace: "monitoring", Name: "grafana"}
	view.Deployments.Put(&live.Deployment{Workload: live.Workload{Key: grafana, Kind: cked.KindDeployment, UID: "grafana"}})
	view.ReplicaSets.Put(&live.ReplicaSet{Workload: live.Workload{Key: grafana, UID: "c"}, Owner: live.Owner{Name: "grafana", UID: "grafana"}})

	var out strings.Builder
	s.plan(view, []*cked.Entry{e}).print(&out, false)

	_, got, _ := strings.Cut(out.String(), "Data that would be lost:\n")
	got, _, _ = strings.Cut(got, "\n\n")
	want := `  StatefulSet monitoring/alertmanager-main  emptyDir alertmanager-main-db at /alertmanager  1 pod on n1
  StatefulSet monitoring/prometheus-k8s     emptyDir prometheus-k8s-db at /prometheus       1 pod on n1
  StatefulSet shop/postgres                 emptyDir data at /var/lib/postgresql/data       2 pods on n1
  Deployment monitoring/grafana             emptyDir storage at /var/lib/grafana            1 pod on n1`
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(out.String(), "4 pods to evict, 5 pods in the way, 1 pod left in place") {
		t.Errorf("%s\nin:\n%s", diff, &out)
	}
}

func TestAYesCoversOnlyTheRowsThatWereShown(t *testing.T) {
	pods := make([]corev1.Pod, maxShown+5)
	for i := range pods {
		name := fmt.Sprintf("db%02d", i)
		pods[i].ObjectMeta = metav1.ObjectMeta{Namespace: "shop", Name: name + "-0", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, UID: types.UID(name), Controller: new(true)},
		}}
		pods[i].Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		pods[i].Spec.Containers = []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}}}
	}
	s, view, e := newDataSession(t, pods)

	for _, want := range []int{maxShown, len(pods)} {
		var screen strings.Builder
		s.in, s.err = strings.NewReader("y\n"), &screen
		given, err := confirmPlan(s, view, []*cked.Entry{e})
		if err != nil {
			t.Fatal(err)
		}
		given.Record(s.actor(), e)

		for _, data := range given["n1"] {
			if !strings.Contains(screen.String(), data.Workload) {
				t.Errorf("%s is consented to, but was not in:\n%s", data.Workload, &screen)
			}
		}
		blocked, warned := s.plan(view, []*cked.Entry{e}).NeedsAction, strings.Contains(screen.String(), "covers only the data that is listed")
		if more := want < len(pods); len(e.MayLose) != want || blocked != more || warned != more {
			t.Errorf("%d volumes may be lost, want %d; blocked is %v after:\n%s", len(e.MayLose), want, blocked, &screen)
		}
	}
}
