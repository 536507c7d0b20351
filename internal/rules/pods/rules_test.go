package pods

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

var now = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// scene is a Ready pod of a Deployment, an hour old, under the default settings.
type scene struct {
	Rules
	pod *live.Pod
}

type change func(*scene)

func key(name string) live.Key { return live.Key{Namespace: "shop", Name: name} }

var web = live.Workload{Key: key("web"), Kind: cked.KindDeployment, UID: "web"}

func sceneWith(changes ...change) *scene {
	s := &scene{
		Rules{Settings: &cked.DefaultCluster().Decommission.Drain, Entry: &cked.Entry{}, View: live.NewView(), Now: now, DiskIsLost: true},
		&live.Pod{
			Key: key("web-1"), Node: "a", Phase: corev1.PodRunning, Ready: true, Started: now.Add(-time.Hour), Spec: &live.Spec{},
			Labels: map[string]string{live.HashLabel: "abc"}, Annotations: map[string]string{},
		},
	}
	ownedBy("apps", "ReplicaSet")(s)
	s.View.Deployments.Put(&live.Deployment{Workload: web, MaxSurge: 1})
	s.View.ReplicaSets.Put(&live.ReplicaSet{Workload: live.Workload{Key: key("owner"), UID: "owner"}, Owner: live.Owner{Name: "web", UID: "web"}})
	for _, change := range changes {
		change(s)
	}
	return s
}

func ownedBy(group, kind string) change {
	return func(s *scene) {
		s.pod.Owner = live.Owner{GroupKind: metav1.GroupKind{Group: group, Kind: kind}, Name: "owner", UID: "owner"}
	}
}

func annotated(key, value string) change { return func(s *scene) { s.pod.Annotations[key] = value } }
func clusterAPI(value string) change     { return func(s *scene) { s.pod.Labels[clusterAPILabel] = value } }
func allowing(r cked.Reason) change {
	return func(s *scene) { s.Entry.Allow = append(s.Entry.Allow, r) }
}

func ownerless(s *scene)    { s.pod.Owner = live.Owner{} }
func shuttingDown(s *scene) { s.pod.Deadline = now }
func unready(s *scene)      { s.pod.Ready = false }
func withScratch(s *scene) {
	s.pod.Mounts = []live.Mount{{Volume: "cache", Source: live.EmptyDir, Paths: []string{"/cache"}}}
}
func protected(s *scene) {
	s.View.Budgets.Put(&live.Budget{Key: key("all"), Selector: labels.Everything()})
}

