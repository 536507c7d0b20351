package testcluster_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
)

func TestWhatEachKindOfRestartChanges(t *testing.T) {
	c, ctx := leaseWithNodes(t, "n1"), t.Context()
	nodes := c.Client.CoreV1().Nodes()
	newcomer := testcluster.Machine{Name: "n1"}
	type changes struct{ uid, machine, boot bool }
	for _, step := range []struct {
		name string
		do   func() error
		want changes
	}{
		{"restart", func() error { return c.RestartKubelet(ctx, "n1") }, changes{}},
		{"reboot", func() error { return c.Reboot(ctx, "n1") }, changes{boot: true}},
		{"delete and restart", func() error {
			must(t, nodes.Delete(ctx, "n1", metav1.DeleteOptions{}))
			return c.RestartKubelet(ctx, "n1")
		}, changes{uid: true}},
		{"replace in place", func() error { return c.ReplaceInPlace(ctx, newcomer) }, changes{machine: true, boot: true}},
		{"replace", func() error { return c.Replace(ctx, newcomer) }, changes{uid: true, machine: true, boot: true}},
	} {
		before, err := nodes.Get(ctx, "n1", metav1.GetOptions{})
		must(t, err)
		must(t, step.do())
		after, err := nodes.Get(ctx, "n1", metav1.GetOptions{})
		must(t, err)
		was, is := before.Status.NodeInfo, after.Status.NodeInfo
		if got := (changes{before.UID != after.UID, was.SystemUUID != is.SystemUUID, was.BootID != is.BootID}); got != step.want {
			t.Errorf("%s changed %+v, want %+v", step.name, got, step.want)
		}
	}
}

func TestAPodOutlastsItsDeletionWhileItsMachineIsOffOrItIsStuck(t *testing.T) {
	c, ctx := leaseWithNodes(t, "off", "on"), t.Context()
	placement := map[string]string{"stranded": "off", "stuck": "on", "healthy": "on"}
	for pod, node := range placement {
		must(t, c.Pod(ctx, pod, node))
		must(t, c.WaitReady(ctx, pod, 1))
	}
	must(t, c.SetFate(ctx, "stuck", testcluster.NeverTerminates))
	must(t, c.PowerOff(ctx, "off"))
	must(t, c.WaitReady(ctx, "stranded", 0))

	for _, pod := range []string{"stranded", "stuck", "healthy"} {
		must(t, evict(t, c, pod))
	}
	testcluster.Eventually(t, "only the healthy pod to go", podsAre(ctx, c, "[stranded:Running stuck:Running]"))
	must(t, c.PowerOn(ctx, "off"))
	testcluster.Eventually(t, "the stranded pod to go", podsAre(ctx, c, "[stuck:Running]"))
	must(t, c.SetFate(ctx, "stuck", testcluster.Healthy))
	testcluster.Eventually(t, "the stuck pod to go", podsAre(ctx, c, "[]"))
}

func TestAPodCanSucceed(t *testing.T) {
	c, ctx := leaseWithNodes(t, "n1"), t.Context()
	must(t, c.Pod(ctx, "task", "n1", func(pod *corev1.Pod) {
		pod.Annotations[testcluster.FateAnnotation] = string(testcluster.Succeeded)
	}))
	testcluster.Eventually(t, "the pod to finish", podsAre(ctx, c, "[task:Succeeded]"))
}

func podsAre(ctx context.Context, c *testcluster.Cluster, want string) func() error {
	return func() error {
		list, err := c.Client.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, pod := range list.Items {
			got = append(got, pod.Name+":"+string(pod.Status.Phase))
		}
		if fmt.Sprint(got) != want {
			return fmt.Errorf("the pods are %v", got)
		}
		return nil
	}
}