func TestTheFirstRuleThatMatchesDecides(t *testing.T) {
	optOut := func(value string) change { return annotated(live.DoNotDisruptAnnotation, value) }
	job, kruise := ownedBy("batch", "Job"), ownedBy("apps.kruise.io", "DaemonSet")
	daemonKind := func(s *scene) {
		s.Settings.DaemonKinds = []cked.GroupKind{{Group: "apps.kruise.io", Kind: "DaemonSet"}}
	}
	loseScratch := func(s *scene) { s.Settings.EmptyDir = cked.EmptyDirEvict }
	evictJobs := func(s *scene) { s.Settings.Jobs = cked.JobsEvict }
	protectJobs := func(all bool) change { return func(s *scene) { s.WaitsForJob = func(*live.Pod) bool { return all } } }
	surged := func(s *scene) { s.pod.Labels, s.pod.Annotations[live.SurgedAnnotation] = nil, "abc" }
	for want, cases := range map[string][][]change{
		"leave": {
			{ownerless, optOut("true"), func(s *scene) { s.pod.Phase = corev1.PodFailed }},
			{job, func(s *scene) { s.pod.Phase = corev1.PodSucceeded }},
			{ownerless, func(s *scene) { s.pod.Mirror = true }},
			{ownedBy("apps", "DaemonSet"), protected, shuttingDown},
			{kruise, daemonKind, optOut("true")},
			{clusterAPI("skip"), shuttingDown},
		},
		"wait terminating": {
			{shuttingDown, optOut("true"), allowing(cked.ReasonTerminating)},
			{clusterAPI("skip"), protected, shuttingDown},
		},
		"wait do-not-disrupt": {
			{optOut("true"), job}, {optOut("61m")}, {optOut("please")},
			{optOut("1m"), func(s *scene) { s.pod.Started = time.Time{} }},
			{optOut("1m"), annotated(live.KarpenterAnnotation, "true")},
			{annotated(live.SafeToEvictAnnotation, "false")}, {annotated(live.SafeToEvictAnnotation, "on-completion")}, {clusterAPI("wait-completed")},
		},
		"wait job":        {{job}, {job, optOut("true"), allowing(cked.ReasonDoNotDisrupt)}, {job, evictJobs, protectJobs(true)}},
		"block bare-pod":  {{ownerless, withScratch}, {ownerless, annotated(live.SurgedAnnotation, "abc")}},
		"block empty-dir": {{withScratch}, {ownerless, surged, withScratch}, {ownerless, withScratch, allowing(cked.ReasonBarePod)}},
		"evict": {
			{}, {protected}, {kruise}, {kruise, daemonKind, protected}, {optOut("false")}, {optOut("1h")},
			{job, evictJobs}, {job, protectJobs(false)}, {job, allowing(cked.ReasonJob)}, {ownedBy("example.com", "Job")},
			{ownerless, annotated(live.SafeToEvictAnnotation, "true")}, {ownerless, surged},
			{withScratch, loseScratch}, {withScratch, allowing(cked.ReasonEmptyDir)},
		},
	} {
		for i, changes := range cases {
			s := sceneWith(changes...)
			v := s.Judge(s.pod)
			if got := strings.TrimSpace(string(v.Action) + " " + string(v.Reason)); got != want || v.Action != Evict && v.Why == "" {
				t.Errorf("%s, case %d: got %+v", want, i, v)
			}
		}
	}
}

func TestAVerdictSaysWhenItEndsAndWhatIsLost(t *testing.T) {
	s := sceneWith(annotated(live.KarpenterAnnotation, "90m"), withScratch)
	v := s.Judge(s.pod)
	if !v.Until.Equal(now.Add(30 * time.Minute)) {
		t.Fatalf("got %+v", v)
	}
	s.Now = v.Until
	if v = s.Judge(s.pod); v.Action != Block || !strings.Contains(v.Why, "emptyDir cache at /cache would be lost") {
		t.Errorf("got %+v", v)
	}
}

func TestPodsLeaveByOrderThenTheCriticalThenDaemons(t *testing.T) {
	order := func(n string) change { return annotated(live.DrainOrderAnnotation, n) }
	critical := func(s *scene) { s.pod.Priority = systemCritical }
	var ranks []Rank
	for _, changes := range [][]change{
		{order("-1")}, {order("soon")}, {order("9")}, {order("10")}, {critical, order("-5")}, {critical}, {clusterAPI("skip"), protected},
	} {
		s := sceneWith(changes...)
		ranks = append(ranks, RankOf(s.pod, s.Judge(s.pod)))
	}
	if !slices.IsSortedFunc(ranks, Rank.Compare) || len(slices.Compact(slices.Clone(ranks))) != len(ranks) || ranks[1] != (Rank{}) {
		t.Errorf("got %v", ranks)
	}
}

func TestOnlyARebootOrRepairEvictsAPendingJobPod(t *testing.T) {
	s := sceneWith(ownedBy("batch", "Job"), withScratch, func(s *scene) { s.pod.Phase = corev1.PodPending })
	if v := s.Judge(s.pod); v.Reason != cked.ReasonJob {
		t.Errorf("in a decommission: got %+v", v)
	}
	s.WaitsForJob = func(*live.Pod) bool { return true }
	if v := s.Judge(s.pod); v.Action != Evict {
		t.Errorf("in a reboot: got %+v", v)
	}
}
